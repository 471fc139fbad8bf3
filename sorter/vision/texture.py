"""Measure the belt's travel from its own weave and wear, for when too few items are in view to show it."""

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.finding import Blob

THREADS = 8  # lines of pixels along the belt
DETAIL_PX = 3
SHADOW_PX = 12
HEAP_SHARE = 0.3  # of the lane; such a blob leaves no belt to read, and is too large to roll
# Clipping keeps a few sharp marks from outweighing the rest.
MOST_DETAIL = 8
LEAST_LIKENESS = 0.25
REACH_PX = 4
UNEXPECTED_PENALTY = 0.5


def threads(brightness: Image, blobs: list[Blob]) -> Image:
    """The fine detail along a few lines, joined end to end. Items are left out: they may move on their own."""
    spacing = max(len(brightness) // THREADS, 1)
    lines = brightness[::spacing].astype(np.float32)
    detail = lines[:, DETAIL_PX:] - lines[:, :-DETAIL_PX]
    for tail, top, nose, bottom in blobs:
        if (nose - tail) * (bottom - top) > HEAP_SHARE * brightness.size:
            continue
        rows = slice(max(top - SHADOW_PX + spacing - 1, 0) // spacing, (bottom + SHADOW_PX) // spacing + 1)
        detail[rows, max(tail - SHADOW_PX, 0) : nose + SHADOW_PX] = 0
    detail = detail.ravel()
    return np.minimum(np.maximum(detail, -MOST_DETAIL, out=detail), MOST_DETAIL, out=detail)


def texture_shift_px(before: Image, after: Image, expected_px: float, most_px: float) -> float | None:
    """How far the detail has moved, between standing still and `most_px`, if that is clear."""
    first, last = -REACH_PX, round(most_px) + REACH_PX
    start, end = -first, len(before) - last
    if end - start < len(before) / 2:
        return None
    likeness = np.correlate(after[: end + last], before[start:end])
    # Ribs match at several shifts; the expected one is then the likeliest.
    unexpected = np.abs(np.arange(first, last + 1) - expected_px) / (last - first)
    best = int((likeness * (1 - UNEXPECTED_PENALTY * unexpected)).argmax())
    if best in (0, len(likeness) - 1):
        return None
    left, peak, right = likeness[best - 1 : best + 2].tolist()
    if peak <= max(LEAST_LIKENESS * cv2.norm(before) * cv2.norm(after), (left + right) / 2):
        return None
    return first + best + (right - left) / (2 * (2 * peak - left - right))
