"""Propose lanes from a stretch of film: items sweep out streaks, and each streak is a belt."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.config.schema import Direction, Roi
from sorter.vision.colour import STEPS_PER_LOG_UNIT, shade_and_tint

SIDE_PX = 200
MOST_FRAMES = 900
COMPARED_OVER_S = 0.25
# What an item does to shade and tint as it passes, and a belt's own weave does not.
CHANGES = np.array([0.4, 0.2, 0.2]) * STEPS_PER_LOG_UNIT
LEAST_CHANGES = 2
FAINT_SHARE = 0.04  # of the busiest place's changes: fewer are a stray, a shadow or a reflection
LEAST_LENGTH_SHARE = 0.3  # of the picture
LARGEST_STEP_SHARE = 0.15
WATCHED_SHARE = 0.7  # of a streak's length; its ends are where the lens is worst
MARGIN_SHARE = 0.7  # of a streak's width, on each side
LEAST_SIDE_PX = 16


class Proposal(NamedTuple):
    roi: Roi
    direction: Direction


class _Streak(NamedTuple):
    along: tuple[float, float]
    across: tuple[float, float]
    direction: Direction

    @property
    def is_sideways(self) -> bool:
        return self.direction in ("right", "left")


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
        if len(self._pictures) < 3:
            return []
        changes = self._changes()
        busy = (changes >= max(LEAST_CHANGES, FAINT_SHARE * np.quantile(changes, 0.999))).astype(np.uint8)
        busy = cv2.morphologyEx(
            cv2.morphologyEx(busy, cv2.MORPH_CLOSE, np.ones((2, 2))), cv2.MORPH_OPEN, np.ones((2, 2))
        )
        boxes = cv2.connectedComponentsWithStats(busy)[2][1:, :4].tolist()
        streaks = [streak for box in boxes if (streak := self._streak(busy, *box))]
        streaks.sort(key=lambda streak: streak.across)
        return [self._proposal(streak, streaks) for streak in streaks]

    def _changes(self) -> Image:
        """How often each pixel changed, a change of the light aside."""
        pictures = self._pictures
        apart = min(max(round(COMPARED_OVER_S * len(pictures) / self.watched_s), 1), len(pictures) - 1)
        changes = np.zeros(pictures[0].shape[:2], np.float32)
        for before, after in zip(pictures, pictures[apart:], strict=False):
            change = cv2.subtract(after, before, dtype=cv2.CV_16S)
            light = np.median(change[::6, ::6].reshape(-1, 3), axis=0)
            if (abs(light) < CHANGES).all():  # else the lamps went out, or the lens was covered
                changes += cv2.inRange(change, tuple(light - CHANGES), tuple(light + CHANGES)) == 0
        return changes

    def _streak(self, busy: Image, x: int, y: int, width: int, height: int) -> _Streak | None:
        if max(width / busy.shape[1], height / busy.shape[0]) < LEAST_LENGTH_SHARE:
            return None
        box = np.s_[y : y + height, x : x + width]
        rightwards, downwards = self._drift(box, 0), self._drift(box, 1)
        sideways = abs(rightwards) >= abs(downwards)
        length, picture_length = (width, busy.shape[1]) if sideways else (height, busy.shape[0])
        if not (rightwards or downwards) or length < LEAST_LENGTH_SHARE * picture_length:
            return None
        # Only what is swept for much of its length belongs to it.
        swept = busy[box].mean(axis=1 if sideways else 0)
        rows = np.flatnonzero(swept >= 0.4 * swept.max()) + (y if sideways else x)
        across = (float(rows[0]), float(rows[-1] + 1))
        if sideways:
            return _Streak((x, x + width), across, "right" if rightwards > 0 else "left")
        return _Streak((y, y + height), across, "down" if downwards > 0 else "up")

    def _drift(self, box: tuple[slice, slice], axis: int) -> float:
        """Positive if what is in the box moves on along the other axis, weighted by how sure that is."""
        profiles = np.array(
            [cv2.reduce(picture[box], axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F) for picture in self._pictures]
        )
        profiles = profiles.reshape(len(profiles), -1, 3)
        profiles -= profiles.mean(axis=0)
        profiles -= profiles.mean(axis=1, keepdims=True)
        reach = int(LARGEST_STEP_SHARE * profiles.shape[1])
        if not reach:
            return 0.0
        # Two frames apart as well as one, so that a slow belt moves by a pixel.
        drift = 0.0
        for apart in (1, 2):
            before, after = profiles[:-apart, reach:-reach], profiles[apart:]
            spans = (after[:, start : start + before.shape[1]] for start in range(2 * reach + 1))
            misfits = np.array([abs(span - before).sum(axis=(1, 2)) for span in spans])
            drift += float((misfits[:reach].min(axis=0) - misfits[reach + 1 :].min(axis=0)).sum())
        return drift

    def _proposal(self, streak: _Streak, streaks: list[_Streak]) -> Proposal:
        (start, end), (low, high) = streak.along, streak.across
        trim, margin = (1 - WATCHED_SHARE) / 2 * (end - start), MARGIN_SHARE * (high - low)
        beside = [other.across for other in streaks if other.is_sideways == streak.is_sideways]
        first = max([low - margin, *((low + edge) / 2 for _, edge in beside if edge <= low)])
        last = min([high + margin, *((high + edge) / 2 for edge, _ in beside if edge >= high)])
        spans = [(start + trim, end - trim), (first, last)][:: 1 if streak.is_sideways else -1]
        zoom = self._size[0] / self._pictures[0].shape[1]
        edges = []
        for (near, far), limit in zip(spans, self._size, strict=True):
            near_px = min(max(round(near * zoom), 0), limit - LEAST_SIDE_PX)
            edges.append((near_px, max(min(round(far * zoom), limit) - near_px, LEAST_SIDE_PX)))
        (x, width), (y, height) = edges
        return Proposal(Roi(x=x, y=y, width=width, height=height), streak.direction)
