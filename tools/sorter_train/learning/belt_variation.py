"""Vary a cutout as a belt would: any way round, in other light, a little nearer or further."""

import math

import cv2
import numpy as np

from sorter.vision.crop import Cutout

# Standard deviations of logarithms. Most pictures change little, since shade and size are real cues.
LIGHT_SPREAD = 0.12
CAST_SPREAD = 0.03
SIZE_SPREAD = 0.03
# Turning blurs, and the appliance sees items unturned, so this share gets only quarter turns.
UNBLURRED_SHARE = 0.25
PHOTOGRAPH_ZOOM = (0.95, 1.25)
PHOTOGRAPH_SHIFT = 0.04


def varied(cutout: Cutout, rng: np.random.Generator) -> Cutout:
    bgr, mask = (_turned_photograph if cutout.mask is None else _turned_item)(cutout, rng)
    gains = np.exp(rng.normal(0, LIGHT_SPREAD) + rng.normal(0, CAST_SPREAD, 3))
    mm_per_pixel = cutout.mm_per_pixel and cutout.mm_per_pixel * math.exp(rng.normal(0, SIZE_SPREAD))
    return Cutout(cv2.transform(bgr, np.diag(gains)), mask, mm_per_pixel)


def _turned_item(cutout: Cutout, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
    height, width = cutout.bgr.shape[:2]
    turn = _turn(rng)
    size = np.ceil(np.abs(turn) @ (width, height) - 1e-6).astype(int).tolist()
    matrix = _about_middles(turn, (width, height), size)
    mask = cv2.warpAffine(cutout.mask, matrix, size, flags=cv2.INTER_NEAREST)
    return cv2.warpAffine(cutout.bgr, matrix, size, borderMode=cv2.BORDER_REPLICATE), mask


def _turned_photograph(cutout: Cutout, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
    size = cutout.bgr.shape[1::-1]
    turn = _turn(rng)
    turned_size = size if abs(turn[0, 0]) > abs(turn[0, 1]) else size[::-1]
    matrix = _about_middles(turn * rng.uniform(*PHOTOGRAPH_ZOOM), size, turned_size)
    matrix[:, 2] += rng.uniform(-PHOTOGRAPH_SHIFT, PHOTOGRAPH_SHIFT, 2) * turned_size
    return cv2.warpAffine(cutout.bgr, matrix, turned_size, borderMode=cv2.BORDER_REFLECT), None


def _turn(rng: np.random.Generator) -> np.ndarray:
    angle = math.pi / 2 * (int(rng.integers(4)) if rng.random() < UNBLURRED_SHARE else rng.uniform(0, 4))
    cos, sin, mirror = math.cos(angle), math.sin(angle), 1 if rng.random() < 0.5 else -1
    return np.array([[cos * mirror, -sin * mirror], [sin, cos]])


def _about_middles(linear: np.ndarray, size: tuple[int, ...], new_size: list[int] | tuple[int, ...]) -> np.ndarray:
    return np.column_stack([linear, (np.array(new_size) - 1) / 2 - linear @ ((np.array(size) - 1) / 2)])
