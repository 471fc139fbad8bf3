"""Find the blobs in a lane: boxes around whatever is not belt, one or several items each."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Frame
from sorter.vision.background import Background, CellBox
from sorter.vision.bare_belt import Pattern, belt_pattern
from sorter.vision.colour import STEPS_PER_LOG_UNIT, shade_and_tint
from sorter.vision.region import Region

ADAPT_EVERY_S, YOUNG_ADAPT_EVERY_S = 0.6, 0.1
GOLDEN_RATIO = 1.618034
PATTERN_EVERY_S = 3.0
SUDDEN_SHARE = 0.12  # of the lane, standing out anew since the last look
HOLE_DEPTH = 1.1 * STEPS_PER_LOG_UNIT  # a third of the belt's brightness; ribs are shallower
LEAST_WIDTH_PX = 5
STRAY_PIXEL_SHARE = 0.005
DARKEST_PICTURE = 10
BRIGHTEST_PICTURE = 250


class Blob(NamedTuple):
    tail: int
    top: int
    nose: int
    bottom: int

    def cells(self, region: Region, margin: int) -> CellBox:
        """Its rows and columns, with a margin of cells."""
        cell = region.cell_px
        return (
            slice(max(self.top // cell - margin, 0), min(self.bottom // cell + margin, region.rows)),
            slice(max(self.tail // cell - margin, 0), min(self.nose // cell + margin, region.columns)),
        )


class Finder:
    def __init__(self, region: Region) -> None:
        self._region = region
        self.background: Background
        self.picture_fault: str | None = None
        self._learnt = False
        self._adapt_at_s = self._pattern_s = 0.0
        self._pattern = Pattern()
        self._load_cells = 0
        self._cells = self._cells_before = np.zeros((region.rows, region.columns, 3), np.uint8)

    def find(self, frame: Frame, time_s: float) -> list[Blob]:
        """While `picture_fault` is set, nothing is found and nothing is learnt."""
        bgr = self._region.cells(frame)
        cells = shade_and_tint(bgr)
        self._cells_before, self._cells = self._cells, cells
        if not self._learnt:
            if self._is_unusable(bgr):
                return []
            self.background, self._learnt = Background(cells, self._pattern), True
            self._adapt_at_s = self._pattern_s = time_s
        load = self.background.load(cells)
        load_cells = cv2.countNonZero(load)
        sudden = load_cells > self._load_cells + SUDDEN_SHARE * load.size
        due = time_s >= self._adapt_at_s
        if (sudden or due or self.picture_fault) and self._is_unusable(bgr):
            return []
        if sudden:
            self.background.match_light(cells)
            load = self.background.load(cells)
            load_cells = cv2.countNonZero(load)
        if sudden or due:
            self.background.adapt(cells, load)
            # At uneven times, so as not to fall into step with a flickering lamp and learn only one phase of it.
            every_s = YOUNG_ADAPT_EVERY_S if self.background.is_young else ADAPT_EVERY_S
            self._adapt_at_s = time_s + every_s * (0.5 + time_s * GOLDEN_RATIO * 10 % 1)
        self._load_cells = load_cells
        blobs = self._blobs(load) if load_cells else []
        if self.background.pattern.depth and not blobs and time_s > self._pattern_s + PATTERN_EVERY_S:
            self.background.set_pattern(belt_pattern(cells[..., 0]))
            self._pattern_s = time_s
        return blobs

    def relearn(self) -> None:
        """Forget the belt's look, and learn it anew from the next frame."""
        self._learnt, self._pattern = False, self.background.pattern

    def absorb(self, blob: Blob) -> None:
        """Treat this blob of the last frame as scenery from now on."""
        self.background.absorb(self._cells, self._cells_before, blob.cells(self._region, 1))

    def _is_unusable(self, bgr: np.ndarray) -> bool:
        # A few noisy or stuck pixels do not make a picture.
        too_dark = np.count_nonzero(bgr > DARKEST_PICTURE) < STRAY_PIXEL_SHARE * bgr.size
        washed_out = np.count_nonzero(bgr < BRIGHTEST_PICTURE) < STRAY_PIXEL_SHARE * bgr.size
        self.picture_fault = "too_dark" if too_dark else "washed_out" if washed_out else None
        return self.picture_fault is not None

    def _blobs(self, load: np.ndarray) -> list[Blob]:
        cell, least_px = self._region.cell_px, max(self._region.smallest_item_px / 2, LEAST_WIDTH_PX)
        pattern = self.background.pattern
        # What shows through a hole is no item, and an item smaller than a hole would have fallen through.
        hole_cells = pattern.pitch_cells if pattern.depth > HOLE_DEPTH else 0
        blobs = []
        for outline in cv2.findContours(load, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            column, row, columns, rows = cv2.boundingRect(outline)
            columns, rows = columns + 1, rows + 1
            if rows * cell >= least_px and columns * cell >= least_px and max(rows, columns) > hole_cells:
                blobs.append(Blob(column * cell, row * cell, (column + columns) * cell, (row + rows) * cell))
        return _joined(blobs)


def _joined(blobs: list[Blob]) -> list[Blob]:
    """Boxes that meet are made one, so that a patchy item is examined whole."""
    passed: list[Blob] = []
    within_reach: list[Blob] = []
    for blob in sorted(blobs):
        apart = []
        for other in within_reach:
            if other.nose < blob.tail:
                passed.append(other)
            elif other.top <= blob.bottom and other.bottom >= blob.top:
                tail, top = min(other.tail, blob.tail), min(other.top, blob.top)
                blob = Blob(tail, top, max(other.nose, blob.nose), max(other.bottom, blob.bottom))
            else:
                apart.append(other)
        within_reach = [*apart, blob]
    return passed + within_reach
