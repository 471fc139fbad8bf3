"""Take what the items account for out of the load. The rest goes on the occupancy map."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.vision.background import CLEAR_CONTRAST
from sorter.vision.geometry import Geometry
from sorter.vision.items import Item
from sorter.vision.segmenter import Blob, Look, blobs_of, solid

# Shares of an item's width. Its outline changes a little on its way past the camera, and its shadow more.
LEEWAY_SHARE, SHADOW_SHARE = 0.1, 0.3

_MARGIN = np.ones((3, 3), np.uint8)


def unexplained(look: Look, items: Sequence[Item], geometry: Geometry, travel_px: float) -> list[Blob]:
    if not (items and look.blobs):
        return look.blobs
    region = geometry.region
    points = geometry.points_in_lane(np.concatenate([item.footprint for item in items]), travel_px)
    points = (points / region.cell_px).astype(np.int32)
    explained, first = np.zeros(look.load.shape, np.uint8), 0
    for item in items:
        polygon, first = [points[first : first + len(item.footprint)]], first + len(item.footprint)
        cv2.fillPoly(explained, polygon, 255)
        if leeway := int(LEEWAY_SHARE * item.width_mm / region.mm_per_pixel / region.cell_px):
            cv2.polylines(explained, polygon, True, 255, 2 * leeway)
    rest = cv2.subtract(look.load, cv2.dilate(explained, _MARGIN))
    if not cv2.hasNonZero(rest):
        return []
    apart = {blob[:4] for blob in look.blobs}

    def is_shadow(part: Blob) -> bool:
        if part[:4] in apart or look.strength(part) > CLEAR_CONTRAST:
            return False
        tail, top, nose, bottom = geometry.place_of(part, travel_px)
        return any(
            max(item.tail_px - tail, item.top_px - top, nose - item.nose_px, bottom - item.bottom_px)
            < SHADOW_SHARE * item.width_mm / region.mm_per_pixel
            for item in items
        )

    return [part for part in blobs_of(solid(rest)) if not is_shadow(part)]
