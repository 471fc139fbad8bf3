"""Follow blobs from picture to picture, and keep those that moved as a belt would carry them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import median_high

import numpy as np

from sorter.camera.frame import Image

LARGEST_STEP_SHARE = 0.2  # of the picture, from one frame to the next
MOST_MISSED_FRAMES = 3
CONTRAST_PER_PX = 10  # these are as poor a fit as each other
LEAST_SIGHTINGS = 4
LEAST_TRAVEL_SHARE = 0.2  # of the picture
MOST_SLANT = 0.35  # pixels across for each one along
MOST_BACKWARD_SHARE = 0.15  # of its travel
MOST_CONTRAST_CHANGE = 0.2
MOST_PATHS = 120  # more take time, and tell nothing new

Track = list[list[float]]  # each sighting is a blob's row, and then its time


@dataclass(frozen=True)
class Path:
    """One item's ride. The arrays have a row for each sighting."""

    axis: int  # 0 along x, 1 along y
    travel_px: float  # negative to the left, or up
    times_s: Image
    along_px: Image  # its two ends
    across_px: Image  # its two sides
    contrast: float
    is_cut: bool  # by the picture's side, all the way, as an arm is

    @cached_property
    def steady(self) -> Image:
        """Times, and under them where its middle was, while it was wholly in view and on its own."""
        is_steady = abs(np.diff(self.along_px).ravel() - self.length_px) <= 1 + self.length_px / 10
        return np.array([self.times_s, self.along_px.mean(axis=1)])[:, is_steady]

    @cached_property
    def is_lone(self) -> bool:
        """A heap joins and parts as it goes, and its middle says little of the belt's speed."""
        return self.steady.shape[1] > len(self.times_s) / 2

    @cached_property
    def length_px(self) -> float:
        return float(median_high(np.diff(self.along_px).ravel().tolist()))

    @cached_property
    def width_px(self) -> float:
        return float(median_high(np.diff(self.across_px).ravel().tolist()))


def find_paths(blobs: Iterable[Image], times_s: Sequence[float], size: tuple[int, int]) -> list[Path]:
    """`blobs` has the rows of `Backdrop.blobs` for each picture."""
    tracks = _tracks(blobs, times_s, LARGEST_STEP_SHARE * max(size))
    paths = (_path(np.array(track), size) for track in tracks if len(track) >= LEAST_SIGHTINGS)
    return list(islice(filter(None, paths), MOST_PATHS))


def _tracks(blobs: Iterable[Image], times_s: Sequence[float], reach_px: float) -> Iterator[Track]:
    """Each as it ends."""
    live: list[Track] = []
    for frame, (found, time_s) in enumerate(zip(blobs, times_s, strict=True)):
        links = _links(live, found, time_s, reach_px) if live and len(found) else {}
        for index, row in enumerate(found.tolist()):
            if index in links:
                live[links[index]].append([*row, time_s])
            else:
                live.append([[*row, time_s]])
        lost_before_s = times_s[max(frame - MOST_MISSED_FRAMES, 0)]
        yield from (track for track in live if track[-1][-1] < lost_before_s)
        live = [track for track in live if track[-1][-1] >= lost_before_s]
    yield from live


def _links(tracks: list[Track], found: Image, time_s: float, reach_px: float) -> dict[int, int]:
    """Blob to track, where each is the other's best fit."""
    last = np.array([track[-1] for track in tracks])
    moved = last - np.array([track[-LEAST_SIGHTINGS:][0] for track in tracks])
    is_new = moved[:, 5] <= 0
    step = (moved[:, :2] + moved[:, 2:4]) / 2 * ((time_s - last[:, 5]) / np.where(is_new, 1, moved[:, 5]))[:, None]
    error = found[None, :, :4] - (last[:, :4] + np.tile(step, 2))[:, None]
    first, second = error[..., :2], error[..., 2:]
    off_px = abs(first + second).sum(axis=2) / 2
    # With no speed to go by, looks count for more than nearness: in a dense feed the nearest is the next item.
    misfit = np.where(is_new[:, None], 2 + off_px / 5, off_px) + abs(first - second).sum(axis=2)
    misfit += abs(found[:, 4] - last[:, 4:5]) / CONTRAST_PER_PX
    leeway_px = np.where(is_new, reach_px, (last[:, 2:4] - last[:, :2]).max(axis=1) / 2 + abs(step).sum(axis=1) + 2)
    misfit[off_px > np.minimum(leeway_px, reach_px)[:, None]] = np.inf
    best_blobs = misfit.argmin(axis=1).tolist()
    return {
        blob: track
        for blob, track in enumerate(misfit.argmin(axis=0).tolist())
        if best_blobs[track] == blob and misfit[track, blob] < np.inf
    }


def _path(track: Image, size: tuple[int, int]) -> Path | None:
    steps = np.diff(track[:, :4], axis=0)
    shifts, growths = (steps[:, :2] + steps[:, 2:]) / 2, steps[:, 2:] - steps[:, :2]
    # Blobs that join, part or come into view seem to move too, but do not keep their shape.
    is_rigid = abs(growths).max(axis=1) <= 2 + abs(shifts).max(axis=1) / 2
    # Nor does the contrast hold when a track hops to the next item of a dense feed.
    is_rigid &= abs(np.diff(track[:, 4])) <= MOST_CONTRAST_CHANGE * track[1:, 4]
    if is_rigid.sum() < LEAST_SIGHTINGS - 1:
        return None
    shifts, track = shifts[is_rigid], track[np.append(is_rigid, False) | np.insert(is_rigid, 0, False)]
    moved = shifts.sum(axis=0)
    axis = int(abs(moved).argmax())
    sign, along, across = np.sign(moved[axis]), track[:, [axis, axis + 2]], track[:, [1 - axis, 3 - axis]]
    onward = sign * shifts[:, axis]
    # Both ends must go, since an arm or a patch of glare grows from where it is; and a jump is no ride.
    travel_px = min(*sign * (along[-1] - along[0]), onward.sum() - onward.max())
    if travel_px < LEAST_TRAVEL_SHARE * size[axis] or abs(moved[1 - axis]) > MOST_SLANT * abs(moved[axis]):
        return None
    ridden = np.cumsum([0, *onward])
    if (np.maximum.accumulate(ridden) - ridden).max() > MOST_BACKWARD_SHARE * travel_px:  # a hand goes back
        return None
    is_cut = bool(((across[:, 0] == 0) | (across[:, 1] == size[1 - axis])).all())
    return Path(axis, float(sign * travel_px), track[:, 5], along, across, float(np.median(track[:, 4])), is_cut)
