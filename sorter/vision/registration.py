"""How far the belt moved between two looks, by sliding one over the other. No item need be known.

Two kinds of detail vote: the edges of the load, and the belt's own weave and wear. A shift of nothing is never
reported, since dirt on the lens and a video codec both show one.
"""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.background import STANDS_OUT
from sorter.vision.geometry import Geometry
from sorter.vision.segmenter import Look

LEAST_SHIFT_CELLS = 3
MOST_SHIFT_SHARE = 0.65  # of the region
FULL_CONTRAST = 3 * STANDS_OUT
MOST_WEAVE = 3.0  # clipping keeps a few sharp marks from outweighing the rest
LEAST_EDGE_CELLS = 2
LEAST_LIKENESS, SURE_LIKENESS, LEAST_WEAVE_SIGMAS = 0.35, 0.65, 6
UNEXPECTED_WEIGHT = 0.5
RIVAL_SHARE, ECHO_SHARE = 0.85, 0.6
STILL_SHARE = 0.1
QUICK_LEEWAY_CELLS = 8

_SLOPE = np.array([[-1, 0, 1]], np.float32)


class Shift(NamedTuple):
    px: float
    by_weave: bool  # the belt itself shows it, so it is not just an item that rolls


class Detail:
    """What a look offers to be found again by. Its pictures are transposed, so that each row is a place on the belt."""

    def __init__(self, look: Look, geometry: Geometry) -> None:
        self.time_s, self.blobs = look.time_s, len(look.blobs)
        self.load: Image = cv2.subtract(cv2.min(look.contrast, FULL_CONTRAST), look.bare) * np.float32(
            1 / FULL_CONTRAST
        )
        self._look, self._geometry, self._drawn_for = look, geometry, geometry.perspective

    def refresh(self) -> None:
        """Forget what was drawn by a geometry that has been corrected since."""
        if self._drawn_for is not self._geometry.perspective:
            self._drawn_for = self._geometry.perspective
            for name in ("edges", "weave"):
                vars(self).pop(name, None)

    @cached_property
    def edges(self) -> Image:
        return cv2.transpose(cv2.filter2D(self._geometry.straightened(self.load), -1, _SLOPE))

    @cached_property
    def weave(self) -> Image:
        slopes = cv2.filter2D(cv2.extractChannel(self._look.difference, 0), -1, _SLOPE)
        bare = cv2.copyTo(slopes.clip(-MOST_WEAVE, MOST_WEAVE), self._look.bare)
        return cv2.transpose(self._geometry.straightened(bare))


def shift_between(
    before: Detail, after: Detail, column_px: float, expected_px: float, leeway_px: float
) -> Shift | None:
    """None if no shift is clearly the best. One within `leeway_px` of the expected needs less evidence."""
    before.refresh()
    if (
        after.blobs
        and leeway_px < QUICK_LEEWAY_CELLS * column_px
        and (shift := _as_expected(before.edges, after.edges, round(expected_px / column_px)))
    ):
        return Shift(shift * column_px, by_weave=False)
    most = int(MOST_SHIFT_SHARE * len(after.weave))
    shifts = np.arange(-most, most + 1)
    is_shift = np.abs(shifts) >= LEAST_SHIFT_CELLS

    weave = _likeness(before.weave, after.weave, most, 1e-3 * after.weave.size)
    chance = max(float(np.abs(weave).mean()), after.weave.size**-0.5)
    if np.count_nonzero(_peaks(weave) > ECHO_SHARE * weave[is_shift].max()) > 2:
        weave[:] = 0  # ribs and holes match at many shifts
    weave -= np.abs(weave[::-1])  # what stands still, such as a codec's blocks, matches both ways alike
    scores = weave.copy()
    if before.blobs and after.blobs:
        # An edge that is at the same place in both has not ridden the belt.
        moved = np.abs(after.edges - before.edges) > STILL_SHARE * np.abs(after.edges)
        scores += _likeness(before.edges * moved, after.edges * moved, most, LEAST_EDGE_CELLS)
    surprise = (shifts * column_px - expected_px) / (column_px + leeway_px)
    weights = UNEXPECTED_WEIGHT + (1 - UNEXPECTED_WEIGHT) / (1 + surprise**2)
    peaks = _peaks(scores) * (weights * is_shift)[1:-1]
    best = int(peaks.argmax())
    strength, peaks[best] = peaks[best], 0
    by_weave = bool(weave[best + 1] * weights[best + 1] > LEAST_WEAVE_SIGMAS * chance)
    if not (strength > LEAST_LIKENESS or by_weave) or peaks.max() >= RIVAL_SHARE * strength:
        return None
    return Shift((best + 1 - most + _summit(*scores[best : best + 3].tolist())) * column_px, by_weave)


def _as_expected(before: Image, after: Image, expected: int) -> float | None:
    """The quick way, for the usual case that the whole load is found within a cell of where it should be."""
    shared = len(before) - expected - 2
    if expected < LEAST_SHIFT_CELLS + 2 or shared < (1 - MOST_SHIFT_SHARE) * len(before):
        return None
    first = before[:shared]
    products = [float(np.vdot(first, after[shift : shift + shared])) for shift in range(expected - 2, expected + 3)]
    best = products.index(peak := max(products))
    second = after[expected - 2 + best :][:shared]
    energies = (np.vdot(first, first) + LEAST_EDGE_CELLS) * (np.vdot(second, second) + LEAST_EDGE_CELLS)
    # An even feed that has stopped also matches itself an item further on.
    if best in (0, 4) or peak < SURE_LIKENESS * math.sqrt(energies) or np.vdot(first, after[:shared]) > peak:
        return None
    return expected - 2 + best + _summit(*products[best - 1 : best + 2])


def _summit(left: float, peak: float, right: float) -> float:
    """Of the parabola through three scores, from the middle one."""
    return (right - left) / (2 * (2 * peak - left - right))


def _peaks(scores: np.ndarray) -> np.ndarray:
    """The scores less the two at the ends, with 0 for each that is no peak."""
    return scores[1:-1] * (scores[1:-1] > np.maximum(scores[:-2], scores[2:]))


def _likeness(before: Image, after: Image, most: int, least_energy: float) -> np.ndarray:
    """The correlation of the places that both show, for each shift from `-most` to `most`."""
    places = len(before)
    # Each diagonal of the places' products is one shift. Read in rows one longer than they were written, they line up.
    products = np.zeros(places * (2 * places + 1), np.float32)
    np.matmul(before, after.T, out=products[:-places].reshape(places, -1)[:, places:])
    sums = np.ones(places, np.float32) @ products.reshape(places, -1)[:, places - most : places + most + 1]
    old, new = (np.einsum("ij,ij->i", each, each).cumsum() for each in (before, after))
    old_shared = np.concatenate([old[-1] - old[most - 1 :: -1], old[: -most - 2 : -1]])
    new_shared = np.concatenate([new[-most - 1 :], new[-1] - new[:most]])
    return sums / np.sqrt((old_shared + least_energy) * (new_shared + least_energy))
