"""A lane's part of the picture, turned so that the belt runs to the right.

Lane coordinates are pixels: `along` grows downstream from the region's entry, `across` from one side.
"""

import math

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.config.schema import LaneConfig

# Large regions get larger cells, so that finding costs about the same at any resolution.
CELLS_WANTED = 3500
CELLS_PER_SMALLEST_ITEM = 1.7

_ROTATIONS = {"up": cv2.ROTATE_90_CLOCKWISE, "left": cv2.ROTATE_180, "down": cv2.ROTATE_90_COUNTERCLOCKWISE}
# BT.601 in studio range, from the Y, U, Y, V of one pixel pair.
_YUYV_TO_BGR = np.array(
    [[0.582, 2.018, 0.582, 0, -276.9], [0.582, -0.391, 0.582, -0.813, 135.5], [0.582, 0, 0.582, 1.596, -222.9]],
    np.float32,
)


class Region:
    def __init__(self, lane: LaneConfig, mm_per_pixel: float) -> None:
        self.roi = roi = lane.roi
        self.direction = lane.direction
        self.mm_per_pixel = mm_per_pixel
        self.smallest_item_px = lane.smallest_item_mm / mm_per_pixel
        self._edges = (roi.x, roi.y, roi.width, roi.height)
        self.is_sideways = sideways = lane.direction in ("right", "left")
        self.length_px, self.width_px = (roi.width, roi.height) if sideways else (roi.height, roi.width)
        by_area = math.sqrt(roi.width * roi.height / CELLS_WANTED)
        cell_px = min(by_area, self.smallest_item_px / CELLS_PER_SMALLEST_ITEM, self.width_px / 8, self.length_px / 8)
        self.cell_px = max(round(cell_px), 2)
        self.columns, self.rows = self.length_px // self.cell_px, self.width_px // self.cell_px
        # A sliver too narrow for a cell is not watched.
        self.end_px, self.side_px = self.columns * self.cell_px, self.rows * self.cell_px

        (x0, y0), (x1, y1) = self.in_picture(0, 0), self.in_picture(self.end_px - 1, self.side_px - 1)
        self._watched = (min(x0, x1), min(y0, y1), abs(x1 - x0) + 1, abs(y1 - y0) + 1)

    def in_picture(self, along: int, across: int) -> tuple[int, int]:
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

    def downstream_px(self, rightwards: float, downwards: float) -> float:
        """The part of a shift in the picture that is along the lane."""
        return {"right": rightwards, "left": -rightwards, "down": downwards, "up": -downwards}[self.direction]

    def cells(self, frame: Frame) -> Image:
        """The BGR of each cell: a mean of up to sixteen of its pixels, which evens out noise and a belt's weave."""
        x, y, width, height = self._watched
        size = (self.columns, self.rows) if self.is_sideways else (self.rows, self.columns)
        if frame.is_yuyv:
            pixels = frame.pixels.reshape(len(frame.pixels), -1, 4)[y : y + height, x // 2 : (x + width) // 2]
        else:
            pixels = frame.pixels[y : y + height, x : x + width]
        if self.cell_px > 2:  # two linear steps take a fifth of the time of INTER_AREA
            pixels = cv2.resize(pixels, (2 * size[0], 2 * size[1]))
        cells = cv2.resize(pixels, size)
        return self._turned(cv2.transform(cells, _YUYV_TO_BGR) if frame.is_yuyv else cells)

    def middle_line(self, frame: Frame) -> Image:
        """One row of the picture, as a view."""
        x, y, width, height = self._watched
        return frame.pixels[y + height // 2, x : x + width]

    def patch(self, frame: Frame, tail: int, top: int, nose: int, bottom: int) -> Image:
        """A box of the lane in BGR, at the camera's resolution."""
        (x0, y0), (x1, y1) = self.in_picture(tail, top), self.in_picture(nose - 1, bottom - 1)
        return self._turned(frame.bgr(min(x0, x1), min(y0, y1), abs(x1 - x0) + 1, abs(y1 - y0) + 1))

    def _turned(self, picture: Image) -> Image:
        return picture if self.direction == "right" else cv2.rotate(picture, _ROTATIONS[self.direction])
