"""Draw pajuro beans from the sizes and colours that the paper publishes. Nothing here is photographed."""

import colorsys
import math
from dataclasses import dataclass

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.simulator.scenes import BAD, GOOD, PEBBLE, TILE, Scene

# The paper's size grades bound length and width; the outer limits are ours.
GRADES_MM = (((24, 35), (12.5, 16)), ((36, 49), (17, 24)), ((50, 60), (25, 30)))
HSV_RANGES = {
    GOOD: ((0.001, 0.032), (0.629, 0.738), (0.717, 0.773)),
    BAD: ((0.000, 0.020), (0.472, 0.648), (0.066, 0.083)),
}
PEBBLE_SHADE, TILE_SHADE = 0.65, 1.14  # of the belt's
BORDER_PX = 11
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Sprite:
    """Laid on a picture as `picture * through + colour`. The item itself stops BORDER_PX short of each edge."""

    layers: Image  # float32: three channels of colour, then one of how much it darkens what lies beneath

    @property
    def length_px(self) -> int:
        return self.layers.shape[1] - 2 * BORDER_PX

    @property
    def width_px(self) -> int:
        return self.layers.shape[0] - 2 * BORDER_PX


def bean_size_mm(grade: int, rng: np.random.Generator) -> tuple[float, float]:
    lengths, widths = GRADES_MM[grade % len(GRADES_MM)]
    return rng.uniform(*lengths), rng.uniform(*widths)


def draw_item(label: str, length_px: float, width_px: float, scene: Scene, rng: np.random.Generator) -> Sprite:
    if label in (PEBBLE, TILE):
        cover = np.zeros((round(width_px) + 2 * BORDER_PX, round(length_px) + 2 * BORDER_PX), np.float32)
        if label == TILE:
            cover[BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX] = 1
        else:
            cv2.ellipse(cover, ((cover.shape[1] / 2, len(cover) / 2), (length_px, width_px), 0), 1, cv2.FILLED)
        shade = TILE_SHADE if label == TILE else PEBBLE_SHADE
        return Sprite(cover[..., None] * np.array([*(shade * level for level in scene.belt_bgr), 1], np.float32))
    red, green, blue = colorsys.hsv_to_rgb(*(rng.uniform(*limits) for limits in HSV_RANGES[label]))
    return draw_lump((255 * blue, 255 * green, 255 * red), length_px, width_px, scene, rng)


def draw_lump(
    bgr: tuple[float, float, float], length_px: float, width_px: float, scene: Scene, rng: np.random.Generator
) -> Sprite:
    """A slightly bent, domed and shiny oval."""
    angle = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    outline = length_px / 2 * np.cos(angle) + 0.5j * width_px * np.sin(angle) * (1 + 0.12 * np.cos(angle) ** 2)
    outline += 1j * rng.uniform(-0.12, 0.12) * width_px * np.cos(angle) ** 2
    outline *= np.exp(1j * rng.uniform(-0.3, 0.3))
    points = np.column_stack([outline.real, outline.imag])
    points += BORDER_PX - points.min(axis=0)
    width, height = (math.ceil(extent) + BORDER_PX for extent in points.max(axis=0))

    # Drawn large and shrunk, for edges that cover a pixel in part.
    large = np.zeros((height * 4, width * 4), np.uint8)
    cv2.fillPoly(large, [np.round((points * 4 - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)], 255, shift=_SUBPIXEL_BITS)
    cover = cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    rise = cv2.distanceTransform((cover > 0.5).astype(np.uint8), cv2.DIST_L2, 3)
    rise /= max(rise.max(), 1)
    speckle = cv2.resize(rng.normal(1, 0.06, (5, 9)), (width, height), interpolation=cv2.INTER_CUBIC)
    shine = np.zeros_like(cover)
    spot = (round(width * rng.uniform(0.4, 0.6)), round(height / 2 - width_px / 6))
    cv2.ellipse(shine, spot, (round(length_px / 8), max(round(width_px / 12), 1)), 0, 0, 360, rng.uniform(25, 110), -1)
    colour = ((0.72 + 0.36 * np.sqrt(rise)) * speckle)[..., None] * bgr + cv2.blur(shine, (3, 3))[..., None]

    if scene.printed:
        for share in (0.3, 0.7):
            cv2.line(colour, (round(share * width), 0), (round(share * width) + height // 4, height), scene.belt_bgr, 2)
        cv2.circle(colour, (width // 2, height // 2), round(width_px / 4), scene.belt_bgr, 3)

    depth, along_px, across_px = scene.shadow
    shadow = depth * cv2.blur(np.roll(cover, (round(across_px), round(along_px)), axis=(0, 1)), (5, 5))
    return Sprite(np.dstack([colour * cover[..., None], 1 - (1 - cover) * (1 - shadow)]).astype(np.float32))


def lay(picture: Image, sprite: Sprite, tail_px: float, top_px: float) -> None:
    left, top = math.floor(tail_px) - BORDER_PX, math.floor(top_px) - BORDER_PX
    height, width = sprite.layers.shape[:2]
    x0, y0, x1, y1 = max(left, 0), max(top, 0), min(left + width, picture.shape[1]), min(top + height, len(picture))
    if x0 >= x1 or y0 >= y1:
        return
    shift = np.array([[1, 0, tail_px - BORDER_PX - x0], [0, 1, top_px - BORDER_PX - y0]])
    layers = cv2.warpAffine(sprite.layers, shift, (x1 - x0, y1 - y0))
    beneath = picture[y0:y1, x0:x1]
    beneath[:] = cv2.convertScaleAbs(beneath * (1 - layers[..., 3:]) + layers[..., :3])
