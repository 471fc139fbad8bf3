"""What the empty lane looks like, and what stands out from it."""

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.bare_belt import Pattern, belt_pattern, middle, row_colours
from sorter.vision.colour import STEPS_PER_LOG_UNIT, steps_per_level

# Shadows and stains darken a belt by up to a quarter; little but an item brightens or tints it.
DARKER = 0.29 * STEPS_PER_LOG_UNIT
UNSETTLED_DARKER = 0.33 * STEPS_PER_LOG_UNIT  # while the shadows of items in the first frame are being forgotten
SETTLED_ADAPTATIONS = 16
BRIGHTER = 0.23 * STEPS_PER_LOG_UNIT
TINTED = 0.12 * STEPS_PER_LOG_UNIT
LEAST_LEVELS = 15  # on a dark belt those shares are within the ringing of JPEG
TOLERANCE_PER_MEAN_NOISE = 5
PATTERN_ALLOWANCE = 1.15
LEARNING_RATE = 0.2
NOISE_LEARNING_RATE = 0.4
YOUNG_ADAPTATIONS = 6
NOISE_EVERY = 8  # adaptations
LEAST_BARE_SHARE = 0.15
FAINTEST = 16  # the contrast of something that only just stands out

_SURROUNDINGS = np.ones((6, 6), np.uint8)

CellBox = tuple[slice, slice]


class Background:
    """All pictures here are in `shade_and_tint`. It may be made from a lane that has items on it."""

    def __init__(self, cells: Image, known_pattern: Pattern) -> None:
        """`known_pattern` stands if none shows in this picture, where the load may hide it."""
        self._noise: Image = np.zeros(cells.shape, np.float32)
        self._zeros = np.zeros_like(cells)
        self._load = np.zeros(cells.shape[:2], np.uint8)
        self._adaptations = 0
        rows = np.broadcast_to(row_colours(cells), cells.shape)
        self._mean = rows.copy()
        self.set_pattern(max(belt_pattern(cells[..., 0]), known_pattern))
        items = cv2.morphologyEx(self.load(cells), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        self._mean = cv2.blur(np.where(cv2.dilate(items, _SURROUNDINGS)[..., None], rows, cells), (5, 1))
        self._recentre()

    @property
    def is_young(self) -> bool:
        return self._adaptations < YOUNG_ADAPTATIONS

    def load(self, cells: Image) -> Image:
        """A mask of the top left of each square of four cells that are not belt.

        Asking for four removes noise, scratches and the seam.
        """
        belt = cv2.inRange(cv2.absdiff(cells, self._centre), self._zeros, self._tolerance)
        belt = cv2.bitwise_or(belt[1:], belt[:-1])
        cv2.bitwise_not(cv2.bitwise_or(belt[:, 1:], belt[:, :-1]), self._load[:-1, :-1])
        return self._load

    def contrast(self, patch: Image, box: CellBox) -> Image:
        """How far each pixel of a finer picture of these cells is from the belt. Up to FAINTEST is belt."""
        size = patch.shape[1::-1]
        difference = cv2.absdiff(patch, cv2.resize(self._centre[box], size, interpolation=cv2.INTER_NEAREST))
        tolerance = cv2.resize(self._tolerance[box], size, interpolation=cv2.INTER_NEAREST)
        shade, red, green = cv2.split(cv2.divide(difference, tolerance, scale=FAINTEST))
        return cv2.max(shade, cv2.max(red, green))

    def adapt(self, cells: Image, load: Image) -> None:
        """Follow the light everywhere, and learn the belt where it is clear of the load and its shadows."""
        bare = cv2.bitwise_not(cv2.dilate(load, _SURROUNDINGS))
        if cv2.countNonZero(bare) < LEAST_BARE_SHARE * bare.size:
            return
        self._shift([now - known for now, known in zip(cv2.mean(cells, bare), cv2.mean(self._mean, bare), strict=True)])
        cv2.accumulateWeighted(cells, self._mean, LEARNING_RATE, bare)
        self._adaptations += 1
        # Noise changes slowly: measure it at first, then now and again.
        if self.is_young or self._adaptations % NOISE_EVERY == 0:
            error = cv2.absdiff(cells, cv2.convertScaleAbs(self._mean))
            cv2.accumulateWeighted(error, self._noise, NOISE_LEARNING_RATE, bare)
            self._set_tolerance()
        self._recentre()

    def match_light(self, cells: Image) -> None:
        """Take up a jump in exposure or white balance, which moves most cells alike."""
        self._shift(middle((cells[::3, ::3] - self._mean[::3, ::3]).reshape(-1, 3)).tolist())
        self._recentre()

    def absorb(self, cells: Image, before: Image, box: CellBox) -> None:
        """Accept as scenery what is in this box and has not changed since `before`."""
        still = (cv2.absdiff(cells[box], before[box]) <= self._tolerance[box]).all(axis=2, keepdims=True)
        np.copyto(self._mean[box], cells[box], where=still)
        self._recentre()

    def set_pattern(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self._set_tolerance()
        self._recentre()

    def _set_tolerance(self) -> None:
        darker = DARKER if self._adaptations >= SETTLED_ADAPTATIONS else UNSETTLED_DARKER
        darker, brighter = (max(least, PATTERN_ALLOWANCE * self.pattern.depth) for least in (darker, BRIGHTER))
        # Centring the uneven band of shades lets one absolute difference test it.
        self._shade_offset = np.zeros(self._zeros.shape[1:], np.float32)
        self._shade_offset[:, 0] = (brighter - darker) / 2
        row_noise = cv2.reduce(self._noise, 1, cv2.REDUCE_AVG)
        # A rail's edge or a band of light makes one row noisy in shade. In tint, only a pale item does.
        row_noise[..., 1:] = middle(row_noise)[..., 1:]
        by_row = np.maximum(TOLERANCE_PER_MEAN_NOISE * row_noise, ((darker + brighter) / 2, TINTED, TINTED))
        row_shade = cv2.reduce(self._mean, 1, cv2.REDUCE_AVG)[..., :1]
        by_row = np.maximum(by_row, LEAST_LEVELS * steps_per_level(row_shade))
        self._tolerance = cv2.repeat(cv2.convertScaleAbs(by_row), 1, self._zeros.shape[1])

    def _recentre(self) -> None:
        self._centre = cv2.convertScaleAbs(np.maximum(self._mean + self._shade_offset, 0))

    def _shift(self, colour: list[float]) -> None:
        row = np.empty_like(self._shade_offset)  # a whole row adds far faster than one colour
        row[:] = colour[:3]
        self._mean += row
