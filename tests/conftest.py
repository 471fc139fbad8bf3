import os
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from sorter.cli import app
from sorter.shipped import DEMO_MODEL
from sorter.simulator.scenes import Scene
from sorter.sorting.judge import Judge

os.environ["SORTER_LISTEN"] = "127.0.0.1:0"  # a free port, for every page that a test starts

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def judge():
    return Judge.from_file(DEMO_MODEL, Scene().config())


@pytest.fixture(scope="session")
def sorter():
    """Runs the command in this process."""
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="session")
def film(sorter, tmp_path_factory):
    """A folder with six seconds of simulated belts in belt.avi, and their sorter.yaml. Read only."""
    folder = tmp_path_factory.mktemp("film")
    assert sorter("simulate", folder, "--scene", "plain", "--seconds", 6).exit_code == 0
    return folder
