"""Tell whether the camera has moved, by the fixed edges beside the belts: rails, bolts, the machine's frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.vision.colour import logarithm
from sorter.vision.region import Region

SIDE_PX = 320
SAMPLES = 4
LEAST_SLOPE, MOST_SLOPE = 8, 24  # in steps of the logarithm over two pixels; clipping makes edges weigh alike
LEAST_POINTS, MOST_POINTS = 24, 400
STILL_FIT, LEAST_FIT = 0.75, 0.4
# Shares of the picture's longer side. Bolts repeat, so only a creep can be followed without mistaking one for the next.
CREEP_SHARE, FOLLOWED_SHARE, REACH_SHARE = 0.0125, 0.05, 0.15

Point = tuple[int, int, int]  # row and column of the shrunk picture, and the slope there


class Landmarks(NamedTuple):
    """Edges that show a shift sideways, and those that show one up or down. Either list may be empty."""

    upright: list[Point]
    level: list[Point]


class CameraPose:
    def __init__(self, regions: Sequence[Region], known: Landmarks | None = None) -> None:
        self.landmarks = known
        self.shift_px = (0.0, 0.0)  # of the scene in the picture, rightwards and downwards
        self.is_lost = False
        self._regions = regions
        self._shift = (0, 0)
        self._samples: list[Image] = []
        self._points: list[tuple[int, np.ndarray]] | None = None

    def learn(self, frame: Frame) -> None:
        """From frames between which the belts have moved, so that nothing on them is taken for fixed."""
        picture, zoom = _shrunk(frame)
        self._samples.append(np.array([_slopes(picture, axis) for axis in range(2)]))
        if len(self._samples) < SAMPLES:
            return
        samples, self._samples = np.array(self._samples), []
        fixed = np.maximum(samples.min(axis=0), np.minimum(samples.max(axis=0), 0))
        for region in self._regions:  # its belt runs on through the whole picture
            roi = region.roi
            start, size = (roi.y, roi.height) if region.is_sideways else (roi.x, roi.width)
            band = slice(int(start / zoom), math.ceil((start + size) / zoom))
            fixed[np.s_[:, band] if region.is_sideways else np.s_[:, :, band]] = 0
        self.landmarks = Landmarks(*map(_strongest, fixed))

    def check(self, frame: Frame) -> None:
        if self._points is None:
            self._points = [(axis, np.array(each).T) for axis, each in enumerate(self.landmarks or ()) if each]
        if not self._points:
            return
        picture, zoom = _shrunk(frame)
        if cv2.meanStdDev(picture[::4, ::4])[1].item() < LEAST_SLOPE / 2:  # black, or washed out
            return
        slopes = [_slopes(picture, axis) for axis, _ in self._points]
        shift = self._shift
        if (fit := float(self._fits(slopes, shift, 0)[0, 0])) < STILL_FIT:
            near = self._fits(slopes, shift, reach := round(CREEP_SHARE * SIDE_PX))
            step, fit = _nearest_best(near, reach), float(near.max())
            shift = (shift[0] + step[0], shift[1] + step[1])
            # Rails fit wherever the camera slides along them, so a fair fit may hide a good one further off.
            if LEAST_FIT < fit < STILL_FIT and self._best_fit_far_off(slopes) > fit + (1 - fit) / 2:
                fit = 0
        self.is_lost = fit < LEAST_FIT or math.hypot(*shift) > FOLLOWED_SHARE * SIDE_PX
        if not self.is_lost:
            self._shift, self.shift_px = shift, (shift[0] * zoom, shift[1] * zoom)

    def _fits(self, slopes: list[Image], shift: tuple[int, int], reach: int) -> Image:
        """For each step from this shift, how much of the landmarks' slope is found. Both kinds weigh the same."""
        assert self._points
        steps, fits = np.arange(-reach, reach + 1), []
        for found, (_, (rows, columns, known)) in zip(slopes, self._points, strict=True):
            down = np.add.outer(steps + shift[1], rows).clip(0, found.shape[0] - 1)
            right = np.add.outer(steps + shift[0], columns).clip(0, found.shape[1] - 1)
            fits.append(found[down[:, None], right[None]] @ (known / (known @ known)))
        return np.minimum(fits, 1).mean(axis=0)

    def _best_fit_far_off(self, slopes: list[Image]) -> float:
        assert self._points
        reach, fits = round(REACH_SHARE * SIDE_PX), []
        for found, (_, (rows, columns, known)) in zip(slopes, self._points, strict=True):
            pattern = np.zeros(found.shape, np.float32)
            pattern[rows.clip(0, len(found) - 1), columns.clip(0, found.shape[1] - 1)] = known / (known @ known)
            padded = cv2.copyMakeBorder(found.astype(np.float32), reach, reach, reach, reach, cv2.BORDER_REPLICATE)
            fits.append(cv2.matchTemplate(padded, pattern, cv2.TM_CCORR))
        return float(np.minimum(fits, 1).mean(axis=0).max())


def _shrunk(frame: Frame) -> tuple[Image, float]:
    """Green or luma, as a logarithm so that the light does not matter."""
    height, width, channels = frame.pixels.shape
    zoom = max(width, height) / SIDE_PX
    size = (max(round(width / zoom), 1), max(round(height / zoom), 1))
    small = cv2.resize(frame.pixels, size, interpolation=cv2.INTER_NEAREST)
    return cv2.blur(logarithm(cv2.extractChannel(small, channels - 2)), (3, 3)), zoom


def _slopes(picture: Image, axis: int) -> Image:
    return cv2.min(cv2.max(cv2.Sobel(picture, cv2.CV_16S, 1 - axis, axis, ksize=1), -MOST_SLOPE), MOST_SLOPE)


def _strongest(slopes: Image) -> list[Point]:
    rows, columns = np.nonzero(np.abs(slopes) >= LEAST_SLOPE)
    if len(rows) < LEAST_POINTS:
        return []
    kept = np.s_[:: math.ceil(len(rows) / MOST_POINTS)]
    return list(zip(rows[kept].tolist(), columns[kept].tolist(), slopes[rows, columns][kept].tolist(), strict=True))


def _nearest_best(fits: Image, reach: int) -> tuple[int, int]:
    """A shift along plain rails does not show, so the smallest that fits counts."""
    down, right = min((np.argwhere(fits >= fits.max() - 0.05) - reach).tolist(), key=lambda step: math.hypot(*step))
    return right, down
