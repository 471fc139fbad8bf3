"""The papers' ways to alter a network's input: warps, colour jitter, and mixing with a second picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.vision.crop import BACKDROP

SWAP_CHANCE = 0.25  # for each half
BLUR_CHANCE = 0.2


@dataclass(frozen=True)
class Labelled:
    rgb: Image
    source: int  # the example whose label it bears


@dataclass(frozen=True)
class Draw:
    """Chance, and other training pictures to mix with."""

    rng: np.random.Generator
    partner: Callable[[bool], Labelled]  # if true, another of the same label


Alteration = Callable[[Labelled, Draw], Labelled]


def of_one_picture(alter: Callable[[Image, np.random.Generator], Image]) -> Alteration:
    return lambda picture, draw: Labelled(alter(picture.rgb, draw.rng), picture.source)


def warped(
    rgb: Image,
    rng: np.random.Generator,
    turn_degrees: float,
    zoom: tuple[float, float],
    shift_share: float = 0,
    shear_degrees: float = 0,
    mirrors: tuple[int, ...] = (),
) -> Image:
    """Each amount is the most either way. `mirrors` are axes, each flipped half the time."""
    for axis in mirrors:
        rgb = cv2.flip(rgb, axis) if rng.random() < 0.5 else rgb
    size = np.array(rgb.shape[1::-1])
    middle = (size - 1) / 2
    matrix = cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(-turn_degrees, turn_degrees), rng.uniform(*zoom))
    matrix[0] += math.tan(math.radians(rng.uniform(-shear_degrees, shear_degrees))) * (matrix[1] - (0, 0, middle[1]))
    matrix[:, 2] += rng.uniform(-shift_share, shift_share, 2) * size
    return cv2.warpAffine(rgb, matrix, size.tolist(), borderValue=(BACKDROP,) * 3)


def jittered(rgb: Image, rng: np.random.Generator) -> Image:
    brightness, contrast = rng.uniform(0.8, 1.2, 2)
    hsv = cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * rng.uniform(-0.05, 0.05)) % 360
    hsv[..., 1] = np.minimum(hsv[..., 1] * rng.uniform(0.9, 1.1), 1)
    lit = brightness * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    rgb = np.clip(contrast * lit + (1 - contrast) * lit.mean(), 0, 255).round().astype(np.uint8)
    # The published blur is for 224 pixels.
    return (
        cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.1, 2) * max(rgb.shape) / 224) if rng.random() < BLUR_CHANCE else rgb
    )


def standard(rgb: Image, rng: np.random.Generator) -> Image:
    return warped(jittered(rgb, rng), rng, 15, (0.8, 1.2), mirrors=(0, 1))


def seam_hidden(rgb: Image, rng: np.random.Generator) -> Image:
    return warped(rgb, rng, 20, (0.9, 1.3))


def one_half_altered(rgb: Image, rng: np.random.Generator) -> Image:
    """YOCO."""
    half, rgb = _halves(rgb, rng)[0], rgb.copy()
    rgb[half] = standard(rgb[half], rng)
    return rgb


def cut_mixed(picture: Labelled, draw: Draw) -> Labelled:
    """A patch of any other picture; whichever shows more gives the label."""
    partner, rgb = draw.partner(False), picture.rgb.copy()
    size = np.array(rgb.shape[:2])
    patch = np.round(size * math.sqrt(1 - draw.rng.beta(1, 1))).astype(int)
    (top, left), (height, width) = draw.rng.integers(size - patch + 1), patch
    box = np.s_[top : top + height, left : left + width]
    rgb[box] = partner.rgb[box]
    return Labelled(rgb, partner.source if 2 * patch.prod() > size.prod() else picture.source)


def half_mixed(picture: Labelled, draw: Draw) -> Labelled:
    """One half is jittered; half the time the other comes from another picture of the label."""
    own, other = _halves(picture.rgb, draw.rng)
    rgb = picture.rgb.copy()
    rgb[own] = jittered(rgb[own], draw.rng)
    if draw.rng.random() < 2 * SWAP_CHANCE:
        rgb[other] = draw.partner(True).rgb[other]
    return Labelled(rgb, picture.source)


def _halves(rgb: Image, rng: np.random.Generator) -> list[tuple[slice, ...]]:
    """Cut either way, in either order."""
    axis = int(rng.integers(2))
    middle = rgb.shape[axis] // 2
    halves = [(*[slice(None)] * axis, part) for part in (slice(middle), slice(middle, None))]
    return halves if rng.random() < 0.5 else halves[::-1]
