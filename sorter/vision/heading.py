"""Notice items that ride against a lane's direction. Following looks only downstream, and would mistake their speed."""

import math

from sorter.vision.finding import Blob
from sorter.vision.region import Region

LONGEST_STEP_S = 0.07  # between looks further apart, the nearest blob may be another item
CONVINCING_STEPS = 8
FORWARD_WEIGHT = 3  # so that a blob which only trembles adds up to nothing
FORGET_AFTER_S = 5.0


class Heading:
    def __init__(self, region: Region) -> None:
        self._cell, self._end = region.cell_px, region.end_px
        self._before: list[Blob] = []
        self._before_s = self._backward_s = -math.inf
        self._backward_steps = 0

    def is_backward(self, blobs: list[Blob], time_s: float) -> bool:
        if time_s > self._backward_s + FORGET_AFTER_S:
            self._backward_steps = 0
        for blob in blobs if time_s - self._before_s <= LONGEST_STEP_S else ():
            if (step_px := self._step_px(blob)) < 0:
                self._backward_steps, self._backward_s = min(self._backward_steps + 1, 2 * CONVINCING_STEPS), time_s
            elif step_px > 0:
                self._backward_steps = max(self._backward_steps - FORWARD_WEIGHT, 0)
        self._before, self._before_s = blobs, time_s
        return self._backward_steps >= CONVINCING_STEPS

    def _step_px(self, blob: Blob) -> int:
        """From the nearest blob of the last look, if that had its shape and both ends have moved."""
        if not (self._before and blob.tail > 0 and blob.nose < self._end):
            return 0
        was = min(self._before, key=lambda was: abs(was.tail - blob.tail) + abs(was.top - blob.top))
        tail, top, nose, bottom = (now - then for now, then in zip(blob, was, strict=True))
        return tail if tail * nose > 0 and max(abs(tail - nose), abs(top), abs(bottom)) <= self._cell else 0
