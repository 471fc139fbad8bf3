"""Run `sorter-train fit` as a process of its own, and follow it."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import threading
from collections import deque
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from sorter.calibration.shelf import Shelf
from sorter.errors import InputError

_BAR = re.compile(r"([a-z]+)[^\r\n]*? (\d+)/(\d+) ")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


@dataclass(frozen=True)
class Progress:
    state: str = "idle"  # or running, done or failed
    stage: str = ""
    share: float = 0.0
    account: str = ""
    model: str | None = None


def trainer() -> str | None:
    """None where the `train` extra is not installed."""
    return shutil.which("sorter-train", path=sysconfig.get_path("scripts")) if find_spec("tensorflow") else None


class Training:
    def __init__(self, shelf: Shelf) -> None:
        self.progress = Progress()
        self._shelf = shelf
        self._starting = threading.Lock()
        self._process: subprocess.Popen | None = None

    def start(self, crops: Path, good: list[str]) -> None:
        if not (command := trainer()):
            raise InputError("The trainer is not installed here. Download the set, and train on a laptop.")
        with self._starting:
            if self.progress.state == "running":
                raise InputError("Training is already under way.")
            self.progress = Progress("running")
        arguments = [command, "fit", str(crops), *(f"--good={label}" for label in good)]
        threading.Thread(target=self._follow, args=(arguments,), name="training", daemon=True).start()

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGTERM)

    def _follow(self, arguments: list[str]) -> None:
        # Told that it has a terminal, the trainer draws its progress bars.
        environment = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200", "PYTHONUTF8": "1"}
        try:
            with TemporaryDirectory() as folder, TemporaryFile("w+", encoding="utf-8") as results:
                out = Path(folder) / "taught.tflite"
                with subprocess.Popen(
                    [*arguments, "--out", out],
                    stdout=results,
                    stderr=subprocess.PIPE,
                    env=environment,
                    encoding="utf-8",
                    errors="replace",
                ) as process:
                    self._process = process
                    last_lines = deque(filter(None, map(self._read, process.stderr or ())), maxlen=1)
                if process.returncode:
                    raise InputError(last_lines[0] if last_lines else "Training was stopped.")
                results.seek(0)
                account = _TERMINAL_CODES.sub("", results.read()).replace(str(out), out.name)
                self.progress = Progress("done", "", 1, account, self._shelf.add(out.name, out.read_bytes()))
        except (InputError, OSError) as error:
            self.progress = Progress("failed", account=str(error).removeprefix("Error: "))

    def _read(self, line: str) -> str:
        """Returns the line unless it is a progress bar."""
        line = _TERMINAL_CODES.sub("", line).strip()
        if bar := _BAR.match(line):
            self.progress = Progress("running", bar[1], int(bar[2]) / max(int(bar[3]), 1))
        return "" if bar else line
