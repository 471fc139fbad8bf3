"""How the time to read a data set grows with its size, in each layout.

python benchmarks/reading_sets.py [SMALL LARGE]
"""

import json
import os
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from sorter_train.data.dataset import opened_data

SIDE_PX = 48
LABELS = ("ripe", "green")
Pictures = list[tuple[Path, str]]


def drawn(folder: Path, count: int) -> Pictures:
    rng, pictures = np.random.default_rng(0), []
    for number in range(count):
        tint = (60, 70, 190) if number % 2 == 0 else (40, 140, 60)
        bgr = cv2.resize(rng.normal(tint, 25, (6, 6, 3)).clip(0, 255).astype(np.uint8), (SIDE_PX, SIDE_PX))
        cv2.imwrite(str(path := folder / f"{number}.jpg"), bgr)
        pictures.append((path, LABELS[number % 2]))
    return pictures


def linked(picture: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    os.link(picture, folder / picture.name)
    return folder / picture.name


def folders(root: Path, pictures: Pictures) -> Path:
    for number, (picture, label) in enumerate(pictures):
        linked(picture, root / ("entrenamiento" if number % 5 else "prueba") / label)
    return root


def zipped(root: Path, pictures: Pictures) -> Path:
    with zipfile.ZipFile(root / "set.zip", "w") as archive:
        for picture, label in pictures:
            archive.write(picture, f"set/{label}/{picture.name}")
    return root / "set.zip"


def table(root: Path, pictures: Pictures) -> Path:
    rows = (f"{linked(picture, root / 'images').name},{label}\n" for picture, label in pictures)
    (root / "labels.csv").write_text("file,label\n" + "".join(rows))
    return root


def coco(root: Path, pictures: Pictures) -> Path:
    content = {
        "categories": [{"id": label, "name": label} for label in LABELS],
        "images": [{"id": picture.stem, "file_name": linked(picture, root).name} for picture, _ in pictures],
        "annotations": [
            {"image_id": one.stem, "category_id": label, "bbox": [4, 4, 40, 40]} for one, label in pictures
        ],
    }
    (root / "annotations.json").write_text(json.dumps(content))
    return root


def voc(root: Path, pictures: Pictures) -> Path:
    box = "<bndbox><xmin>4</xmin><ymin>4</ymin><xmax>44</xmax><ymax>44</ymax></bndbox>"
    for picture, label in pictures:
        text = f"<annotation><object><name>{label}</name>{box}</object></annotation>"
        linked(picture, root).with_suffix(".xml").write_text(text)
    return root


def yolo(root: Path, pictures: Pictures) -> Path:
    (root / "classes.txt").write_text("\n".join(LABELS))
    for picture, label in pictures:
        linked(picture, root).with_suffix(".txt").write_text(f"{LABELS.index(label)} 0.5 0.5 0.8 0.8\n")
    return root


def cpu_ms_a_picture(layout: Callable[[Path, Pictures], Path], pictures: Pictures) -> float:
    with tempfile.TemporaryDirectory() as root:
        given = layout(Path(root), pictures)
        started_s = time.process_time()
        with opened_data(given, SIDE_PX) as data:
            assert len(data.examples) == len(pictures) and set(data.counts) == set(LABELS)
        return 1000 * (time.process_time() - started_s) / len(pictures)


def main() -> None:
    counts = [int(count) for count in sys.argv[1:]] or [2000, 20_000]
    with tempfile.TemporaryDirectory() as folder:
        pictures = drawn(Path(folder), max(counts))
        cpu_ms_a_picture(folders, pictures[:100])  # so that imports are not timed
        print("CPU ms a picture", *(f"{count:,}" for count in counts), sep="\t")
        for layout in (folders, zipped, table, coco, voc, yolo):
            times = (f"{cpu_ms_a_picture(layout, pictures[:count]):.2f}" for count in counts)
            print(f"{layout.__name__:16}", *times, sep="\t", flush=True)


if __name__ == "__main__":
    main()
