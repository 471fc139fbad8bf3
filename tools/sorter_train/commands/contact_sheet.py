"""`sorter-train augmentations`: one row for each augmentation, drawn by the code that training uses."""

from pathlib import Path

import cv2
import numpy as np

from sorter.cli.terminal import results
from sorter.errors import InputError
from sorter.files import check_outputs, write_whole
from sorter_train.commands.fit import data_for
from sorter_train.learning.augmentation import AUGMENTATIONS
from sorter_train.learning.feeding import Feed
from sorter_train.learning.lesson import Lesson
from sorter_train.recipes import Recipe

SIDE_PX = 128
COLUMNS = 8
GAP_PX = 2


def write_contact_sheet(folder: Path, out: Path, seed: int) -> None:
    if out.suffix.lower() != ".png":
        raise InputError(f"--out is a picture whose name ends in .png; {out.name} does not.")
    rng, rows = np.random.default_rng(seed), []
    with data_for(folder, SIDE_PX, None) as data:
        check_outputs([out], [example.entry.path for example in data.examples if example.entry.path.name == out.name])
        chosen = np.resize(rng.permutation(len(data.examples)), COLUMNS).tolist()
        for name, augmentation in AUGMENTATIONS.items():
            feed = Feed(data.store, list(data.counts), Recipe(side_px=SIDE_PX, augment=name), data.window_mm)
            lesson, first_full_copy = Lesson(feed, data.examples, seed), 1 + 2 * augmentation.twins
            title = np.full((SIDE_PX, SIDE_PX, 3), 255, np.uint8)
            cv2.putText(title, name, (4, SIDE_PX // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
            cells = [title, *(lesson.shown(index, first_full_copy, rng)[0].rgb for index in chosen)]
            rows.append(np.hstack([np.pad(cell, ((0, GAP_PX), (0, GAP_PX), (0, 0))) for cell in cells]))
    write_whole(out, cv2.imencode(".png", cv2.cvtColor(np.vstack(rows), cv2.COLOR_RGB2BGR))[1].tobytes())
    results().print(f"Wrote {out}.", soft_wrap=True)
