import pytest
import yaml
from actuation.fake_pi import FakePi
from live.fake_camera import SCENE, FakeCamera
from live.harness import PANEL, STOP

from sorter.shipped import DEMO_MODEL


@pytest.fixture
def pi(tmp_path, monkeypatch):
    pi = FakePi(tmp_path, monkeypatch)
    pi.levels[STOP] = 0
    return pi


@pytest.fixture
def camera(tmp_path, monkeypatch):
    return FakeCamera(tmp_path, monkeypatch)


@pytest.fixture
def settings(camera):
    settings = SCENE.settings() | {"model": str(DEMO_MODEL), "hardware": dict(PANEL)}
    settings["camera"]["source"] = str(camera.node)
    return settings


@pytest.fixture
def command(sorter, settings, tmp_path):
    """Runs a command with `settings` as they then stand."""

    def run(name, *options):
        (tmp_path / "sorter.yaml").write_text(yaml.safe_dump(settings))
        return sorter(name, "--config", tmp_path / "sorter.yaml", *options)

    return run
