"""A map along the belt of all that is neither known to be bare nor part of an item. No flap is open for any of it."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Stretch(NamedTuple):
    """Places on the belt, in belt pixels less the odometer. They count downwards as the belt brings them."""

    tail_px: float
    nose_px: float


class Occupancy:
    """Each place has a level from 0 to 3, and is occupied from 2, which is where belt that has not been seen starts.

    A look adds 2 where something is clear and 1 where it is faint, and takes 1 where the belt is bare. So one glimpse
    of something faint is forgiven, and one miss of something that was there. The levels are kept as three sets of bits,
    one bit a place, which costs a tenth of what an array does.
    """

    def __init__(self, step_px: float) -> None:
        self._step_px = step_px
        self._tail: int | None = None  # the place of the lowest bit
        self._from_1 = self._from_2 = self._from_3 = self._places = 0

    def update(self, view: Stretch, clear: Iterable[Stretch], faint: Iterable[Stretch]) -> list[Stretch]:
        """Take in one look. Returns the occupied stretches that have left the view since the last, which are final."""
        tail, nose = math.ceil(view.tail_px / self._step_px), math.floor(view.nose_px / self._step_px)
        # What lay just past the view at the first look was never seen, nor was what has crossed it since the last.
        was_tail = nose + 1 if self._tail is None else self._tail
        left = [Stretch(nose * self._step_px, was_tail * self._step_px)] if was_tail > nose else []
        left += self._stretches(self._from_2 >> max(nose - was_tail, 0), max(nose, was_tail))

        places, moved = (1 << nose - tail) - 1, min(was_tail, nose) - tail
        known, from_1, from_2, from_3 = (
            (bits << moved if moved >= 0 else bits >> -moved) & places
            for bits in (self._places, self._from_1, self._from_2, self._from_3)
        )
        from_1, from_2 = from_1 | places & ~known, from_2 | places & ~known
        self._tail, self._places = tail, places
        by_2 = self._bits(clear)
        by_1 = self._bits(faint) & ~by_2
        self._from_1 = by_2 | by_1 | from_2
        self._from_2 = by_2 | by_1 & from_1 | from_3
        self._from_3 = by_2 & from_1 | by_1 & from_2
        return left

    def lose_sight(self) -> list[Stretch]:
        """Nobody knows how far the belt goes from now until the next look. Returns what was occupied, as final."""
        left = self.ahead()[1:]
        self._tail, self._from_1, self._from_2, self._from_3, self._places = None, 0, 0, 0, 0
        return left

    def explain(self, stretch: Stretch) -> None:
        """What was seen here before has turned out to be an item."""
        kept = ~self._bits([stretch])
        self._from_1, self._from_2, self._from_3 = self._from_1 & kept, self._from_2 & kept, self._from_3 & kept

    def ahead(self) -> list[Stretch]:
        """All that has yet to come into view, and then the occupied stretches that are in it."""
        if self._tail is None:
            return []
        return [Stretch(-math.inf, self._tail * self._step_px), *self._stretches(self._from_2, self._tail)]

    def _bits(self, stretches: Iterable[Stretch]) -> int:
        bits, tail = 0, self._tail or 0
        for stretch in stretches if self._places else ():
            first = max(math.floor(stretch.tail_px / self._step_px) - tail, 0)
            bits |= (1 << max(math.ceil(stretch.nose_px / self._step_px) - tail, first)) - (1 << first)
        return bits & self._places

    def _stretches(self, bits: int, first: int) -> list[Stretch]:
        stretches = []
        while bits:
            lowest = bits & -bits
            above = (bits + lowest) & ~bits  # the carry runs to the end of the run
            start, end = first + lowest.bit_length() - 1, first + above.bit_length() - 1
            stretches.append(Stretch(start * self._step_px, end * self._step_px))
            bits &= -above
        return stretches
