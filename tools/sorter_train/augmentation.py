"""Vary a cutout as a belt would: any way round, in other light."""

from dataclasses import replace

import cv2
import numpy as np

from sorter.vision.crop import Cutout

LIGHT_RANGE = (0.65, 1.3)
COLOUR_CAST = 0.07


def varied(cutout: Cutout, rng: np.random.Generator) -> Cutout:
    gains = rng.uniform(*LIGHT_RANGE) * (1 + rng.uniform(-COLOUR_CAST, COLOUR_CAST, 3))
    turns, mirrored = int(rng.integers(4)), rng.random() < 0.5

    def turned(picture: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(picture[:, ::-1] if mirrored else picture, turns))

    mask = None if cutout.mask is None else turned(cutout.mask)
    return replace(cutout, bgr=cv2.transform(turned(cutout.bgr), np.diag(gains)), mask=mask)
