"""Tell the belt from its load in a single picture, by what belts have in common: they look alike along their length."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.fft import irfft, rfft

from sorter.camera.frame import Image

BARE_SHARE = 0.2  # of each row, however dense the feed
LEAST_REPEATS = 4
CLEAR_RIPPLE = 20
LEAST_REGULARITY = 0.7
LEAST_PATTERN_SPAN = 0.6  # of the lane's width; a file of evenly fed items is regular too, but narrower


class Pattern(NamedTuple):
    """The belt's own ribs or holes. Both numbers are 0 if it has none."""

    depth: float = 0.0  # how far they range in shade
    pitch_cells: float = 0.0


def middle(values: np.ndarray) -> np.ndarray:
    """The median down each column. NumPy's own stalls its first caller for 10 ms of imports."""
    return np.sort(values, axis=0)[len(values) // 2]


def first_guess(cells: Image) -> Image:
    """The bare belt as a colour for each row, under light that changes smoothly along the lane."""
    columns = cells.shape[1]
    along = np.linspace(-1, 1, columns)
    by_column = middle(cells - _row_colours(cells))
    typical = np.ones(columns, bool)
    for _ in range(3):  # leave out the columns that items fill
        light = np.vander(along, 3) @ np.polyfit(along[typical], by_column[typical], 2)
        misfit = np.abs(by_column - light).sum(axis=1)
        typical = misfit <= middle(misfit)
    light = light.astype(np.float32)
    return _row_colours(cells - light) + light


def _row_colours(values: Image) -> Image:
    """The belt's colour in each row of cells.

    Items keep off the lane's sides, so this works inwards from them and takes in each row the cells most like the last.
    """
    rows, columns = values.shape[:2]
    colours = np.empty((rows, 1, 3), np.float32)
    bare = max(int(BARE_SHARE * columns), 1)
    ones, shares = np.ones(3, np.float32), np.full(bare, 1 / bare, np.float32)
    for inwards in (range(rows // 2), range(rows - 1, rows // 2 - 1, -1)):
        colour = middle(values[inwards[0]])
        for row in inwards:
            nearest = (np.abs(values[row] - colour) @ ones).argsort()[:bare]
            colour = colours[row] = shares @ values[row, nearest]
    return colours


def belt_pattern(shade: Image) -> Pattern:
    rows, columns = shade.shape
    longest = columns // LEAST_REPEATS
    if longest < 3:
        return Pattern()
    # Less the slope of the light, and clipped so that every rib or hole weighs the same.
    shade = shade.astype(np.float32)
    ripple = np.clip(shade - cv2.blur(shade, (longest | 1, 1)), -CLEAR_RIPPLE, CLEAR_RIPPLE)
    likeness = irfft(np.abs(rfft(ripple, 2 * columns)) ** 2)[:, : longest + 1]
    likeness /= np.arange(columns, columns - longest - 1, -1)
    likeness /= likeness[:, :1] + 1e-6
    # A smooth slope of light is also like itself at small shifts, but it never turns unlike in between.
    after_dip = np.minimum.accumulate(likeness, axis=1) < -0.1
    regular = np.flatnonzero((likeness * after_dip).max(axis=1) > LEAST_REGULARITY)
    if len(regular) < max(rows / 12, 2) or regular[-1] - regular[0] < LEAST_PATTERN_SPAN * rows:
        return Pattern()
    repeats = (likeness * after_dip)[regular]
    pitch_cells = middle((repeats > 0.9 * repeats.max(axis=1, keepdims=True)).argmax(axis=1))
    # Not the very deepest row, which may have an item in it.
    return Pattern(float(np.sort(np.ptp(shade[regular], axis=1))[len(regular) * 2 // 3]), float(pitch_cells))
