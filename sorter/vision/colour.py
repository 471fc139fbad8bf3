"""Logarithmic colour, so that a change of light or a shadow moves one channel by one amount."""

import cv2
import numpy as np

from sorter.camera.frame import Image

STEPS_PER_LOG_UNIT = 110
# Added before the logarithm, which would otherwise magnify the noise of dark pixels.
PEDESTAL = 30
_EXACT_LOGARITHM = (STEPS_PER_LOG_UNIT * np.log1p(np.arange(256) / PEDESTAL)).astype(np.float32)
_LOGARITHM = np.round(_EXACT_LOGARITHM).astype(np.uint8)
_OPPONENTS = np.array([[0.25, 0.5, 0.25, 0], [-1, 0, 1, 128], [-0.5, 1, -0.5, 128]], np.float32)


def steps_per_level(shade: Image) -> Image:
    """What one level of the camera's 256 amounts to, at this shade."""
    return STEPS_PER_LOG_UNIT / PEDESTAL * np.exp(-shade / STEPS_PER_LOG_UNIT)


def logarithm(picture: Image) -> Image:
    return cv2.LUT(picture, _LOGARITHM)


def exact_shade_and_tint(bgr: Image) -> Image:
    """`shade_and_tint` in float32."""
    return cv2.transform(cv2.LUT(bgr, _EXACT_LOGARITHM), _OPPONENTS)


def shade_and_tint(bgr: Image) -> Image:
    """Three channels: shade, red against blue, and green against both."""
    return cv2.transform(logarithm(bgr), _OPPONENTS)
