"""Read a config file, with errors that point at the line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from sorter.config.checks import KeyPath, Problem, contradictions
from sorter.config.schema import Config
from sorter.errors import InputError, suggestion
from sorter.files import normal_name, read_bytes

MOST_BYTES = 256 * 1024
MOST_VALUES = 20_000  # aliases can multiply a small file
MOST_DEPTH = 12


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    config: Config
    lines: dict[KeyPath, int]

    def refuse(self, problems: Iterable[Problem]) -> None:
        """Raise the first of these problems, if there is one."""
        for problem in problems:
            raise _located(self.path, self.lines, problem)


def load_config(path: Path) -> ConfigFile:
    reader = _Reader(path)
    values = reader.read()
    try:
        config = Config.model_validate(values, context={"folder": path.absolute().parent})
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        cause = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise _located(path, reader.lines, (cause["loc"], _explained(cause))) from error
    file = ConfigFile(path, config, reader.lines)
    file.refuse(contradictions(config))
    return file


def section_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, alone or in a list."""
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if hasattr(kind, "model_fields")), None)


class _Reader:
    """Leaves every scalar as text for the schema to type, so that a label such as `no` or `1` stays a label."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[KeyPath, int] = {}
        self._values = 0

    def read(self) -> dict[str, Any]:
        try:
            root = yaml.compose(read_bytes(self.path, "config", MOST_BYTES), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
            raise InputError(f"{self.path}, line {line}: this is not valid YAML: {error.problem}.{hint}") from error
        except yaml.YAMLError as error:
            raise InputError(f"{self.path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
        except RecursionError as error:
            raise InputError(f"{self.path} is nested too deeply to be a config.") from error
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{self.path} holds no settings. It needs at least 'camera:' and 'lanes:'.")
        return self._mapping(root, (), 0)

    def _value(self, node: yaml.Node, where: KeyPath, depth: int) -> Any:
        self._values += 1
        if self._values > MOST_VALUES or depth > MOST_DEPTH:
            raise InputError(f"{self.path} is too large or too deeply nested to be a config.")
        self.lines.setdefault(where, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, where, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(child, (*where, index), depth + 1) for index, child in enumerate(node.value)]
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, where: KeyPath, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = normal_name(str(key_node.value)), key_node.start_mark.line + 1
            if key in own:
                first = self.lines[*where, key]
                raise InputError(f"{self.path}, line {line}: the key '{key}' is repeated; it is also on line {first}.")
            self.lines[*where, key] = line
            own[key] = self._value(value_node, (*where, key), depth + 1)
        merged = own.pop("<<", [])
        for inherited in merged if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise _located(self.path, self.lines, ((*where, "<<"), "only a group of keys can be merged."))
            own = inherited | own
        return {key: value for key, value in own.items() if value is not None}


def _explained(detail: Mapping[str, Any]) -> str:
    *parents, key = detail["loc"]
    if detail["type"] == "extra_forbidden":
        section: Any = Config
        for parent in parents:
            if isinstance(parent, str):
                section = section_in(section.model_fields[parent].annotation)
        return f"unknown key '{key}'. {suggestion(key, section.model_fields)}"
    if detail["type"] == "missing":
        return "this is required, but missing."
    if detail["type"] in ("model_type", "dict_type"):
        return "this should be a group of 'key: value' entries."
    given = detail["input"]
    message = detail["msg"].replace("Input should", "this should").replace("tuple", "list").partition(", unable")[0]
    if not isinstance(given, str):
        return f"{message}."
    return f"{message}, not '{given}'." + (" Write decimals with a point." if "," in given else "")


def _located(path: Path, lines: dict[KeyPath, int], problem: Problem) -> InputError:
    where, message = problem
    line = next((lines[where[:end]] for end in range(len(where), 0, -1) if where[:end] in lines), None)
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where).lstrip(".")
    return InputError(f"{path}{f', line {line}' if line else ''}: {key}: {message}")
