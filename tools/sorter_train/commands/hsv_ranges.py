"""The range of hue, saturation and value in which each label's items lie."""

import cv2
import numpy as np
from scipy.stats import circmean

from sorter.vision.crop import Cutout
from sorter_train.data.dataset import DataSet
from sorter_train.data.probing import item_mask
from sorter_train.scoring.tables import Rows

QUANTILES = (0.05, 0.95)


def hsv_table(data: DataSet) -> tuple[str, Rows]:
    rows = [["label", "hue", "saturation", "value"]]
    for label in data.counts:
        ranges = hsv_ranges([mean_hsv(data.store.get(one.slot)) for one in data.examples if one.label == label])
        rows.append([label, *(f"{low:.3f} to {high:.3f}" for low, high in ranges)])
    return "Mean colours of the middle 90% of items, from 0 to 1; hue wraps round at red", rows


def mean_hsv(cutout: Cutout) -> np.ndarray:
    mean = np.array([[cv2.mean(cutout.bgr, item_mask(cutout))[:3]]], np.float32) / 255
    return cv2.cvtColor(mean, cv2.COLOR_BGR2HSV)[0, 0] / (360, 1, 1)


def hsv_ranges(colours: list[np.ndarray]) -> np.ndarray:
    """A row of low and high for each channel. Hue is a circle, so it is cut open opposite the items."""
    hsv = np.array(colours)
    cut = circmean(hsv[:, 0], high=1) - 0.5
    hsv[:, 0] = (hsv[:, 0] - cut) % 1
    ranges = np.quantile(hsv, QUANTILES, axis=0).T
    ranges[0] = (ranges[0] + cut) % 1
    return ranges
