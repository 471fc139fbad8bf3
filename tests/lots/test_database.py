import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from sorter.lots.database import FILE_NAME, open_to_write

READER = (
    "import os, pathlib, sys; from sorter.lots.database import open_to_read\n"
    "os.getuid() or os.setuid(65534)\n"
    "print(*open_to_read(pathlib.Path(sys.argv[1])).execute('SELECT name FROM lots').fetchone())"
)


@pytest.mark.parametrize("is_running", [False, True])
def test_records_are_read_from_a_folder_that_the_reader_cannot_write(is_running):
    with tempfile.TemporaryDirectory() as name:  # another user cannot reach pytest's own
        path = Path(name) / FILE_NAME
        writer = open_to_write(path)
        writer.execute("INSERT INTO lots (name) VALUES ('first')")
        if not is_running:
            writer.close()
        path.parent.chmod(0o555)
        done = subprocess.run([sys.executable, "-c", READER, path], capture_output=True, text=True)
        path.parent.chmod(0o700)
        writer.close()
    assert done.stdout == "first\n", done.stderr
