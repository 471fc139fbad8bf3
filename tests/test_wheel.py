import os
import subprocess
import sys
import zipfile

from sorter.shipped import ROOT

WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from sorter import cli, shipped
print(shipped.DEMO_MODEL, shipped.PAPER_CONFIG.is_file())
cli.app(["demo", "--seconds", "8"])
"""


def test_the_wheel_runs_the_demo_away_from_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout
    assert output.startswith(str(tmp_path)) and "True" in output and "0 missed, 0 invented" in output
