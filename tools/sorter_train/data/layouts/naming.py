"""What the names of folders, files and labels show."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from sorter.files import normal_name
from sorter_train.data.layouts.entry import Entry, Part

MOST_SPLITS = 3
LEAST_TRAINING_LEAD = 1.4  # times the pictures of the next largest split
_PART_WORDS = {Part.TRAINING: "train(ing)?", Part.VALIDATION: "val(id(ation)?)?", Part.TEST: "test(ing)?"}


def folded(name: str) -> str:
    return normal_name(name).casefold()


def is_named_good(label: str) -> bool:
    return re.split("[-_ ]", label.lower())[0] == "good"


@lru_cache(1024)
def part_named(name: str) -> Part | None:
    """Of `train`, `Test set` or `instances_val2017`."""
    parts = [
        part
        for part, word in _PART_WORDS.items()
        if re.search(rf"(?<![^\W\d_]){word}(set|data|images)?(?![^\W\d_])", name, re.IGNORECASE)
    ]
    return parts[0] if len(parts) == 1 else None


def part_among(names: Iterable[str]) -> Part | None:
    """The first that names one."""
    return next(filter(None, map(part_named, names)), None)


def is_series(names: Collection[str]) -> bool:
    """As days and trays are numbered. Bare small numbers are rather those of classes."""
    shapes = {re.sub(r"\d+", "", folded(name)) for name in names}
    return len(names) > 1 and len(shapes) == 1 and not all(name.isdigit() and len(name) < 4 for name in names)


def are_sized_as_splits(sizes: Mapping[str, int]) -> bool:
    if not 2 <= len(sizes) <= MOST_SPLITS or is_series(sizes):
        return False
    *_, second, largest = sorted(sizes.values())
    return largest >= LEAST_TRAINING_LEAD * second


def parts_of_splits(sizes: Mapping[str, int]) -> dict[str, Part | None]:
    """By name where that tells; else the largest is for training. Folders that are merely batches get no part."""
    parts = {name: part_named(name) for name in sizes}
    if Part.TRAINING not in parts.values() and are_sized_as_splits(sizes):
        unnamed = sorted((name for name in sizes if not parts[name]), key=lambda name: -sizes[name])
        free = [part for part in Part if part not in parts.values()]
        if len(free) > max(len(unnamed), 1) and Part.VALIDATION in free:  # `fit` can make that part itself
            free.remove(Part.VALIDATION)
        parts |= zip(unnamed, free, strict=False)
    return parts


def in_one_spelling(entries: list[Entry]) -> list[Entry]:
    """`Good`, `good.` and `good` are one label, typed in three ways. The commoner spelling stands."""
    spellings: dict[str, str] = {}
    counts = Counter(entry.label for entry in entries)
    for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase())):
        spellings.setdefault(_plain(label), label)
    if len(spellings) == len(counts):
        return entries
    return [replace(entry, label=spellings[_plain(entry.label)]) for entry in entries]


def _plain(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
