"""Read a config file, with errors that point at the line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from sorter.config.checks import KeyPath, Problem, contradictions
from sorter.config.schema import Config
from sorter.config.slips import bare_entry, odd_space, tab
from sorter.errors import InputError, suggestion
from sorter.files import normal_name, read_bytes

MOST_BYTES = 256 * 1024
MOST_VALUES = 20_000  # aliases can multiply a small file
MOST_DEPTH = 12

Settings = TypeVar("Settings", bound=BaseModel)


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    config: Config
    lines: dict[KeyPath, int]
    content: bytes = b""

    def refuse(self, problems: Iterable[Problem]) -> None:
        """Raise the first of these problems, if there is one."""
        for problem in problems:
            raise _located(self.path, self.lines, problem)


def load_config(path: Path, content: bytes | None = None) -> ConfigFile:
    """`content` is judged in place of the file's, before it is saved there."""
    content = read_bytes(path, "config", MOST_BYTES) if content is None else content
    file = ConfigFile(path, *load_settings(path, Config, "config", content), content)
    file.refuse(contradictions(file.config))
    return file


def load_settings(
    path: Path, schema: type[Settings], what: str, content: bytes | None = None
) -> tuple[Settings, dict[KeyPath, int]]:
    """With the line of each key."""
    reader = Reader(path, what)
    values = reader.read(content)
    try:
        return schema.model_validate(values, context={"folder": path.absolute().parent}), reader.lines
    except ValidationError as error:
        raise _located(path, reader.lines, first_problem(schema, error)) from error


def first_problem(schema: type[BaseModel], error: ValidationError) -> Problem:
    # A misspelt key also leaves the right one missing; the misspelling is the cause.
    cause = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    return cause["loc"], _explained(schema, cause)


def key_name(where: KeyPath) -> str:
    return "".join(
        f"[{part}]" if isinstance(part, int) else f".{part}" for part in where if part not in ("", "[key]")
    ).lstrip(".")


def section_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, alone, in a list or by name."""
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if hasattr(kind, "model_fields")), None)


class Reader:
    """Leaves every scalar as text for the schema to type, so that a label such as `no` or `1` stays a label."""

    def __init__(self, path: Path, what: str) -> None:
        self.path, self._what = path, what
        self.lines: dict[KeyPath, int] = {}
        self._values, self._text = 0, ""

    def read(self, content: bytes | None = None) -> dict[str, Any]:
        content = read_bytes(self.path, self._what, MOST_BYTES) if content is None else content
        try:
            loader = yaml.SafeLoader(content)
            self._text = loader.buffer  # as the library decoded it
            if slip := odd_space(self._text):
                raise self._refusal(*slip)
            root = loader.get_single_node()
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            slip = tab(self._text, line) or (line, f"this is not valid YAML: {error.problem}.")
            raise self._refusal(*slip) from error
        except yaml.reader.ReaderError as error:
            if error.encoding == "unicode" and error.character:
                line = content.count(b"\n", 0, content.find(chr(error.character).encode())) + 1
                raise self._refusal(line, f"this line has the control character {error.character:#04x}.") from error
            raise InputError(f"{self.path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
        except RecursionError as error:
            raise InputError(f"{self.path} is nested too deeply to be a {self._what}.") from error
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{self.path} holds no settings. A {self._what} is made of 'key: value' lines.")
        return self._mapping(root, (), 0)

    def _refusal(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def _value(self, node: yaml.Node, where: KeyPath, depth: int) -> Any:
        self._values += 1
        if self._values > MOST_VALUES or depth > MOST_DEPTH:
            raise InputError(f"{self.path} is too large or too deeply nested to be a {self._what}.")
        self.lines.setdefault(where, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, where, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(child, (*where, index), depth + 1) for index, child in enumerate(node.value)]
        if node.tag.endswith(":null"):
            return None
        return node.value if getattr(node, "style", None) else node.value.strip()  # YAML leaves no-break spaces on

    def _mapping(self, node: yaml.MappingNode, where: KeyPath, depth: int) -> dict[str, Any]:
        if slip := bare_entry(self._text, node):
            raise self._refusal(*slip)
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = normal_name(str(key_node.value)), key_node.start_mark.line + 1
            if key in own:
                first = self.lines[*where, key]
                raise self._refusal(line, f"the key '{key}' is repeated; it is also on line {first}.")
            self.lines[*where, key] = line
            own[key] = self._value(value_node, (*where, key), depth + 1)
        merged = own.pop("<<", [])
        for inherited in merged if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise _located(self.path, self.lines, ((*where, "<<"), "only a group of keys can be merged."))
            own = inherited | own
        return {key: value for key, value in own.items() if value is not None}


def _explained(section: Any, detail: Mapping[str, Any]) -> str:
    *parents, key = detail["loc"]
    if detail["type"] == "extra_forbidden":
        for parent in parents:  # list positions and users' own names lead to no new section
            if field := section.model_fields.get(parent):
                section = section_in(field.annotation) or section
        return f"unknown key '{key}'. {suggestion(key, section.model_fields)}"
    if detail["type"] == "missing":
        return "this is required, but missing."
    if detail["type"] in ("model_type", "dict_type"):
        return "this should be a group of 'key: value' entries."
    given = detail["input"]
    message = (
        detail["msg"]
        .removeprefix("Value error, ")
        .replace("Input should", "this should")
        .replace("tuple", "list")
        .partition(", unable")[0]
    )
    if not isinstance(given, str):
        return f"{message}."
    return f"{message}, not '{given}'." + (" Write decimals with a point." if "," in given else "")


def _located(path: Path, lines: dict[KeyPath, int], problem: Problem) -> InputError:
    where, message = problem
    line = next((lines[where[:end]] for end in range(len(where), 0, -1) if where[:end] in lines), None)
    return InputError(f"{path}{f', line {line}' if line else ''}: {key_name(where)}: {message}")
