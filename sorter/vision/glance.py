"""The cheap test that every frame gets: is the picture where the odometer says it should be?"""

import cv2

from sorter.camera.frame import Frame, Image
from sorter.vision.region import Region

CHANGED_LEVELS = 26
# A surprise is this share of the change that being one cell out would make.
CELL_SHARE = 0.6
NOISE_VALUES = 10


class Glance:
    """Remembers the upstream part of a lane, to find it again up to `most_shift_px` further on."""

    def __init__(self, frame: Frame, region: Region, most_shift_px: int) -> None:
        self._region, self._most_shift_px = region, most_shift_px
        self._length_px = (region.end_px - most_shift_px) & ~1
        self._stripes = region.stripes(frame, 0, self._length_px).copy()
        self._most_changed: float = NOISE_VALUES

    def would_show_motion(self, frame: Frame) -> bool:
        """Learn from the same frame how much a small error in the odometer would show."""
        changed = self._changed(self._region.stripes(frame, max(self._region.cell_px, 2), self._length_px))
        self._most_changed = NOISE_VALUES + CELL_SHARE * changed
        return changed > 2 * NOISE_VALUES

    def confirms(self, frame: Frame, shift_px: float) -> bool:
        if shift_px > self._most_shift_px:
            return False
        return self._changed(self._region.stripes(frame, shift_px, self._length_px)) <= self._most_changed

    def _changed(self, stripes: Image) -> int:
        difference = cv2.absdiff(stripes, self._stripes).ravel()
        return cv2.countNonZero(cv2.threshold(difference, CHANGED_LEVELS, 1, cv2.THRESH_BINARY, difference)[1])
