"""Film a world: draw its belts and what is on them, and pass that through the light and the camera."""

import math
from bisect import bisect_left
from collections.abc import Iterator

import cv2
import numpy as np

from sorter.camera.frame import Frame, Image
from sorter.simulator.beans import Sprite, draw_lump, lay
from sorter.simulator.optics import Optics
from sorter.simulator.scenes import Scene
from sorter.simulator.world import Bean, World

FRAME_BGR = (70, 72, 75)
BOLT_BGR, BOLT_PITCH_PX = (190, 190, 190), 110
RIB_PITCH_MM = 16
LONGEST_WAY_MM = 200  # beyond the picture's width: covers a bean's length and its roll


class Film:
    """A source of frames, drawn as they are asked for."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._scene = scene = world.scene
        self.size = scene.size[::-1] if scene.quarter_turns % 2 else scene.size
        self.fps = scene.fps
        self.frame_count = round(scene.seconds * scene.fps)
        rng = np.random.default_rng([scene.seed, 1000])
        self._belts = [_belt(scene, rng) for _ in range(scene.lanes)]
        self._optics = Optics(scene, rng)
        self._hand = draw_lump((115, 145, 200), 85 / scene.mm_per_pixel, 190 / scene.mm_per_pixel, scene, rng)
        self._husk = draw_lump((70, 150, 175), 22 / scene.mm_per_pixel, 11 / scene.mm_per_pixel, scene, rng)
        self._frame_row = np.full((1, scene.size[0], 3), FRAME_BGR, np.uint8)
        self._frame_row[:, (np.arange(scene.size[0]) + 40) % BOLT_PITCH_PX < 8] = BOLT_BGR
        self._sprites: dict[Bean, Sprite] = {}

    def frames(self) -> Iterator[Frame]:
        scene = self._scene
        rng = np.random.default_rng([scene.seed, 1001])
        for index in range(self.frame_count):
            if index and rng.random() < scene.lost_frame_share:
                continue
            time_s = index / scene.fps
            frozen, cycle = scene.freezes or (0, 1)
            if index % cycle < cycle - frozen:
                picture = self._optics.picture(self._belts_at(time_s), time_s, rng)
            stamp_s = time_s + rng.uniform(-1, 1) * scene.stamp_jitter_s if index and scene.stamp_jitter_s else time_s
            yield Frame(picture, stamp_s)

    def _belts_at(self, time_s: float) -> Image:
        scene = self._scene
        width, height = scene.size
        picture = cv2.repeat(self._frame_row, height, 1)
        sprites, self._sprites = self._sprites, {}
        for lane, belt in enumerate(self._belts):
            x, y, region_length, lane_width = scene.lane_box(lane)
            travel_mm = self._world.travel_mm(lane, time_s)
            start, part = divmod(-travel_mm / scene.mm_per_pixel % (belt.shape[1] - width - 1), 1)
            stretch = belt[:, int(start) : int(start) + width + 1]
            top = y - (len(belt) - lane_width) // 2
            picture[top : top + len(belt)] = cv2.addWeighted(stretch[:, :-1], 1 - part, stretch[:, 1:], part, 0)
            for bean in self._in_view(lane, travel_mm):
                sprite = self._sprites[bean] = sprites.get(bean) or bean.sprite(scene)
                nose_px = bean.nose_mm(travel_mm) / scene.mm_per_pixel
                middle_px = y + lane_width / 2 + bean.offset_px + bean.bounce_px * math.sin(nose_px / 15)
                lay(picture, sprite, nose_px - sprite.length_px, middle_px - sprite.width_px / 2)
            if scene.husk_from_s is not None and time_s >= scene.husk_from_s:
                # It rides in, and catches on the guide, a little further out in each lane.
                ridden_px = (travel_mm - self._world.travel_mm(lane, scene.husk_from_s)) / scene.mm_per_pixel
                lay(picture, self._husk, min(ridden_px, x + region_length / 2), y + lane_width * (0.05 + 0.1 * lane))
        if scene.hand and scene.hand[0] <= time_s < scene.hand[1]:
            phase = math.pi * (time_s - scene.hand[0]) / (scene.hand[1] - scene.hand[0])
            reach_px = 1.3 * self._hand.width_px * math.sin(phase)
            lay(picture, self._hand, width * (0.4 + 0.08 * math.sin(3 * phase)), reach_px - self._hand.width_px)
        return picture

    def _in_view(self, lane: int, travel_mm: float) -> list[Bean]:
        beans, way_mm = (
            self._world.beans[lane],
            self._scene.size[0] * self._scene.mm_per_pixel + LONGEST_WAY_MM * self._scene.item_scale,
        )
        first = bisect_left(beans, travel_mm - 1.5 * way_mm, key=lambda bean: bean.enters_at_mm)
        last = bisect_left(beans, travel_mm + 60, key=lambda bean: bean.enters_at_mm)
        return [bean for bean in beans[first:last] if 0 < bean.nose_mm(travel_mm) < way_mm]


def _belt(scene: Scene, rng: np.random.Generator) -> Image:
    """One lane's loop of belt, with its start repeated at the end so that any stretch can be cut from it."""
    width = scene.size[0]
    lane_width = scene.lane_box(0)[3]
    rib_px = RIB_PITCH_MM / scene.mm_per_pixel
    shape = (lane_width + 2 * min(scene.lane_box(0)[1], 3), round(round(2.7 * width / rib_px) * rib_px))
    shade = np.ones(shape, np.float32)
    if scene.surface in ("woven", "stained"):
        shade += cv2.blur(rng.normal(0, 0.07, shape), (3, 3)) + cv2.blur(rng.normal(0, 0.25, shape), (21, 21))
    if scene.surface == "ribbed":
        shade *= np.where(np.arange(shape[1]) / rib_px % 1 < 0.4, 0.58, 1)
    if scene.surface == "stained":
        stains = np.zeros(shape, np.float32)
        for x, y, radius, depth in rng.uniform((0, 0, 6, 0.05), (*shape[::-1], 30, 0.2), (14, 4)):
            cv2.circle(stains, (int(x), int(y)), int(radius), depth, cv2.FILLED)
        shade -= cv2.blur(stains, (9, 9))
        shade[:, 50:53] *= 0.55  # the seam
    loop = cv2.convertScaleAbs(shade[..., None] * np.array(scene.belt_bgr, np.float32))
    return np.hstack([loop, loop[:, : width + 1]])
