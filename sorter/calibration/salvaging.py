"""Start a calibration from whatever is sound in a config, and say what was not."""

from pathlib import Path
from typing import Any

from sorter.calibration.lane_edits import new_lane
from sorter.config.loading import Reader, key_name, load_config
from sorter.config.saving import Settings, SettingsError, config_from, settings_of
from sorter.config.schema import Config
from sorter.errors import InputError

MOST_LEFT_OUT = 30


def completed(settings: Settings, path: Path) -> Config:
    """A missing scale or lane is stood in for, so that the rest can be checked."""
    lanes = settings.get("lanes") or [new_lane(settings, [], {"x": 0, "y": 0, "width": 16, "height": 16}, "right")]
    return config_from(settings | {"camera": {"mm_per_pixel": 1} | settings["camera"], "lanes": lanes}, path)


def salvaged(path: Path) -> tuple[str | None, Settings]:
    """What is wrong with the file, if anything, and the settings to start from."""
    blank: Settings = {"camera": {}, "routes": {"good_state": "accept"}, "lanes": []}
    if not path.exists() or not path.stat().st_size:
        return None, blank
    try:
        return None, settings_of(load_config(path).config, path)
    except InputError as error:
        problem, left_out = str(error), list[str]()
    try:
        settings = Reader(path, "config").read()
    except InputError:
        return f"{problem} Unless that is mended, calibration starts from nothing.", blank
    while len(left_out) < MOST_LEFT_OUT:
        settings["camera"] = camera if isinstance(camera := settings.get("camera"), dict) else {}
        try:
            completed(settings, path)
        except SettingsError as error:
            left_out.append(_remove(settings, error.where))
        else:
            return f"{problem} Calibration leaves out: {', '.join(left_out) or 'nothing'}.", settings
    return f"{problem} Unless that is mended, calibration starts from nothing.", blank


def _remove(settings: Settings, where: tuple[str | int, ...]) -> str:
    """The key at fault or, if that is the one missing, what should have held it."""
    holder: Any = settings
    reached: list[tuple[Any, str | int]] = []
    for key in where:
        if not (key in holder if isinstance(holder, dict) else isinstance(holder, list) and key in range(len(holder))):
            break
        reached.append((holder, key))
        holder = holder[key]
    for holder, key in reached[-1:]:
        del holder[key]
    return key_name(where[: len(reached)])
