"""A lane's part of the picture, turned so that the belt runs to the right.

Lane coordinates are pixels: `along` grows downstream from the region's entry, `across` from one side.
"""

import math
from typing import TypeVar

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.config.schema import LaneConfig

# Large regions get larger cells, so that finding costs about the same at any resolution.
CELLS_WANTED = 3500
CELLS_PER_SMALLEST_ITEM = 1.7

_Pixels = TypeVar("_Pixels", int, np.ndarray)
_ROTATIONS = {"up": cv2.ROTATE_90_CLOCKWISE, "left": cv2.ROTATE_180, "down": cv2.ROTATE_90_COUNTERCLOCKWISE}
# BT.601 in studio range, from the Y, U, Y, V of one pixel pair.
_YUYV_TO_BGR = np.array(
    [[1.164, 2.018, 0, 0, -276.9], [1.164, -0.391, 0, -0.813, 135.5], [1.164, 0, 0, 1.596, -222.9]], np.float32
)


class Region:
    def __init__(self, lane: LaneConfig, mm_per_pixel: float) -> None:
        self.roi = roi = lane.roi
        self.direction = lane.direction
        self.mm_per_pixel = mm_per_pixel
        self.smallest_item_px = lane.smallest_item_mm / mm_per_pixel
        self._edges = (roi.x, roi.y, roi.width, roi.height)
        self._backwards = lane.direction in ("left", "up")
        self._sideways = sideways = lane.direction in ("right", "left")
        self.length_px, self.width_px = (roi.width, roi.height) if sideways else (roi.height, roi.width)
        by_area = math.sqrt(roi.width * roi.height / CELLS_WANTED)
        cell_px = min(by_area, self.smallest_item_px / CELLS_PER_SMALLEST_ITEM, self.width_px / 8, self.length_px / 8)
        self.cell_px = max(round(cell_px), 2)
        self.columns, self.rows = self.length_px // self.cell_px, self.width_px // self.cell_px
        self.end_px = self.columns * self.cell_px  # a sliver too short for a cell is not watched

        along, across = np.meshgrid(np.arange(self.columns), np.arange(self.rows))
        x, y = self.in_picture(along * self.cell_px + self.cell_px // 2, across * self.cell_px + self.cell_px // 2)
        self._cell_centres = np.dstack([x, y]).astype(np.int16)
        self._cell_pairs = np.dstack([x // 2, y]).astype(np.int16)
        self._box = np.s_[roi.y : roi.y + roi.height, roi.x : roi.x + roi.width]

    def in_picture(self, along: _Pixels, across: _Pixels) -> tuple[_Pixels, _Pixels]:
        """The x and y of a lane pixel."""
        roi = self.roi
        match self.direction:
            case "right":
                return roi.x + along, roi.y + across
            case "left":
                return roi.x + roi.width - 1 - along, roi.y + roi.height - 1 - across
            case "up":
                return roi.x + across, roi.y + roi.height - 1 - along
            case "down":
                return roi.x + roi.width - 1 - across, roi.y + along

    def in_lane(self, left: float, top: float, right: float, bottom: float) -> tuple[list[float], list[float]]:
        """A box of the picture as its spans along the lane and across it."""
        x, y, width, height = self._edges
        rightwards, downwards = [left - x, right - x], [top - y, bottom - y]
        leftwards, upwards = [x + width - right, x + width - left], [y + height - bottom, y + height - top]
        return {
            "right": (rightwards, downwards),
            "left": (leftwards, upwards),
            "up": (upwards, rightwards),
            "down": (downwards, leftwards),
        }[self.direction]

    def cells(self, frame: Frame) -> Image:
        """One BGR pixel from the middle of each cell."""
        if not frame.is_yuyv:
            return cv2.remap(frame.pixels, self._cell_centres, None, cv2.INTER_NEAREST)
        pairs = frame.pixels.reshape(len(frame.pixels), -1, 4)
        return cv2.transform(cv2.remap(pairs, self._cell_pairs, None, cv2.INTER_NEAREST), _YUYV_TO_BGR)

    def patch(self, frame: Frame, tail: int, top: int, nose: int, bottom: int) -> Image:
        """A box of the lane in BGR, at the camera's resolution."""
        (x0, y0), (x1, y1) = self.in_picture(tail, top), self.in_picture(nose - 1, bottom - 1)
        box = frame.bgr(min(x0, x1), min(y0, y1), abs(x1 - x0) + 1, abs(y1 - y0) + 1)
        return box if self.direction == "right" else cv2.rotate(box, _ROTATIONS[self.direction])

    def stripes(self, frame: Frame, start_px: float, length_px: int) -> Image:
        """Spaced rows of the picture over a stretch of the lane, as a view: not turned, converted or copied."""
        x, y, width, height = self._edges
        cell = self.cell_px
        # YUYV pixels share their colour in pairs, so they can be compared only an even number apart.
        start = 2 * round(start_px / 2) if self._sideways and frame.is_yuyv else round(start_px)
        offset = (self.length_px - start - length_px) if self._backwards else start
        if self._sideways:
            return frame.pixels[y + cell : y + height : 2 * cell, x + offset : x + offset + length_px]
        return frame.pixels[y + offset : y + offset + length_px : cell, x : x + width]

    def brightness(self, frame: Frame) -> Image:
        """The whole lane in one channel (green, or luma), as a view that copies nothing."""
        pixels = frame.pixels
        grey = pixels[*self._box, pixels.shape[2] - 2]
        match self.direction:
            case "right":
                return grey
            case "left":
                return grey[::-1, ::-1]
            case "up":
                return grey[::-1].T
            case "down":
                return grey[:, ::-1].T
