"""The one door to ultralytics (AGPL-3.0). It opens with telemetry and self-installing off, and in silence."""

import functools
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import structlog

from sorter.errors import InputError

log = structlog.get_logger()

NO_WEIGHTS = Path("none")
REPORTING_SETTINGS = ("sync", "clearml", "comet", "dvc", "mlflow", "raytune", "tensorboard", "wandb")


def require_yolo_extra() -> None:
    if not find_spec("ultralytics"):
        raise InputError('This needs the yolo extra. In the project\'s folder, run: pip install ".[yolo]"')


def home() -> Path:
    """Settings and fetched weights. The user's own ultralytics settings are neither read nor changed."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sorter" / "yolo"


@functools.cache
def ultralytics() -> Any:
    require_yolo_extra()
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(home()))
    os.environ.pop("ULTRALYTICS_API_KEY", None)  # with one, it uploads the run
    import ultralytics.utils.downloads
    import ultralytics.utils.metrics
    import ultralytics.utils.torch_utils

    ultralytics.settings.update(dict.fromkeys(REPORTING_SETTINGS, False))
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # it fetches these for plots, even if it draws none
        (ultralytics.utils.USER_CONFIG_DIR / font).touch()
    return ultralytics


@contextmanager
def hushed() -> Iterator[None]:
    """Stdout is for results."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        yield


@hushed()
def starting_network(layout: str, published: str, weights: Path | None, task: str) -> tuple[Any, str | None]:
    """A network laid out as `layout`.yaml, and the name of the weights in it. Those are by default `published`.pt."""
    if weights not in (None, NO_WEIGHTS) and not (weights and weights.is_file() and weights.suffix == ".pt"):
        raise InputError(f"--weights {weights} is not a .pt file. Give {published}.pt, or `none` to start untrained.")
    library = ultralytics()
    file = None if weights == NO_WEIGHTS else weights or _fetched(f"{published}.pt")
    library.utils.torch_utils.init_seeds(0)
    untrained = library.YOLO(f"{layout}.yaml")
    if file is None:
        return untrained, None
    try:
        with tempfile.TemporaryDirectory() as folder:  # given a name such as yolov5s.pt, it fetches another file
            network = library.YOLO(shutil.copy(file, Path(folder, "given.pt")))
    except Exception as error:  # unpickling can raise anything
        raise InputError(f"Cannot read the weights {file}. Give {published}.pt from Ultralytics.") from error
    if network.task != task or _filters(network) != _filters(untrained):
        raise InputError(f"{file} is not a {layout} network. Give {published}.pt, or change --arch.")
    return network, file.name


def _fetched(name: str) -> Path | None:
    file = home() / name
    try:
        ultralytics().utils.downloads.attempt_download_asset(file)
    except OSError:
        file.unlink(missing_ok=True)
    if file.is_file():
        return file
    log.warning(f"Cannot fetch {name}, so training starts from nothing and needs more data. Pass it as --weights.")
    return None


def _filters(network: Any) -> list[tuple[int, ...]]:
    """The shapes of all below the head, whose own depend on the number of labels."""
    return [tuple(weight.shape) for weight in network.model.model[:-1].parameters()]
