import socket
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from sorter_train.cli import app
from sorter_train.yolo_library import ultralytics


@pytest.fixture(scope="session", autouse=True)
def library(tmp_path_factory):
    """Ultralytics, with a home of its own. Any attempt to reach the network, even one that it shrugs off, fails."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network in tests")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(socket, "getaddrinfo", refuse)
        patch.setattr(socket.socket, "connect", refuse)
        if not find_spec("ultralytics"):
            pytest.skip("the yolo extra is not installed")
        yield ultralytics()
    assert not attempts


@pytest.fixture(scope="session")
def trainer():
    """Runs `sorter-train` in this process."""
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="session")
def weights(library, tmp_path_factory):
    """Saves a network as Ultralytics publishes them, with weights and statistics that are random but not neutral."""

    def save(layout):
        import torch

        torch.manual_seed(1)
        network = library.YOLO(f"{layout}.yaml")
        for module in network.model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                torch.nn.init.uniform_(module.weight, 0.3, 0.6)
                torch.nn.init.uniform_(module.bias, -0.5, 0.5)
        network.model.train()(torch.rand(8, 3, 64, 64))
        path = tmp_path_factory.mktemp("weights") / f"{layout}.pt"
        network.save(path)
        return path

    return save


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    """A YOLO data set of red and dark discs, with no parts and its classes out of alphabetical order. Read only."""
    root, rng = tmp_path_factory.mktemp("discs"), np.random.default_rng(0)
    for kind in ("images", "labels"):
        (root / kind).mkdir()
    (root / "data.yaml").write_text("names: [good, bad]")
    for number in range(40):
        picture, rows = rng.integers(150, 200, (96, 192, 3), np.uint8), []
        for middle in (32, 96, 160):
            label, radius = rng.integers(2), int(rng.integers(18, 26))
            x, y = middle + int(rng.integers(-5, 6)), int(rng.integers(28, 68))
            cv2.circle(picture, (x, y), radius, [(50, 50, 200), (30, 30, 30)][label], cv2.FILLED)
            rows.append(f"{label} {x / 192} {y / 96} {radius / 96} {radius / 48}\n")
        cv2.imwrite(str(root / f"images/{number}.png"), picture)
        (root / f"labels/{number}.txt").write_text("".join(rows))
    return root
