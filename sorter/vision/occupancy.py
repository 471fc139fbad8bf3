"""A map along the belt of all that is neither known to be bare nor part of an item. No flap is open for any of it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# A place's level rises with each look that finds it occupied, and falls by one with each that finds it bare.
OCCUPIED, MOST_LEVEL = 2, 3


class Stretch(NamedTuple):
    """Places on the belt, in belt pixels less the odometer. They count downwards as the belt brings them."""

    tail_px: float
    nose_px: float


class Occupancy:
    """Belt that has not been seen is occupied."""

    def __init__(self, step_px: float) -> None:
        self._step_px = step_px
        self._levels = np.zeros(0, np.int8)  # from the tail of what has been seen
        self._tail: int | None = None

    def update(self, view: Stretch, clear: Iterable[Stretch], faint: Iterable[Stretch]) -> list[Stretch]:
        """Take in one look. Returns the occupied stretches that have left the view since the last, which are final."""
        tail, nose = math.ceil(view.tail_px / self._step_px), math.floor(view.nose_px / self._step_px)
        was_tail = nose + 1 if self._tail is None else self._tail
        # What crossed the whole view between two looks was never seen.
        left = [Stretch(nose * self._step_px, was_tail * self._step_px)] if was_tail > nose else []
        first, last = max(tail, was_tail), max(nose, was_tail)
        left += self._occupied(self._levels[last - was_tail :], last)
        kept = self._levels[first - was_tail : last - was_tail]
        self._levels, self._tail = np.full(nose - tail, OCCUPIED, np.int8), tail
        self._levels[first - tail :][: len(kept)] = kept

        change = np.full_like(self._levels, -1)
        for stretches, rise in ((faint, 1), (clear, OCCUPIED)):
            for stretch in stretches:
                change[self._places(stretch)] = rise
        self._levels = np.minimum(np.maximum(self._levels + change, 0), MOST_LEVEL)
        return left

    def lose_sight(self) -> list[Stretch]:
        """Nobody knows how far the belt goes from now until the next look. Returns what was occupied, as final."""
        left = self.ahead()[1:]
        self._levels, self._tail = self._levels[:0], None
        return left

    def explain(self, stretch: Stretch) -> None:
        """What was seen here before has turned out to be an item."""
        self._levels[self._places(stretch)] = 0

    def ahead(self) -> list[Stretch]:
        """The occupied stretches that are still in view, and all that has yet to come into it."""
        if self._tail is None:
            return []
        return [Stretch(-math.inf, self._tail * self._step_px), *self._occupied(self._levels, self._tail)]

    def _places(self, stretch: Stretch) -> slice:
        first, last = math.floor(stretch.tail_px / self._step_px), math.ceil(stretch.nose_px / self._step_px)
        return slice(max(first - (self._tail or 0), 0), max(last - (self._tail or 0), 0))

    def _occupied(self, levels: np.ndarray, first: int) -> list[Stretch]:
        flags, stretches, end = (levels >= OCCUPIED).tobytes() + b"\0", [], 0
        while (start := flags.find(1, end)) >= 0:
            end = flags.find(0, start)
            stretches.append(Stretch((first + start) * self._step_px, (first + end) * self._step_px))
        return stretches
