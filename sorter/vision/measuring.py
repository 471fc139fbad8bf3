"""Examine a blob at the camera's resolution: outline each item in it, measure it and cut it out."""

import math
from dataclasses import dataclass
from operator import and_

import cv2
import numpy as np

from sorter.camera.frame import Frame
from sorter.vision.background import CLEAR_CONTRAST, STANDS_OUT, Background, CellBox
from sorter.vision.colour import shade_and_tint
from sorter.vision.crop import Cutout, resized
from sorter.vision.geometry import Geometry
from sorter.vision.region import Region
from sorter.vision.segmenter import SHARP_EDGE_SHARE, Blob, Look
from sorter.vision.splitting import ITEM_SOLIDITY, Outline, Size, solidity, split

# Larger blobs are outlined at a lower resolution; their crops keep the camera's.
MOST_PIXELS = 160 * 160
# What barely stands out is an item only if it is also large.
FAINT_ITEM_SIZES = 3  # times the smallest item
HIDDEN_CHORD_SHARE = 0.75
LEAST_ITEM_PX = 7
CROP_MARGIN_PX = 4
MARGINS_CELLS = (2, 8, 32, 128)
CRACK_SHARE = 0.05
PALE_GROWTH = 1.25  # pale matter that adds less to an item is its reflection
SHORTEST_SCRATCH = 4  # times its width

_RIM = np.ones((5, 5), np.uint8)
_THREE_BY_THREE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class Piece:
    """One item's appearance in one frame, in belt pixels."""

    tail: float
    top: float
    nose: float
    bottom: float
    outline: np.ndarray
    colour: tuple[float, ...]  # of all that it was split from
    area_px2: float
    length_mm: float
    width_mm: float
    cutout: Cutout
    is_single: bool  # else it may be two items, or part of one
    overhangs: bool  # a good part of it is beyond a side of the region
    is_mark: bool
    at_entry: bool
    at_exit: bool

    @property
    def is_clear(self) -> bool:
        return self.is_single and not (self.overhangs or self.at_entry or self.at_exit)


def examine(
    frame: Frame, region: Region, geometry: Geometry, background: Background, look: Look, blob: Blob, usual: Size
) -> list[Piece]:
    """A pale or patchy item can reach well beyond its blob, so the picture is widened until no outline is cut off."""
    for margin in MARGINS_CELLS:
        patch = _Patch(frame, region, background, blob.cells(region, margin))
        wholes = [outline for outline in patch.outlines(look) if patch.belongs(outline, blob)]
        if not any(map(patch.cuts_off, wholes)):
            break
    pieces = []
    least_radius = max(region.smallest_item_px / 4 / patch.step, 2)
    for whole in wholes:
        colour, strength, is_soft = patch.looks(whole)
        if not is_soft:
            is_pale = strength < STANDS_OUT  # its outline is too rough to show a neck
            parts, certain = (
                ([whole], True) if is_pale else split(whole, patch.colours, least_radius, usual.shrunk(patch.step))
            )
            pieces += [patch.piece(part, certain, colour, strength, geometry) for part in parts]
    return pieces


class _Patch:
    def __init__(self, frame: Frame, region: Region, background: Background, box: CellBox) -> None:
        self._region, self._box, cell = region, box, region.cell_px
        self._tail, self._top = box[1].start * cell, box[0].start * cell
        self._bgr = bgr = region.patch(frame, self._tail, self._top, box[1].stop * cell, box[0].stop * cell)
        height, width = bgr.shape[:2]
        self.step = step = math.ceil(math.sqrt(height * width / MOST_PIXELS))
        small = bgr if step == 1 else resized(bgr, max(width // step, 1), max(height // step, 1))
        self._zoom = (width / small.shape[1], height / small.shape[0])
        self.colours = colours = shade_and_tint(small)
        self._contrast = background.fine_contrast(colours, box)
        self._goes_on = (self._tail > 0, self._top > 0, box[1].stop < region.columns, box[0].stop < region.rows)

    def outlines(self, look: Look) -> list[Outline]:
        # A belt's weave may stand out pixel by pixel, but not cell by cell.
        near_load = cv2.dilate(cv2.compare(look.contrast[self._box], STANDS_OUT, cv2.CMP_GT), _THREE_BY_THREE)
        contrast = self._contrast & cv2.resize(near_load, self._contrast.shape[::-1], interpolation=cv2.INTER_NEAREST)
        # Print or a gleam may match the belt in a line across an item, the wider the larger the item.
        crack = np.ones((max(int(CRACK_SHARE * min(contrast.shape)) | 1, 3),) * 2, np.uint8)
        loose = cv2.morphologyEx(cv2.compare(contrast, STANDS_OUT, cv2.CMP_GT), cv2.MORPH_CLOSE, crack)
        # Blur and JPEG smear a strong colour outwards, so an edge lies at half the contrast found beside it.
        half_beside = cv2.convertScaleAbs(cv2.dilate(contrast, _RIM), alpha=0.45)
        mask = cv2.compare(contrast, cv2.max(half_beside, STANDS_OUT), cv2.CMP_GT)
        mask = cv2.morphologyEx(cv2.bitwise_or(mask, cv2.erode(loose, _RIM)), cv2.MORPH_OPEN, _THREE_BY_THREE)
        if look.pale is not None and cv2.hasNonZero(pale := look.pale[self._box]):
            with_pale = mask | cv2.compare(cv2.resize(pale, mask.shape[::-1]), 127, cv2.CMP_GT)
            if cv2.countNonZero(with_pale) > PALE_GROWTH * cv2.countNonZero(mask):
                mask = with_pale
        least_px = max(0.8 * self._region.smallest_item_px, LEAST_ITEM_PX)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [outline for outline in outlines if max(cv2.boundingRect(outline)[2:]) * self.step >= least_px]

    def belongs(self, outline: Outline, blob: Blob) -> bool:
        """Neighbours may reach into the margin."""
        x, y, width, height = cv2.boundingRect(outline)
        cell, (along, across) = self._region.cell_px, self._zoom
        tail, top = (self._tail + x * along) / cell, (self._top + y * across) / cell
        own = (tail, top, tail + width * along / cell, top + height * across / cell)
        return any(
            2 * outer[0] - 1 <= inner[0] + inner[2] <= 2 * outer[2] + 1
            and 2 * outer[1] <= inner[1] + inner[3] <= 2 * outer[3]
            for inner, outer in ((own, blob), (blob, own))
        )

    def cuts_off(self, outline: Outline) -> bool:
        """By a side that is not the region's own."""
        x, y, width, height = cv2.boundingRect(outline)
        touches = (x == 0, y == 0, x + width == self.colours.shape[1], y + height == self.colours.shape[0])
        return any(map(and_, touches, self._goes_on))

    def looks(self, outline: Outline) -> tuple[tuple[float, ...], float, bool]:
        """Its colour, its mean contrast, and whether it is faint and fades away at its edge, as a stain does."""
        inside = np.zeros(self._contrast.shape, np.uint8)
        cv2.drawContours(inside, [outline], 0, 255, cv2.FILLED)
        colour = cv2.mean(self.colours, inside)[:3]
        if (strength := cv2.mean(self._contrast, inside)[0]) > CLEAR_CONTRAST:
            return colour, strength, False
        if strength < STANDS_OUT and solidity(outline) > ITEM_SOLIDITY:  # the pixels' noise would hide so pale an edge
            return colour, strength, False
        near = cv2.dilate(inside, _RIM)
        return (
            colour,
            strength,
            cv2.mean(self._contrast, cv2.dilate(near, _RIM) - near)[0] > SHARP_EDGE_SHARE * strength,
        )

    def piece(
        self, outline: Outline, certain: bool, colour: tuple[float, ...], strength: float, geometry: Geometry
    ) -> Piece:
        region, cut_off = self._region, self.cuts_off(outline)
        x, y, width, height = cv2.boundingRect(outline)
        if self.step > 1:
            outline = ((outline + 0.5) * self._zoom).astype(np.int32)
            x, y, width, height = cv2.boundingRect(outline)
        left, upper = max(x - CROP_MARGIN_PX, 0), max(y - CROP_MARGIN_PX, 0)
        bgr = self._bgr[upper : y + height + CROP_MARGIN_PX, left : x + width + CROP_MARGIN_PX]
        mask = np.zeros(bgr.shape[:2], np.uint8)
        cv2.drawContours(mask, [outline], 0, 255, cv2.FILLED, offset=(-left, -upper))

        tail, top, edge = self._tail + x, self._top + y, self.step
        sides = [
            row
            for row, touches in (
                (y - upper, top < edge),
                (y - upper + height - 1, top + height > region.side_px - edge),
            )
            if touches
        ]
        corners = np.add(outline, (self._tail + 0.5, self._top + 0.5), dtype=np.float32)
        on_belt = geometry.points_on_belt(corners)
        area_px2 = cv2.contourArea(on_belt)
        scale = math.sqrt((area_px2 + 1) / (cv2.contourArea(corners) + 1))
        # Outlines run through the middles of the edge pixels.
        short_px, long_px = sorted(side + 1 for side in cv2.minAreaRect(on_belt)[1])
        along, across = on_belt[:, 0].T.tolist()
        sizes = area_px2 / long_px / region.smallest_item_px  # its mean width
        is_scratch = sizes < 1 and long_px > SHORTEST_SCRATCH * sizes * region.smallest_item_px
        at_entry, at_exit = tail < edge, tail + width > region.end_px - edge
        return Piece(
            min(along) - 0.5,
            min(across) - 0.5,
            max(along) + 0.5,
            max(across) + 0.5,
            on_belt,
            colour,
            area_px2,
            long_px * region.mm_per_pixel,
            short_px * region.mm_per_pixel,
            Cutout(bgr, mask, scale * region.mm_per_pixel),
            certain and not cut_off,
            any(np.count_nonzero(mask[row]) > HIDDEN_CHORD_SHARE * width for row in sides),
            sizes < (FAINT_ITEM_SIZES if strength <= CLEAR_CONTRAST else 0.4)
            or is_scratch
            or (strength < STANDS_OUT and at_exit),
            at_entry,
            at_exit,
        )
