"""Labelled pictures on disk, and their split into training and validation."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.folder import PICTURE_SUFFIXES
from sorter.errors import InputError
from sorter.files import normal_name
from sorter.records.crops import read_crop
from sorter.vision.crop import Cutout

LEAST_PER_LABEL = 5
VALIDATION_FOLDS = 5
WINDOW_ALLOWANCE = 1.1
AREA_ALLOWANCE = 1.6


@dataclass(frozen=True)
class Example:
    path: Path
    label: int
    group: str  # examples of one group never fall on both sides of a split
    extent_mm: float | None
    area_mm2: float | None

    def cutout(self) -> Cutout:
        return read_crop(self.path)[0]


@dataclass(frozen=True)
class DataSet:
    labels: list[str]
    examples: list[Example]

    @property
    def window_mm(self) -> float | None:
        """One window that holds nearly every item, if all have a scale."""
        extents = [example.extent_mm for example in self.examples if example.extent_mm]
        if len(extents) < len(self.examples):
            return None
        return round(WINDOW_ALLOWANCE * float(np.quantile(extents, 0.99)), 1)

    @property
    def area_range_mm2(self) -> tuple[float, float] | None:
        areas = [example.area_mm2 for example in self.examples if example.area_mm2]
        if len(areas) < len(self.examples):
            return None
        least, most = np.quantile(areas, [0.005, 0.995]).tolist()
        return round(least / AREA_ALLOWANCE, 1), round(most * AREA_ALLOWANCE, 1)

    def split(self, seed: int) -> tuple[list[Example], list[Example]]:
        from sklearn.model_selection import StratifiedGroupKFold

        labels, groups = zip(*((example.label, example.group) for example in self.examples), strict=True)
        folds = StratifiedGroupKFold(VALIDATION_FOLDS, shuffle=True, random_state=seed)
        training, validation = next(folds.split(labels, labels, groups))
        return [self.examples[index] for index in training], [self.examples[index] for index in validation]


def read_class_folders(root: Path) -> DataSet:
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Make one with `sorter capture`.")
    folders = sorted(folder for folder in root.iterdir() if folder.is_dir() and not folder.name.startswith("."))
    if len(folders) < 2:
        raise InputError(f"{root} needs a folder of pictures for each of at least two labels; it has {len(folders)}.")
    examples = []
    for label, folder in enumerate(folders):
        files = [file for file in sorted(folder.rglob("[!.]*")) if file.suffix.lower() in PICTURE_SUFFIXES]
        if len(files) < LEAST_PER_LABEL:
            raise InputError(f"{folder} has {len(files)} pictures; a label needs at least {LEAST_PER_LABEL}.")
        examples += [_example(file, label) for file in files]
    return DataSet([normal_name(folder.name) for folder in folders], examples)


def _example(path: Path, label: int) -> Example:
    cutout, note = read_crop(path)
    if note is None:
        return Example(path, label, str(path), None, None)
    extent_mm = max(cv2.boundingRect(cutout.mask)[2:]) * note.mm_per_pixel
    area_mm2 = cv2.countNonZero(cutout.mask) * note.mm_per_pixel**2
    return Example(path, label, f"{note.pour}/{note.lane}/{note.item}", extent_mm, area_mm2)
