"""Models that were taught, uploaded or restored here. Each has a folder named by its content."""

import hashlib
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from sorter.config.schema import ModelDetails
from sorter.errors import InputError
from sorter.home import Home
from sorter.records.crops import label_folder
from sorter.shipped import DEMO_MODEL

MOST_MODEL_BYTES = 128 * 1024 * 1024
CHECK_PATIENCE_S = 60


class Checked(BaseModel):
    labels: list[str] = []
    accuracy: float | None = None
    colours: dict[str, list[float]] = {}  # of its kinds on a belt, where it knows them
    problem: str | None = None


def checked(path: Path, details: ModelDetails | None = None) -> Checked:
    """Load and run a model in another process, where it can neither crash the machine nor hold up a flap."""
    command = [sys.executable, "-P", "-m", __name__, str(path), details.model_dump_json() if details else "{}"]
    try:
        run = subprocess.run(command, capture_output=True, timeout=CHECK_PATIENCE_S, check=True)
    except subprocess.SubprocessError as error:
        raise InputError(f"The model {path.name} is damaged: loading it crashed, or never ended.") from error
    result = Checked.model_validate_json(run.stdout)
    if result.problem:
        raise InputError(result.problem.replace(str(path), path.name))
    return result


class Shelf:
    def __init__(self, home: Home) -> None:
        self._home = home

    def models(self) -> dict[str, Path]:
        """By a name that the page may send back, newest first."""
        paths = [path for path in (self._home / "models").glob("*/*") if path.suffix in (".tflite", ".yaml")]
        paths.sort(key=lambda path: -path.stat().st_mtime)
        return {f"{path.parent.name}/{path.name}": path for path in paths} | {DEMO_MODEL.name: DEMO_MODEL}

    def path(self, name: str) -> Path:
        if name not in (models := self.models()):
            raise InputError(f"There is no model {name!r} on this machine.")
        return models[name]

    def add(self, name: str, content: bytes, labels: bytes = b"", details: ModelDetails | None = None) -> str:
        """It is kept only if it runs. `labels` is the labels.txt that goes with it."""
        suffix = ".yaml" if name.lower().endswith((".yaml", ".yml")) else ".tflite"
        files = {label_folder(Path(), Path(name).stem[:40]).name + suffix: content} | (
            {"labels.txt": labels} if labels else {}
        )
        folder, first = hashlib.sha256(content + labels).hexdigest()[:8], next(iter(files))
        with TemporaryDirectory() as trial:
            for own_name, own_content in files.items():
                Path(trial, own_name).write_bytes(own_content)
            checked(Path(trial, first), details)
        for own_name, own_content in reversed(files.items()):
            self._home.write(f"models/{folder}/{own_name}", own_content)
        return f"{folder}/{first}"


def _check(path: Path, details: ModelDetails) -> Checked:
    from sorter.sorting.judge import load_model
    from sorter.sorting.visibility import taught_colours

    try:
        model = load_model(path, details)
    except InputError as error:
        return Checked(problem=str(error))
    accuracy = model.card.provenance.get("validation_accuracy")
    return Checked(labels=model.card.labels, accuracy=accuracy, colours=taught_colours(model))


if __name__ == "__main__":
    sys.stdout.buffer.write(
        _check(Path(sys.argv[1]), ModelDetails.model_validate_json(sys.argv[2])).model_dump_json().encode()
    )
