"""The situations that the simulator can stage. Each is the paper's three-belt machine with something changed."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from sorter.config.schema import Config, Direction
from sorter.errors import InputError, suggestion

GOOD, BAD = "good_state", "bad_state"
PEBBLE, TILE = "pebble", "tile"
Spell = tuple[float, float]  # from and until, in seconds

_LANE_NAMES = ("small", "medium", "large")
_PINS = (12, 13, 18, 19, *range(20, 28), *range(4, 12))
_TURNED = {"right": 0, "up": 1, "left": 2, "down": 3}


@dataclass(frozen=True)
class Scene:
    seconds: float = 30
    seed: int = 0
    # The machine. `size` is the picture's before it is turned to `direction`.
    lanes: int = 3
    size: tuple[int, int] = (640, 480)
    fps: float = 30
    mm_per_pixel: float = 0.75
    direction: Direction = "right"
    gate_distance_mm: float = 120
    fall_s: float = 0.0
    flap_length_mm: float = 0.0
    latency_s: float = 0.0
    timing_margin_s: float = 0.005
    encoder_mm_per_pulse: float | None = None
    # The camera.
    tilt_degrees: float = 0.0  # along the belts; the regions' downstream edge stays where it is on them
    blur_px: float = 0.0
    exposure_swing: float = 0.0  # it pumps by this share, several times a second
    # The belts.
    speed_mm_s: float = 300
    lane_speed_ratio: float = 1.0  # of each lane to the one before
    surge: float = 0.0  # the speed swings by this share
    stops: tuple[Spell, ...] = ()
    braking_s: float = 0.5
    belt_bgr: tuple[int, int, int] = (182, 186, 184)
    surface: Literal["woven", "plain", "ribbed", "stained"] = "woven"
    # The feed.
    gap_s: Spell = (0.2, 0.45)  # between one item's tail and the next one's nose
    random_feed: bool = False  # gaps as they fall, about the same mean
    touching_share: float = 0.0
    abreast_share: float = 0.0
    rolling_share: float = 0.0
    thrown_share: float = 0.0  # they come in at several times the belt's speed, and settle in the region
    pebble_share: float = 0.0  # of beans with a pale stone close ahead
    tile_share: float = 0.0  # of items that are a tile only a seventh brighter than the belt
    item_scale: float = 1.0
    printed: bool = False  # with lines of the belt's own colour
    bad_share: float = 0.4
    first_item_s: float = 0.8  # when it comes into the picture; negative to start with items in view
    # Trouble.
    light_drift: float = 0.0
    light_bands_hz: float = 0.0
    light_falloff: float = 0.0  # from one corner to the other
    shadow: tuple[float, float, float] = (0.22, 1, 2)  # how dark, and how many pixels along and across
    glare: bool = False
    blackouts: tuple[Spell, ...] = ()
    lost_frame_share: float = 0.0
    hand: Spell | None = None
    husk_from_s: float | None = None
    nudge: tuple[float, float, float] | None = None  # from when, over how many seconds, and by how many pixels
    freezes: tuple[int, int] | None = None  # this many frames repeat, in every so many
    stamp_jitter_s: float = 0.0

    @property
    def quarter_turns(self) -> int:
        return _TURNED[self.direction]

    def lane_name(self, lane: int) -> str:
        return _LANE_NAMES[lane] if self.lanes <= len(_LANE_NAMES) else f"belt{lane + 1}"

    def lane_speed_mm_s(self, lane: int) -> float:
        return self.speed_mm_s * self.lane_speed_ratio**lane

    def lane_box(self, lane: int) -> tuple[int, int, int, int]:
        """The region's x, y, width and height before the picture is turned."""
        width, height = self.size
        pitch = height // self.lanes
        return round(0.18 * width), lane * pitch + pitch // 16, round(0.64 * width), pitch - pitch // 8

    @property
    def gate_mm(self) -> float:
        """From the picture's upstream edge."""
        x, _, width, _ = self.lane_box(0)
        return (x + width) * self.mm_per_pixel + self.gate_distance_mm

    def settings(self) -> dict[str, Any]:
        size = self.size[::-1] if self.quarter_turns % 2 else self.size
        camera = {"size": list(size), "fps": self.fps, "mm_per_pixel": self.mm_per_pixel, "latency_s": self.latency_s}
        return {"camera": camera, "routes": {GOOD: "accept"}, "lanes": [self._lane(n) for n in range(self.lanes)]}

    def config(self) -> Config:
        return Config.model_validate(self.settings())

    def _lane(self, lane: int) -> dict[str, Any]:
        (x, y, width, height), (across, down) = self.lane_box(lane), self.size
        for _ in range(self.quarter_turns):  # anticlockwise
            x, y, width, height, across, down = y, across - x - width, height, width, down, across
        return {
            "name": self.lane_name(lane),
            "roi": {"x": x, "y": y, "width": width, "height": height},
            "direction": self.direction,
            "gate_distance_mm": self.gate_distance_mm,
            "fall_s": self.fall_s,
            "flap_length_mm": self.flap_length_mm,
            "timing_margin_s": self.timing_margin_s,
            "servo": {"pin": _PINS[lane], "bins": {"accept": 0, "reject": 45}},
        } | (
            {"encoder": {"pin": (9, 14, 15, 16, 17)[lane], "mm_per_pulse": step_mm}}
            if (step_mm := self.encoder_mm_per_pulse)
            else {}
        )


SCENES = {
    "paper": Scene(speed_mm_s=95, gap_s=(0.16, 0.28), gate_distance_mm=45),
    "fast": Scene(speed_mm_s=800, gap_s=(0.113, 0.119)),
    "flood": Scene(speed_mm_s=950, gap_s=(0.016, 0.028)),
    "empty": Scene(first_item_s=math.inf),
    "blue": Scene(belt_bgr=(165, 95, 45), direction="up", light_drift=0.2),
    "chute": Scene(fall_s=0.1, flap_length_mm=25, latency_s=0.04, gap_s=(0.22, 0.35), direction="down"),
    "stutter": Scene(lost_frame_share=0.25, speed_mm_s=480, gap_s=(0.15, 0.22)),
    "crowded": Scene(random_feed=True, touching_share=0.12),
    "abreast": Scene(abreast_share=0.2),
    "surge": Scene(surge=0.3, stops=((4, 5.5), (14, 17)), direction="left"),
    "speeds": Scene(speed_mm_s=150, lane_speed_ratio=2),
    "worn": Scene(surface="stained", light_drift=0.3),
    "plain": Scene(surface="plain"),
    "ribbed": Scene(surface="ribbed"),
    "plain-stop": Scene(
        surface="plain", gap_s=(0.15, 1.8), gate_distance_mm=300, stops=((4, 5), (7, 8.5), (12, 13)), braking_s=0.1
    ),
    "dark": Scene(belt_bgr=(17, 16, 18)),
    "blackout": Scene(blackouts=((4, 5.2), (9, 9.2))),
    "rolling": Scene(rolling_share=0.05, gap_s=(0.3, 0.55)),
    "loaded": Scene(first_item_s=-3),
    "hand": Scene(hand=(4, 6)),
    "husk": Scene(husk_from_s=3),
    "bands-100": Scene(light_bands_hz=100),
    "bands-120": Scene(light_bands_hz=120, fps=29.8),
    "creep": Scene(nudge=(3, 6, 20), speed_mm_s=150, gap_s=(0.15, 0.2)),
    "knocked": Scene(nudge=(4, 0, 40), speed_mm_s=150),
    "tilted": Scene(tilt_degrees=12, speed_mm_s=120, gate_distance_mm=100, first_item_s=0.2),
    "leaning": Scene(tilt_degrees=-25, surface="plain", timing_margin_s=0.015),
    "uneven": Scene(light_falloff=0.6),
    "shadows": Scene(shadow=(0.45, 4, 7)),
    "glare": Scene(glare=True),
    "blurred": Scene(blur_px=2),
    "pumping": Scene(exposure_swing=0.2),
    "large": Scene(lanes=1, item_scale=6, gap_s=(0.3, 0.6), speed_mm_s=400),
    "printed": Scene(lanes=1, item_scale=5, printed=True, speed_mm_s=400),
    "thrown": Scene(thrown_share=0.15, surface="plain", gap_s=(0.9, 1.3)),
    "pebbles": Scene(pebble_share=0.3, bad_share=0.2),
    "tiles": Scene(tile_share=0.3, bad_share=0.2),
    "frozen": Scene(freezes=(12, 45)),
    "jitter": Scene(stamp_jitter_s=0.015, speed_mm_s=800, gap_s=(0.113, 0.2)),
    "covered": Scene(lanes=1, size=(640, 96), abreast_share=1, touching_share=1, item_scale=2),
}
SCENES["encoder"] = replace(SCENES["plain-stop"], encoder_mm_per_pulse=1)


def named_scene(name: str, **changes: Any) -> Scene:
    if name not in SCENES:
        raise InputError(f"There is no scene '{name}'. {suggestion(name, SCENES)}")
    return replace(SCENES[name], **changes)
