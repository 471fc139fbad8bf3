"""What a quick classifier makes of simple descriptions of the pictures: of the item, or only of what is behind it."""

from collections.abc import Callable

import cv2
import numpy as np

from sorter.vision.colour import shade_and_tint
from sorter.vision.crop import Cutout
from sorter_train.data.dataset import DataSet
from sorter_train.data.splitting import fold_numbers

FOLDS = 5
TREES = 60
MOST_PICTURES_A_TREE = 4000  # bounds a forest's time and memory
BORDER_SHARE = 0.06
_QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_HALO = np.ones((5, 5), np.uint8)


def item_mask(cutout: Cutout) -> np.ndarray:
    """A photograph's subject is taken to be its middle."""
    if cutout.mask is not None and cutout.mask.any():
        return cutout.mask
    height, width = cutout.bgr.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    mask[height // 4 : height - height // 4, width // 4 : width - width // 4] = 255
    return mask


def of_item(cutout: Cutout) -> np.ndarray:
    """Colour, texture, size and shape."""
    mask, colours = item_mask(cutout), shade_and_tint(cutout.bgr)
    edges = np.abs(cv2.Laplacian(colours[..., 0], cv2.CV_16S))
    pixels = np.column_stack([colours[mask > 0], edges[mask > 0]])
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    short, long = sorted(side + 1 for side in cv2.minAreaRect(outline)[1])
    solidity = (cv2.contourArea(outline) + 1) / (cv2.contourArea(cv2.convexHull(outline)) + 1)
    shape = cutout.area_mm2 or 0, short / long, solidity
    return np.concatenate([np.quantile(pixels, _QUANTILES, axis=0).ravel(), pixels.std(axis=0), shape])


def of_background(cutout: Cutout) -> np.ndarray:
    """The colour around a crop's mask, or along a photograph's edges."""
    height, width = cutout.bgr.shape[:2]
    if cutout.mask is None:
        covered, border = np.zeros((height, width), np.uint8), max(round(BORDER_SHARE * min(height, width)), 1)
        covered[border:-border, border:-border] = 255
    else:
        covered = cv2.dilate(cutout.mask, _HALO)
    pixels = shade_and_tint(cutout.bgr)[covered == 0]
    return np.median(pixels, axis=0) if len(pixels) else np.zeros(3)


def held_out_chances(data: DataSet, truth: np.ndarray, describe: Callable[[Cutout], np.ndarray]) -> np.ndarray:
    """For each picture, the chance of each label by a forest that saw nothing of its group; NaN if none could say."""
    from sklearn.ensemble import RandomForestClassifier

    features = np.array([describe(data.store.get(example.slot)) for example in data.examples], np.float32)
    folds = fold_numbers(data.examples, FOLDS, seed=0)
    chances = np.full((len(truth), truth.max() + 1), np.nan)
    for fold in np.unique(folds):
        taught = folds != fold
        if len(np.unique(truth[taught])) < chances.shape[1]:
            continue
        forest = RandomForestClassifier(
            TREES,
            min_samples_leaf=3,
            class_weight="balanced",
            max_samples=min(int(taught.sum()), MOST_PICTURES_A_TREE),
            random_state=0,
        )
        chances[~taught] = forest.fit(features[taught], truth[taught]).predict_proba(features[~taught])
    return chances
