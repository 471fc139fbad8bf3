"""Small drawn data sets."""

import cv2
import numpy as np
from PIL import Image

from sorter.records.crops import CropNote, write_crop
from sorter.vision.crop import Cutout

COLOURS = {"good": (55, 60, 190), "bad": (25, 22, 35), "stone": (95, 95, 95), "leaf": (40, 140, 60)}


def bean(kind, rng, belt=(180, 180, 180), zoom=1.0, light=1.0):
    side = round(56 * zoom)
    mask = np.zeros((side, side), np.uint8)
    axes = zoom * rng.uniform(38, 46), zoom * rng.uniform(22, 28)
    cv2.ellipse(mask, ((side / 2, side / 2), axes, rng.uniform(0, 180)), 255, cv2.FILLED)
    mottle = 1 + cv2.GaussianBlur(rng.normal(0, 0.4, mask.shape), (0, 0), 2)
    colour = np.multiply(COLOURS[kind], rng.uniform(0.92, 1.08, 3)) * mottle[..., None]
    bgr = np.where(mask[..., None], colour, belt) * light
    return Cutout(np.clip(bgr, 0, 255).astype(np.uint8), mask, 0.5)


def write_crops(root, counts, wrong_every=None, seed=0):
    rng = np.random.default_rng(seed)
    for label, count in counts.items():
        (root / label).mkdir(parents=True, exist_ok=True)
        for item in range(count):
            is_wrong = wrong_every and item % wrong_every == 0
            kind = {"good": "bad", "bad": "good"}[label] if is_wrong else label
            note = CropNote(mm_per_pixel=0.5, pour=f"{label}{seed}", lane="a", item=item)
            write_crop(root / label / f"{seed}-{item:03d}{'-wrong' * bool(is_wrong)}.png", bean(kind, rng), note)
    return root


def write_photo(path, kind, rng, belt=(180, 180, 180)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(bean(kind, rng, belt).bgr[..., ::-1]).save(path, quality=95)
    return path
