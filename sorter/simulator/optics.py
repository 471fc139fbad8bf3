"""What the lamps and the camera do to a picture of the belts."""

import math

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.simulator.scenes import Scene

SENSOR_NOISE = 2.2
READOUT_S = 0.028  # a rolling shutter takes this long from the top row to the bottom
BAND_DEPTH = 0.14
FOCAL_SHARE = 1.28  # of the picture's width, as for a C270
GLINTS = 12


class Optics:
    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._scene = scene
        width, height = scene.size
        side = max(width, height) + 32
        self._noise = np.round(rng.normal(0, SENSOR_NOISE, (side, side, 3))).astype(np.int8)
        down, right = np.linspace(-1, 1, height), np.linspace(-1, 1, width)
        lamp = (255 - 20 * np.add.outer(down**2, right**2)) * (
            1 - scene.light_falloff * (np.add.outer(down, right) + 2) / 4
        )
        self._lamp = cv2.cvtColor(np.round(lamp).astype(np.uint8), cv2.COLOR_GRAY2BGR)

    def picture(self, belts: Image, time_s: float, rng: np.random.Generator) -> Image:
        scene = self._scene
        picture = self._lit(self._projected(belts, time_s), time_s, rng)
        if scene.blur_px:
            picture = cv2.GaussianBlur(picture, (0, 0), scene.blur_px)
        picture = np.ascontiguousarray(np.rot90(picture, scene.quarter_turns))
        height, width = picture.shape[:2]
        if scene.light_bands_hz:
            phases = 2 * np.pi * scene.light_bands_hz * (time_s + np.linspace(0, READOUT_S, height))
            rows = np.round(200 * (1 + BAND_DEPTH * np.sin(phases))).astype(np.uint8)
            picture = cv2.multiply(
                picture, cv2.repeat(rows[:, None], 1, 3 * width).reshape(picture.shape), scale=1 / 200
            )
        down, right = rng.integers(32, size=2)
        return cv2.add(picture, self._noise[down : down + height, right : right + width], dtype=cv2.CV_8U)

    def _projected(self, belts: Image, time_s: float) -> Image:
        scene, (width, height) = self._scene, self._scene.size
        from_s, over_s, by_px = scene.nudge or (math.inf, 0, 0)
        if not scene.tilt_degrees and time_s < from_s:
            return belts
        lean = math.tan(math.radians(scene.tilt_degrees)) / (FOCAL_SHARE * width)
        x, _, length, _ = scene.lane_box(0)
        edge = x + length - width / 2
        slide = (
            edge
            - edge / (1 + lean * edge)
            + (by_px * min((time_s - from_s) / (over_s + 1e-9), 1) if time_s >= from_s else 0)
        )
        from_middle = np.array([[1, 0, width / 2 + slide], [0, 1, height / 2], [0, 0, 1]])
        to_middle = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
        seen_at = from_middle @ np.array([[1, 0, 0], [0, 1, 0], [lean, 0, 1]]) @ to_middle
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(belts, seen_at, scene.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def _lit(self, picture: Image, time_s: float, rng: np.random.Generator) -> Image:
        scene, (width, height) = self._scene, self._scene.size
        is_dark = any(start_s <= time_s < end_s for start_s, end_s in scene.blackouts)
        level = 0 if is_dark else 1 - scene.light_drift * (math.sin(time_s / 2.5) ** 2 + 0.08 * rng.random())
        level *= 1 + scene.exposure_swing * math.copysign(abs(swing := math.sin(9 * time_s)) ** 0.3, swing)
        picture = cv2.multiply(picture, self._lamp, scale=level / 255)
        if scene.light_drift:
            warmth = 0.15 * scene.light_drift * math.sin(time_s / 1.7)
            picture = cv2.transform(picture, np.diag([1 - warmth, 1, 1 + warmth]))
        if scene.glare:  # a sheen that wanders as the belt flexes, with glints in it
            middle = width * (0.68 + 0.04 * math.sin(2.3 * time_s))
            sheen = (26 + 12 * math.sin(3.1 * time_s)) * np.exp(-(((np.arange(width) - middle) / (0.08 * width)) ** 2))
            picture = cv2.add(picture, cv2.repeat(np.repeat(sheen.astype(np.uint8), 3).reshape(1, -1, 3), height, 1))
            for x, y in zip(rng.normal(middle, 0.04 * width, GLINTS), rng.uniform(0, height, GLINTS), strict=True):
                cv2.line(picture, (int(x), int(y)), (int(x), int(y) + 25), (255, 255, 255), 1)
        return picture
