"""Propose lanes from a stretch of film: follow the items, group their paths into belts, and fit a region to each."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.calibration.backdrop import Backdrop
from sorter.calibration.belts import find_belts
from sorter.calibration.paths import LEAST_SIGHTINGS, find_paths
from sorter.calibration.traffic import Traffic, joined, stretches
from sorter.camera.frame import Frame, Image
from sorter.config.schema import Direction, Roi
from sorter.vision.colour import shade_and_tint

SIDE_PX = 200
MOST_FRAMES = 900
WATCHED_SHARE = 0.7  # of the length that items sweep; its ends are where the lens is worst
LEAST_LENGTH_ITEMS = 2
WANTED_LENGTH_ITEMS = 2.5
MARGIN_ITEMS = 0.5  # beside the paths
MOST_MARGIN_PX = 8
EDGE_REACH_ITEMS = 2  # an edge further from the paths than this may not be the belt's own
LEAST_SIDE_PX = 16
DIRECTIONS: tuple[tuple[Direction, Direction], ...] = (("left", "right"), ("up", "down"))


class Proposal(NamedTuple):
    roi: Roi
    direction: Direction


class Proposer:
    def __init__(self) -> None:
        self._pictures: list[Image] = []
        self._times_s: list[float] = []
        self._size = (0, 0)

    @property
    def watched_s(self) -> float:
        return self._times_s[-1] - self._times_s[0] if self._times_s else 0.0

    @property
    def is_full(self) -> bool:
        return len(self._pictures) >= MOST_FRAMES

    def see(self, frame: Frame) -> None:
        height, width = frame.pixels.shape[:2]
        self._size, zoom = (width, height), min(SIDE_PX / max(width, height), 1)
        size = (max(round(width * zoom), 1), max(round(height * zoom), 1))
        twice = cv2.resize(frame.whole_bgr(), (2 * size[0], 2 * size[1]))
        self._pictures.append(shade_and_tint(cv2.resize(twice, size)))
        self._times_s.append(frame.captured_s)

    def lanes(self) -> list[Proposal]:
        """In reading order. None, if nothing rode far."""
        if len(self._pictures) < LEAST_SIGHTINGS:
            return []
        backdrop, (height, width) = Backdrop(self._pictures), self._pictures[0].shape[:2]
        paths = find_paths(map(backdrop.blobs, self._pictures), self._times_s, (width, height))
        belts = find_belts(paths, backdrop)
        return [self._proposal(files, belts) for files in belts]

    def _proposal(self, files: list[Traffic], belts: list[list[Traffic]]) -> Proposal:
        belt = joined(files)
        axis, is_forward = belt.heading
        along, (low, high) = _along(belt), _across(files)
        for other in (other for others in belts if others is not files for other in others if other.axis == axis):
            if other.middle_px < files[0].middle_px:
                low = max(low, (other.across_px[1] + files[0].across_px[0]) / 2)
            elif other.middle_px > files[-1].middle_px:
                high = min(high, (other.across_px[0] + files[-1].across_px[1]) / 2)
        spans = [(low, high), along] if axis else [along, (low, high)]
        return Proposal(self._roi(spans), DIRECTIONS[axis][is_forward])

    def _roi(self, spans: list[tuple[float, float]]) -> Roi:
        """In the frame's own pixels."""
        edges = []
        for (near, far), limit, shrunk in zip(spans, self._size, self._pictures[0].shape[1::-1], strict=True):
            near_px = max(min(round(near * limit / shrunk), limit - LEAST_SIDE_PX), 0)
            edges.append((near_px, max(min(round(far * limit / shrunk), limit) - near_px, LEAST_SIDE_PX)))
        (x, width), (y, height) = edges
        return Roi(x=x, y=y, width=width, height=height)


def _along(belt: Traffic) -> tuple[float, float]:
    """The middle of what items sweep, short of the belt's ends if those are in view."""
    (start, end), (low, high) = belt.along_px, belt.across_px
    lone = [path for path in belt.paths if path.is_lone] or belt.paths
    item_px = float(np.quantile([path.length_px for path in lone], 0.75))
    middle = int(0.6 * start + 0.4 * end), int(0.4 * start + 0.6 * end) + 1
    first, last = belt.backdrop.edges(1 - belt.axis, (int(low), int(high)), middle)
    first, last = max(first + 1, start), min(last - 1, end)
    if last - first >= LEAST_LENGTH_ITEMS * item_px:
        start, end = first, last
    trim = max(end - start - max(WATCHED_SHARE * (end - start), WANTED_LENGTH_ITEMS * item_px), 0) / 2
    return start + trim, end - trim


def _across(files: list[Traffic]) -> tuple[float, float]:
    """Out to the belt's edges where they are seen, and else a little beyond the paths."""
    main = max(files, key=lambda file: file.swept_px2)
    item_px = max(float(np.median(np.diff(spans))) for spans in (main.ends_px, main.sides_px))
    limits = []
    for side, outward in ((0, -1), (1, 1)):
        # Measured outwards, so that both sides are treated alike. The end stretches are not watched.
        file = max(files, key=lambda file: outward * file.across_px[side])
        swept = np.array(
            [np.quantile(outward * file.sides_in(part)[:, side], 0.8) for part in stretches(*file.along_px)[1:-1]]
        )
        edges = outward * file.edges_px[1:-1, side] - 1
        edge = np.sort(edges)[1]  # the nearest may be a stain or a bracket
        if edge > swept.max() + EDGE_REACH_ITEMS * item_px:
            limits.append(outward * (swept.max() + min(MARGIN_ITEMS * item_px, MOST_MARGIN_PX)))
        else:  # where the edge slants, the paths come first
            limits.append(outward * max(edge, np.where(np.isinf(edges), edge, np.minimum(swept, edges)).max()))
    return limits[0], limits[1]
