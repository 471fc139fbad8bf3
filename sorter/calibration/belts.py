"""Tell which paths share a belt: those side by side, going one way at one speed, with no fixed edge between."""

from collections.abc import Callable, Iterator
from itertools import combinations, product

import numpy as np

from sorter.calibration.backdrop import ITEM_CONTRAST, Backdrop
from sorter.calibration.paths import Path
from sorter.calibration.traffic import STRETCHES, Traffic, joined, stretches
from sorter.camera.frame import Image

OTHER_SURFACE_CONTRAST = 1.5 * ITEM_CONTRAST
SAME_SPEED_RATIO = 1.3
LEAST_SWEPT_SHARE = 0.05  # of what the busiest belt's items sweep
LONE_TRAVEL_SHARE = 0.1  # of the busiest belt's: one path in so many is a stray
CRUMB_SHARE = 0.25  # of the width of the usual item beside it
MAJOR_SHARE = 0.2  # of what the busiest file beside it sweeps
LEAST_COMPARED_PX = 10
LEAST_COMPARISONS = 4
IN_STEP_SHARE = 0.6
REFLECTED_CONTRAST_SHARE = 0.7


def find_belts(paths: list[Path], backdrop: Backdrop) -> list[list[Traffic]]:
    """Each belt as its files of items, in reading order."""
    files = sorted(_files(paths, backdrop), key=lambda file: (file.axis, file.middle_px))
    belts = [belt for strip in _cut(files, _have_edge_between) for belt in _by_motion(strip)]
    whole = [joined(files) for files in belts]
    return [
        files
        for files, belt in zip(belts, whole, strict=True)
        if not any(_is_stray(belt, other) for other in whole if other is not belt)
    ]


def _files(paths: list[Path], backdrop: Backdrop) -> list[Traffic]:
    """Items that follow one another, less whatever went against them or lay over two belts."""
    lines: list[list[Traffic]] = []
    for own in (Traffic([path], backdrop) for path in sorted(paths, key=lambda path: -abs(path.travel_px))):
        for line in lines:
            if own.heading == line[0].heading and own.covers(line[0]) and line[0].covers(own):
                line.append(own)
                break
        else:
            lines.append([own])
    files: list[Traffic] = []
    for file in sorted(map(joined, lines), key=lambda file: (file.may_be_arm, -file.swept_px2)):
        met = [other for other in files if other.covers(file) or file.covers(other)]
        is_along = all(other.heading == file.heading for other in met)
        if is_along and not any(_have_edge_between(*pair) for pair in combinations(met, 2)):
            files.append(file)
    return files


def _cut(files: list[Traffic], are_apart: Callable[[Traffic, Traffic], bool]) -> list[list[Traffic]]:
    """Between neighbours that are apart, unless a wide item lay over both."""
    groups = [files[:1]] if files else []
    for index, file in enumerate(files[1:], 1):
        before, after = files[:index], files[index:]
        nearest = (
            max(before, key=lambda own: (own.axis, own.across_px[1])),
            min(after, key=lambda own: (own.axis, own.across_px[0])),
        )
        is_bridged = any(one.covers(other) or other.covers(one) for one, other in product(before, after))
        if not is_bridged and are_apart(*nearest):
            groups.append([])
        groups[-1].append(file)
    return groups


def _by_motion(strip: list[Traffic]) -> list[list[Traffic]]:
    """Belts may lie close with no edge to be seen. Only busy files tell: a stray item may be rolling."""
    main = max(strip, key=lambda file: file.swept_px2)
    strip = [file for file in strip if file.width_px >= CRUMB_SHARE * main.width_px]  # dirt rides too
    majors = [file for file in strip if file.swept_px2 >= MAJOR_SHARE * main.swept_px2]
    groups = _cut(majors, _move_differently)
    belts: list[list[Traffic]] = [[] for _ in groups]
    for file in strip:
        nearest = np.argmin([min(abs(file.middle_px - own.middle_px) for own in group) for group in groups])
        if file.heading == groups[nearest][0].heading:
            belts[nearest].append(file)
    return [files for files in belts if files]


def _have_edge_between(one: Traffic, other: Traffic) -> bool:
    if one.axis != other.axis:
        return True
    first, second = sorted((one, other), key=lambda file: file.middle_px)
    minor, major = sorted((one, other), key=lambda file: file.swept_px2)
    is_near = second.across_px[0] - first.across_px[1] < major.width_px / 2
    if is_near and not _is_faint(minor, major) and _keeps_step(minor, major):
        return False  # the parts of one item, which overhangs its belt or stands before a wall
    # With no rail between, a small step in colour may be a shadow, or the belt's own.
    is_other_surface = (abs(first.colour - second.colour) > OTHER_SURFACE_CONTRAST).any()
    # Where both were seen or, failing that, between them.
    _, start, end, _ = sorted(first.along_px + second.along_px)
    votes = 0
    for stretch in stretches(start, end):
        ends, starts = first.edges_in(stretch)[1], second.edges_in(stretch)[0]
        low, high = (np.median(file.sides_in(stretch).mean(axis=1)) for file in (first, second))
        votes += bool(ends < high and starts > low and (ends < starts or is_other_surface))
    return votes > STRETCHES / 2


def _move_differently(one: Traffic, other: Traffic) -> bool:
    """Only rides at the same time are compared, as one belt may change its pace."""
    if one.heading != other.heading:
        return True
    travels = (
        abs(ends[:, 1] - ends[:, 0])
        for own in one.paths
        for path, ends in _beside(own, other)
        if own.is_lone and path.is_lone
    )
    ratios = [(pair[0] + 1) / (pair[1] + 1) for pair in travels if pair.max() >= LEAST_COMPARED_PX]
    if len(ratios) < LEAST_COMPARISONS or 1 in (len(one.paths), len(other.paths)):
        return False
    low, high = np.quantile(ratios, [0.25, 0.75])
    return bool(low > SAME_SPEED_RATIO or high < 1 / SAME_SPEED_RATIO)


def _beside(own: Path, others: Traffic) -> Iterator[tuple[Path, Image]]:
    """Each path that rode at the same time, with where the two were, a row each, as that time began and ended."""
    for path in others.paths:
        start_s, end_s = max(own.steady[0, 0], path.steady[0, 0]), min(own.steady[0, -1], path.steady[0, -1])
        if start_s < end_s:
            yield path, np.array([np.interp([start_s, end_s], *each.steady) for each in (own, path)])


def _is_stray(belt: Traffic, other: Traffic) -> bool:
    """Beside the other, it is too little used to be a belt, or is its reflection."""
    if belt.may_be_arm != other.may_be_arm:
        return belt.may_be_arm
    is_crumbs = belt.width_px < CRUMB_SHARE * other.width_px
    if belt.swept_px2 < (MAJOR_SHARE if is_crumbs else LEAST_SWEPT_SHARE) * other.swept_px2:
        return True
    if len(belt.paths) == 1 and belt.travel_px < LONE_TRAVEL_SHARE * other.travel_px:
        return True
    if belt.heading != other.heading:
        return len(belt.paths) == 1 < len(other.paths)
    return _keeps_step(belt, other) and _is_faint(belt, other)


def _keeps_step(one: Traffic, other: Traffic) -> bool:
    """Whether most of the one's paths had one of the other's abreast of them all the way."""
    abreast = sum(
        any(abs(np.subtract(*ends)).max() < 1 + path.length_px / 4 for path, ends in _beside(own, other))
        for own in one.paths
    )
    return abreast > IN_STEP_SHARE * len(one.paths)


def _is_faint(one: Traffic, other: Traffic) -> bool:
    return one.contrast < REFLECTED_CONTRAST_SHARE * other.contrast
