"""Read every labelled picture once, and note what training, checking and splitting need to know of it."""

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import structlog

from sorter.cli.terminal import progress_bar
from sorter.errors import InputError
from sorter.inference.likeness import Looks, looks_of
from sorter.records.crops import CropNote, read_crop
from sorter.vision.crop import Cutout
from sorter_train.data.grouping import compiled_pattern, groups_of, originals_of, thumbnail_of
from sorter_train.data.layouts import Entry, Labelled, is_named_good, labelled_in, unpacked
from sorter_train.data.spoiling import spoiled
from sorter_train.data.store import Slot, Store

log = structlog.get_logger()

FINGERPRINT_BYTES = 6
BOXED_PICTURE_SIDE_PX = 2048
WINDOW_ALLOWANCE = 1.05
MOST_READERS = 4  # each may hold a 50 MP picture
_FILES_AT_ONCE = 256


@dataclass(frozen=True, slots=True)
class Example:
    entry: Entry
    label: str
    slot: Slot
    fingerprint: bytes  # of its pixels, so it survives renaming
    looks: Looks
    extent_mm: float | None
    area_mm2: float | None
    original: int = 0  # shared by copies of one picture
    group: int = 0  # examples of one group never fall on both sides of a split
    made_up: bool = False  # the picture is to be spoiled, to stand for something never taught

    def cutout(self) -> Cutout:
        """From the file, as the appliance reads it."""
        cutout = _read(self.entry)[0]
        return spoiled(cutout, np.random.default_rng(list(self.fingerprint))) if self.made_up else cutout


@dataclass(frozen=True)
class DataSet:
    root: Path  # for a zip, where it is unpacked
    examples: list[Example]
    unreadable: list[str]  # one message for each file, row or box
    unlabelled: list[Path]
    store: Store

    @property
    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(example.label for example in self.examples).items()))

    @property
    def window_mm(self) -> float | None:
        """One window that holds nearly every item, if all have a scale."""
        extents = [example.extent_mm for example in self.examples if example.extent_mm]
        if len(extents) < len(self.examples):
            return None
        return round(WINDOW_ALLOWANCE * float(np.quantile(extents, 0.99)), 2)

    @property
    def is_one_sound_kind(self) -> bool:
        """Whether a lone label is meant. Otherwise it may be a mixture whose labels were not found."""
        return all(example.extent_mm or is_named_good(example.label) for example in self.examples)

    @property
    def one_label_advice(self) -> str:
        label = self.examples[0].label
        return (
            f"Every picture has the one label '{label}'. If some are defective, give those their own label. "
            f"If all are sound, tell `fit` so with --good '{label}'."
        )

    def warn_of_unreadable(self) -> None:
        if self.unreadable:
            log.warning(f"Left out {len(self.unreadable)}; `sorter-train check` lists them. {self.unreadable[0]}")
        if self.unlabelled and not self.examples[0].entry.box:  # a picture may well have nothing to box
            first = self.unlabelled[0].relative_to(self.root)
            log.warning(f"Left out {len(self.unlabelled)} with no label, such as {first}.")


@contextmanager
def opened_data(given: Path, stored_side_px: int, group_by: str | None = None) -> Iterator[DataSet]:
    """`given` is a folder or a zip."""
    with unpacked(given) as root, Store(stored_side_px) as store:
        found = labelled_in(root)
        data = _scanned(root, found, store, compiled_pattern(group_by, [entry.path for entry in found.entries]))
        yield replace(data, unreadable=[message.replace(str(root), str(given)) for message in data.unreadable])


def _scanned(root: Path, found: Labelled, store: Store, pattern: re.Pattern[str] | None) -> DataSet:
    Scan = tuple[Example, str | None, np.ndarray | None]

    def scan(of_one_file: list[Entry]) -> list[Scan] | str:
        try:
            return [_scan(entry, store) for entry in of_one_file]
        except InputError as error:
            return str(error)

    files = [list(same) for _, same in groupby(found.entries, lambda entry: entry.path)]
    scans: list[Scan] = []
    unreadable = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_READERS)) as pool, progress_bar() as progress:
        task = progress.add_task("reading", total=len(files))
        for start in range(0, len(files), _FILES_AT_ONCE):
            for result in pool.map(scan, files[start : start + _FILES_AT_ONCE]):
                if isinstance(result, str):
                    unreadable.append(result)
                else:
                    scans += result
                progress.advance(task)
    if not scans:
        raise InputError(f"No picture in {root} can be read. {unreadable[0]}")
    examples, items, thumbnails = zip(*scans, strict=True)
    for label in sorted({entry.label for entry in found.entries} - {example.label for example in examples}):
        raise InputError(f"No picture of '{label}' in {root} can be read. {unreadable[0]}")
    originals = originals_of([example.fingerprint for example in examples], thumbnails)
    groups = groups_of([example.entry.path for example in examples], items, originals, pattern)
    grouped = [replace(one, original=o, group=g) for one, o, g in zip(examples, originals, groups, strict=True)]
    return DataSet(root, grouped, found.left_out + unreadable, found.unlabelled, store)


def _scan(entry: Entry, store: Store) -> tuple[Example, str | None, np.ndarray | None]:
    cutout, note = _read(entry)
    fingerprint = hashlib.sha256(cutout.bgr.tobytes()).digest()[:FINGERPRINT_BYTES]
    extent_mm = max(cv2.boundingRect(cutout.mask)[2:]) * note.mm_per_pixel if note else None
    example = Example(entry, entry.label, store.put(cutout), fingerprint, looks_of(cutout), extent_mm, cutout.area_mm2)
    # Captured items can look alike without being copies, and their notes tell which are one item.
    return (example, f"{note.pour}/{note.lane}/{note.item}", None) if note else (example, None, thumbnail_of(cutout))


def _read(entry: Entry) -> tuple[Cutout, CropNote | None]:
    if entry.box is None:
        return read_crop(entry.path)
    bgr = _boxed_picture(entry.path)
    height, width = bgr.shape[:2]
    left, top, right, bottom = np.multiply(entry.box, (width, height, width, height))
    x, y = min(max(round(left), 0), width - 1), min(max(round(top), 0), height - 1)
    return Cutout(bgr[y : max(math.ceil(bottom - 0.5), y + 1), x : max(math.ceil(right - 0.5), x + 1)]), None


@lru_cache(MOST_READERS)
def _boxed_picture(path: Path) -> np.ndarray:
    return read_crop(path, BOXED_PICTURE_SIDE_PX)[0].bgr
