"""Split the outline of touching items into one outline each."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Image

Outline = np.ndarray  # as OpenCV's contours
Core = tuple[Image, float]  # a mask of a lobe's innermost part, and how deep inside the lobe that part's edge lies

# An outline this near its convex hull, allowing for the steps of its pixels, has no room for a neck.
DENTS_SHARE, JAGGEDNESS = 0.03, 1.2
# Items that touch are each rounded. The lobes of one ragged item are not.
ITEM_SOLIDITY = 0.9
# A neck is narrower than this share of the items on both sides. A peanut's waist is wider.
NECK_SHARE = 0.72
SLENDER_RATIO, TIP_SHARE = 4, 0.55
# A lobe thinner than this share of the thickest is a stalk or a shadow.
LEAST_LOBE_SHARE = 0.45
# A heap has at least two smooth lobes that are this thick beside the lane's usual item.
HEAPED_LOBE_SHARE = 0.55
# Times the usual item's area: a dented outline this large may be a pair, or a heap.
PAIR_AREAS, HEAP_AREAS = 1.45, 1.7
SIDE_BY_SIDE_AREAS = 1.2
NOTCH_SHARE = 0.22  # of the distance between two notches
LIKE_COLOUR = (40, 12, 12)
LEAST_EDGE = 8
MOST_LOBES = 200


class Size(NamedTuple):
    width: float = 0.0
    area: float = 0.0
    colours: Sequence[tuple[float, float]] = ()  # the range of each channel; left out, any will do
    is_settled: bool = False  # several items have had about this size

    def shrunk(self, step: int) -> "Size":
        return Size(self.width / step, self.area / step**2, self.colours, self.is_settled)


def split(outline: Outline, colours: Image, least_radius: float, usual: Size) -> tuple[list[Outline], bool]:
    """The outlines, and whether each is surely one whole item.

    `colours` is the picture that the outline is from. `usual` is the size of items seen singly, in its pixels.
    """
    area = cv2.contourArea(outline)
    if cv2.contourArea(cv2.convexHull(outline)) - area < DENTS_SHARE * area + JAGGEDNESS * area**0.5:
        return [outline], True
    x, y, width, height = cv2.boundingRect(outline)
    origin = (x - 1, y - 1)
    mask = np.zeros((height + 2, width + 2), np.uint8)
    cv2.drawContours(mask, [outline], 0, 255, cv2.FILLED, offset=(1 - x, 1 - y))
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    # Slender things that touch end to end do so at their tips. A gentler neck is only a shadow that comes and goes.
    is_slender = max(sides := cv2.minAreaRect(outline)[1]) > SLENDER_RATIO * min(sides)
    least_radius_px = max(least_radius, LEAST_LOBE_SHARE * float(depth.max()))
    cores = _cores(depth, least_radius_px, TIP_SHARE if is_slender else NECK_SHARE)
    parts = _shared_out(mask, cores, origin) if len(cores) > 1 else [outline]
    if len(parts) > 1 and all(solidity(part) > ITEM_SOLIDITY for part in parts):
        return parts, True
    if not is_slender and not 0 < 2 * PAIR_AREAS * usual.area < area and (halves := _cut_between_notches(outline)):
        return halves, True

    # In a heap, items hide each other's necks, and only the edges between them remain.
    inside = cv2.copyMakeBorder(colours[y : y + height, x : x + width], 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    is_like_usual = 0 < PAIR_AREAS * usual.area < area and _is_coloured(inside, mask, usual.colours)
    if is_like_usual and HEAP_AREAS * usual.area < area:
        usual_radius = usual.width / 2
        cores = _cores(_depth_within_edges(mask, inside[..., 0]), max(least_radius, LEAST_LOBE_SHARE * usual_radius))
        if len(cores) > 1 and cores[1][1] > NECK_SHARE * HEAPED_LOBE_SHARE * usual_radius:
            members = _shared_out(mask, cores, origin)
            return [half for member in members for half in _halved_if_two(member, usual)], False
    return [outline], len(parts) == 1 and not (is_like_usual or (usual.is_settled and PAIR_AREAS * usual.area < area))


def _halved_if_two(member: Outline, usual: Size) -> list[Outline]:
    """Where no edge shows between two members of a heap, only their length together gives them away."""
    middle, (width, height), degrees = cv2.minAreaRect(member)
    if (
        cv2.contourArea(member) < SIDE_BY_SIDE_AREAS * usual.area
        or max(width, height) < PAIR_AREAS * usual.area / usual.width / 0.8
    ):
        return [member]
    angle = np.radians(degrees + 90 * (height > width))
    is_ahead = (member[:, 0] - middle) @ (np.cos(angle), np.sin(angle)) > 0
    return [cv2.convexHull(member[side]) for side in (is_ahead, ~is_ahead)]


def _cut_between_notches(outline: Outline) -> list[Outline] | None:
    """Two items side by side touch along too great a length to make a neck, but leave a deep notch at each end."""
    try:
        dents = cv2.convexityDefects(outline, cv2.convexHull(outline, returnPoints=False))
    except cv2.error:  # raised for an outline that touches itself
        return None
    deepest = sorted([] if dents is None else dents.reshape(-1, 4).tolist(), key=itemgetter(3))[-2:]
    if len(deepest) < 2:
        return None
    first, second = sorted(dent[2] for dent in deepest)
    halves = [outline[first : second + 1], np.concatenate([outline[second:], outline[: first + 1]])]
    smaller, larger = sorted(map(cv2.contourArea, halves))
    deep = deepest[0][3] / 256 > NOTCH_SHARE * np.linalg.norm(outline[first] - outline[second])
    rounded = all(solidity(half) > ITEM_SOLIDITY for half in halves)
    return halves if deep and rounded and smaller > LEAST_LOBE_SHARE * larger else None


def _is_coloured(colours: Image, mask: Image, ranges: Sequence[tuple[float, float]]) -> bool:
    """A heap has the colour of its items. One large thing with print on it seldom has."""
    limits = zip(cv2.mean(colours, mask), ranges, LIKE_COLOUR, strict=False)
    return all(least - leeway < mean < most + leeway for mean, (least, most), leeway in limits)


def solidity(outline: Outline) -> float:
    return cv2.contourArea(outline) / max(cv2.contourArea(cv2.convexHull(outline)), 1)


def _depth_within_edges(mask: Image, shade: Image) -> Image:
    steepness = cv2.morphologyEx(cv2.GaussianBlur(shade, (3, 3), 0), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    edge = max(1.5 * cv2.mean(steepness, mask)[0], LEAST_EDGE)
    return cv2.distanceTransform(mask & cv2.compare(steepness, edge, cv2.CMP_LT), cv2.DIST_L2, 5)


def _cores(depth: Image, least_radius: float, neck_share: float = NECK_SHARE) -> list[Core]:
    """Deepest first. A peak that joins a deeper one without passing a neck is part of it."""
    cores: list[Core] = []
    unclaimed, claimed = depth.copy(), np.zeros(depth.shape, np.uint8)
    flags = 8 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | 1 << 8
    for _ in range(MOST_LOBES):
        _, radius, _, peak = cv2.minMaxLoc(unclaimed)
        if radius < least_radius:
            break
        flooded = np.zeros((depth.shape[0] + 2, depth.shape[1] + 2), np.uint8)
        cv2.floodFill(depth, flooded, peak, 0, (1 - neck_share) * radius, depth.size, flags)
        core = flooded[1:-1, 1:-1]
        if not (core & claimed).any():
            cores.append((core, neck_share * radius))
        claimed |= core
        unclaimed[core.view(bool)] = 0
    return cores


def _shared_out(mask: Image, cores: list[Core], origin: tuple[int, int]) -> list[Outline]:
    """Each pixel goes to the lobe whose surface is nearest, so that large and small neighbours part at their neck."""
    nearest, owners = np.full(mask.shape, np.inf, np.float32), np.zeros(mask.shape, np.uint8)
    for number, (core, rim) in enumerate(cores, 1):
        distance = cv2.distanceTransform(1 - core, cv2.DIST_L2, 3) - rim
        owners[distance < nearest] = number
        np.minimum(nearest, distance, out=nearest)
    parts = []
    for number in range(1, len(cores) + 1):
        part = mask & cv2.compare(owners, number, cv2.CMP_EQ)
        if found := cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=origin)[0]:
            parts.append(max(found, key=cv2.contourArea))
    return parts
