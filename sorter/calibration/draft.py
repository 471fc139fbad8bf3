"""The settings being calibrated. They may be incomplete, and no file changes until they are saved."""

import copy
from contextlib import suppress
from pathlib import Path
from typing import Any

from sorter.calibration.proposing import Proposal
from sorter.config.checks import frame_problems
from sorter.config.loading import load_config
from sorter.config.saving import Settings, config_from, save_config, settings_of
from sorter.config.schema import PWM_CHANNELS, CameraConfig, Config
from sorter.errors import InputError
from sorter.home import Home
from sorter.supervision.drift import forget_baselines

# Until a length is marked, the picture is taken to be as wide as the paper's.
ASSUMED_PICTURE_MM = 480
ASSUMED_GATE_MM = 100
PINS = (*PWM_CHANNELS, 5, 6, 16, 26, 20, 21, 24, 25, 4, 7, 8, 9, 10, 11, 14, 15, 17, 22, 23, 27, 0, 1, 2, 3)
# The page may name no files, so it changes only these.
EDITABLE = ("lanes", "routes", "confidence", "hardware")
EDITABLE_CAMERA = ("size", "fps", "mm_per_pixel", "latency_s", "exposure_ms", "gain", "white_balance_k")
_ANY_LANE = {"name": "any", "direction": "right", "gate_distance_mm": 0, "roi": dict(x=0, y=0, width=16, height=16)}  # noqa: C408


class Draft:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.settings: Settings = {"camera": {}, "routes": {"good_state": "accept"}, "lanes": []}
        self.config: Config | None = None  # None while there are no lanes
        with suppress(InputError):
            self.config = load_config(home.config).config
            self.settings = settings_of(self.config, home.config)
        self.is_new = self.config is None
        self.scale_is_guessed = self.is_new
        self.guessed_gates: set[str] = set()  # by lane
        self.size: tuple[int, int] | None = None  # of the frames

    @property
    def camera(self) -> CameraConfig:
        return self._validated(self.settings).camera

    def replace(self, **sections: Any) -> None:
        """Refused, with no change, unless the result is sound. None removes a section."""
        settings = {key: value for key, value in (self.settings | sections).items() if value is not None}
        config = self._validated(settings)
        same_mode = all(settings["camera"].get(key) == self.settings["camera"].get(key) for key in ("source", "size"))
        for _, problem in frame_problems(config, self.size) if self.size and same_mode and "lanes" in sections else ():
            raise InputError(problem[0].upper() + problem[1:])
        self.config = config if settings.get("lanes") else None
        self.settings = settings_of(config, self.home.config) if self.config else settings | {"lanes": []}

    def edit(self, changes: Settings) -> None:
        """From the page."""
        camera = changes.get("camera", {})
        if not isinstance(camera, dict) or {*changes} - {*EDITABLE, "camera"} or {*camera} - {*EDITABLE_CAMERA}:
            raise InputError(f"The page can change only these: {', '.join((*EDITABLE, *EDITABLE_CAMERA))}.")
        before = self.settings["lanes"]
        self.replace(**changes | {"camera": self.settings["camera"] | camera})
        self.scale_is_guessed &= "mm_per_pixel" not in camera
        if len(after := self.settings["lanes"]) == len(before):
            renamed = {old["name"]: new["name"] for old, new in zip(before, after, strict=True)}
            self.guessed_gates = {renamed.get(name, name) for name in self.guessed_gates}

    def measure_gate(self, index: int, distance_mm: float) -> None:
        lanes = copy.deepcopy(self.settings["lanes"])
        lanes[index]["gate_distance_mm"] = distance_mm
        self.replace(lanes=lanes)
        self.guessed_gates.discard(lanes[index]["name"])

    @property
    def unmeasured_lanes(self) -> list[str]:
        return [lane["name"] for lane in self.settings["lanes"] if lane["name"] in self.guessed_gates]

    def use_source(self, source: Path) -> None:
        self.replace(camera=self.settings["camera"] | {"source": str(source)})

    def note_size(self, size: tuple[int, int], fps: float) -> None:
        self.size = size
        assumed = {"fps": round(min(max(fps, 1), 1000), 2), "mm_per_pixel": round(ASSUMED_PICTURE_MM / max(size), 4)}
        self.replace(camera=(assumed if self.is_new else {}) | self.settings["camera"] | {"size": list(size)})

    def set_lanes(self, proposals: list[Proposal]) -> None:
        """Existing lanes lend their names, servos and distances, in order."""
        lanes = copy.deepcopy(self.settings["lanes"][: len(proposals)])
        for lane, (roi, direction) in zip(lanes, proposals, strict=False):
            self._move(lane, roi.model_dump(), direction)
        for roi, direction in proposals[len(lanes) :]:
            lanes.append(self._new_lane(lanes, roi.model_dump(), direction))
        self.replace(lanes=lanes)

    def add_lane(self) -> None:
        width, height = self.size or (640, 480)
        roi = {"x": width // 4, "y": height * 2 // 5, "width": max(width // 2, 16), "height": max(height // 5, 16)}
        self.replace(lanes=[*self.settings["lanes"], self._new_lane(self.settings["lanes"], roi, "right")])

    def move_lane(self, index: int, roi: dict[str, int]) -> None:
        lanes = copy.deepcopy(self.settings["lanes"])
        self._move(lanes[index], roi, lanes[index]["direction"])
        self.replace(lanes=lanes)

    def use_model(self, path: Path, labels: list[str]) -> None:
        """What was set for the last model does not carry over, but routes from labels that this one has do."""
        routes = self.settings.get("routes", {})
        routes = {route: routes[route] for route in routes if route in labels or route.rpartition("/")[0] in labels}
        confidence = {key: value for key, value in self.settings.get("confidence", {}).items() if key != "accept_from"}
        self.replace(model=str(path), model_details=None, routes=routes, confidence=confidence or None)

    def save(self) -> None:
        if self.config is None:
            raise InputError("There is no lane yet, so there is nothing to save.")
        save_config(self.home.config, self.config, self.home / "backups")
        forget_baselines(self.home)
        if self.home.state().product:  # it is the main product that has been taught
            self.home.change(product=None)

    def _move(self, lane: Settings, roi: dict[str, int], direction: str) -> None:
        """The gate stays where it is, so its distance from the region changes."""
        if direction == lane["direction"]:
            moved_mm = (
                _downstream_px(roi, direction) - _downstream_px(lane["roi"], direction)
            ) * self.camera.mm_per_pixel
            lane["gate_distance_mm"] = round(max(lane["gate_distance_mm"] - moved_mm, 0), 1)
        lane |= {"roi": roi, "direction": direction}

    def _new_lane(self, others: list[Settings], roi: dict[str, int], direction: str) -> Settings:
        names = {lane["name"] for lane in others}
        taken = {lane["servo"]["pin"] for lane in others} | set(self.settings.get("hardware", {}).values())
        pins = range(16) if self.settings.get("hardware", {}).get("servos") == "pca9685" else PINS
        if (pin := next((pin for pin in pins if pin not in taken), None)) is None:
            raise InputError("There is no pin left for another lane's servo.")
        name = next(name for number in range(1, len(others) + 2) if (name := f"belt{number}") not in names)
        servo = {"pin": pin, "bins": self._bins(self.settings)}
        self.guessed_gates.add(name)
        return {"name": name, "roi": roi, "direction": direction, "gate_distance_mm": ASSUMED_GATE_MM, "servo": servo}

    def _validated(self, settings: Settings) -> Config:
        """What is still missing is stood in for, so that the rest can be checked."""
        pin = next(pin for pin in PINS if pin not in dict(settings.get("hardware") or {}).values())
        lanes = settings.get("lanes") or [_ANY_LANE | {"servo": {"pin": pin, "bins": self._bins(settings)}}]
        camera = {"mm_per_pixel": 1} | {key: value for key, value in settings["camera"].items() if value is not None}
        return config_from(settings | {"camera": camera, "lanes": lanes}, self.home.config)

    @staticmethod
    def _bins(settings: Settings) -> dict[str, int]:
        products = [settings, *settings.get("products", {}).values()]
        routed = (name for product in products for name in dict(product.get("routes") or {}).values())
        others = [name for name in dict.fromkeys(["accept", *routed]) if name != "reject"]
        return {name: -index * (90 // len(others)) for index, name in enumerate(others)} | {"reject": 45}


def _downstream_px(roi: dict[str, int], direction: str) -> int:
    edges = {"right": roi["x"] + roi["width"], "left": -roi["x"], "down": roi["y"] + roi["height"], "up": -roi["y"]}
    return edges[direction]
