"""Edge Impulse's export: `info.labels`, `bounding_boxes.labels`, or only files named LABEL.ID.jpg."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field

from sorter.files import normal_name
from sorter_train.data.grouping import ROBOFLOW_MARK
from sorter_train.data.layouts.boxes import add_boxes
from sorter_train.data.layouts.documents import Document
from sorter_train.data.layouts.entry import Entry, Labelled
from sorter_train.data.layouts.inventory import Inventory, missing
from sorter_train.data.layouts.naming import part_named

LEAST_PICTURES_A_LABEL = 2  # on average; fewer, and the names are not labels
_DATED = re.compile(r"\d{4}")  # as in `Photo 2027-01-02 at 10.15.22.jpg`


class BoundingBox(Document):
    label: str
    x: float
    y: float
    width: float
    height: float


class SampleLabel(Document):
    label: str | None = None


class Sample(Document):
    path: str
    category: str = ""
    label: SampleLabel | str = SampleLabel()
    boxes: list[BoundingBox] | None = Field(None, alias="boundingBoxes")


class Info(Document):
    files: list[Sample] = Field(fail_fast=True)


class Boxes(Document):
    by_path: dict[str, list[BoundingBox]] = Field(alias="boundingBoxes")


def read_edge_impulse(content: Any, file: Path, inventory: Inventory) -> Labelled | None:
    """None for other JSON."""
    if not (isinstance(content, dict) and "version" in content and {"files", "boundingBoxes"} & content.keys()):
        return None
    if "files" in content:
        samples = Info.checked(content, file, "Edge Impulse labels").files
    else:
        by_path = Boxes.checked(content, file, "Edge Impulse labels").by_path
        samples = [Sample(path=path, boundingBoxes=boxes) for path, boxes in by_path.items()]
    # In a detection project the sample's own label is only the start of its file's name.
    found, has_boxes = Labelled(), any(sample.boxes for sample in samples)
    for sample in samples:
        part, label = part_named(sample.category), sample.label if isinstance(sample.label, str) else sample.label.label
        if not (path := inventory.picture(sample.path, file)):
            found.left_out.append(missing(file, sample.path))
        elif has_boxes:
            boxes = [(one.label, (one.x, one.y, one.x + one.width, one.y + one.height)) for one in sample.boxes or ()]
            add_boxes(found, file, path, boxes, part=part)
        elif label:
            found.entries.append(Entry(path, normal_name(label), part))
    return found


def labels_in_names(inventory: Inventory) -> dict[Path, str]:
    """Empty unless every picture is named in that way, and lies loose in what may be a split's folder."""
    labels = {}
    for path in inventory.pictures:
        label, dot, _ = path.stem.partition(".")
        if not (dot and label) or ROBOFLOW_MARK in path.name or _DATED.search(label):
            return {}
        labels[path] = label
    kinds = set(labels.values())
    pairs = {(path.absolute().parent, label) for path, label in labels.items()}
    folders = {folder for folder, _ in pairs}
    could_be_splits = all(part_named(folder.name) for folder in folders) or len(pairs) > len(kinds)
    are_loose = len({folder.parent for folder in folders}) == 1
    return labels if could_be_splits and are_loose and 1 < len(kinds) <= len(labels) / LEAST_PICTURES_A_LABEL else {}
