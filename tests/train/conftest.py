import pytest
from train.drawing import write_crops
from typer.testing import CliRunner

from sorter_train.cli import app


@pytest.fixture(scope="session")
def trainer():
    """Runs `sorter-train` in this process."""
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="session")
def crops(tmp_path_factory):
    """Captured crops of red good beans and dark bad ones. Read only."""
    return write_crops(tmp_path_factory.mktemp("crops"), {"good": 60, "bad": 60})


@pytest.fixture(scope="session")
def model(trainer, crops, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "beans.tflite"
    result = trainer("fit", crops, "--out", path, "--size", 32, "--epochs", 25)
    assert result.exit_code == 0, result.output
    return path
