"""Save the frames that the loop used, unchanged and with their times, as a folder that replays."""

import queue
import shutil
import threading
from pathlib import Path

import numpy as np

from sorter.camera.folder import RAW_SUFFIX
from sorter.camera.frame import Frame
from sorter.camera.times import TIMES_FILE
from sorter.errors import InputError, RunError

QUEUE_BYTES = 256 * 2**20
SPARE_DISK_BYTES = 200 * 2**20


def check_room(folder: Path, size: tuple[int, int], frames: float) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. Choose another name.")
    needed = frames * _most_frame_bytes(size) + SPARE_DISK_BYTES
    free = shutil.disk_usage(next(parent for parent in (folder / "x").absolute().parents if parent.exists())).free
    if needed > free:
        raise InputError(f"This recording needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} is free. Lower --seconds.")


class Recorder:
    """Writes on its own thread. A slow disk loses frames from the recording; it holds up only a `patient` loop."""

    def __init__(self, folder: Path, size: tuple[int, int], patient: bool) -> None:
        self.saved = self.lost = 0
        self._folder, self._patient = folder, patient
        self._failure: OSError | None = None
        self._waiting: queue.Queue[Frame | None] = queue.Queue(max(QUEUE_BYTES // _most_frame_bytes(size), 1))
        self._thread = threading.Thread(target=self._write, name="recorder", daemon=True)

    def __enter__(self) -> "Recorder":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join()
        if self._failure:
            raise RunError(f"Only {self.saved} frames could be saved in {self._folder}: {self._failure}.")

    def __call__(self, frame: Frame, _took_s: float) -> None:
        try:
            self._waiting.put(frame, block=self._patient)
        except queue.Full:
            self.lost += 1

    def _write(self) -> None:
        while frame := self._waiting.get():
            if not self._failure:
                self._save(frame)

    def _save(self, frame: Frame) -> None:
        file = self._folder / f"{self.saved:06d}{RAW_SUFFIX}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            np.save(file, frame.pixels)
            with (self._folder / TIMES_FILE).open("a", encoding="utf-8") as times:
                times.write(f"{float(frame.captured_s)!r}\n")
            self.saved += 1
        except OSError as error:
            self._failure = error
            if file.exists():
                file.unlink()  # so that the frames before it still replay


def _most_frame_bytes(size: tuple[int, int]) -> int:
    return 3 * size[0] * size[1]
