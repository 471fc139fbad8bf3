"""Split the outline of touching items at the necks between them."""

import cv2
import numpy as np

from sorter.camera.frame import Image

Outline = np.ndarray  # as OpenCV's contours

# An outline that fills this much of its convex hull has no room for a neck.
SINGLE_SOLIDITY = 0.945
# A neck is narrower than this share of the items on both sides. A peanut's waist is wider.
NECK_SHARE = 0.72
# A lobe thinner than this share of the thickest is a stalk or a shadow.
LEAST_LOBE_SHARE = 0.45
CREASE_DEPTH = 6
# Items that touch are each rounded. The lobes of one ragged item are not.
ITEM_SOLIDITY, HEAPED_SOLIDITY = 0.92, 0.88


def split(outline: Outline, shade: Image, least_radius: float) -> tuple[list[Outline], bool]:
    """One outline for each item, and whether they are beyond doubt. `shade` is the picture that the outline is from."""
    if _solidity(outline) > SINGLE_SOLIDITY:
        return [outline], True
    parts = _split_at_necks(outline, None, least_radius)
    if len(parts) == 1:
        return parts, True
    if all(_solidity(part) > ITEM_SOLIDITY for part in parts):
        return parts, True
    # In a heap, items hide each other's necks and only the dark creases between them remain.
    heap = _split_at_necks(outline, shade, least_radius)
    if sum(_solidity(part) > HEAPED_SOLIDITY for part in heap) >= max(len(heap) / 2, 2):
        return heap, False
    return [outline], False


def _solidity(outline: Outline) -> float:
    return cv2.contourArea(outline) / max(cv2.contourArea(cv2.convexHull(outline)), 1)


def _split_at_necks(outline: Outline, shade: Image | None, least_radius: float) -> list[Outline]:
    x, y, width, height = cv2.boundingRect(outline)
    mask = np.zeros((height + 2, width + 2), np.uint8)
    cv2.drawContours(mask, [outline], 0, 255, cv2.FILLED, offset=(1 - x, 1 - y))
    body = mask
    if shade is not None:
        inside = cv2.copyMakeBorder(shade[y : y + height, x : x + width], 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        reach = int(cv2.distanceTransform(mask, cv2.DIST_L2, 3).max() / 2) | 1
        creases = cv2.morphologyEx(
            cv2.GaussianBlur(inside, (3, 3), 0), cv2.MORPH_BLACKHAT, np.ones((reach, reach), np.uint8)
        )
        body = mask & cv2.compare(creases, CREASE_DEPTH, cv2.CMP_LT)
    cores = _cores(cv2.distanceTransform(body, cv2.DIST_L2, 5), least_radius)
    if len(cores) < 2:
        return [outline]
    # Each pixel goes to the lobe whose surface is nearest, so that large and small neighbours part at their neck.
    distances = [cv2.distanceTransform(1 - core, cv2.DIST_L2, 3) - rim for core, rim in cores]
    owners = np.argmin(distances, axis=0)
    parts = []
    for number in range(len(cores)):
        part = mask & (owners == number).view(np.uint8)
        found = cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x - 1, y - 1))[0]
        if found:
            parts.append(max(found, key=cv2.contourArea))
    return parts


def _cores(depth: Image, least_radius: float) -> list[tuple[Image, float]]:
    """For each lobe, a mask of its innermost part and the depth of that part's edge."""
    cores: list[tuple[Image, float]] = []
    unclaimed = depth.copy()
    least_radius = max(least_radius, LEAST_LOBE_SHARE * float(depth.max()))
    while True:
        _, radius, _, peak = cv2.minMaxLoc(unclaimed)
        if radius < least_radius:
            return cores
        rim = NECK_SHARE * radius
        flooded = np.zeros((depth.shape[0] + 2, depth.shape[1] + 2), np.uint8)
        flags = 8 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | 1 << 8
        cv2.floodFill(depth, flooded, peak, 0, radius - rim, float("inf"), flags)
        core = flooded[1:-1, 1:-1]
        if cv2.minMaxLoc(depth, core)[1] <= radius and not any(
            other[peak[::-1]] or (other & core).any() for other, _ in cores
        ):
            cores.append((core, rim))
        unclaimed[core.view(bool)] = 0
