"""The one way from an item to a network's input, shared by capturing, training and sorting."""

from dataclasses import dataclass

import cv2
import numpy as np

from sorter.camera.frame import Image

# Replaces belt and neighbours, so that a network cannot learn a label from either.
BACKDROP = 128


@dataclass(frozen=True, slots=True)
class Cutout:
    bgr: Image  # the item with a margin, at the camera's resolution
    mask: Image | None = None  # non-zero on the item; a photograph has none
    mm_per_pixel: float | None = None

    @property
    def area_mm2(self) -> float | None:
        if self.mask is None or self.mm_per_pixel is None:
            return None
        return cv2.countNonZero(self.mask) * self.mm_per_pixel**2


def network_input(cutout: Cutout, size: tuple[int, int], window_mm: float | None) -> Image:
    """An RGB picture of `size` (width, height) with the item in its middle.

    With a scale and a window the picture is `window_mm` wide, so that size is a cue. Otherwise the item fills it.
    """
    bgr = cutout.bgr
    if cutout.mask is not None:
        x, y, width, height = cv2.boundingRect(cutout.mask)
        box = np.s_[y : y + height, x : x + width]
        bgr = cv2.copyTo(bgr[box], cutout.mask[box], np.full((height, width, 3), BACKDROP, np.uint8))
    height, width = bgr.shape[:2]
    zoom = min(size[0] / width, size[1] / height)
    if window_mm and cutout.mm_per_pixel:
        # An item larger than the window is shrunk, not cut, so that no part of it goes unjudged.
        zoom = min(zoom, size[0] * cutout.mm_per_pixel / window_mm)
    width, height = max(round(width * zoom), 1), max(round(height * zoom), 1)
    item = cv2.cvtColor(resized(bgr, width, height), cv2.COLOR_BGR2RGB)
    picture = np.full((size[1], size[0], 3), BACKDROP, np.uint8)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    picture[top : top + height, left : left + width] = item
    return picture


def filling(photograph: Cutout, size: tuple[int, int], crop: bool) -> Cutout:
    """Cropped or stretched to `size`, for a model that was never shown grey bars."""
    bgr, (height, width) = photograph.bgr, photograph.bgr.shape[:2]
    if crop:
        zoom = min(width / size[0], height / size[1])
        side, above = int(width - zoom * size[0]) // 2, int(height - zoom * size[1]) // 2
        bgr = bgr[above : height - above, side : width - side]
    return Cutout(resized(bgr, *size))


def resized(picture: Image, width: int, height: int) -> Image:
    """Halving as often as needed is as free of aliasing as INTER_AREA, and several times quicker."""
    while picture.shape[1] > 2 * width and picture.shape[0] > 2 * height:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return cv2.resize(picture, (width, height))
