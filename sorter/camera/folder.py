"""Frames from a folder of pictures, at the times in its `times.txt`."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.camera.times import TIMES_FILE, read_times_s
from sorter.errors import InputError, RunError

PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
RAW_SUFFIX = ".npy"  # a frame just as the camera gave it, from `sorter record`


class FrameFolder:
    def __init__(self, path: Path, fps: float) -> None:
        pictures = (file for file in path.iterdir() if file.suffix.lower() in (*PICTURE_SUFFIXES, RAW_SUFFIX))
        self._files = sorted((file for file in pictures if not file.name.startswith(".")), key=_natural_order)
        if not self._files:
            raise InputError(f"The folder {path} holds no frames ({', '.join(sorted(PICTURE_SUFFIXES))}).")
        self.fps = fps
        self.frame_count = len(self._files)
        if (path / TIMES_FILE).exists():
            self._times_s = read_times_s(path / TIMES_FILE, self.frame_count, fps)
        else:
            self._times_s = [index / fps for index in range(self.frame_count)]
        first = _decoded(self._files[0])
        if first is None:
            raise InputError(f"The first frame, {self._files[0]}, is damaged or not a picture.")
        self.size: tuple[int, int] = (first.shape[1], first.shape[0])

    def frames(self) -> Iterator[Frame]:
        for file, time_s in zip(self._files, self._times_s, strict=True):
            pixels = _decoded(file)
            if pixels is None:
                raise RunError(f"The frame {file} is damaged or not a picture.")
            if pixels.shape[1::-1] != self.size:
                raise RunError(f"The frame {file} is not {self.size[0]}x{self.size[1]} like those before it.")
            yield Frame(pixels, time_s)


def _natural_order(file: Path) -> list[str | int]:
    """Frame 2 comes before frame 10, however the numbers are padded."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", file.name))]


def _decoded(file: Path) -> Image | None:
    try:
        if file.suffix.lower() != RAW_SUFFIX:
            return cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR)
        pixels = np.lib.format.open_memmap(file, "r")  # a false header cannot make this allocate
    except (OSError, ValueError, cv2.error):
        return None
    is_frame = pixels.dtype == np.uint8 and pixels.ndim == 3 and pixels.size
    is_bgr_or_yuyv = is_frame and (pixels.shape[2] == 3 or (pixels.shape[2] == 2 and pixels.shape[1] % 2 == 0))
    return np.array(pixels, order="C") if is_bgr_or_yuyv else None
