"""The cheap test that every frame gets: is the picture where the odometer says it should be?"""

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.finding import Blob

CHANGED_LEVELS = 28
# A shift of one cell changes every sample on an item's two ends; this share of them changing is a surprise.
ENDS_SHARE = 0.6
NOISE_SAMPLES = 2


class Glance:
    def __init__(self, brightness: Image, cell_px: int, blobs: list[Blob]) -> None:
        self._cell = cell_px
        self._samples = np.ascontiguousarray(brightness[cell_px :: 2 * cell_px, ::cell_px])
        self._most_changed = NOISE_SAMPLES + ENDS_SHARE * sum([blob.bottom - blob.top for blob in blobs]) / cell_px

    def confirms(self, brightness: Image, shift_px: int) -> bool:
        """Whether the same places on the belt, now `shift_px` further on, look as they did."""
        samples = brightness[self._cell :: 2 * self._cell, shift_px :: self._cell]
        change = cv2.absdiff(samples, self._samples[:, : samples.shape[1]])
        return int(np.count_nonzero(change > CHANGED_LEVELS)) <= self._most_changed
