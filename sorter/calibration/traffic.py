"""Paths that go the same way, such as one file of items or all on a belt, and the strip that they sweep."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sorter.calibration.backdrop import Backdrop, Span
from sorter.calibration.paths import Path
from sorter.camera.frame import Image

STRETCHES = 7  # edges are sought in each, since a rail slants if the camera does


@dataclass(frozen=True)
class Traffic:
    paths: list[Path]
    backdrop: Backdrop

    @property
    def axis(self) -> int:
        return self.paths[0].axis

    @property
    def heading(self) -> tuple[int, bool]:
        """The axis, and whether it runs towards higher pixels."""
        return self.axis, self.paths[0].travel_px > 0

    @property
    def may_be_arm(self) -> bool:
        return len(self.paths) <= 2 and all(path.is_cut for path in self.paths)

    @cached_property
    def travel_px(self) -> float:
        return sum(abs(path.travel_px) for path in self.paths)

    @cached_property
    def swept_px2(self) -> float:
        return sum(abs(path.travel_px) * path.width_px for path in self.paths)

    @cached_property
    def contrast(self) -> float:
        return float(np.median([path.contrast for path in self.paths]))

    @cached_property
    def ends_px(self) -> Image:
        """Of every sighting, like `sides_px`."""
        return np.concatenate([path.along_px for path in self.paths])

    @cached_property
    def sides_px(self) -> Image:
        return np.concatenate([path.across_px for path in self.paths])

    @cached_property
    def along_px(self) -> tuple[float, float]:
        return float(self.ends_px.min()), float(self.ends_px.max())

    @cached_property
    def across_px(self) -> tuple[float, float]:
        """Where a usual item rides."""
        low, high = np.median(self.sides_px, axis=0)
        return low, high

    @property
    def width_px(self) -> float:
        return self.across_px[1] - self.across_px[0]

    @property
    def middle_px(self) -> float:
        return sum(self.across_px) / 2

    @cached_property
    def colour(self) -> Image:
        """Of the bare belt under the paths."""
        (start, end), (low, high) = self.along_px, self.across_px
        return self.backdrop.colour(self.axis, (int(start), int(end)), (int(low), int(high)))

    @cached_property
    def edges_px(self) -> Image:
        """The fixed edge on each side, a row for each stretch from one end to the other."""
        return np.array([self.edges_in(stretch) for stretch in stretches(*self.along_px)])

    def edges_in(self, stretch: Span) -> tuple[float, float]:
        low, high = np.median(self.sides_in(stretch), axis=0)
        inset = (high - low) / 5  # an item may overhang its belt
        return self.backdrop.edges(self.axis, stretch, (int(low + inset), int(high - inset) + 1))

    def sides_in(self, stretch: Span) -> Image:
        """Of the items that were seen there, or nearest to there."""
        distances = abs(self.ends_px.sum(axis=1) - sum(stretch))
        return self.sides_px[distances <= distances.min() + stretch[1] - stretch[0]]

    def covers(self, other: "Traffic") -> bool:
        """Whether the other's middle line runs over this one's paths."""
        if other.axis != self.axis:
            return _overlap(self.along_px, other.across_px) and _overlap(self.across_px, other.along_px)
        return self.across_px[0] <= other.middle_px <= self.across_px[1]


def joined(files: list[Traffic]) -> Traffic:
    return Traffic([path for file in files for path in file.paths], files[0].backdrop)


def stretches(start: float, end: float) -> list[Span]:
    cuts = np.linspace(start, end, STRETCHES + 1).astype(int).tolist()
    return [(max(min(first, last - 1), 0), max(last, 1)) for first, last in pairwise(cuts)]


def _overlap(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return one[0] < other[1] and other[0] < one[1]
