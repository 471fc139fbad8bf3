"""How boxes and outlines on the belt lie to one another."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.vision.geometry import Box
from sorter.vision.items import Item

TOUCHING_SHARE = 0.2


def area(box: Item | Box) -> float:
    return (box.nose_px - box.tail_px) * (box.bottom_px - box.top_px)


def shared_area(one: Item | Box, other: Item | Box) -> float:
    along = min(one.nose_px, other.nose_px) - max(one.tail_px, other.tail_px)
    if along <= 0:
        return 0.0
    return along * max(min(one.bottom_px, other.bottom_px) - max(one.top_px, other.top_px), 0)


def within_reach(item: Item, boxes: Sequence[Box], reach_px: float) -> list[int]:
    """The numbers of the boxes that it would touch, if it slid this far along the belt."""
    tail, top, nose, bottom = item.tail_px - reach_px, item.top_px, item.nose_px + reach_px, item.bottom_px
    return [n for n, box in enumerate(boxes) if box[2] > tail and box[0] < nose and box[3] > top and box[1] < bottom]


def overlaps(item: Item, boxes: Sequence[Box]) -> dict[int, float]:
    """By their numbers, the share of the item that each box covers, for those that do more than touch it."""
    shared, own = {n: shared_area(item, boxes[n]) for n in within_reach(item, boxes, 0)}, area(item)
    return {n: part / own for n, part in shared.items() if part > TOUCHING_SHARE * min(own, area(boxes[n]))}


def holds_middle(polygon: np.ndarray, box: Item | Box) -> bool:
    middle = np.array([box.tail_px + box.nose_px, box.top_px + box.bottom_px]) / 2
    return cv2.pointPolygonTest((polygon - middle).astype(np.float32), (0, 0), False) >= 0
