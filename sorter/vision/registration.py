"""How far the belt moved between two looks, by sliding one over the other. No item need be known.

Two kinds of detail vote: the edges of the load, and the belt's own weave and wear. A shift of nothing is never
reported, since dirt on the lens and a video codec both show one.
"""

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
LEAST_LIKENESS, LEAST_WEAVE_SIGMAS = 0.35, 6
UNEXPECTED_WEIGHT = 0.5
RIVAL_SHARE, ECHO_SHARE = 0.85, 0.6
STILL_SHARE = 0.1

_SLOPE = np.array([[-1, 0, 1]], np.float32)


class Shift(NamedTuple):
    px: float
    by_weave: bool  # the belt itself shows it, so it is not just an item that rolls


class Detail:
    """What a look offers to be found again by."""

    def __init__(self, look: Look) -> None:
        self.time_s, self.blobs = look.time_s, len(look.blobs)
        near_load = cv2.copyTo(cv2.min(look.contrast, FULL_CONTRAST), ~look.bare)
        self.load: Image = near_load * np.float32(1 / FULL_CONTRAST)
        slopes = cv2.filter2D(cv2.extractChannel(look.difference, 0), -1, _SLOPE)
        self._weave = cv2.copyTo(slopes.clip(-MOST_WEAVE, MOST_WEAVE), look.bare)
        self._drawn_for: object = None

    def straightened(self, geometry: Geometry) -> tuple[Image, Image]:
        if self._drawn_for is not geometry.perspective:
            self._drawn_for = geometry.perspective
            edges = cv2.filter2D(geometry.straightened(self.load), -1, _SLOPE)
            # Transposed, so that a shift along the belt is a shift of one flat array.
            self._straight = cv2.transpose(edges), cv2.transpose(geometry.straightened(self._weave))
        return self._straight


def shift_between(
    before: Detail, after: Detail, geometry: Geometry, expected_px: float, leeway_px: float
) -> Shift | None:
    """None if no shift is clearly the best. One within `leeway_px` of the expected needs less evidence."""
    (old_edges, old_weave), (new_edges, new_weave) = before.straightened(geometry), after.straightened(geometry)
    columns = len(old_edges)
    most = int(MOST_SHIFT_SHARE * columns)
    shifts = np.arange(-most, most + 1)

    weave = _likeness(old_weave, new_weave, most, 1e-3 * old_weave.size)
    chance = max(float(np.abs(weave).mean()), old_weave.size**-0.5)
    is_shift = np.abs(shifts) >= LEAST_SHIFT_CELLS
    if np.count_nonzero(_peaks(weave) > ECHO_SHARE * weave[is_shift].max()) > 2:
        weave[:] = 0  # ribs and holes match at many shifts
    weave -= np.abs(weave[::-1])  # what stands still, such as a codec's blocks, matches both ways alike
    scores = weave.copy()
    if before.blobs and after.blobs:
        # An edge that is at the same place in both has not ridden the belt.
        moved = np.abs(new_edges - old_edges) > STILL_SHARE * np.abs(new_edges)
        scores += _likeness(old_edges * moved, new_edges * moved, most, LEAST_EDGE_CELLS)
    surprise = (shifts - expected_px / geometry.column_px) / (1 + leeway_px / geometry.column_px)
    weights = UNEXPECTED_WEIGHT + (1 - UNEXPECTED_WEIGHT) / (1 + surprise**2)
    peaks = _peaks(scores) * (weights * is_shift)[1:-1]
    best = int(peaks.argmax())
    strength, peaks[best] = peaks[best], 0
    by_weave = bool(weave[best + 1] * weights[best + 1] > LEAST_WEAVE_SIGMAS * chance)
    if not (strength > LEAST_LIKENESS or by_weave) or peaks.max() >= RIVAL_SHARE * strength:
        return None
    left, peak, right = scores[best : best + 3].tolist()
    return Shift((best + 1 - most + (right - left) / (2 * (2 * peak - left - right))) * geometry.column_px, by_weave)


def _peaks(scores: np.ndarray) -> np.ndarray:
    """The scores less the two at the ends, with 0 for each that is no peak."""
    return scores[1:-1] * (scores[1:-1] > np.maximum(scores[:-2], scores[2:]))


def _likeness(before: Image, after: Image, most: int, least_energy: float) -> np.ndarray:
    """The correlation of the columns that both show, for each shift from `-most` to `most`."""
    columns = len(before)
    # Each diagonal of the columns' products is one shift; rows one longer than they are written stack the diagonals.
    products = np.zeros((columns, 2 * columns), np.float32)
    np.matmul(before, after.T, out=products[:, columns:])
    sums = np.append(products.ravel(), np.zeros(columns, np.float32)).reshape(columns, -1).sum(axis=0)
    old, new = (np.cumsum(np.einsum("ij,ij->i", each, each)) for each in (before, after))
    old_shared = np.concatenate([old[-1] - old[most - 1 :: -1], old[: -most - 2 : -1]])
    new_shared = np.concatenate([new[-most - 1 :], new[-1] - new[:most]])
    return sums[columns - most : columns + most + 1] / np.sqrt(
        (old_shared + least_energy) * (new_shared + least_energy)
    )
