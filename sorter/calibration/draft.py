"""The settings being calibrated. They may be incomplete, and no file changes until they are saved."""

import copy
from contextlib import suppress
from pathlib import Path
from typing import Any

from sorter.calibration import lane_edits
from sorter.calibration.proposing import Proposal
from sorter.calibration.salvaging import completed, salvaged
from sorter.config.loading import load_config
from sorter.config.saving import Settings, save_config, settings_of
from sorter.config.schema import NAMED_SOURCES, CameraConfig, Config
from sorter.errors import InputError
from sorter.home import Home, State
from sorter.supervision.drift import forget_baselines

ASSUMED_PICTURE_MM = 480  # until a length is marked, the picture is taken to be as wide as the paper's
# The page may name no files, so it changes only these.
EDITABLE = ("lanes", "routes", "confidence", "hardware")
EDITABLE_CAMERA = ("size", "fps", "mm_per_pixel", "latency_s", "exposure_ms", "gain", "white_balance_k")


class Draft:
    """`source` is looked at in place of the config's, and is saved only if the config has none."""

    def __init__(self, home: Home, source: Path | None = None) -> None:
        self.home, self.source = home, source and (source if source in NAMED_SOURCES else source.absolute())
        self.config: Config | None = None  # None while there are no lanes
        self.settings: Settings = {}
        self.problem, found = salvaged(home.config)
        self.replace(**found)
        self._as_found = self.settings
        self._routes = dict(self.settings.get("routes", {}))
        state = State()
        with suppress(InputError):
            state = home.state()
        self.scale_is_guessed, gates = state.guesses_in(self.config) if self.config else (False, list[str]())
        self.scale_is_guessed |= "mm_per_pixel" not in self.settings["camera"]
        self.guessed_gates = set(gates)  # by lane
        if self.source and "source" not in self.settings["camera"]:
            self.use_source(self.source)

    @property
    def camera(self) -> CameraConfig:
        camera = completed(self.settings, self.home.config).camera
        return camera.model_copy(update={"source": self.source}) if self.source else camera

    @property
    def unmeasured_lanes(self) -> list[str]:
        return [lane["name"] for lane in self.settings["lanes"] if lane["name"] in self.guessed_gates]

    def replace(self, **sections: Any) -> None:
        """Refused, with no change, unless the result is sound. None removes a section."""
        settings = {key: value for key, value in (self.settings | sections).items() if value is not None}
        config = completed(settings, self.home.config)
        self.config = config if settings.get("lanes") else None
        self.settings = settings_of(config, self.home.config) | ({} if self.config else {"lanes": []})
        if "mm_per_pixel" not in settings["camera"]:
            del self.settings["camera"]["mm_per_pixel"]

    def edit(self, changes: Settings) -> None:
        """From the page."""
        camera = changes.get("camera", {})
        if not isinstance(camera, dict) or {*changes} - {*EDITABLE, "camera"} or {*camera} - {*EDITABLE_CAMERA}:
            raise InputError(f"The page can change only these: {', '.join((*EDITABLE, *EDITABLE_CAMERA))}.")
        if "size" in camera:
            self._resize(completed({"camera": {"size": camera["size"]}}, self.home.config).camera.size)
        before = self.settings["lanes"]
        self.replace(**changes | {"camera": self.settings["camera"] | camera})
        self.scale_is_guessed &= "mm_per_pixel" not in camera
        if "routes" in changes:
            self._routes = dict(self.settings.get("routes", {}))
        if len(after := self.settings["lanes"]) == len(before):
            self.guessed_gates = {
                new["name"]
                for old, new in zip(before, after, strict=True)
                if old["name"] in self.guessed_gates or old["direction"] != new["direction"]
            }

    def measure_gate(self, index: int, distance_mm: float) -> None:
        lanes = copy.deepcopy(self.settings["lanes"])
        lanes[index]["gate_distance_mm"] = distance_mm
        self.replace(lanes=lanes)
        self.guessed_gates.discard(lanes[index]["name"])

    def use_source(self, source: Path) -> None:
        self.replace(camera=self.settings["camera"] | {"source": str(source)})
        self.source = None

    def note_size(self, size: tuple[int, int], fps: float) -> None:
        if self.source and (own := self.camera.size) not in (None, size):
            raise InputError(f"{self.source} has frames of {size[0]}x{size[1]}, but the config's camera has {own}.")
        if "mm_per_pixel" not in self.settings["camera"]:
            assumed = {
                "fps": round(min(max(fps, 1), 1000), 2),
                "mm_per_pixel": round(ASSUMED_PICTURE_MM / max(size), 4),
            }
            self.replace(camera=assumed | self.settings["camera"])
        self._resize(size)

    def set_lanes(self, proposals: list[Proposal]) -> list[str]:
        """A lane keeps its name and servo, and one on which nothing was seen stays as it is. Returns their names."""
        lanes, names = copy.deepcopy(self.settings["lanes"]), []
        for (roi, direction), lane in zip(proposals, lane_edits.matched(proposals, lanes), strict=True):
            if lane:
                self._move(lane, roi.model_dump(), direction)
            else:
                lanes.append(lane := self._new_lane(lanes, roi.model_dump(), direction))
            names.append(lane["name"])
        self.replace(lanes=lanes)
        return names

    def add_lane(self) -> None:
        width, height = self.camera.size or (640, 480)
        roi = {"x": width // 4, "y": height * 2 // 5, "width": max(width // 2, 16), "height": max(height // 5, 16)}
        self.replace(lanes=[*self.settings["lanes"], self._new_lane(self.settings["lanes"], roi, "right")])

    def move_lane(self, index: int, roi: dict[str, int]) -> None:
        lanes = copy.deepcopy(self.settings["lanes"])
        self._move(lanes[index], roi, lanes[index]["direction"])
        self.replace(lanes=lanes)

    def use_model(self, path: Path, labels: list[str]) -> None:
        """What was set for the last model does not carry over, but routes from labels that this one has do."""
        routes = {route: to for route, to in self._routes.items() if {route, route.rpartition("/")[0]} & {*labels}}
        confidence = {key: value for key, value in self.settings.get("confidence", {}).items() if key != "accept_from"}
        self.replace(model=str(path), model_details=None, routes=routes, confidence=confidence or None)

    def save(self) -> None:
        self._take_up_edits_to_the_file()
        if (config := self.config) is None:
            raise InputError("There is no lane yet, so there is nothing to save.")
        # It is the main product that has been taught. The guesses go first, so that a power cut cannot lose them.
        self.home.change(
            product=None,
            guessed_mm_per_pixel=config.camera.mm_per_pixel if self.scale_is_guessed else None,
            guessed_gates_mm={
                lane.name: lane.gate_distance_mm for lane in config.lanes if lane.name in self.guessed_gates
            },
        )
        save_config(self.home.config, config, self.home / "backups")
        forget_baselines(self.home)
        self._as_found, self.problem = self.settings, None

    def _take_up_edits_to_the_file(self) -> None:
        path, found, own = self.home.config, self._as_found, self.settings
        try:
            on_disk = settings_of(load_config(path).config, path)
        except InputError:
            return  # the save keeps it among the backups
        edited = {key: on_disk.get(key) for key in {*on_disk, *found} if on_disk.get(key) != found.get(key)}
        if clashes := [key for key, value in edited.items() if own.get(key) not in (value, found.get(key))]:
            raise InputError(f"'{clashes[0]}' has been changed both here and in {path}. Undo the one in the file.")
        self.replace(**edited)

    def _resize(self, size: tuple[int, int] | None) -> None:
        """Another mode may show another stretch of belt, so what was measured is a guess again."""
        camera, lanes = self.settings["camera"], self.settings["lanes"]
        before = camera.get("size") or size
        if size and before and tuple(before) != size:
            lanes = [lane | {"roi": lane_edits.scaled(lane["roi"], before, size)} for lane in lanes]
            camera = camera | {"mm_per_pixel": round(self.camera.mm_per_pixel * before[0] / size[0], 4)}
            self.scale_is_guessed, self.guessed_gates = True, {lane["name"] for lane in lanes}
        self.replace(camera=camera | {"size": size}, lanes=lanes)

    def _move(self, lane: Settings, roi: dict[str, int], direction: str) -> None:
        if not lane_edits.move(lane, roi, direction, self.camera.mm_per_pixel):
            self.guessed_gates.add(lane["name"])

    def _new_lane(self, others: list[Settings], roi: dict[str, int], direction: str) -> Settings:
        lane = lane_edits.new_lane(self.settings, others, roi, direction)
        self.guessed_gates.add(lane["name"])
        return lane
