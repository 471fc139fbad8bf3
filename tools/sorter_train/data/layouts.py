"""Find the labelled pictures in a folder: class folders, with or without train/valid/test, or YOLO boxes."""

import math
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import yaml

from sorter.errors import InputError
from sorter.files import normal_name, read_bytes
from sorter.records.photographs import pictures_under

MOST_PICTURES = 500_000
MOST_TEXT_BYTES = 4 * 1024 * 1024
MOST_LABEL_LENGTH = 90

Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture


class Part(StrEnum):
    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


_PART_FOLDERS = {
    **dict.fromkeys(("train", "training"), Part.TRAINING),
    **dict.fromkeys(("val", "valid", "validation"), Part.VALIDATION),
    **dict.fromkeys(("test", "testing"), Part.TEST),
}


@dataclass(frozen=True, slots=True)
class Entry:
    path: Path
    label: str
    part: Part | None = None  # where the layout puts it
    box: Box | None = None


def entries_in(root: Path) -> list[Entry]:
    if root.suffix.lower() == ".zip" and root.is_file():
        raise InputError(f"{root} is a zip. Unzip it, and give the folder.")
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Give one that holds a folder of pictures for each label.")
    paths = []
    for path in pictures_under(root):
        paths.append(path)
        if len(paths) > MOST_PICTURES:
            raise InputError(f"{root} holds more than the limit of {MOST_PICTURES:,} pictures.")
    if not paths:
        raise InputError(f"There are no pictures in {root}. `sorter capture` makes some.")
    has_boxes = any(_boxes_file(root, path) for path in paths)
    entries = _from_boxes(root, paths) if has_boxes else _from_class_folders(root, paths)
    for label in {entry.label for entry in entries}:
        if not (0 < len(label) <= MOST_LABEL_LENGTH and label.isprintable()):
            raise InputError(f"The label {label!r} in {root} needs 1 to {MOST_LABEL_LENGTH} printable characters.")
    return entries


def _from_class_folders(root: Path, paths: list[Path]) -> list[Entry]:
    places = {path: folders for path in paths if (folders := path.relative_to(root).parts[:-1])}
    if not places:
        raise InputError(f"{root} holds pictures but no labels. Give the folder above, with one folder for each label.")
    if not any(_PART_FOLDERS.get(folders[0].lower()) is Part.TRAINING for folders in places.values()):
        _refuse_a_wrapper(root, list(places.values()))
        return [Entry(path, normal_name(folders[0])) for path, folders in places.items()]
    entries = []
    for path, folders in places.items():
        part = _PART_FOLDERS.get(folders[0].lower())
        if part is None:
            raise InputError(f"{root / folders[0]} lies beside train, but is not valid or test. Move it into one.")
        if folders[1:]:
            entries.append(Entry(path, normal_name(folders[1]), part))
        elif part is not Part.TEST:  # test pictures often come without labels
            raise InputError(f"{path} has no label. Move it into a label's folder.")
    return entries


def _refuse_a_wrapper(root: Path, places: list[tuple[str, ...]]) -> None:
    """Unzipping often adds a folder above the labels. Taken for a label, it would teach that defects are good."""
    if len({folders[0] for folders in places}) == 1 and (inner := sorted({f[1] for f in places if f[1:]})):
        raise InputError(
            f"{root} holds just the folder '{places[0][0]}', with folders such as '{inner[0]}' inside. "
            f"If those are the labels, give {root / places[0][0]}. If all are one kind, move the pictures out of them."
        )


def _boxes_file(root: Path, picture: Path) -> Path | None:
    folders = picture.relative_to(root).parts[:-1]
    file = root.joinpath(*("labels" if name == "images" else name for name in folders), f"{picture.stem}.txt")
    return file if "images" in folders and file.is_file() else None


def _from_boxes(root: Path, paths: list[Path]) -> list[Entry]:
    names, entries = _class_names(root), []
    for path in paths:
        file = _boxes_file(root, path)
        parts = (_PART_FOLDERS.get(name.lower()) for name in path.relative_to(root).parts[:-1])
        part = next(filter(None, parts), None)
        for number, line in enumerate(_text(file).splitlines() if file else [], 1):
            if line.strip():
                index, box = _parsed_box(line, f"{file}, line {number}")
                if index not in names:
                    raise InputError(f"{file}, line {number}: class {index} is not among the {len(names)} names.")
                entries.append(Entry(path, names[index], part, box))
    if not entries:
        raise InputError(f"The label files in {root} hold no boxes.")
    return entries


def _parsed_box(line: str, where: str) -> tuple[str, Box]:
    index, *fields = line.split()
    try:
        numbers = [float(field) for field in fields]
    except ValueError:
        numbers = [math.nan]
    is_outline = len(numbers) >= 6 and len(numbers) % 2 == 0
    if not (is_outline or len(numbers) == 4) or not all(-0.5 <= number <= 1.5 for number in numbers):
        raise InputError(f"{where}: expected a class, then x, y, width and height as shares from 0 to 1.")
    if is_outline:
        return index, (min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2]))
    x, y, width, height = numbers
    return index, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _class_names(root: Path) -> dict[str, str]:
    file = next((root / name for name in ("data.yaml", "dataset.yaml", "classes.txt") if (root / name).is_file()), None)
    if file is None:
        raise InputError(f"{root} holds YOLO boxes, but no data.yaml or classes.txt that names their classes.")
    if file.suffix == ".txt":
        names = _text(file).strip().splitlines()
    else:
        try:
            names = yaml.load(_text(file), yaml.BaseLoader)["names"]  # all text, so a class called `no` stays one
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise InputError(f"{file} is not YAML with a list of `names`.") from error
    if not isinstance(names, list | dict):
        raise InputError(f"{file}: `names` must list the classes.")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {str(index): normal_name(str(name)) for index, name in pairs}


def _text(file: Path) -> str:
    return read_bytes(file, "file", MOST_TEXT_BYTES).decode("utf-8-sig", errors="replace")
