"""The files of a data set, and which picture an annotation means by a name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from sorter.errors import InputError
from sorter.records.photographs import SUFFIXES, files_under
from sorter_train.data.layouts.naming import folded

MOST_PICTURES = 500_000
MOST_FILES = 3 * MOST_PICTURES
TEXT_SUFFIXES = {".csv", ".json", ".jsonl", ".labels", ".manifest", ".names", ".ndjson", ".tsv", ".txt", ".xml"}
BINARY_SUFFIXES = {".mat", ".numbers", ".ods", ".parquet", ".record", ".tfrecord", ".xls", ".xlsm", ".xlsx"}
YAML_SUFFIXES = {".yaml", ".yml"}
ANNOTATION_SUFFIXES = TEXT_SUFFIXES | BINARY_SUFFIXES | YAML_SUFFIXES
PICTURE_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, sorted(SUFFIXES)))})\b", re.IGNORECASE)
_PROSE = re.compile(r"(read_?me|licen[cs]e|copying|citation)(?![a-z])", re.IGNORECASE)


class Inventory:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"There is no folder or zip {root}. Give one that holds labelled pictures.")
        self.root = root
        self.pictures: list[Path] = []
        self.others: list[Path] = []  # whatever may hold labels
        for path in files_under(root):
            if (suffix := path.suffix.lower()) in SUFFIXES:
                self.pictures.append(path)
            elif suffix in ANNOTATION_SUFFIXES and not _PROSE.match(path.name) and path.is_file():
                self.others.append(path)
            if len(self.pictures) > MOST_PICTURES or len(self.others) > MOST_FILES:
                raise InputError(f"{root} holds more than the limit of {MOST_PICTURES:,} pictures, or their files.")
        if not self.pictures:
            remedy = "Export the set again with its pictures." if self.others else "`sorter capture` makes some."
            raise InputError(f"There are no pictures in {root}. {remedy}")
        self._root_depth = len(root.parts)
        self._wrappers = shared_depth(map(self.folders_of, self.pictures + self.others))
        self._namesakes: dict[str, dict[str, set[Path]]] = {}

    def folders_of(self, path: Path) -> tuple[str, ...]:
        return path.parts[self._root_depth : -1]

    def inner_folders_of(self, path: Path) -> tuple[str, ...]:
        """Without those that wrap the whole set."""
        return self.folders_of(path)[self._wrappers :]

    def has_picture_called(self, written: str) -> bool:
        return bool(self._key(_steps(written)[-1]))

    def picture(self, written: str, annotation: Path) -> Path | None:
        """The path may be another computer's, and may lack its suffix. None if there is no such picture."""
        *folders, name = _steps(written)
        if not (key := self._key(name)):
            return None
        own = [folded(folder) for folder in self.inner_folders_of(annotation)]
        # A picture that is missing from its folder must not be mistaken for its namesake in another.
        required = [folder for folder in folders[-1:] or own if folder in self._picture_folders]
        stem = folded(annotation.stem)
        by_folder = self._by_folder(key)
        found = by_folder[""]
        for folder in sorted(required, key=lambda folder: len(by_folder.get(folder, ()))):
            found = found & by_folder.get(folder, set())
        exact = "/" + "/".join([*own, *folders])
        for hint in (exact, *reversed(folders), *own, stem, *re.split(r"[\W_]+", stem), "images", "jpegimages"):
            if len(found) > 1:
                found = (found & by_folder.get(hint, set())) or found
        if len(found) > 1:
            one, other, *_ = sorted(found)
            raise InputError(f"{annotation} names '{written}', which could be {one} or {other}. Rename one of them.")
        return next(iter(found), None)

    def _key(self, name: str) -> str | None:
        # Pictures get converted after labelling, and a spreadsheet drops the zeros before a number.
        keys = name, picture_stem(name), f"/{name.lstrip('0')}" if name.isdigit() else ""
        return next((key for key in keys if key in self._by_name), None)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.pictures:
            stem = folded(path.stem)
            for key in (folded(path.name), stem, *[f"/{stem.lstrip('0')}"] * stem.isdigit()):
                index[key].append(path)
        return index

    @cached_property
    def _picture_folders(self) -> set[str]:
        return {folded(folder) for path in self.pictures for folder in self.inner_folders_of(path)}

    def _by_folder(self, key: str) -> dict[str, set[Path]]:
        """The pictures of one name: all under '', and each under every folder above it and under its whole path."""
        if not (index := self._namesakes.get(key)):
            index = defaultdict(set)
            for path in self._by_name[key]:
                folders = [folded(folder) for folder in self.inner_folders_of(path)]
                for folder in ("", *folders, "/" + "/".join(folders)):
                    index[folder].add(path)
            if len(index[""]) > 1:
                self._namesakes[key] = index
        return index


def shared_depth(places: Iterable[tuple[str, ...]]) -> int:
    """How many folders all of these begin with."""
    levels = zip(*set(places), strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))


def picture_stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if f"{dot}{suffix}".lower() in SUFFIXES else name


def missing(where: object, written: str) -> str:
    return f"{where} names the picture '{written}', which is not in the set."


def _steps(written: str) -> list[str]:
    return [step for step in re.split(r"[\\/]", folded(written)) if step not in ("", ".", "..")] or [""]
