"""Choose the readers for a data set's files, and put together what they say. No annotation is passed over."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sorter.errors import InputError
from sorter.files import normal_name
from sorter.records.crops import read_crop
from sorter_train.data.layouts.coco import read_coco
from sorter_train.data.layouts.documents import read_json
from sorter_train.data.layouts.edge_impulse import labels_in_names, read_edge_impulse
from sorter_train.data.layouts.entry import Entry, Labelled, Part
from sorter_train.data.layouts.folders import labelled_by_folder
from sorter_train.data.layouts.inventory import BINARY_SUFFIXES, PICTURE_SUFFIX, YAML_SUFFIXES, Inventory
from sorter_train.data.layouts.naming import (
    folded,
    in_one_spelling,
    is_named_good,
    part_among,
    part_named,
    parts_of_splits,
)
from sorter_train.data.layouts.tables import read_table
from sorter_train.data.layouts.voc import read_voc
from sorter_train.data.layouts.yolo import read_yolo

MOST_LABEL_LENGTH = 90
SEARCHED_BYTES = 256 * 1024
LEAST_MENTIONS = 3  # a note may name a picture or two
FILES_NAMED = 3
LAYOUTS = "a folder for each label, a CSV of file and label, COCO, Pascal VOC, YOLO or Edge Impulse's export"


def labelled_in(root: Path) -> Labelled:
    """A picture's entries follow each other, in the order of the pictures' paths."""
    inventory = Inventory(root)
    said, unread = _annotations(inventory)
    if any(one.entries or one.left_out for one in said.values()):
        found = _merged(said, inventory)
        bare = {path.parent for path in inventory.pictures} - {entry.path.parent for entry in found.entries}
        _refuse([file for file in unread if file.parent in bare and file.suffix.lower() not in YAML_SUFFIXES], unread)
    else:
        found = Labelled(_from_names(inventory, unread, said))
    if not found.entries:
        raise InputError(f"No picture in {root} has a label that can be used. {''.join(found.left_out[:1])}".strip())
    labelled = {entry.path for entry in found.entries}
    if len(found.left_out) > len(found.entries):
        raise InputError(f"Most labels in {root} cannot be used. {found.left_out[0]}")
    found.unlabelled = [path for path in inventory.pictures if path not in labelled]
    for label in {entry.label for entry in found.entries}:
        if not (0 < len(label) <= MOST_LABEL_LENGTH and label.isprintable()):
            raise InputError(
                f"The label {label[:200]!r} in {root} needs 1 to {MOST_LABEL_LENGTH} printable characters."
            )
    return found


def _annotations(inventory: Inventory) -> tuple[dict[Path, Labelled], dict[Path, InputError | None]]:
    """What each file says, and the files that seem not to be about the pictures, with why any could not be read."""
    said = read_yolo(inventory)
    unread: dict[Path, InputError | None] = {}
    for file in inventory.others:
        if file not in said:
            try:
                if found := _read(file, inventory):
                    said[file] = found
                else:
                    unread[file] = None
            except InputError as error:
                if file.suffix.lower() in (".csv", ".tsv"):
                    raise
                unread[file] = error
    _refuse([file for file in unread if _is_about_pictures(file, inventory)], unread)
    return said, unread


def _read(file: Path, inventory: Inventory) -> Labelled | None:
    match file.suffix.lower():
        case ".xml":
            return read_voc(file, inventory)
        case ".json" | ".labels":
            content = read_json(file)
            if isinstance(content, dict) and "pictures" in content and {"findings", "models"} & content.keys():
                return Labelled()  # a report from `check` or `evaluate`
            return read_coco(content, file, inventory) or read_edge_impulse(content, file, inventory)
        case ".txt" if "ImageSets" in file.parts and not file.stem.isalpha():
            return Labelled()  # VOC's lists for each class repeat what the XML says
        case ".csv" | ".tsv" | ".txt":
            return read_table(file, inventory)
    return None


def _is_about_pictures(file: Path, inventory: Inventory) -> bool:
    if file.suffix.lower() in BINARY_SUFFIXES:
        return False
    with file.open("rb") as opened:
        start = opened.read(SEARCHED_BYTES).replace(b"\0", b"").decode(errors="ignore")  # only to search it
    names = {word for word in re.findall(r"[\w.-]+", start) if not re.fullmatch(r"[\d.-]+", word)}
    mentions = max(len(PICTURE_SUFFIX.findall(start)), sum(map(inventory.has_picture_called, names)))
    return inventory.has_picture_called(file.stem) or mentions >= min(LEAST_MENTIONS, len(inventory.pictures))


def _refuse(files: list[Path], errors: dict[Path, InputError | None] | None = None) -> None:
    if not files:
        return
    if error := (errors or {}).get(files[0]):
        raise error
    more = f" and {len(files) - FILES_NAMED:,} more" * (len(files) > FILES_NAMED)
    raise InputError(
        f"The labels in {', '.join(map(str, files[:FILES_NAMED]))}{more} are not understood. Save or export them as "
        f"one of these: {LAYOUTS}. If such a file holds no labels, move it out of the set."
    )


def _from_names(inventory: Inventory, unread: dict[Path, InputError | None], said: dict[Path, Labelled]) -> list[Entry]:
    """With no annotations, the labels are the names of files or folders."""
    places = {path: inventory.folders_of(path) for path in inventory.pictures}
    places |= {path: (*places[path], label) for path, label in labels_in_names(inventory).items()}
    entries = labelled_by_folder(inventory.root, places)
    labels = {entry.label for entry in entries}
    if not any(map(is_named_good, labels)) and not (entries and _is_captured(entries[0].path)):
        # Folders called anything could be mere containers, with the labels in one of these files.
        doubted = (
            [*unread, *said] if len(labels) < 2 else [one for one in unread if one.suffix.lower() in BINARY_SUFFIXES]
        )
        _refuse([file for file in doubted if file.suffix.lower() not in YAML_SUFFIXES], unread)
    if not entries:
        raise InputError(f"{inventory.root} holds pictures but no labels. A data set has {LAYOUTS}.")
    return entries


def _is_captured(picture: Path) -> bool:
    with suppress(InputError):
        return read_crop(picture)[1] is not None
    return False


def _merged(said: dict[Path, Labelled], inventory: Inventory) -> Labelled:
    """A set may come in two formats at once. Each picture is then taken once, if they agree."""
    marks: dict[Path, tuple[Path, list[Entry]]] = {}
    for file, one in said.items():
        by_picture = defaultdict(list)
        for entry in dict.fromkeys(one.entries):
            by_picture[entry.path].append(entry)
        for picture, entries in by_picture.items():
            if entries[0].box is None:
                _check_one_label(file, entries)
                del entries[1:]
            first, earlier = marks.setdefault(picture, (file, entries))
            if entries[0].box and not earlier[0].box:
                marks[picture] = file, entries
            elif bool(entries[0].box) == bool(earlier[0].box) and _counts(entries) != _counts(earlier):
                raise InputError(f"{first} and {file} give {picture.name} different labels. Move one out of the set.")
    _square_with_folders(marks, inventory)
    listed = {
        picture: part for file, one in said.items() if (part := part_named(file.stem)) for picture in one.unlabelled
    }
    found = Labelled(left_out=[message for one in said.values() for message in one.left_out])
    for picture in filter(marks.__contains__, inventory.pictures):
        file, entries = marks[picture]
        named_for_picture = inventory.has_picture_called(file.stem)
        names = [*reversed(inventory.inner_folders_of(picture)), *inventory.inner_folders_of(file)]
        names = [name for name in [*[file.stem] * (not named_for_picture), *names] if name != entries[0].label]
        part = listed.get(picture) or part_among(names)
        found.entries += [replace(entry, part=entry.part or part) for entry in entries]
    if not any(entry.box for entry in found.entries):  # classes of boxes are declared, and not typed each time
        found.entries = in_one_spelling(found.entries)
    found.entries = _with_unnamed_splits(found.entries, inventory)
    return found


def _counts(entries: list[Entry]) -> Counter[str]:
    return Counter(folded(entry.label) for entry in entries)


def _check_one_label(file: Path, entries: list[Entry]) -> None:
    if len(labels := sorted({entry.label for entry in entries})) > 1:
        raise InputError(f"{file} labels {entries[0].path.name} both '{labels[0]}' and '{labels[1]}'. Keep one.")


def _square_with_folders(marks: dict[Path, tuple[Path, list[Entry]]], inventory: Inventory) -> None:
    """Where pictures also lie in their labels' folders, the two must agree, and the folder labels the rest."""
    whole = [(file, entries[0]) for file, entries in marks.values() if entries[0].box is None]
    pairs = {(entry.label, entry.path.parent.name) for _, entry in whole}
    are_paired = 1 < len(pairs) == len({label for label, _ in pairs}) == len({folder for _, folder in pairs})
    if are_paired and all(label.isdigit() and not part_named(folder) for label, folder in pairs):
        # The table only numbers the folders.
        whole = [(file, replace(entry, label=normal_name(entry.path.parent.name))) for file, entry in whole]
        marks |= {entry.path: (file, [entry]) for file, entry in whole}
    labels = {folded(entry.label): entry.label for _, entry in whole if not entry.label.isdigit()}
    for file, entry in whole:
        if folded(entry.label) != (folder := folded(entry.path.parent.name)) and folder in labels:
            raise InputError(
                f"{file} labels {entry.path} '{entry.label}', but its folder does not. Correct one of them."
            )
    for picture in inventory.pictures if labels else ():
        if picture not in marks and (label := labels.get(folded(picture.parent.name))):
            marks[picture] = picture, [Entry(picture, label)]


def _with_unnamed_splits(entries: list[Entry], inventory: Inventory) -> list[Entry]:
    """Top folders that each hold every label are splits, whatever they are called."""
    tops = ["".join(inventory.inner_folders_of(entry.path)[:1]) for entry in entries]
    sizes = Counter(top for top, _ in {(top, entry.path) for top, entry in zip(tops, entries, strict=True)})
    pairs = {(top, entry.label) for top, entry in zip(tops, entries, strict=True)}
    labels = {label for _, label in pairs}
    if (
        any(entry.part is Part.TRAINING for entry in entries)
        or len(labels) < 2
        or len(pairs) < len(labels) * len(sizes)
    ):
        return entries
    parts = parts_of_splits(sizes)
    return [replace(entry, part=entry.part or parts[top]) for top, entry in zip(tops, entries, strict=True)]
