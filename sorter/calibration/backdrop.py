"""The machine without its items: what stands out from it in a picture, and where its fixed edges are."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.colour import STEPS_PER_LOG_UNIT

SAMPLES = 31
# What an item does to shade and tint, and a belt's own weave does not.
ITEM_CONTRAST = (np.array([0.25, 0.15, 0.15]) * STEPS_PER_LOG_UNIT).astype(np.int16)
EDGE_CONTRAST = ITEM_CONTRAST / 2
STILL_CONTRAST = ITEM_CONTRAST / 3
USUAL_DEVIATIONS = 3  # ribs, holes, flicker and shaken edges stray all the time; an item strays further
EDGE_BLUR_PX = 2
DRIFT_PX = 2  # how far the camera may wander
LEAST_BLOB_PX = 6
MOST_BLOBS = 60

Span = tuple[int, int]  # the first pixel, and one past the last


class Backdrop:
    """Learnt from pictures of shade and tint."""

    def __init__(self, pictures: Sequence[Image]) -> None:
        # At random, since even steps could keep time with an even feed.
        chosen = np.random.default_rng(0).permutation(len(pictures))[:SAMPLES]
        samples = np.array([pictures[index] for index in chosen], np.int16)
        usual = _middle(samples)
        samples -= np.array([_light(sample, usual) for sample in samples])[:, None, None]
        self._picture = _middle(samples)
        strays = samples - self._picture
        near = np.ones((2 * DRIFT_PX + 1,) * 2, np.uint8)
        limit = np.maximum(ITEM_CONTRAST, USUAL_DEVIATIONS * cv2.dilate(_middle(abs(strays)), near))
        self._least = np.minimum(self._picture - limit, cv2.erode(self._picture, near) - ITEM_CONTRAST)
        self._most = np.maximum(self._picture + limit, cv2.dilate(self._picture, near) + ITEM_CONTRAST)
        # A pattern that rides differs between neighbours; shake or flicker moves a rail's whole length alike.
        self._ripple = [abs(strays - np.roll(strays, 2, axis)).mean(axis=0, dtype=np.float32) for axis in (2, 1)]

    def blobs(self, picture: Image) -> Image:
        """A row for each thing that stands out: left, top, right, bottom, and its contrast in shade and tint."""
        relit = cv2.subtract(picture, (*map(float, _light(picture, self._picture)), 0), dtype=cv2.CV_16S)
        mask = cv2.morphologyEx(~cv2.inRange(relit, self._least, self._most), cv2.MORPH_CLOSE, None)
        change = cv2.absdiff(relit, self._picture)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        outlines = sorted((o for o in outlines if cv2.contourArea(o) >= LEAST_BLOB_PX), key=cv2.contourArea)
        rows = []
        for x, y, width, height in map(cv2.boundingRect, outlines[-MOST_BLOBS:]):
            box = np.s_[y : y + height, x : x + width]
            rows.append((x, y, x + width, y + height, sum(cv2.mean(change[box], mask[box]))))
        return np.array(rows, np.float32).reshape(-1, 5)

    def colour(self, axis: int, along: Span, across: Span) -> Image:
        """The usual one, in a strip."""
        return np.median(_turned(self._picture, axis)[slice(*across), slice(*along)], axis=(0, 1))

    def edges(self, axis: int, along: Span, ridden: Span) -> tuple[float, float]:
        """Where the belt ends on each side of the rows that items rode, in one stretch. Infinite if it does not."""
        colour, ripple = (
            np.median(_turned(image, axis)[:, slice(*along)], axis=1) for image in (self._picture, self._ripple[axis])
        )
        (low, high), is_still = ridden, (ripple < STILL_CONTRAST).all(axis=1)
        is_foreign = (abs(colour[:, None] - colour[low:high]) > EDGE_CONTRAST).any(axis=2).all(axis=1)
        before, after = (
            _rows_to_edge(colour[rows], is_still[rows], is_foreign[rows])
            for rows in (np.s_[high - 1 :: -1], np.s_[low:])
        )
        return high - before, low + after


def _rows_to_edge(colour: Image, is_still: Image, is_foreign: Image) -> float:
    """From the first row, which is belt, to one that neither rides nor looks like belt."""
    # The row beside a line of holes is half hole, so it does not count either.
    rows = np.flatnonzero(is_still & np.append(is_still[1:], True))
    # Uneven light and glare change a belt's colour too, but by degrees.
    earlier = np.append([0] * EDGE_BLUR_PX, rows)[: len(rows)]
    # Across rows that ride, the degrees cannot be seen, so more is asked.
    least = np.where((rows - earlier > EDGE_BLUR_PX)[:, None], ITEM_CONTRAST, EDGE_CONTRAST)
    is_sharp = (abs(colour[rows] - colour[earlier]) > least).any(axis=1)
    return float(min(rows[is_sharp & is_foreign[rows]], default=np.inf))


def _turned(image: Image, axis: int) -> Image:
    """So that its rows run along that axis."""
    return image.swapaxes(0, 1) if axis else image


def _light(picture: Image, reference: Image) -> Image:
    """The change that most of the picture shares."""
    return _middle(np.subtract(picture[::8, ::8], reference[::8, ::8], dtype=np.int16).reshape(-1, 3))


def _middle(values: Image) -> Image:
    """A median that keeps whole numbers."""
    return np.sort(values, axis=0)[len(values) // 2].copy()
