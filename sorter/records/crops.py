"""Captured crops: PNG files with the item's mask as alpha, and its scale, pour and number in a text chunk."""

import secrets
import time
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, Field, ValidationError

from sorter.errors import InputError
from sorter.files import made_folder, normal_name
from sorter.lane import ItemRecord
from sorter.machine import Machine
from sorter.vision.crop import Cutout

PHOTOGRAPH_SIDE_PX = 640  # more than any network takes
NOTE_KEY = "sorter"
_NOT_IN_NAMES = set('/\\:*?"<>|')  # what Windows forbids too, since sets are trained on laptops


class CropNote(BaseModel):
    format: int = 1
    mm_per_pixel: float = Field(gt=0)
    pour: str
    lane: str
    item: int


def label_folder(root: Path, label: str) -> Path:
    name = normal_name(label)
    if (
        not 0 < len(name) <= 100
        or name[0] == "."
        or name[-1] == "."
        or _NOT_IN_NAMES & set(name)
        or not name.isprintable()
    ):
        raise InputError(
            f"The label {label!r} cannot name a folder. Use 1 to 100 characters, "
            f"with no dot at either end and none of {' '.join(sorted(_NOT_IN_NAMES))}"
        )
    return root / name


def pour_name() -> str:
    """A Pi's clock can repeat itself after a power cut, so the time alone would not do."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def write_crop(path: Path, cutout: Cutout, note: CropNote) -> None:
    from PIL import Image, PngImagePlugin  # here and below, so that a machine that only sorts never loads Pillow

    assert cutout.mask is not None
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt(NOTE_KEY, note.model_dump_json())
    rgba = np.dstack([cv2.cvtColor(cutout.bgr, cv2.COLOR_BGR2RGB), cutout.mask])
    with path.open("xb") as file:
        Image.fromarray(rgba).save(file, "PNG", pnginfo=chunks, compress_level=1)


def read_crop(path: Path, most_side_px: int = PHOTOGRAPH_SIDE_PX) -> tuple[Cutout, CropNote | None]:
    """A captured crop with its note, or any other picture with none."""
    from sorter.records.photographs import opened_picture, photograph_bgr

    with opened_picture(path) as picture:
        if NOTE_KEY not in picture.info:
            return Cutout(photograph_bgr(picture, most_side_px)), None
        try:
            note = CropNote.model_validate_json(picture.info[NOTE_KEY])
        except ValidationError as error:
            raise ValueError("its note from `sorter capture` is damaged") from error
        rgba = np.asarray(picture.convert("RGBA"))
        if not rgba[..., 3].any():
            raise ValueError("it is wholly transparent")
    return Cutout(cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR), rgba[..., 3].copy(), note.mm_per_pixel), note


class CropWriter:
    """Adds one pour to a label's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = made_folder(folder)
        self.saved = self.skipped = 0
        self._pour = pour_name()

    def join(self, machine: Machine) -> None:
        machine.listeners.append(self)

    def summary(self) -> str:
        left_out = f" Left out {self.skipped} not seen whole and apart." if self.skipped else ""
        return f"Added {self.saved} crops to {self.folder}.{left_out}"

    def __call__(self, record: ItemRecord) -> None:
        if not (record.is_clear and record.cutout and record.cutout.mm_per_pixel):
            self.skipped += 1
            return
        self.saved += 1
        note = CropNote(mm_per_pixel=record.cutout.mm_per_pixel, pour=self._pour, lane=record.lane, item=record.item)
        write_crop(self.folder / f"{self._pour}-{self.saved:05d}.png", record.cutout, note)
