"""YOLO: a text file of boxes for each picture, beside it or under `labels`, and a list of the classes."""

import math
from dataclasses import dataclass
from pathlib import Path

from sorter.config.loading import Reader
from sorter.errors import InputError
from sorter.files import normal_name, read_labels, read_text
from sorter_train.data.layouts.boxes import bounds, is_in_picture
from sorter_train.data.layouts.entry import Box, Entry, Labelled
from sorter_train.data.layouts.inventory import YAML_SUFFIXES, Inventory

MOST_BYTES = 4 * 1024 * 1024
# In order of trust. After these come `*.names`, and then any YAML file that has `names`.
_CLASS_LISTS = ("data.yaml", "dataset.yaml", "classes.txt", "labels.txt", "_darknet.labels")


@dataclass(frozen=True)
class Classes:
    file: Path
    names: dict[str, str]  # by number
    has_keypoints: bool = False


def read_yolo(inventory: Inventory) -> dict[Path, Labelled]:
    """What each of this format's files says; nothing if the set is not in it."""
    texts = (file for file in inventory.others if file.suffix.lower() == ".txt")
    pictures = {file: inventory.picture(file.stem, file) for file in texts if _may_hold_boxes(file, inventory)}
    if not any(pictures.values()):
        return {}
    lists = _class_lists(inventory)
    said = {file: Labelled() for files in lists.values() for file in files}
    classes: dict[Path, Classes] = {}
    for file, picture in pictures.items():
        said[file] = found = Labelled()
        if picture is None:
            found.left_out.append(f"{file} has no picture.")
            continue
        for number, line in enumerate(read_text(file, "list of boxes", MOST_BYTES).splitlines(), 1):
            if line.strip():
                where = f"{file}, line {number}"
                index, numbers = _parsed(line, where)
                if file.parent not in classes:
                    classes[file.parent] = _classes(_nearest_list(file, lists, inventory.root))
                own = classes[file.parent]
                if index not in own.names:
                    raise InputError(f"{where}: class {index} is not among the {len(own.names)} in {own.file}.")
                box = _box(numbers[:4] if own.has_keypoints else numbers, where)
                found.entries.append(Entry(picture, own.names[index], box=box))
    return said


def _may_hold_boxes(file: Path, inventory: Inventory) -> bool:
    return file.name.lower() not in _CLASS_LISTS and inventory.has_picture_called(file.stem)


def _parsed(line: str, where: str) -> tuple[str, list[float]]:
    try:
        index, *numbers = map(float, line.split())
    except ValueError:
        index, numbers = math.nan, []
    if not index.is_integer() or len(numbers) < 4:
        raise _not_a_box(where)
    return str(int(index)), numbers


def _box(numbers: list[float], where: str) -> Box:
    if len(numbers) % 2 or not is_in_picture(numbers):
        raise _not_a_box(where)
    if len(numbers) > 4:  # an outline
        return bounds(numbers)
    x, y, width, height = numbers
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _not_a_box(where: str) -> InputError:
    return InputError(f"{where}: expected a YOLO box: a class, then x, y, width and height as shares from 0 to 1.")


def _class_lists(inventory: Inventory) -> dict[Path, list[Path]]:
    """By folder, the most trusted first."""
    ranked = []
    for file in inventory.others:
        name, suffix = file.name.lower(), file.suffix.lower()
        if name in _CLASS_LISTS:
            ranked.append((_CLASS_LISTS.index(name), file))
        elif suffix == ".names" or (
            suffix in YAML_SUFFIXES and "\nnames" in f"\n{read_text(file, 'file', MOST_BYTES)}"
        ):
            ranked.append((len(_CLASS_LISTS) + (suffix != ".names"), file))
    lists: dict[Path, list[Path]] = {}
    for _, file in sorted(ranked):
        lists.setdefault(file.parent, []).append(file)
    return lists


def _nearest_list(file: Path, lists: dict[Path, list[Path]], root: Path) -> Path:
    """labelImg numbers the classes anew in each folder."""
    for folder in file.parents:
        if folder in lists:
            return lists[folder][0]
    if len(lists) != 1:
        raise InputError(f"{file} holds YOLO boxes, but no data.yaml or classes.txt in {root} names their classes.")
    return next(iter(lists.values()))[0]


def _classes(file: Path) -> Classes:
    if file.suffix.lower() not in YAML_SUFFIXES:
        return Classes(file, {str(index): name for index, name in enumerate(read_labels(file))})
    settings = Reader(file, "data set").read()
    if not isinstance(names := settings.get("names"), list | dict):
        raise InputError(f"{file}: `names` must list the classes.")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    named = {str(index): normal_name(name) for index, name in pairs if isinstance(name, str)}
    return Classes(file, named, "kpt_shape" in settings)
