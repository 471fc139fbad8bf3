"""How good the picture is: light, focus and flicker."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.config.schema import LaneConfig

WHITE_LEVEL = 250
SMOOTHING_PX, PROBE_PX = 0.8, 2.0
EDGE_QUANTILE = 0.998
FAINTEST_EDGE = 1.5  # levels a pixel, once probed
LARGEST_SIDE_PX = 800
MOST_BLUR_PX = 10.0


class Light(NamedTuple):
    level: float  # of the belts, from 0 to 255
    clipped_share: float


def grey_of(frame: Frame) -> Image:
    return cv2.cvtColor(frame.whole_bgr(), cv2.COLOR_BGR2GRAY)


def light(grey: Image, lanes: Sequence[LaneConfig]) -> Light:
    boxes = [grey[lane.roi.y :, lane.roi.x :][: lane.roi.height, : lane.roi.width] for lane in lanes] or [grey]
    levels = np.concatenate([box[::4, ::4].ravel() for box in boxes])
    return Light(float(np.median(levels)), float((levels >= WHITE_LEVEL).mean()))


def blur_px(grey: Image) -> float | None:
    """How soft the strongest edges are. Blurring a sharp edge flattens it much, and a soft one little."""
    step = math.ceil(max(grey.shape) / LARGEST_SIDE_PX)
    picture = cv2.resize(grey, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA).astype(np.float32)
    own, probed = (_steepest(cv2.GaussianBlur(picture, (0, 0), sigma)) for sigma in (SMOOTHING_PX, PROBE_PX))
    if probed < FAINTEST_EDGE:
        return None
    ratio = (own / probed) ** 2
    variance = (PROBE_PX**2 - ratio * SMOOTHING_PX**2) / (ratio - 1) if ratio > 1 else math.inf
    return min(math.sqrt(max(variance, 0)), MOST_BLUR_PX)


def row_levels(frame: Frame) -> Image:
    """The belt's level along each row, which neither ribs nor passing items change much."""
    return np.quantile(frame.pixels[::8, ::8, frame.pixels.shape[2] - 2], 0.75, axis=1) + 10


def flicker_share(rows: Sequence[Image]) -> float:
    """How much most rows swing over these frames."""
    return float(np.median(np.ptp(rows, axis=0) / np.mean(rows, axis=0))) / 2


def _steepest(picture: Image) -> float:
    slopes = cv2.magnitude(cv2.Sobel(picture, -1, 1, 0), cv2.Sobel(picture, -1, 0, 1))
    return float(np.quantile(slopes[::2, ::2], EDGE_QUANTILE)) / 8
