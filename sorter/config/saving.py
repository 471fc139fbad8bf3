"""Save settings into a config file, changing only the lines that must change."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from sorter.config.checks import contradictions
from sorter.config.loading import MOST_BYTES, first_problem, key_name, load_config
from sorter.config.schema import NAMED_SOURCES, Config
from sorter.errors import InputError
from sorter.files import made_folder, normal_name, read_bytes, write_whole

Settings = dict[str, Any]

_ON_ONE_LINE = ("size", "roi", "bins", "pulse_us")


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
        raise InputError(f"{key_name(problem[0])}: {problem[1]}")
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
    before: Settings = {}
    with suppress(InputError):
        before = settings_of(load_config(path, old).config, path)
    # Lanes may share settings through YAML's aliases; an edit to one must not reach the others.
    for sections_anew in ((), ("lanes",), tuple(wanted)):
        yaml = YAML()
        yaml.indent(sequence=4, offset=2)
        yaml.width, yaml.preserve_quotes = 4096, True
        try:
            document = yaml.load(old.decode("utf-8-sig").replace("\r\n", "\n"))
        except (YAMLError, UnicodeDecodeError):
            document = None
        document = document if isinstance(document, CommentedMap) else CommentedMap()
        for section in sections_anew:
            document[section] = _node(wanted[section], section)
        text = io.StringIO()
        yaml.dump(_merged(document, before, wanted, ""), text)
        with suppress(InputError):
            if settings_of(load_config(path, content := text.getvalue().encode()).config, path) == wanted:
                return content
    raise InputError(f"These settings cannot be written into {path}. Move that file away, and save again.")


def _merged(node: Any, before: Any, after: Any, key: object) -> Any:
    if before == after:
        return node
    if isinstance(node, CommentedMap) and isinstance(after, dict):
        keys = {normal_name(str(own)): own for own in node}
        for name in keys.keys() - map(str, after):
            del node[keys[name]]
        for name, value in after.items():
            own, was = keys.get(str(name), name), before.get(name) if isinstance(before, dict) else None
            if own not in node or was != value:
                node[own] = _merged(node.get(own), was if own in node else None, value, name)
        return node
    if isinstance(node, CommentedSeq) and isinstance(after, list):
        olds = before if isinstance(before, list) else [None] * len(node)
        if key == "lanes" and olds is before and len(after) < len(olds):  # each lane keeps its own comments
            gone = [index for index, lane in enumerate(olds) if all(lane["name"] != kept["name"] for kept in after)]
            for index in reversed(gone[: len(olds) - len(after)]):
                del node[index]
                olds = olds[:index] + olds[index + 1 :]
        del node[len(after) :]
        for index, (was, value) in enumerate(zip(olds[: len(node)], after, strict=False)):
            node[index] = _merged(node[index], was, value, "")
        node.extend(_node(value, "") for value in after[len(node) :])
        return node
    return _node(after, key)


def _node(value: Any, key: object) -> Any:
    node: Any = value
    if isinstance(value, dict):
        node = CommentedMap((name, _node(inner, name)) for name, inner in value.items())
    elif isinstance(value, list):
        node = CommentedSeq(_node(inner, "") for inner in value)
    if node is not value and key in _ON_ONE_LINE:
        node.fa.set_flow_style()
    return node
