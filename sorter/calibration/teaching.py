"""The teaching set: a folder of crops for each label. Deleted ones move to a hidden folder."""

import secrets
import zipfile
from pathlib import Path
from typing import IO

from sorter.errors import InputError
from sorter.files import made_folder
from sorter.lane import ItemRecord
from sorter.records.crops import CropNote, label_folder, pour_name, read_crop, write_crop
from sorter.records.thumbnails import thumbnail_jpeg

DELETED = ".deleted"


class TeachingSet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pour = pour_name()

    def counts(self) -> dict[str, int]:
        folders = sorted(path for path in self.folder.glob("*") if path.is_dir() and path.name[0] != ".")
        return {path.name: count for path in folders if (count := len(_names_in(path)))}

    def names(self, label: str) -> list[str]:
        """Newest first."""
        return sorted(_names_in(label_folder(self.folder, label)), reverse=True)

    def thumbnail(self, label: str, name: str) -> bytes:
        return thumbnail_jpeg(read_crop(self._path(label, name))[0])

    def relabel(self, label: str, name: str, new_label: str | None) -> None:
        """None deletes it."""
        path = self._path(label, name)
        folder = self.folder / DELETED / path.parent.name if new_label is None else label_folder(self.folder, new_label)
        if (target := made_folder(folder) / name) != path:
            path.rename(target.with_stem(f"{target.stem}-{secrets.token_hex(3)}") if target.exists() else target)

    def add_item(self, label: str, number: int, record: ItemRecord) -> str:
        if not (record.cutout and record.cutout.mm_per_pixel):
            raise InputError("That item was never wholly in view, so there is no picture to teach.")
        note = CropNote(mm_per_pixel=record.cutout.mm_per_pixel, pour=self._pour, lane=record.lane, item=number)
        path = self._place(label, number, ".png")
        write_crop(path, record.cutout, note)
        return path.name

    def add_photograph(self, label: str, number: int, jpeg: bytes) -> None:
        self._place(label, number, ".jpg").write_bytes(jpeg)

    def write_zip(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for label in self.counts():
                for name in _names_in(self.folder / label):
                    archive.write(self.folder / label / name, f"{label}/{name}")

    def _place(self, label: str, number: int, suffix: str) -> Path:
        """A second tap on the same item corrects the first."""
        folder, name = made_folder(label_folder(self.folder, label)), f"{self._pour}-{number:05d}{suffix}"
        for earlier in self.folder.glob(f"*/{name}"):
            earlier.unlink()
        return folder / name

    def _path(self, label: str, name: str) -> Path:
        path = label_folder(self.folder, label) / name
        if Path(name).name != name or name.startswith(".") or "\0" in name or len(name) > 200 or not path.is_file():
            raise InputError(f"There is no picture {name!r} under {label!r}.")
        return path


def _names_in(folder: Path) -> list[str]:
    names = (path.name for path in folder.glob("*"))
    return [name for name in names if name.lower().endswith((".png", ".jpg")) and name[0] != "."]
