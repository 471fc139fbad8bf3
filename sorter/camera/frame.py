"""The frame that every source yields, and what a source offers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

Image = np.ndarray


def silence_opencv() -> None:
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 4.11 keeps this at the top level


@dataclass(frozen=True, slots=True)
class Frame:
    pixels: Image  # BGR, or two channels of YUYV as a USB camera sends them
    captured_s: float
    is_fresh: bool = False  # known to be a new exposure, as a frame of a recording is not

    @property
    def is_yuyv(self) -> bool:
        return self.pixels.shape[2] == 2

    def bgr(self, x: int, y: int, width: int, height: int) -> Image:
        """One box of the picture. Only that box is converted."""
        if not self.is_yuyv:
            return self.pixels[y : y + height, x : x + width]
        # Two neighbouring pixels share their colour, so cut between pairs.
        left, right = x & ~1, (x + width + 1) & ~1
        pairs = cv2.cvtColor(self.pixels[y : y + height, left:right], cv2.COLOR_YUV2BGR_YUYV)
        return pairs[:, x - left : x - left + width]

    def whole_bgr(self) -> Image:
        return self.bgr(0, 0, self.pixels.shape[1], self.pixels.shape[0])


class Source(Protocol):
    @property
    def size(self) -> tuple[int, int]: ...

    @property
    def fps(self) -> float:
        """The nominal rate. Only timestamps say when a frame was really taken."""

    @property
    def frame_count(self) -> int | None: ...

    def frames(self) -> Iterator[Frame]: ...
