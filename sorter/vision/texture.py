"""Measure the belt's travel from its own weave and wear, for when too few items are in view to show it."""

import cv2
import numpy as np

from sorter.camera.frame import Image

THREADS = 8  # lines of pixels along the belt
DETAIL_PX = 3
# Clipping keeps an item's sharp edges from outweighing the belt around it.
MOST_DETAIL = 8
LEAST_LIKENESS = 0.25


def threads(brightness: Image) -> Image:
    """The fine detail along a few lines, joined end to end."""
    spacing = max(len(brightness) // THREADS, 1)
    lines = brightness[spacing // 2 :: spacing].astype(np.float32).ravel()
    detail = lines[DETAIL_PX:] - lines[:-DETAIL_PX]
    return np.minimum(np.maximum(detail, -MOST_DETAIL, out=detail), MOST_DETAIL, out=detail)


def texture_shift_px(before: Image, after: Image, expected_px: float, reach_px: int) -> float | None:
    """How far the detail has moved, if it clearly has moved by about the expected amount."""
    first, last = round(expected_px) - reach_px, round(expected_px) + reach_px
    start, end = max(-first, 0), len(before) - max(last, 0)
    if end - start < len(before) / 2:
        return None
    known = before[start:end]
    likeness = np.correlate(after[start + first : end + last], known)
    best = int(likeness.argmax())
    if best in (0, len(likeness) - 1):
        return None
    left, peak, right = likeness[best - 1 : best + 2].tolist()
    if peak <= LEAST_LIKENESS * cv2.norm(before) * cv2.norm(after):
        return None
    return first + best + (right - left) / (2 * (2 * peak - left - right))
