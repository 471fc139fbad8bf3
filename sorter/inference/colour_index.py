"""The red/green index, which rises as fruit loses its chlorophyll. A physics-informed network takes it as an input."""

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.crop import BACKDROP

INDEX_INPUT = "red_green_index"  # the name of that input
MOST_INDEX = 4.0  # a pure red would otherwise leave an int8 input no steps for the rest
_BACKDROP = (BACKDROP,) * 3


def red_green_index(rgb: Image) -> float:
    """The median red over the median green of a network's input, the backdrop left out."""
    item = cv2.bitwise_not(cv2.inRange(rgb, _BACKDROP, _BACKDROP))
    totals = (cv2.calcHist([rgb], [channel], item, [256], [0, 256]).cumsum() for channel in (0, 1))
    red, green = (max(int(np.searchsorted(total, total[-1] / 2)), 1) for total in totals)
    return min(red / green, MOST_INDEX)
