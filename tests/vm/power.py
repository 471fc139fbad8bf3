"""A pytest plugin for the guest: a test can cut the power, and is run again from its top at the next boot."""

import json
import os
from pathlib import Path

import pytest

CUT_FILE = Path("/share/cut.json")  # boot.sh boots the same disk again for as long as a boot leaves this behind
LAST_CUT = pytest.StashKey[dict]()


class Power:
    def __init__(self, request):
        self._request = request
        last = request.config.stash.get(LAST_CUT, {})
        self.notes = last["notes"] if last.get("test") == request.node.nodeid else []  # one from each cut so far

    def cut(self, note=None):
        """Never returns. Whatever the kernel has not yet written to the disk is lost. The note must be JSON."""
        with CUT_FILE.open("w") as file:
            json.dump({"test": self._request.node.nodeid, "notes": [*self.notes, note]}, file)
            file.flush()
            os.fsync(file.fileno())
        Path("/proc/sysrq-trigger").write_text("b")


@pytest.fixture
def power(request):
    return Power(request)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if CUT_FILE.exists():
        last = config.stash[LAST_CUT] = json.loads(CUT_FILE.read_text())
        CUT_FILE.unlink()
        del items[: [item.nodeid for item in items].index(last["test"])]
