"""Part a lane's picture into bare belt and load, cell by cell. It knows nothing of items."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.vision.background import CLEAR_CONTRAST, PALE_CONTRAST, STANDS_OUT, YOUNG_LESSONS, Background, CellBox
from sorter.vision.bare_belt import Pattern, belt_pattern
from sorter.vision.colour import STEPS_PER_LOG_UNIT, exact_shade_and_tint
from sorter.vision.region import Region

DARKEST_PICTURE, BRIGHTEST_PICTURE = 10, 250
STRAY_PIXEL_SHARE = 0.005
# A sensor's noise changes a picture by more than the first on average, and whatever moves by the second somewhere.
REPEAT_MEAN_LEVELS, REPEAT_LEVELS = 0.5, 12
REPEAT_SHARE = 0.4
EDGE_CELL_SHARE = 0.8
HOLE_DEPTH = 1.1 * STEPS_PER_LOG_UNIT  # a third of the belt's brightness; ribs are shallower
PATTERN_EVERY_S = 3.0
LEARN_EVERY_S, CALM_LEARN_EVERY_S = 0.3, 1.5
SCENERY_AFTER_CELLS, STAY_LOOKS, STUCK_LOOKS = 6, 5, 10
SHARP_EDGE_SHARE = 0.45  # of the contrast inside, just outside
RESTLESS_LOOKS = 20
STAY_SHARE = 0.15  # of its length: how far the edges of something that stays put may waver
BROAD_SIZES = 3  # times the smallest item: what is this broad needs less contrast

_SQUARE = np.ones((2, 2), np.uint8)
_RIM = np.ones((3, 3), np.uint8)
_SURROUNDINGS = np.ones((5, 5), np.uint8)


class Blob(NamedTuple):
    """A patch of load: a box of cells, and the outline within it."""

    tail: int
    top: int
    nose: int
    bottom: int
    outline: np.ndarray

    def cells(self, region: Region, margin: int = 0) -> CellBox:
        return (
            slice(max(self.top - margin, 0), min(self.bottom + margin, region.rows)),
            slice(max(self.tail - margin, 0), min(self.nose + margin, region.columns)),
        )


class Stay(NamedTuple):
    """A blob that has kept its place in the picture."""

    blob: Blob
    difference: Image
    from_px: float
    looks: int


@dataclass(frozen=True, slots=True)
class Look:
    """One frame of one lane, in cells."""

    time_s: float
    is_fresh: bool  # as its frame is
    cells: Image
    difference: Image
    contrast: Image
    load: Image  # a mask of all that stands out
    pale: Image | None  # of the part of that which does so only by its breadth
    bare: Image  # and of what is clear of that and its shadows
    blobs: list[Blob]

    def strength(self, blob: Blob) -> float:
        """The mean contrast of the load in its box."""
        box = np.s_[blob.top : blob.bottom, blob.tail : blob.nose]
        return cv2.mean(self.contrast[box], self.load[box])[0]


def solid(mask: Image) -> Image:
    """Asking for four cells in a square removes noise, scratches and the seam."""
    return cv2.dilate(cv2.erode(mask, _SQUARE, anchor=(0, 0), borderValue=0), _SQUARE, anchor=(1, 1))


def blobs_of(mask: Image) -> list[Blob]:
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = map(cv2.boundingRect, outlines)
    return [Blob(x, y, x + w, y + h, outline) for (x, y, w, h), outline in zip(boxes, outlines, strict=True)]


class Segmenter:
    def __init__(self, region: Region) -> None:
        self._region = region
        self.background: Background
        self.picture_fault: str | None = None
        self._broad = np.ones(
            (min(max(round(BROAD_SIZES * region.smallest_item_px / region.cell_px), 5), 9) | 1,) * 2, np.uint8
        )
        self._last: Look | None = None
        self._learnt_s = self._pattern_s = -np.inf
        self._lessons, self._usual_change = 0, 0.0
        self._pattern = Pattern()
        self._stuck = np.zeros((region.rows, region.columns), np.uint8)
        self._stuck_from_px, self._stuck_looks = 0.0, 0
        self._stays: list[Stay] = []

    @property
    def is_young(self) -> bool:
        return self._lessons < YOUNG_LESSONS

    @property
    def has_changed(self) -> bool:
        """Whether the largest blob is on the move."""
        largest = max(self._stays, key=lambda stay: cv2.contourArea(stay.blob.outline), default=None)
        return bool(largest and largest.looks < RESTLESS_LOOKS)

    def suspects_scenery(self, travel_px: float) -> bool:
        """Only a few more looks, close together, tell scenery from like items that each came to the same place."""
        return self._is_stuck_overdue(travel_px) or any(
            2 < stay.looks < STAY_LOOKS and self._has_outstayed(stay, travel_px) for stay in self._stays
        )

    def is_repeat(self, frame: Frame, previous: Frame) -> bool:
        """A repeat would pass for a stopped belt."""
        region = self._region
        if frame.is_fresh or self._last is None:
            return False
        line = region.middle_line(frame)
        change = cv2.norm(line, region.middle_line(previous), cv2.NORM_L1) / line.size
        # A codec goes on refining a repeated picture, but changes it far less than a step of the belt does.
        usual, self._usual_change = self._usual_change, self._usual_change + (change - self._usual_change) / 8
        if change > min(max(REPEAT_SHARE * usual, REPEAT_MEAN_LEVELS), 4 * REPEAT_MEAN_LEVELS):
            return False
        cells = region.cells(frame)
        return cv2.norm(cells, region.cells(previous), cv2.NORM_INF) <= REPEAT_LEVELS and not _picture_fault(cells)

    def shows_load(self, frame: Frame) -> bool:
        contrast = self.background.contrast_of(exact_shade_and_tint(self._region.cells(frame)))
        return cv2.hasNonZero(solid(cv2.compare(contrast, STANDS_OUT, cv2.CMP_GT)))

    def look(self, frame: Frame, time_s: float) -> Look | None:
        """None while there is a `picture_fault`."""
        bgr = self._region.cells(frame)
        self.picture_fault = _picture_fault(bgr)
        if self.picture_fault:
            return None
        cells = exact_shade_and_tint(bgr)
        if self._last is None:
            self._pattern, self._pattern_s = belt_pattern(cells[..., 0]), time_s
            self.background = Background(cells, self._pattern, self._region)
        difference, contrast = self.background.compare(cells)
        # A small thing covers the cells at its edge only in part, so those need a little less.
        near_limit = cv2.dilate(cv2.compare(contrast, STANDS_OUT, cv2.CMP_GT), _RIM)
        load = solid(cv2.compare(contrast, EDGE_CELL_SHARE * STANDS_OUT, cv2.CMP_GT) & near_limit)
        # Until the noise is known, what barely stands out may be only that, as under a lamp that flickers.
        sure = solid(cv2.compare(contrast, CLEAR_CONTRAST, cv2.CMP_GT)) if self.is_young else load
        near_load = cv2.dilate(sure, _SURROUNDINGS)
        if (pale := None if self.is_young else self._pale(difference, contrast, load, near_load)) is not None:
            load, near_load = load | pale, near_load | cv2.dilate(pale, _SURROUNDINGS)
        blobs = blobs_of(load)
        if (pattern := self.background.pattern).depth > HOLE_DEPTH:
            # What shows through a hole is no item, and an item smaller than a hole would have fallen through.
            blobs = [blob for blob in blobs if max(blob.nose - blob.tail, blob.bottom - blob.top) > pattern.pitch_cells]
            load = cv2.drawContours(np.zeros_like(load), [blob.outline for blob in blobs], -1, 255, cv2.FILLED)
        look = Look(time_s, frame.is_fresh, cells, difference, contrast, load, pale, ~near_load, blobs)
        self._last = self._last or look
        return look

    def learn(self, look: Look, travel_px: float, riding: Collection[int] = ()) -> None:
        """Take in the bare belt, and as scenery whatever has stayed put while the belt moved.

        `riding` are the numbers of blobs that are known not to have.
        """
        region, last = self._region, self._last
        assert last
        others = (blob for number, blob in enumerate(look.blobs) if number not in riding)
        self._stays = [self._stay_of(blob, look, travel_px) for blob in others]
        scenery = [stay.blob for stay in self._stays if self._is_scenery(stay, look, travel_px)]
        self._stuck &= look.load
        for number in riding:
            self._stuck[look.blobs[number].cells(region)] = 0
        self._stuck_looks += self._is_stuck_overdue(travel_px)
        every_s = CALM_LEARN_EVERY_S if self.background.is_calm else LEARN_EVERY_S
        if not (scenery or self._stuck_looks or self.is_young or look.time_s > self._learnt_s + every_s):
            return
        self._last, self._learnt_s, self._lessons = look, look.time_s, self._lessons + 1
        self.background.learn(look.difference, look.bare)
        for blob in scenery:
            self.background.absorb(look.difference, blob.cells(region, 1))
        # Nothing that rides the belt and fits the region keeps one colour at one place for longer than that.
        if cv2.hasNonZero(self._stuck):
            self._stuck &= ~self.background.changed(look.difference - last.difference)
        if not cv2.hasNonZero(self._stuck):
            self._stuck, self._stuck_from_px, self._stuck_looks = look.load.copy(), travel_px, 0
        elif self._stuck_looks >= STUCK_LOOKS:
            self.background.absorb(look.difference, self._stuck > 0)
            self._stuck[:] = 0
        if look.time_s >= self._pattern_s + PATTERN_EVERY_S:
            # A load can hide a pattern or mimic one, but hardly twice running.
            seen, self._pattern_s = belt_pattern(look.cells[..., 0]), look.time_s
            if (seen.depth and self._pattern.depth) or not (look.blobs or seen.depth or self._pattern.depth):
                self.background.set_pattern(min(seen, self._pattern))
            self._pattern = seen

    def _pale(self, difference: Image, contrast: Image, load: Image, near_load: Image) -> Image | None:
        """What has little contrast, but is broad and ends at an edge. A gleam fades away instead."""
        if (
            cv2.countNonZero(cv2.subtract(cv2.compare(contrast, PALE_CONTRAST, cv2.CMP_GT), near_load))
            < self._broad.size
        ):
            return None
        clear_of_load = ~cv2.dilate(load, _RIM)
        paleness = cv2.blur(self.background.paleness(difference, contrast), (3, 3))
        broad = cv2.morphologyEx(
            cv2.compare(paleness, PALE_CONTRAST, cv2.CMP_GE), cv2.MORPH_OPEN, self._broad, borderValue=0
        )
        pale = np.zeros_like(load)
        for blob in blobs_of(broad):
            box = blob.cells(self._region, 3)
            inside = np.zeros_like(load[box])
            cv2.drawContours(inside, [blob.outline], 0, 255, cv2.FILLED, offset=(-box[1].start, -box[0].start))
            own, near = inside & clear_of_load[box], cv2.dilate(inside, _RIM)
            around = (cv2.dilate(near, _SURROUNDINGS) - near) & clear_of_load[box]
            is_sharp = cv2.mean(contrast[box], around)[0] < SHARP_EDGE_SHARE * cv2.mean(contrast[box], own)[0]
            if is_sharp and cv2.countNonZero(own) >= self._broad.size:
                pale[box] |= inside
        return pale

    def _stay_of(self, blob: Blob, look: Look, travel_px: float) -> Stay:
        tail, top, nose, bottom, _ = blob
        leeway = 1 + STAY_SHARE * (nose - tail)
        for stay in self._stays:
            first = stay.blob
            if (
                abs(first.tail - tail)
                <= leeway
                >= max(abs(first.nose - nose), abs(first.top - top), abs(first.bottom - bottom))
            ):
                return stay._replace(looks=stay.looks + 1)
        return Stay(blob, look.difference, travel_px, 1)

    def _is_stuck_overdue(self, travel_px: float) -> bool:
        return abs(travel_px - self._stuck_from_px) > self._region.length_px and cv2.hasNonZero(self._stuck)

    def _has_outstayed(self, stay: Stay, travel_px: float) -> bool:
        length = stay.blob.nose - stay.blob.tail
        travel = abs(travel_px - stay.from_px) / self._region.cell_px
        # What is as long as the region has no ends by which to tell.
        return length < self._region.columns and travel > SCENERY_AFTER_CELLS + 2 * STAY_SHARE * length

    def _is_scenery(self, stay: Stay, look: Look, travel_px: float) -> bool:
        if stay.looks < STAY_LOOKS or not self._has_outstayed(stay, travel_px):
            return False
        box = stay.blob.cells(self._region)
        changed = self.background.changed(look.difference - stay.difference)
        return cv2.mean(changed[box])[0] < 255 * STAY_SHARE


def _picture_fault(bgr: Image) -> str | None:
    if DARKEST_PICTURE < sum(cv2.mean(bgr)) / 3 < BRIGHTEST_PICTURE:
        return None
    values = bgr.reshape(-1)
    if np.count_nonzero(values > 2 * DARKEST_PICTURE) < STRAY_PIXEL_SHARE * values.size:
        return "too_dark"
    return "washed_out" if np.count_nonzero(values < BRIGHTEST_PICTURE) < STRAY_PIXEL_SHARE * values.size else None
