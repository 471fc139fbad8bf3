"""Examine a blob at the camera's resolution: outline each item in it, measure it and cut it out."""

import math
from dataclasses import dataclass
from operator import and_

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.vision.background import FAINTEST, Background, CellBox
from sorter.vision.colour import shade_and_tint
from sorter.vision.crop import Cutout
from sorter.vision.finding import Blob
from sorter.vision.region import Region
from sorter.vision.splitting import Outline, Size, split

# Larger blobs are outlined at a lower resolution; their crops keep the camera's.
MOST_PIXELS = 160 * 160
# A mark on the belt barely stands out. Something as faint is an item only if it is also large.
CLEAR_CONTRAST = 1.7 * FAINTEST
FAINT_ITEM_SIZES = 4  # times the smallest item
HIDDEN_CHORD_SHARE = 0.75
LEAST_ITEM_PX = 7
CROP_MARGIN_PX = 4
MARGINS_CELLS = (1, 4, 12)

_RIM = np.ones((5, 5), np.uint8)
_THREE_BY_THREE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class Piece:
    """One item's appearance in one frame, in lane pixels."""

    tail: int
    top: int
    nose: int
    bottom: int
    area_px2: float
    length_mm: float
    width_mm: float
    cutout: Cutout
    doubtful: bool  # it may be two items, or a good part of it is out of the picture
    cut_off: bool  # by a side of the examined picture that is not the region's own


def examine(frame: Frame, region: Region, background: Background, blob: Blob, usual: Size) -> list[Piece]:
    """A pale or patchy item can reach well beyond its blob, so the picture is widened until no piece is cut off."""
    for margin in MARGINS_CELLS:
        box = blob.cells(region, margin)
        pieces = [piece for piece in _pieces(frame, region, background, box, usual) if _belongs(piece, blob, region)]
        if not any(piece.cut_off for piece in pieces):
            break
    return pieces


def _belongs(piece: Piece, blob: Blob, region: Region) -> bool:
    """Neighbours may reach into the margin."""
    return any(
        2 * outer.tail - region.cell_px <= inner.tail + inner.nose <= 2 * outer.nose + region.cell_px
        and 2 * outer.top <= inner.top + inner.bottom <= 2 * outer.bottom
        for inner, outer in ((piece, blob), (blob, piece))
    )


def _pieces(frame: Frame, region: Region, background: Background, box: CellBox, usual: Size) -> list[Piece]:
    cell = region.cell_px
    tail, top = box[1].start * cell, box[0].start * cell
    patch = region.patch(frame, tail, top, box[1].stop * cell, box[0].stop * cell)
    step = math.ceil(math.sqrt(patch.shape[0] * patch.shape[1] / MOST_PIXELS))
    small = patch if step == 1 else cv2.resize(patch, (max(patch.shape[1] // step, 1), max(patch.shape[0] // step, 1)))
    zoom = np.divide(patch.shape[1::-1], small.shape[1::-1]) if step > 1 else None
    colours = shade_and_tint(small)
    contrast = background.contrast(colours, box)
    least_radius = region.smallest_item_px / 4 / step
    goes_on = (tail > 0, top > 0, box[1].stop < region.columns, box[0].stop < region.rows)

    pieces = []
    for whole in _outlines(contrast):
        if max(cv2.boundingRect(whole)[2:]) * step < max(0.8 * region.smallest_item_px, LEAST_ITEM_PX):
            continue
        outlines, certain = split(
            whole, colours[..., 0], max(least_radius, 2), Size(usual.width / step, usual.area / step**2)
        )
        for outline in outlines:
            x, y, width, height = cv2.boundingRect(outline)
            is_small = min(width, height) * step < FAINT_ITEM_SIZES * region.smallest_item_px
            if is_small and _is_faint(contrast[y : y + height, x : x + width]):
                continue
            touches = (x == 0, y == 0, x + width == small.shape[1], y + height == small.shape[0])
            cut_off = any(map(and_, touches, goes_on))
            if zoom is not None:
                outline = ((outline + 0.5) * zoom).astype(np.int32)
            pieces.append(_piece(outline, certain, cut_off, patch, tail, top, region))
    return pieces


def _outlines(contrast: Image) -> list[Outline]:
    loose = cv2.morphologyEx(cv2.compare(contrast, FAINTEST, cv2.CMP_GT), cv2.MORPH_CLOSE, _THREE_BY_THREE)
    # Blur and JPEG smear a strong colour outwards, so an edge lies at half the contrast found beside it.
    half_beside = cv2.convertScaleAbs(cv2.dilate(contrast, _RIM), alpha=0.45)
    mask = cv2.compare(contrast, cv2.max(half_beside, FAINTEST), cv2.CMP_GT)
    mask = cv2.morphologyEx(cv2.bitwise_or(mask, cv2.erode(loose, _RIM)), cv2.MORPH_OPEN, _THREE_BY_THREE)
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def _is_faint(contrast: Image) -> bool:
    return cv2.countNonZero(cv2.compare(contrast, CLEAR_CONTRAST, cv2.CMP_GT)) < 0.15 * contrast.size


def _piece(outline: Outline, certain: bool, cut_off: bool, patch: Image, tail: int, top: int, region: Region) -> Piece:
    x, y, width, height = cv2.boundingRect(outline)
    left, upper = max(x - CROP_MARGIN_PX, 0), max(y - CROP_MARGIN_PX, 0)
    bgr = patch[upper : y + height + CROP_MARGIN_PX, left : x + width + CROP_MARGIN_PX]
    mask = np.zeros(bgr.shape[:2], np.uint8)
    cv2.drawContours(mask, [outline], 0, 255, cv2.FILLED, offset=(-left, -upper))

    top, tail = top + y, tail + x
    sides = [row for row, touches in ((0, top == 0), (-1, top + height >= region.rows * region.cell_px)) if touches]
    # Outlines run through the middles of the edge pixels.
    short_px, long_px = sorted(side + 1 for side in cv2.minAreaRect(outline)[1])
    return Piece(
        tail,
        top,
        tail + width,
        top + height,
        cv2.contourArea(outline),
        long_px * region.mm_per_pixel,
        short_px * region.mm_per_pixel,
        Cutout(bgr, mask, region.mm_per_pixel),
        cut_off or not certain or any(np.count_nonzero(mask[row]) > HIDDEN_CHORD_SHARE * width for row in sides),
        cut_off,
    )
