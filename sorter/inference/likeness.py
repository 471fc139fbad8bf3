"""The stranger check. A network is as sure of a stone as of a bean, so an item must also resemble its label."""

import math
from operator import mul, sub

import cv2
from pydantic import BaseModel, ConfigDict, Field

from sorter.camera.frame import Image
from sorter.vision.crop import Cutout

# Shade, red against blue, green against both, and mottle. All are logarithms, so light shifts them and scales none.
Looks = tuple[float, float, float, float]

_PEDESTAL = 30  # keeps the logarithm from magnifying the noise of dark items
_SMOOTHEST = 0.05
_SAMPLED_SIDE_PX = 32


class Likeness(BaseModel):
    """What one label's items were like: an ellipsoid of looks, and a range of sizes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    centre: Looks
    axes: tuple[Looks, Looks, Looks, Looks]  # maps the ellipsoid onto the unit ball
    area_range_mm2: tuple[float, float] | None = Field(None, description="None if taught from photographs.")

    def covers(self, looks: Looks, area_mm2: float | None) -> bool:
        if area_mm2 and self.area_range_mm2 and not self.area_range_mm2[0] <= area_mm2 <= self.area_range_mm2[1]:
            return False
        offset = list(map(sub, looks, self.centre))
        return math.hypot(*[sum(map(mul, axis, offset)) for axis in self.axes]) <= 1


def subject(cutout: Cutout) -> tuple[Image, Image | None]:
    """Enough of the item's own pixels to take averages from, and their mask."""
    bgr, mask = cutout.bgr, cutout.mask
    height, width = bgr.shape[:2]
    if mask is None:  # a photograph's subject is in its middle
        bgr = bgr[height // 3 : height - height // 3, width // 3 : width - width // 3]
    elif height * width > 4 * _SAMPLED_SIDE_PX**2:
        size = (_SAMPLED_SIDE_PX, _SAMPLED_SIDE_PX)
        bgr = cv2.resize(bgr, size, interpolation=cv2.INTER_NEAREST)
        mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)
    return bgr, mask


def looks_of(cutout: Cutout) -> Looks:
    bgr, mask = subject(cutout)
    means, spreads = (column.ravel().tolist() for column in cv2.meanStdDev(bgr, mask=mask))
    blue, green, red = [math.log(mean + _PEDESTAL) for mean in means]
    mottle = math.log(sum(spreads) / (sum(means) + 3 * _PEDESTAL) + _SMOOTHEST)
    return (blue + 2 * green + red) / 4, red - blue, green - (red + blue) / 2, mottle
