"""Tell which paths share a belt: those side by side, going one way at one speed, with no fixed edge between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, product

import numpy as np

from sorter.calibration.backdrop import ITEM_CONTRAST, Backdrop, Span
from sorter.calibration.paths import Path
from sorter.camera.frame import Image

STRETCHES = 7  # edges are sought in each, since a rail slants if the camera does
OTHER_SURFACE_CONTRAST = 1.5 * ITEM_CONTRAST
SAME_SPEED_RATIO = 1.3
LEAST_SWEPT_SHARE = 0.05  # of what the busiest belt's items sweep
LONE_TRAVEL_SHARE = 0.1  # of the busiest belt's: one path in so many is a stray
CRUMB_SHARE = 0.25  # of the width of the usual item beside it
MAJOR_SHARE = 0.2  # of what the busiest file beside it sweeps
LEAST_COMPARED_PX = 10
LEAST_COMPARISONS = 4
REFLECTED_CONTRAST_SHARE = 0.7


@dataclass(frozen=True)
class Belt:
    """Paths that go the same way, and the strip that they sweep."""

    paths: list[Path]
    backdrop: Backdrop

    @property
    def axis(self) -> int:
        return self.paths[0].axis

    @property
    def heading(self) -> tuple[int, bool]:
        """The axis, and whether it runs towards higher pixels."""
        return self.axis, self.paths[0].travel_px > 0

    @cached_property
    def travel_px(self) -> float:
        return sum(abs(path.travel_px) for path in self.paths)

    @cached_property
    def swept_px2(self) -> float:
        return sum(abs(path.travel_px) * path.width_px for path in self.paths)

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
        edges = []
        for stretch, sides_px in self.stretches():
            low, high = np.median(sides_px, axis=0)
            inset = (high - low) / 5  # an item may overhang its belt
            edges.append(self.backdrop.edges(self.axis, stretch, (int(low + inset), int(high - inset) + 1)))
        return np.array(edges)

    def stretches(self) -> Iterator[tuple[Span, Image]]:
        """Each, with the sides of the items that were seen in it, or nearest to it."""
        for start, end in pairwise(np.linspace(*self.along_px, STRETCHES + 1)):
            distances = abs(self.ends_px.mean(axis=1) - (start + end) / 2)
            yield (int(start), int(end) + 1), self.sides_px[distances <= distances.min() + (end - start) / 2]

    def covers(self, other: "Belt") -> bool:
        """Whether the other's middle line runs over this one's paths."""
        if other.axis != self.axis:
            return _overlap(self.along_px, other.across_px) and _overlap(self.across_px, other.along_px)
        return self.across_px[0] <= other.middle_px <= self.across_px[1]


def find_belts(paths: list[Path], backdrop: Backdrop) -> list[list[Belt]]:
    """Each belt as its files of items, in reading order."""
    files = sorted(_files(paths, backdrop), key=lambda file: (file.axis, file.middle_px))
    belts = [belt for strip in _cut(files, _have_edge_between) for belt in _by_motion(strip)]
    whole = [joined(files) for files in belts]
    return [
        files
        for files, belt in zip(belts, whole, strict=True)
        if not any(_is_stray(belt, other) for other in whole if other is not belt)
    ]


def joined(files: list[Belt]) -> Belt:
    return Belt([path for file in files for path in file.paths], files[0].backdrop)


def _files(paths: list[Path], backdrop: Backdrop) -> list[Belt]:
    """Items that follow one another, less whatever went against them or lay over two belts."""
    lines: list[list[Belt]] = []
    for own in (Belt([path], backdrop) for path in sorted(paths, key=lambda path: -abs(path.travel_px))):
        for line in lines:
            if own.heading == line[0].heading and own.covers(line[0]) and line[0].covers(own):
                line.append(own)
                break
        else:
            lines.append([own])
    files: list[Belt] = []
    for file in sorted(map(joined, lines), key=lambda file: -file.swept_px2):
        met = [other for other in files if other.covers(file) or file.covers(other)]
        is_along = all(other.heading == file.heading for other in met)
        if is_along and not any(_have_edge_between(*pair) for pair in combinations(met, 2)):
            files.append(file)
    return files


def _cut(files: list[Belt], are_apart: Callable[[Belt, Belt], bool]) -> list[list[Belt]]:
    """Between neighbours that are apart, unless a wide item lay over both."""
    groups = [files[:1]] if files else []
    for index, file in enumerate(files[1:], 1):
        before, after = files[:index], files[index:]
        nearest = (
            max(before, key=lambda own: (own.axis, own.across_px[1])),
            min(after, key=lambda own: (own.axis, own.across_px[0])),
        )
        if not any(one.covers(other) or other.covers(one) for one, other in product(before, after)) and are_apart(
            *nearest
        ):
            groups.append([])
        groups[-1].append(file)
    return groups


def _by_motion(strip: list[Belt]) -> list[list[Belt]]:
    """Belts may lie close with no edge to be seen. Only busy files tell: a stray item may be rolling."""
    main = max(strip, key=lambda file: file.swept_px2)
    strip = [file for file in strip if file.width_px >= CRUMB_SHARE * main.width_px]  # dirt rides too
    majors = [file for file in strip if file.swept_px2 >= MAJOR_SHARE * main.swept_px2]
    groups = _cut(majors, _move_differently)
    belts: list[list[Belt]] = [[] for _ in groups]
    for file in strip:
        nearest = np.argmin([min(abs(file.middle_px - own.middle_px) for own in group) for group in groups])
        if file.heading == groups[nearest][0].heading:
            belts[nearest].append(file)
    return [files for files in belts if files]


def _have_edge_between(one: Belt, other: Belt) -> bool:
    if one.axis != other.axis:
        return True
    first, second = sorted((one, other), key=lambda file: file.middle_px)
    ends, starts = np.median(first.edges_px[:, 1]), np.median(second.edges_px[:, 0])
    if ends > second.middle_px or starts < first.middle_px:
        return False
    # With no rail between, a small step in colour may be a shadow, or the belt's own.
    return bool(ends < starts or (abs(first.colour - second.colour) > OTHER_SURFACE_CONTRAST).any())


def _move_differently(one: Belt, other: Belt) -> bool:
    """Only rides at the same time are compared, as one belt may change its pace."""
    if one.heading != other.heading:
        return True
    travels = (
        abs(np.diff(_together(own, path))).ravel()
        for own, path in product(one.paths, other.paths)
        if own.is_lone and path.is_lone
    )
    ratios = [(pair[0] + 1) / (pair[1] + 1) for pair in travels if pair.max() >= LEAST_COMPARED_PX]
    if len(ratios) < LEAST_COMPARISONS or 1 in (len(one.paths), len(other.paths)):
        return False
    low, high = np.quantile(ratios, [0.25, 0.75])
    return bool(low > SAME_SPEED_RATIO or high < 1 / SAME_SPEED_RATIO)


def _together(one: Path, other: Path) -> Image:
    """Where each was along the belt, in a row each, as their time together began and ended. NaN if it was none."""
    start_s, end_s = max(one.steady[0, 0], other.steady[0, 0]), min(one.steady[0, -1], other.steady[0, -1])
    if start_s >= end_s:
        return np.full((2, 2), np.nan)
    return np.array([np.interp([start_s, end_s], *path.steady) for path in (one, other)])


def _is_stray(belt: Belt, other: Belt) -> bool:
    """Beside the other, it is too little used to be a belt, or is its reflection."""
    if belt.swept_px2 < LEAST_SWEPT_SHARE * other.swept_px2:
        return True
    if all(path.is_cut for path in belt.paths) and len(belt.paths) <= 2:
        return not all(path.is_cut for path in other.paths) or belt.travel_px < other.travel_px
    if len(belt.paths) == 1 and belt.travel_px < LONE_TRAVEL_SHARE * other.travel_px:
        return True
    if belt.heading != other.heading:
        return len(belt.paths) == 1 < len(other.paths)
    reflected = sum(any(_reflects(own, path) for path in other.paths) for own in belt.paths)
    return reflected > len(belt.paths) / 2


def _reflects(image: Path, item: Path) -> bool:
    if image.contrast > REFLECTED_CONTRAST_SHARE * item.contrast:
        return False
    return bool(abs(np.subtract(*_together(image, item))).max() < item.length_px / 2)


def _overlap(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return one[0] < other[1] and other[0] < one[1]
