"""Decoded pictures, kept in a temporary file: each is decoded once, and memory does not grow with their number."""

import tempfile
import threading
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sorter.vision.crop import Cutout, resized


@dataclass(frozen=True, slots=True)
class Slot:
    offset: int
    height: int
    width: int
    masked: bool
    mm_per_pixel: float | None


class Store:
    def __init__(self, most_side_px: int) -> None:
        self._most_side_px = most_side_px
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed by __exit__)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, cutout: Cutout) -> Slot:
        bgr, mask, mm_per_pixel = cutout.bgr, cutout.mask, cutout.mm_per_pixel
        zoom = self._most_side_px / max(bgr.shape[:2])
        if zoom < 1:
            width, height = max(round(bgr.shape[1] * zoom), 1), max(round(bgr.shape[0] * zoom), 1)
            bgr, mm_per_pixel = resized(bgr, width, height), mm_per_pixel and mm_per_pixel / zoom
            mask = None if mask is None else cv2.compare(resized(mask, width, height), 127, cv2.CMP_GT)
        content = bgr.tobytes() + (b"" if mask is None else mask.tobytes())
        with self._lock:
            offset = self._file.seek(0, 2)
            if self._file.write(content) != len(content):
                raise OSError(0, "there is no room left for decoded pictures", tempfile.gettempdir())
        return Slot(offset, bgr.shape[0], bgr.shape[1], mask is not None, mm_per_pixel)

    def get(self, slot: Slot) -> Cutout:
        pixels = slot.height * slot.width
        with self._lock:
            self._file.seek(slot.offset)
            content = np.frombuffer(self._file.read(pixels * (3 + slot.masked)), np.uint8)
        mask = content[3 * pixels :].reshape(slot.height, slot.width) if slot.masked else None
        return Cutout(content[: 3 * pixels].reshape(slot.height, slot.width, 3), mask, slot.mm_per_pixel)
