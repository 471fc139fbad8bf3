"""COCO: one JSON file of pictures, categories and boxes."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sorter.errors import InputError
from sorter.files import normal_name
from sorter_train.data.layouts.boxes import add_boxes, bounds
from sorter_train.data.layouts.documents import Document
from sorter_train.data.layouts.entry import Box, Entry, Labelled
from sorter_train.data.layouts.inventory import Inventory, missing


class Picture(Document):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class Category(Document):
    id: str
    name: str


class Annotation(Document):
    image_id: str
    category_id: str
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    segmentation: Any = None
    iscrowd: bool | None = None


class Outlines(Document):
    segmentation: list[Annotated[list[float], Field(min_length=4)]]


class Coco(Document):
    images: list[Picture] = Field(fail_fast=True)
    categories: list[Category] = Field(fail_fast=True)
    annotations: list[Annotation] = Field([], fail_fast=True)


def read_coco(content: Any, file: Path, inventory: Inventory) -> Labelled | None:
    """None for other JSON."""
    if not (isinstance(content, dict) and {"images", "categories"} <= content.keys()):
        return None
    coco, found = Coco.checked(content, file, "COCO"), Labelled()
    names = {category.id: category.name for category in coco.categories}
    pictures = {picture.id: picture for picture in coco.images}
    if len(names) < len({(one.id, one.name) for one in coco.categories}) or len(pictures) < len(coco.images):
        raise InputError(f"{file} gives one id to two pictures or to two categories.")
    marks: dict[str, list[tuple[str, Box | None]]] = defaultdict(list)
    for index, one in enumerate(coco.annotations):
        if one.category_id not in names or one.image_id not in pictures:
            raise InputError(f"{file}: annotations[{index}] has a category_id or an image_id that is not listed.")
        if not one.iscrowd:  # a crowd's box holds many items
            marks[one.image_id].append((names[one.category_id], _corners(one, file)))
    for number, own in marks.items():
        stated = pictures[number]
        if path := inventory.picture(stated.file_name, file):
            size = stated.width or 0, stated.height or 0
            add_boxes(found, file, path, [(label, box) for label, box in own if box], size)
            found.entries += [Entry(path, normal_name(label)) for label, box in own if not box]
        else:
            found.left_out.append(missing(file, stated.file_name))
    return found


def _corners(annotation: Annotation, file: Path) -> Box | None:
    """None for a label on the whole picture."""
    if annotation.bbox:
        x, y, width, height = annotation.bbox
        return x, y, x + width, y + height
    if not annotation.segmentation:
        return None
    outlines = Outlines.checked({"segmentation": annotation.segmentation}, file, "COCO with no bbox").segmentation
    return bounds([edge for outline in outlines for edge in bounds(outline)])
