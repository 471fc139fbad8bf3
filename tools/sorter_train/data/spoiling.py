"""Made-up defects, so that a network taught only good items has something to tell them from."""

from dataclasses import replace

import cv2
import numpy as np

from sorter.vision.crop import Cutout

LEAST_COLOUR_CHANGE = 70  # in levels; a smaller change could be the light


def spoiled(cutout: Cutout, rng: np.random.Generator) -> Cutout:
    spoilers = (_recoloured, _blotched, _blotched) + ((_broken,) if cutout.mask is not None else ())
    return spoilers[rng.integers(len(spoilers))](cutout, rng)


def _recoloured(cutout: Cutout, rng: np.random.Generator) -> Cutout:
    mean = np.array(cv2.mean(cutout.bgr, cutout.mask)[:3]) + 1
    while True:
        colour = rng.uniform(0, 255) * np.ones(3) if rng.random() < 0.25 else rng.uniform(0, 255, 3)
        colour = colour * (0.25 if rng.random() < 0.3 else 1)
        lit = mean * np.clip(colour @ mean / (mean @ mean), 0.55, 1.5)  # the nearest that light alone could come
        if np.linalg.norm(colour - lit) >= min(LEAST_COLOUR_CHANGE, np.linalg.norm(mean) / 4 + 25):
            break
    gain = min(colour.sum() / mean.sum(), 2)
    return replace(cutout, bgr=cv2.transform(cutout.bgr, np.column_stack([gain * np.eye(3), colour - gain * mean])))


def _blotched(cutout: Cutout, rng: np.random.Generator) -> Cutout:
    centre, radius = _middle_and_radius(cutout)
    axes = radius * rng.uniform(0.35, 0.8, 2)
    patch = _ellipse(cutout, centre + radius * rng.uniform(-0.45, 0.45, 2), axes, rng)
    weight = cv2.GaussianBlur(patch, (0, 0), max(radius * rng.uniform(0, 0.08), 0.3)).astype(np.float32) / 255
    return replace(cutout, bgr=cv2.blendLinear(_recoloured(cutout, rng).bgr, cutout.bgr, weight, 1 - weight))


def _broken(cutout: Cutout, rng: np.random.Generator) -> Cutout:
    centre, radius = _middle_and_radius(cutout)
    rim = max(cv2.findContours(cutout.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    place = 0.8 * rim[rng.integers(len(rim))] + 0.2 * centre
    mask = cv2.subtract(cutout.mask, _ellipse(cutout, place, radius * rng.uniform(0.55, 0.85, 2), rng))
    return replace(cutout, mask=mask) if mask.any() else _recoloured(cutout, rng)


def _middle_and_radius(cutout: Cutout) -> tuple[np.ndarray, float]:
    height, width = cutout.bgr.shape[:2]
    area = height * width / 3 if cutout.mask is None else cv2.countNonZero(cutout.mask)
    return np.array([width, height]) / 2, float(np.sqrt(area / np.pi))


def _ellipse(cutout: Cutout, centre: np.ndarray, axes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shape = (tuple(centre.tolist()), tuple((2 * axes).tolist()), rng.uniform(0, 180))
    return cv2.ellipse(np.zeros(cutout.bgr.shape[:2], np.uint8), shape, 255, cv2.FILLED)
