"""Cut the items out of a photograph of many on a plain ground."""

from dataclasses import dataclass

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.crop import Cutout, resized
from sorter.vision.splitting import Outline, Size, split

TRAY_SIDE_PX = 2048
GROUND_SIDE_PX = 48  # the ground's colour is fitted at this size
GROUND_FITS = 6  # each to the pixels that the last one suited
LEAST_GROUND_SHARE = 0.45
MOST_GROUND_NOISE = 4.0  # in OpenCV's 8-bit Lab, as are the next two
LEAST_CONTRAST, CONTRAST_IN_NOISES = 14.0, 5
LEAST_MEAN_CONTRAST = 1.5  # times the least
SHADOW_WEIGHT = 0.35  # a shadow is darker than the ground, but of its colour
LEAST_ITEM_SIDE_SHARE = 1 / 150  # of the picture's side
LEAST_AREA_SHARE = 0.15  # of the usual item's; anything smaller is a crumb
LEAST_ITEM_SHARE = 0.0002  # of the picture; anything smaller has too few pixels to grade
MOST_ITEM_SHARE = 0.08  # of the picture; anything larger is its one subject
MOST_EDGE_SPAN_SHARE = 0.5  # of the picture; what is longer and runs off it is the table
LEAST_SOLIDITY = 0.75
MARGIN_SHARE = 0.15


@dataclass(frozen=True)
class TrayItem:
    outline: Outline
    is_whole: bool  # surely one item, and all in the picture

    @property
    def middle(self) -> tuple[int, int]:
        x, y, width, height = cv2.boundingRect(self.outline)
        return x + width // 2, y + height // 2


@dataclass(frozen=True)
class Tray:
    bgr: Image
    ground: Image  # what the picture would show with no items
    items: list[TrayItem]  # from the top down

    def masked(self, item: TrayItem) -> Cutout:
        """As the belt's finder cuts an item out."""
        box = self._around(item)
        return Cutout(self.bgr[box], self._mask(item, box))

    def alone(self, item: TrayItem, in_place: bool = False) -> Cutout:
        """As a photograph of only this item: close up, or the whole picture."""
        box = np.s_[0 : self.bgr.shape[0], 0 : self.bgr.shape[1]] if in_place else self._around(item)
        with_fringe = cv2.dilate(self._mask(item, box), np.ones((3, 3), np.uint8))
        return Cutout(cv2.copyTo(self.bgr[box], with_fringe, self.ground[box].copy()))

    def _around(self, item: TrayItem) -> tuple[slice, slice]:
        x, y, width, height = cv2.boundingRect(item.outline)
        margin = round(MARGIN_SHARE * max(width, height))
        return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]

    def _mask(self, item: TrayItem, box: tuple[slice, slice]) -> Image:
        mask = np.zeros(self.bgr[box].shape[:2], np.uint8)
        return cv2.drawContours(mask, [item.outline], 0, 255, cv2.FILLED, offset=(-box[1].start, -box[0].start))


def tray_in(bgr: Image) -> Tray | None:
    """None unless the ground is plain, and at least two whole items lie on it."""
    if not (fitted := _ground(bgr)):
        return None
    ground, least_contrast = fitted
    lab = cv2.cvtColor(cv2.GaussianBlur(bgr, (3, 3), 0), cv2.COLOR_BGR2Lab)
    contrast = _contrast(lab - ground)
    mask = (contrast > least_contrast).astype(np.uint8)
    # The marks on one item that is as pale as its ground are many, but faint.
    if cv2.mean(contrast, mask)[0] < LEAST_MEAN_CONTRAST * least_contrast or not (outlines := _outlines(mask)):
        return None
    areas = np.array([cv2.contourArea(outline) for outline in outlines])
    # Crumbs may outnumber the items, and one heap may outweigh them, so each counts by its width.
    order = np.argsort(areas)
    widths = np.cumsum(np.sqrt(areas[order]))
    usual_area = float(areas[order][np.searchsorted(widths, widths[-1] / 2)])
    if not LEAST_ITEM_SHARE <= usual_area / mask.size <= MOST_ITEM_SHARE:
        return None
    outlines = [outline for outline, area in zip(outlines, areas, strict=True) if area >= LEAST_AREA_SHARE * usual_area]
    usual = Size(float(np.median([min(cv2.minAreaRect(outline)[1]) for outline in outlines])), usual_area, (), True)
    items, apart = [], 0
    for outline in outlines:
        parts, is_sure = split(outline, lab, usual.width / 5, usual)
        own = [TrayItem(part, is_sure and not _runs_off(part, lab)) for part in parts]
        apart += any(item.is_whole and _is_compact(item.outline) for item in own)
        items += own
    if apart < max(2, len(outlines) / 2):
        return None
    items.sort(key=lambda item: item.middle[::-1])
    return Tray(bgr, cv2.cvtColor(ground.round().clip(0, 255).astype(np.uint8), cv2.COLOR_Lab2BGR), items)


def _ground(bgr: Image) -> tuple[np.ndarray, float] | None:
    """Its Lab colour at each pixel, since light falls off to the corners, and the contrast that stands out from it."""
    height, width = bgr.shape[:2]
    small = cv2.cvtColor(resized(bgr, GROUND_SIDE_PX, GROUND_SIDE_PX), cv2.COLOR_BGR2Lab).reshape(-1, 3).astype(float)
    y, x = np.mgrid[-1 : 1 : GROUND_SIDE_PX * 1j, -1 : 1 : GROUND_SIDE_PX * 1j].reshape(2, -1)
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    fitted = np.median(small, axis=0)
    for _ in range(GROUND_FITS):
        distances = np.linalg.norm(small - fitted, axis=1)
        noise = float(np.quantile(distances, LEAST_GROUND_SHARE))
        is_ground = distances <= 2 * noise + 1
        own = terms[is_ground]
        fitted = terms @ np.linalg.lstsq(own.T @ own, own.T @ small[is_ground], rcond=None)[0]
    if noise > MOST_GROUND_NOISE:
        return None
    ground = cv2.resize(fitted.reshape(GROUND_SIDE_PX, GROUND_SIDE_PX, 3).astype(np.float32), (width, height))
    return ground, max(LEAST_CONTRAST, CONTRAST_IN_NOISES * noise)


def _contrast(difference: np.ndarray) -> np.ndarray:
    lightness, red, yellow = cv2.split(difference)
    return cv2.magnitude(np.maximum(lightness, -SHADOW_WEIGHT * lightness), cv2.magnitude(red, yellow))


def _outlines(mask: Image) -> list[Outline]:
    """Of what lies on the ground, without the table around it or the tray's own rim."""
    side = max(round(LEAST_ITEM_SIDE_SHARE * max(mask.shape) / 2), 1) | 1
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    _, owners, stats, _ = cv2.connectedComponentsWithStats(mask)
    spans = stats[:, 2:4] / mask.shape[::-1]
    runs_off = (stats[:, :2] == 0).any(axis=1) | (stats[:, :2] + stats[:, 2:4] == mask.shape[::-1]).any(axis=1)
    is_hollow = stats[:, 4] < stats[:, 2] * stats[:, 3] / 5
    is_surround = (spans.max(axis=1) > MOST_EDGE_SPAN_SHARE) & (runs_off | is_hollow)
    if (middle := owners[mask.shape[0] // 2, mask.shape[1] // 2]) and is_surround[middle]:
        return []  # it is one large subject
    is_speck = stats[:, 4] < (LEAST_ITEM_SIDE_SHARE * max(mask.shape)) ** 2
    kept = mask & ~(is_surround | is_speck)[owners]
    outlines = cv2.findContours(kept, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [outline for outline in outlines if cv2.contourArea(outline)]


def _runs_off(outline: Outline, picture: Image) -> bool:
    x, y, width, height = cv2.boundingRect(outline)
    return min(x, y) == 0 or x + width == picture.shape[1] or y + height == picture.shape[0]


def _is_compact(outline: Outline) -> bool:
    return cv2.contourArea(outline) >= LEAST_SOLIDITY * cv2.contourArea(cv2.convexHull(outline))
