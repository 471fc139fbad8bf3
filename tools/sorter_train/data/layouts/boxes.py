"""Boxes in pixels, as shares of the upright picture."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import ExifTags

from sorter.errors import InputError
from sorter.files import normal_name
from sorter.records.photographs import opened_picture
from sorter_train.data.layouts.entry import Box, Entry, Labelled, Part

MOST_OVERHANG = 0.5  # of the picture's side
LEAST_SIDE_PX = 1.0
# For each EXIF orientation that swaps the axes: whether x and y then run backwards.
_SIDEWAYS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def is_in_picture(shares: Sequence[float]) -> bool:
    return all(-MOST_OVERHANG <= share <= 1 + MOST_OVERHANG for share in shares)


def bounds(points: Sequence[float]) -> Box:
    """Of x, y, x, y and so on."""
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def add_boxes(
    found: Labelled,
    where: object,
    picture: Path,
    boxes: list[tuple[str, Box]],
    stated_size: tuple[float, float] = (0, 0),
    part: Part | None = None,
) -> None:
    """`stated_size` is the width and height that the boxes were drawn on, if the annotation says."""
    if not boxes:
        return
    try:
        stored, orientation = _stored_size(picture)
    except InputError as error:
        found.left_out.append(str(error))
        return
    upright = stored[::-1] if orientation in _SIDEWAYS else stored
    width, height = stated_size if all(0 < side < math.inf for side in stated_size) else upright
    is_sideways = (width - height) * (upright[0] - upright[1]) < 0 and math.isclose(
        width / height, upright[1] / upright[0], rel_tol=0.02
    )
    if is_sideways and orientation not in _SIDEWAYS:
        raise InputError(
            f"{where} has boxes for a picture of {width:g}x{height:g}, but {picture} is {upright[0]}x{upright[1]}. "
            "Was it turned after it was labelled?"
        )
    for label, corners in boxes:
        left, top, right, bottom = bounds(corners)
        box = left / width, top / height, right / width, bottom / height
        if not (all(map(math.isfinite, corners)) and is_in_picture(box) and max(box[:2]) < 1 and min(box[2:]) >= 0):
            raise InputError(f"{where}: a box of '{label}' lies outside {picture.name}, which is {width:g}x{height:g}.")
        if min(right - left, bottom - top) < LEAST_SIDE_PX:
            found.left_out.append(f"{where}: a box of '{label}' in {picture.name} is under a pixel across.")
            continue
        if is_sideways:  # the labelling tool showed the picture as it is stored
            flip_x, flip_y = _SIDEWAYS[orientation]
            box = bounds([abs(flip - box[at]) for flip, at in ((flip_x, 1), (flip_y, 0), (flip_x, 3), (flip_y, 2))])
        found.entries.append(Entry(picture, normal_name(label), part, box))


def _stored_size(path: Path) -> tuple[tuple[int, int], int]:
    """With its EXIF orientation."""
    with opened_picture(path) as picture:
        is_turned_already = picture.format == "TIFF"  # by Pillow
        return picture.size, 1 if is_turned_already else picture.getexif().get(ExifTags.Base.Orientation, 1)
