"""The truth of a scene: how the belts move, and what rides them."""

import math
from dataclasses import dataclass

import numpy as np

from sorter.simulator.beans import Sprite, bean_size_mm, draw_item
from sorter.simulator.scenes import BAD, GOOD, PEBBLE, TILE, Scene

TICK_S = 0.005
SURGE_PERIOD_S = 7
CLEAR_BEFORE_END_S = 0.4
THROW_SPEED_RATIO = 6


@dataclass(frozen=True, slots=True)
class Bean:
    lane: int
    label: str
    length_mm: float
    width_mm: float
    look: int  # the seed that it is drawn from
    extent_mm: float  # along the belt
    enters_at_mm: float  # the belt's travel when its nose comes into the picture
    offset_px: float  # of its middle from the lane's
    roll: float = 0.0  # it moves this share faster than the belt
    bounce_px: float = 0.0
    thrown_mm: float = 0.0  # it flies this far into the picture before it lands

    def sprite(self, scene: Scene) -> Sprite:
        rng, scale = np.random.default_rng(self.look), scene.mm_per_pixel
        return draw_item(self.label, self.length_mm / scale, self.width_mm / scale, scene, rng)

    def nose_mm(self, travel_mm: float) -> float:
        riding_mm = (travel_mm - self.enters_at_mm) * (1 + self.roll)
        return riding_mm - (THROW_SPEED_RATIO - 1) * max(self.thrown_mm - riding_mm, 0) if self.thrown_mm else riding_mm

    def travel_at_mm(self, nose_mm: float) -> float:
        return self.enters_at_mm + nose_mm / (1 + self.roll)


class World:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._times_s = np.arange(0, scene.seconds + 10, TICK_S)
        pace = 1 + scene.surge * np.sin(2 * np.pi * self._times_s / SURGE_PERIOD_S)
        for stops_s, starts_s in scene.stops:
            pace *= np.clip(np.maximum(stops_s - self._times_s, self._times_s - starts_s) / scene.braking_s, 0, 1)
        self._running_s = (np.cumsum(pace) - pace) * TICK_S
        self.beans = [self._feed(lane) for lane in range(scene.lanes)]

    def travel_mm(self, lane: int, time_s: float) -> float:
        return float(np.interp(time_s, self._times_s, self._running_s)) * self.scene.lane_speed_mm_s(lane)

    def reaches_s(self, lane: int, travel_mm: float) -> float:
        return float(np.interp(travel_mm / self.scene.lane_speed_mm_s(lane), self._running_s, self._times_s))

    def at_flap_s(self, bean: Bean) -> tuple[float, float]:
        """From when until when it needs the flap, on the clock of the frames' timestamps."""
        scene = self.scene
        noses_mm = (scene.gate_mm, scene.gate_mm + bean.extent_mm + scene.flap_length_mm)
        enters_s, leaves_s = (self.reaches_s(bean.lane, bean.travel_at_mm(nose_mm)) for nose_mm in noses_mm)
        return enters_s + scene.fall_s - scene.latency_s, leaves_s + scene.fall_s - scene.latency_s

    def _feed(self, lane: int) -> list[Bean]:
        """As many beans as pass the flap before the film ends."""
        scene, beans = self.scene, list[Bean]()
        rng = np.random.default_rng([scene.seed, lane])
        speed_mm_s = scene.lane_speed_mm_s(lane)
        last_mm = self.travel_mm(lane, scene.seconds - CLEAR_BEFORE_END_S - scene.fall_s)
        next_mm = (scene.first_item_s + rng.uniform(0, 0.3)) * speed_mm_s
        while True:
            abreast = rng.random() < scene.abreast_share
            group = []
            if scene.pebble_share and rng.random() < scene.pebble_share:
                size_mm = rng.uniform(10, 16)
                group.append(Bean(lane, PEBBLE, size_mm, 0.85 * size_mm, 0, size_mm, next_mm, 0))
                next_mm += size_mm + rng.uniform(4, 15)
            group += [self._bean(lane, next_mm, side, rng) for side in ((-1, 1) if abreast else (0,))]
            if any(
                bean.travel_at_mm(scene.gate_mm + bean.extent_mm + scene.flap_length_mm) > last_mm for bean in group
            ):
                return beans
            # One that is past the region at the start can never be seen, and is left out.
            beans += [bean for bean in group if bean.nose_mm(0) < scene.gate_mm - scene.gate_distance_mm]
            gap_s = rng.exponential(sum(scene.gap_s) / 2) if scene.random_feed else rng.uniform(*scene.gap_s)
            gap_mm = -1.0 if rng.random() < scene.touching_share else gap_s * speed_mm_s
            next_mm = max(bean.enters_at_mm + bean.extent_mm for bean in group) + gap_mm

    def _bean(self, lane: int, enters_at_mm: float, side: int, rng: np.random.Generator) -> Bean:
        scene = self.scene
        label = BAD if rng.random() < scene.bad_share else GOOD
        if scene.tile_share and rng.random() < scene.tile_share:
            label = TILE
        length_mm, width_mm = (
            scene.item_scale * size_mm for size_mm in bean_size_mm(2 if label == TILE else lane, rng)
        )
        look, scale = int(rng.integers(2**31)), scene.mm_per_pixel
        sprite = Bean(lane, label, length_mm, width_mm, look, 0, 0, 0).sprite(scene)
        offset_px = side * (sprite.width_px / 2 + rng.uniform(-1, 3)) if side else rng.uniform(-4, 4) / scale
        roll = bounce_px = 0.0
        if rng.random() < scene.rolling_share:
            roll, bounce_px = math.copysign(rng.uniform(0.12, 0.3), rng.normal()), rng.choice([0, 6]) / scale
        stagger_mm = abs(side) * rng.uniform(0, length_mm / 2)
        extent_mm = sprite.length_px * scale
        thrown_mm = 0.55 * scene.size[0] * scale if scene.thrown_share and rng.random() < scene.thrown_share else 0.0
        return Bean(
            lane,
            label,
            length_mm,
            width_mm,
            look,
            extent_mm,
            enters_at_mm + stagger_mm,
            offset_px,
            roll,
            bounce_px,
            thrown_mm,
        )
