"""The mapping from a lane's picture to its belt, learnt from how things move through it.

Belt pixels are those of a camera that looks straight down, at the scale of the picture's middle. The middle of the
region's downstream edge has the same coordinates in both, so learning never moves the gate.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.items import Item
from sorter.vision.region import Region
from sorter.vision.segmenter import Blob

# How far a camera may be from square, before anything has been seen; in the order and units of `Perspective`.
PRIOR_SPREAD = np.array([0.2, 0.05, 0.05])
EDGE_ERROR_CELLS = 0.5  # of one cell of an outline; more than its noise, since neighbours err together
MOST_STEPS = 3
MEMORY = 0.98  # for each lesson
MOST_SHRINKING = 0.45  # a mapping that makes any corner this small, or as many times larger, is no belt's
LEAST_EDGE_CELLS, MOST_EDGE_CELLS = 12, 150  # a long outline errs as a whole, so it counts for no more
KNOWN_WEIGHT = 100
SETTLED_DOUBT = 0.02
SQUARE = 0.003  # a camera that is no further from it moves no cell by much


class Box(NamedTuple):
    tail_px: float
    top_px: float
    nose_px: float
    bottom_px: float


class Perspective(NamedTuple):
    lean: float = 0.0  # how much nearer the camera the belt comes in a region's length downstream, negated
    roll: float = 0.0  # the same across the lane
    skew: float = 0.0  # how far items drift across the picture for each pixel along it


class Geometry:
    def __init__(self, region: Region) -> None:
        self.region = region
        self._length_px, self._origin = region.length_px, (region.length_px, region.side_px / 2)
        self._middle = (-0.5, 0.0)
        self._information = np.diag(PRIOR_SPREAD**-2)
        self._use(Perspective())

    def adopt(self, known: Perspective) -> None:
        """Start from what was learnt before. New evidence soon outweighs it."""
        if self._use(known):
            self._information = KNOWN_WEIGHT * np.diag(PRIOR_SPREAD**-2)

    def fit_picture(self, width: int, height: int) -> None:
        """The scale holds at the middle of a picture of this size."""
        along, across = self.region.in_lane(0, 0, width, height)
        self._middle = self._from_origin(sum(along) / 2, sum(across) / 2)
        if not self._use(Perspective(*self.perspective)):
            self._use(Perspective())

    @property
    def doubt(self) -> float:
        """By what share the scale at one end of the region may be wrong."""
        return float(self._information[0, 0] ** -0.5)

    @property
    def settled(self) -> Perspective | None:
        return self.perspective if self.doubt < SETTLED_DOUBT else None

    def on_belt(self, along: float, across: float) -> tuple[float, float]:
        (a, b, c), (d, e, f), (g, h, i) = self._rows
        depth = g * along + h * across + i
        return (a * along + b * across + c) / depth, (d * along + e * across + f) / depth

    def box_on_belt(self, tail: float, top: float, nose: float, bottom: float) -> tuple[float, float, float, float]:
        along, across, on_belt = (tail + nose) / 2, (top + bottom) / 2, self.on_belt
        return on_belt(tail, across)[0], on_belt(along, top)[1], on_belt(nose, across)[0], on_belt(along, bottom)[1]

    def place_of(self, blob: Blob, travel_px: float) -> Box:
        cell = self.region.cell_px
        tail, top, nose, bottom = self.box_on_belt(blob[0] * cell, blob[1] * cell, blob[2] * cell, blob[3] * cell)
        return Box(tail - travel_px, top, nose - travel_px, bottom)

    def points_on_belt(self, points: np.ndarray) -> np.ndarray:
        return cv2.perspectiveTransform(points, self.to_belt)

    def points_in_lane(self, points: np.ndarray, travel_px: float) -> np.ndarray:
        """Where these places on the belt are seen, once it has gone this far."""
        return cv2.perspectiveTransform(points + np.array([travel_px, 0]), self._to_lane)

    def box_in_picture(self, item: Item, travel_px: float) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        along, across = (item.tail_px + item.nose_px) / 2, (item.top_px + item.bottom_px) / 2
        sides = [(item.tail_px, across), (along, item.top_px), (item.nose_px, across), (along, item.bottom_px)]
        (tail, _), (_, top), (nose, _), (_, bottom) = self.points_in_lane(np.array([sides]), travel_px)[0].tolist()
        (x0, y0), (x1, y1) = (
            self.region.in_picture(round(tail), round(top)),
            self.region.in_picture(round(nose), round(bottom)),
        )
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)

    def straightened(self, cells: Image, upstream_by_px: float = 0.0) -> Image:
        """A picture of the lane's cells, redrawn so that the belt moves through it by the same step everywhere."""
        if not upstream_by_px and max(map(abs, self.perspective)) < SQUARE:
            return cells
        matrix = self._from_grid @ _shift(upstream_by_px / self.column_px) if upstream_by_px else self._from_grid
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(cells, matrix, cells.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def learn(self, before: Image, after: Image, shift_px: float) -> None:
        """Gauss-Newton steps on two pictures of the load, between which the belt went about this far."""
        known = MEMORY * self._information + (1 - MEMORY) * np.diag(PRIOR_SPREAD**-2)
        moved = np.zeros(3)
        for _ in range(MOST_STEPS):
            if not (found := self._evidence(before, after, shift_px)):
                return
            evidence, pull, further_px = found
            step = np.linalg.solve(known + evidence, pull - known @ moved)
            (lean, roll, skew), was, column_px = step.tolist(), self.perspective, self.column_px
            if not self._use(Perspective(was.lean + lean - roll * was.skew, was.roll + roll, was.skew + skew)):
                return
            moved, shift_px = moved + step, (shift_px + further_px) * self.column_px / column_px
            # A correction beyond what was thought possible shows that less was known.
            self._information = (known + evidence) / max(float(moved @ known @ moved), 1)
            if abs(lean) < SETTLED_DOUBT:
                return

    def _evidence(self, before: Image, after: Image, shift_px: float) -> tuple[np.ndarray, np.ndarray, float] | None:
        """The normal equations for a correction to the perspective, and a correction to the shift."""
        shift = shift_px / self.column_px
        shared = self.region.columns - int(shift) - 2
        if shared < 4:
            return None
        first = cv2.blur(self.straightened(before)[:, 1:shared], (3, 3))
        second = cv2.blur(self.straightened(after, shift_px)[:, 1:shared], (3, 3))
        (x0, y0), (x1, y1) = _slopes(first), _slopes(second)
        # Only an edge that faces the same way in both has ridden the belt.
        agreement = x0 * x1 + y0 * y1
        rows, columns = np.nonzero(agreement > 0.1 * agreement.max())
        if len(rows) < LEAST_EDGE_CELLS:
            return None
        along, across = (x0 + x1)[rows, columns] / 2, (y0 + y1)[rows, columns] / 2
        steepness = np.hypot(along, across)
        errors = (first - second)[rows, columns] / steepness
        along, across = along / steepness, across / steepness * self.column_px / self._row_px
        s = (self.entry_px + (columns + 1.5 + shift / 2) * self.column_px - self._length_px) / self._length_px
        t = (rows + 0.5 - self.region.rows / 2) * self._row_px / self._length_px
        s, t = s / self._scales[0], t / self._scales[1]
        across = across * self._scales[1] / self._scales[0]
        terms = np.array([along, shift * (2 * s * along + t * across), shift * t * along, shift * across])
        weighted = terms * ((agreement[rows, columns] / steepness**2) ** 2 / (1 + (2 * errors) ** 2))
        weighted *= min(MOST_EDGE_CELLS / len(rows), 1) / EDGE_ERROR_CELLS**2
        normal, pull = weighted @ terms.T, weighted @ errors
        # The shift itself is free, so only how the motion differs from place to place is evidence.
        coupling = normal[1:, 0] / (normal[0, 0] + 1)
        evidence = normal[1:, 1:] - np.outer(coupling, normal[0, 1:])
        return evidence, pull[1:] - coupling * pull[0], float(pull[0] / (normal[0, 0] + 1)) * self.column_px

    def _from_origin(self, along: float, across: float) -> tuple[float, float]:
        return (along - self._origin[0]) / self._length_px, (across - self._origin[1]) / self._length_px

    def _use(self, perspective: Perspective) -> bool:
        region, (lean, roll, skew) = self.region, perspective
        corners = [self._from_origin(along, across) for along in (0, region.end_px) for across in (0, region.side_px)]
        depths = [1 + lean * u + roll * v for u, v in (*corners, self._middle)]
        if not (min(depths) >= MOST_SHRINKING and max(depths) <= 1 / MOST_SHRINKING and abs(skew) < 1):
            return False
        self.perspective = perspective
        self._scales = (depths[-1] ** 2 / (1 + roll * self._middle[1]), depths[-1])
        length, (x, y) = self._length_px, self._origin
        centred = np.array([[1, 0, -x], [0, 1, -y], [0, 0, length]])
        scaled = np.array([[length * self._scales[0], 0, x], [0, length * self._scales[1], y], [0, 0, 1]])
        self.to_belt = scaled @ np.array([[1, 0, 0], [-skew, 1, 0], [lean, roll, 1]]) @ centred / length
        self._to_lane, self._rows = np.linalg.inv(self.to_belt), self.to_belt.tolist()

        self.entry_px, self.exit_px = self.on_belt(0, y)[0], self.on_belt(region.end_px, y)[0]
        top, bottom = (self.on_belt(x / 2, across)[1] for across in (0, region.side_px))
        self.column_px, self._row_px = (self.exit_px - self.entry_px) / region.columns, (bottom - top) / region.rows
        grid = np.array([[self.column_px, 0, self.entry_px], [0, self._row_px, top], [0, 0, 1]]) @ _shift(0.5, 0.5)
        self._from_grid = _shift(-0.5, -0.5) @ np.diag([1, 1, region.cell_px]) @ self._to_lane @ grid
        return True


def _shift(along: float, across: float = 0.0) -> np.ndarray:
    return np.array([[1, 0, along], [0, 1, across], [0, 0, 1]])


def _slopes(picture: Image) -> tuple[Image, Image]:
    return cv2.Sobel(picture, -1, 1, 0, scale=1 / 8), cv2.Sobel(picture, -1, 0, 1, scale=1 / 8)
