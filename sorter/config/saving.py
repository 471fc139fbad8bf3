"""Save a config: checked, atomically, and with a copy of the old one."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sorter.config.checks import KeyPath, contradictions
from sorter.config.loading import MOST_BYTES, first_problem, key_name, load_config
from sorter.config.schema import NAMED_SOURCES, Config
from sorter.errors import InputError
from sorter.files import made_folder, read_bytes, write_whole

Settings = dict[str, Any]


class SettingsError(InputError):
    def __init__(self, where: KeyPath, message: str) -> None:
        super().__init__(f"{key_name(where)}: {message}")
        self.where = where


def settings_of(config: Config, path: Path) -> Settings:
    """What a file at this path would state, with the paths of nearby files relative to it."""
    folder = path.absolute().parent

    def plain(value: Any) -> Any:
        if isinstance(value, Path):
            is_near = value not in NAMED_SOURCES and Path(os.path.normpath(value)).is_relative_to(folder.parent)
            return Path(os.path.relpath(value, folder)).as_posix() if is_near and folder.parent.name else str(value)
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items() if inner is not None}
        if isinstance(value, list | tuple):
            return [plain(inner) for inner in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return plain(config.model_dump(exclude_unset=True))


def config_from(settings: Settings, path: Path) -> Config:
    try:
        config = Config.model_validate(settings, context={"folder": path.absolute().parent})
        problem = next(contradictions(config), None)
    except ValidationError as error:
        problem = first_problem(Config, error)
    if problem:
        raise SettingsError(*problem)
    return config


def save_config(path: Path, config: Config, backups: Path, based_on: bytes | None = None) -> None:
    """The old file goes to `backups` first. Comments come from `based_on`, or else from the old file."""
    old = read_bytes(path, "config", MOST_BYTES) if path.exists() else None
    content = _rewritten(path, based_on or old or b"", settings_of(config, path))
    if old is not None and old != content:
        numbers = [int(kept.stem) for kept in made_folder(backups).glob("*.yaml") if kept.stem.isdecimal()]
        write_whole(backups / f"{max(numbers, default=0) + 1:04d}.yaml", old)
    write_whole(path.resolve(), content)


def _rewritten(path: Path, old: bytes, wanted: Settings) -> bytes:
    from sorter.config.rewriting import rewritings  # its YAML library is needed for nothing else

    before: Settings = {}
    with suppress(InputError):
        before = settings_of(load_config(path, old).config, path)
    for content in rewritings(old, before, wanted):
        with suppress(InputError):
            if settings_of(load_config(path, content).config, path) == wanted:
                return content
    raise InputError(f"These settings cannot be written into {path}. Move that file away, and save again.")
