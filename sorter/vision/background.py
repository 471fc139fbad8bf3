"""What the bare belt looks like at each place in a lane, and how far a picture is from that."""

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.bare_belt import Pattern, first_guess, middle
from sorter.vision.colour import STEPS_PER_LOG_UNIT, steps_per_level
from sorter.vision.region import Region

STANDS_OUT = 16  # the contrast at a place's limit
PALE_CONTRAST = 0.4 * STANDS_OUT  # enough for something broad with a sharp edge
CLEAR_CONTRAST = 1.5 * STANDS_OUT  # a mark on the belt, or a shadow, stays under this
# The least limits. Shadows and stains darken a belt by up to a fifth; little but an item brightens or tints it.
DARKER, BRIGHTER, TINTED = 0.25 * STEPS_PER_LOG_UNIT, 0.2 * STEPS_PER_LOG_UNIT, 0.125 * STEPS_PER_LOG_UNIT
LEAST_LEVELS = 14  # on a dark belt those shares are within the steps of JPEG
LIMIT_PER_MEAN_NOISE = 5
SHAKE_PX = 1.0  # by which the edges of scenery may move
BAND_SHARE, FLICKER_LOOKS = 0.75, 10
BAND_CURVATURE = 0.06 * STEPS_PER_LOG_UNIT
PATTERN_ALLOWANCE = 1.15
YOUNG_LESSONS = 6
LEARNING_RATE, NOISE_LEARNING_RATE = 0.15, 0.08
LIGHT_PATCH_SHARE = 0.4  # of the region: light changes smoothly over such a stretch, and an item does not
LEAST_LIGHT_STEP, CALM_LIGHT = 0.007 * STEPS_PER_LOG_UNIT, 0.015 * STEPS_PER_LOG_UNIT
LEAST_BARE_SHARE = 0.1

CellBox = tuple[slice, slice]


class Background:
    """Pictures here are float32 `shade_and_tint`. It may be made from a lane that has items on it."""

    def __init__(self, cells: Image, pattern: Pattern, region: Region) -> None:
        self.pattern, self._cell_px, self._scan_axis = pattern, region.cell_px, int(region.is_sideways)
        self._lessons = self._flicker_looks = 0
        self._bare_share = 1.0
        self.is_calm = False  # at the last lesson, the light had hardly changed anywhere
        self.mean = first_guess(cells)
        self._noise: Image = np.zeros_like(cells)
        self._set_limits()
        guess, self.mean = self.mean, cv2.blur(cells, (5, 1))
        np.copyto(self.mean, guess, where=_apart_from_sides(self._contrast(cells - guess))[..., None])
        self._set_limits()
        self._beneath = guess - self.mean  # the belt's difference from any scenery that lies on it
        self._scenery = self._stands_out(self._beneath)
        self._was_back = np.zeros_like(self._scenery)

    def compare(self, cells: Image) -> tuple[Image, Image]:
        """The difference from the bare belt in today's light, and its contrast."""
        difference = cells - self.mean
        contrast = self._contrast(difference)
        bare = cv2.compare(contrast, STANDS_OUT / 2, cv2.CMP_LE)
        share = cv2.countNonZero(bare) / bare.size
        light = cv2.mean(difference, bare)[:3] if share >= LEAST_BARE_SHARE else (0, 0, 0)
        if max(map(abs, light)) > LEAST_LIGHT_STEP:
            # A pale item would pull the estimate its way, so it is made from the barest places if there are enough.
            barest = cv2.compare(contrast, STANDS_OUT / 4, cv2.CMP_LE)
            if cv2.countNonZero(barest) > share * bare.size / 2:
                light = cv2.mean(difference, barest)[:3]
        if share < 0.3 * self._bare_share:
            # A leap in exposure hides the belt, and undoing it shows as much as before. A large item is not undone so.
            leap = middle(difference[::3, ::3].reshape(-1, 3))
            undone = np.count_nonzero(self._contrast(difference - leap) <= STANDS_OUT / 2) / bare.size
            if 0.7 * self._bare_share < undone < self._bare_share + 0.15:
                light, share = leap, undone
        self._bare_share = share
        if max(map(abs, light)) > LEAST_LIGHT_STEP:
            row = np.empty(cells.shape[1:], np.float32)  # a whole row adds far faster than one colour
            row[:] = light
            self.mean += row
            difference -= row
            contrast = self._contrast(difference)
            bare = cv2.compare(contrast, STANDS_OUT / 2, cv2.CMP_LE)
        if self._undo_bands(difference, contrast, bare):
            contrast = self._contrast(difference)
        return difference, contrast

    def _undo_bands(self, difference: Image, contrast: Image, bare: Image) -> bool:
        """Under a rolling shutter, a lamp that flickers shades whole rows of the picture a little."""
        axis, length = self._scan_axis, contrast.shape[self._scan_axis]
        is_banded = cv2.minMaxLoc(cv2.reduce(bare, axis, cv2.REDUCE_AVG))[0] < (1 - BAND_SHARE) * 255
        self._flicker_looks = max(self._flicker_looks - 1, 0)
        if not (is_banded or self._flicker_looks):
            return False
        is_faint = (contrast < 2 * STANDS_OUT) & (np.abs(difference[..., 1]) < TINTED / 2)
        count = is_faint.sum(axis, keepdims=True)
        shade = (difference[..., 0] * is_faint).sum(axis, keepdims=True) / np.maximum(count, 1)
        shade = (shade * (count > LEAST_BARE_SHARE * length)).astype(np.float32)
        if not self._flicker_looks and np.abs(np.diff(shade, 2, axis=1 - axis)).max() > BAND_CURVATURE:
            return False  # it has an edge, so it is a pale item that spans the lane
        if np.ptp(shade) > BRIGHTER / 4:
            self._flicker_looks = FLICKER_LOOKS
        difference[..., 0] -= shade
        self.mean[..., 0] += shade
        return True

    def fine_contrast(self, patch: Image, box: CellBox) -> Image:
        """The contrast of a finer picture of these cells, by their average limits."""
        mean = cv2.resize(cv2.convertScaleAbs(self.mean[box]), patch.shape[1::-1])
        rises = cv2.transform(cv2.subtract(patch, mean), np.diag(cv2.mean(self._up[box])[:3]))
        falls = cv2.transform(cv2.subtract(mean, patch), -np.diag(cv2.mean(self._down[box])[:3]))
        return _most(cv2.add(rises, falls))

    def contrast_of(self, colour: np.ndarray) -> Image:
        """That a thing of this colour would have, at each place."""
        return self._contrast(colour.astype(np.float32) - self.mean)

    def paleness(self, difference: Image, contrast: Image) -> Image:
        """Contrast that no shadow or stain could make: of what is no darker than the belt, or more tinted than dark."""
        shade, red, _ = cv2.split(difference)
        is_light = cv2.compare(shade * cv2.extractChannel(self._down, 0), STANDS_OUT / 3, cv2.CMP_LT)
        return cv2.copyTo(contrast, is_light | cv2.compare(np.abs(red), -shade, cv2.CMP_GT))

    def learn(self, difference: Image, bare: Image) -> None:
        """From the places that are clear of the load and its shadows. The others follow the light around them."""
        if cv2.countNonZero(bare) < LEAST_BARE_SHARE * bare.size:
            return
        self._lessons += 1
        known = cv2.copyTo(difference, bare)
        rows, columns = bare.shape
        small, patch = (columns // 4 + 1, rows // 4 + 1), (int(LIGHT_PATCH_SHARE * max(rows, columns) / 4) | 1,) * 2
        shares = cv2.blur(cv2.resize(bare, small), patch)[..., None] / np.float32(255)
        light = cv2.blur(cv2.resize(known, small), patch) / (shares + 0.2)
        self.is_calm = cv2.norm(light, cv2.NORM_INF) < CALM_LIGHT
        rate = max(LEARNING_RATE, 1 / (self._lessons + 1))
        self.mean += cv2.addWeighted(known, rate, cv2.resize(light, (columns, rows)), 0.6 - rate, 0)
        if cv2.hasNonZero(self._scenery):
            self._uncover(difference)
        # Noise changes slowly: measure it at first, then now and again.
        if self._lessons <= YOUNG_LESSONS or self._lessons % 3 == 0:
            error = np.minimum(np.abs(difference), STANDS_OUT / self._up)
            cv2.accumulateWeighted(error, self._noise, max(NOISE_LEARNING_RATE, 1 / (self._lessons + 1)), bare)
            self._set_limits()

    def absorb(self, difference: Image, where: CellBox | Image) -> None:
        """Take what is there for scenery. What it hides is remembered, in case it goes."""
        self.mean[where] += difference[where]
        self._beneath[where] -= difference[where]
        self._scenery = self._stands_out(self._beneath)

    def _uncover(self, difference: Image) -> None:
        is_back = cv2.subtract(self._scenery, self.changed(2 * (difference - self._beneath)))
        # Twice running, or an item of that colour may only be passing.
        gone, self._was_back = cv2.bitwise_and(is_back, self._was_back), is_back
        if cv2.hasNonZero(gone):
            self.absorb(self._beneath.copy(), gone > 0)

    def _stands_out(self, difference: Image) -> Image:
        return cv2.compare(self._contrast(-difference), STANDS_OUT / 2, cv2.CMP_GT)

    def set_pattern(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self._set_limits()

    def changed(self, difference: Image) -> Image:
        return cv2.compare(_contrast(difference, self._up, -self._up), STANDS_OUT, cv2.CMP_GT)

    def _contrast(self, difference: Image) -> Image:
        return _contrast(difference, self._up, self._down)

    def _set_limits(self) -> None:
        """Kept as the factors that turn a difference upwards, or downwards, into contrast."""
        by_levels = LEAST_LEVELS * steps_per_level(cv2.extractChannel(self.mean, 0))
        measured = np.maximum(cv2.blur(self._noise, (5, 3)) * LIMIT_PER_MEAN_NOISE, cv2.merge([by_levels] * 3))
        edges = cv2.morphologyEx(self.mean, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        measured = np.maximum(measured, edges * (SHAKE_PX / self._cell_px))
        least = np.full(measured.shape[1:], TINTED, np.float32)
        least[:, 0] = max(BRIGHTER, PATTERN_ALLOWANCE * self.pattern.depth)
        self._up = STANDS_OUT / np.maximum(measured, least)
        least[:, 0] = max(DARKER, PATTERN_ALLOWANCE * self.pattern.depth)
        self._down = -STANDS_OUT / np.maximum(measured, least)


def _contrast(difference: Image, up: Image, down: Image) -> Image:
    return _most(cv2.convertScaleAbs(cv2.max(difference * up, difference * down)))


def _most(channels: Image) -> Image:
    shade, red, green = cv2.split(channels)
    return cv2.max(shade, cv2.max(red, green))


def _apart_from_sides(contrast: Image) -> Image:
    """What stands out, with its shadow. What is thin, long or at a side of the lane is more likely a rail."""
    load = cv2.morphologyEx(cv2.compare(contrast, STANDS_OUT, cv2.CMP_GT), cv2.MORPH_OPEN, np.ones((3, 3)))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(load)
    _, top, length, width = boxes.T[:4]
    load[((top < 3) | (top + width > len(load) - 3) | (length > load.shape[1] / 2))[labels]] = 0
    return cv2.dilate(load, np.ones((7, 7))) > 0
