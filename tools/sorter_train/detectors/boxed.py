"""A data set of boxes as whole pictures, split in two and copied to where ultralytics may write beside it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import yaml

from sorter.errors import InputError
from sorter.records.crops import read_crop
from sorter.vision.crop import resized
from sorter_train.data.dataset import BOXED_PICTURE_SIDE_PX, Example, opened_data
from sorter_train.data.grouping import compiled_pattern, groups_of, originals_of, thumbnail_of
from sorter_train.data.splitting import split

STRIDE_PX = 32  # each side of a detector's input is a multiple of this


@dataclass(frozen=True)
class Picture:
    path: Path
    corners: np.ndarray  # a row of left, top, right and bottom for each box, as shares of the picture
    truth: np.ndarray  # each box's label, by number

    def bgr(self) -> np.ndarray:
        return read_crop(self.path, BOXED_PICTURE_SIDE_PX)[0].bgr


@dataclass(frozen=True)
class BoxedData:
    counts: dict[str, int]  # of boxes
    training: list[Picture]
    validation: list[Picture]  # sets the threshold
    test: list[Picture]

    @property
    def labels(self) -> list[str]:
        return list(self.counts)


def boxed_data(root: Path, group_by: str | None, seed: int) -> BoxedData:
    with opened_data(root, STRIDE_PX, group_by) as data:
        if unboxed := next((example for example in data.examples if example.entry.box is None), None):
            raise InputError(
                f"{unboxed.entry.path} has a label, but no YOLO boxes or any others. "
                "`sorter capture --boxes` makes them; for crops, use `fit`."
            )
        data.warn_of_unreadable()
    parts, labels = split(_grouped_by_picture(data.examples, group_by), seed), list(data.counts)
    return BoxedData(data.counts, *(_pictures(part, labels) for part in (parts.training, parts.validation, parts.test)))


def staged(data: BoxedData, folder: Path, side_px: int) -> tuple[Path, tuple[int, int]]:
    """Returns the copy's data.yaml, and the height and width of the least input that holds every picture."""
    shapes = []
    for part, pictures in (("train", data.training), ("val", data.validation)):
        for kind in ("images", "labels"):
            (folder / kind / part).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            bgr = picture.bgr()
            height, width = (max(round(side * side_px / max(bgr.shape[:2])), 1) for side in bgr.shape[:2])
            shapes.append((height, width))
            # Shrunk as the appliance shrinks a frame, and so that no EXIF turn is left for ultralytics to apply.
            (folder / "images" / part / f"{number}.png").write_bytes(
                cv2.imencode(".png", resized(bgr, width, height))[1]
            )
            starts, ends = picture.corners[:, :2], picture.corners[:, 2:]
            rows = np.column_stack([picture.truth, (starts + ends) / 2, ends - starts])
            np.savetxt(folder / "labels" / part / f"{number}.txt", rows, "%d %.6f %.6f %.6f %.6f")
    settings = {"path": str(folder), "train": "images/train", "val": "images/val", "names": data.labels}
    (folder / "data.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    height, width = (-(-int(side) // STRIDE_PX) * STRIDE_PX for side in np.max(shapes, axis=0))
    return folder / "data.yaml", (height, width)


def _grouped_by_picture(examples: list[Example], group_by: str | None) -> list[Example]:
    """Copies are told by the whole picture. Told by their boxes, two like beans would tie a whole pour together."""
    fingerprints: dict[Path, bytes] = defaultdict(bytes)
    for example in examples:
        fingerprints[example.entry.path] += example.fingerprint
    paths = list(fingerprints)
    originals = originals_of(list(fingerprints.values()), [thumbnail_of(read_crop(path)[0]) for path in paths])
    groups = groups_of(paths, [None] * len(paths), originals, compiled_pattern(group_by, paths))
    group_of = dict(zip(paths, groups, strict=True))
    return [replace(example, group=group_of[example.entry.path]) for example in examples]


def _pictures(examples: list[Example], labels: list[str]) -> list[Picture]:
    by_path: dict[Path, list[Example]] = defaultdict(list)
    for example in examples:
        by_path[example.entry.path].append(example)
    return [
        Picture(
            path,
            np.array([one.entry.box for one in boxes]).clip(0, 1),
            np.array([labels.index(one.label) for one in boxes]),
        )
        for path, boxes in by_path.items()
    ]
