"""Print the config reference as Markdown: `python -m sorter.config.reference`."""

from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from sorter.config.loading import MOST_BYTES, section_in
from sorter.config.schema import MOST_LANES, Config, NamedProduct, Product

_BOUNDS = {"ge": "from", "gt": "over", "le": "to"}
_MEMBERS: dict[object, str] = {list: "[]", dict: ".NAME"}
_INTRODUCTION = f"""\
# Config reference

Generated from the schema by `make docs`. [config/sorter.yaml](../config/sorter.yaml) is a commented example.

The file is YAML in UTF-8, up to {MOST_BYTES // 1024} KiB and {MOST_LANES} lanes. Paths are relative to the file.
Unknown and repeated keys are errors. Names and labels are always text, even `no` or `1`.

| Key | Default | Range | Meaning |
|---|---|---|---|
"""


def reference() -> str:
    return _INTRODUCTION + "".join(_rows(Config, "", set()))


def _rows(section: type[BaseModel], prefix: str, shown: set[type]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if section is NamedProduct and name in Product.model_fields:
            continue
        yield f"| `{prefix}{name}` | {_default(field)} | {_range(field)} | {field.description} |\n"
        if (inner := section_in(field.annotation)) and inner not in shown:
            shown.add(inner)
            yield from _rows(inner, f"{prefix}{name}{_MEMBERS.get(get_origin(field.annotation), '')}.", shown)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default is None or isinstance(field.default, BaseModel | dict):
        return ""
    if isinstance(field.default, bool):
        return f"`{field.default}`".lower()
    return f"`{list(field.default) if isinstance(field.default, tuple) else field.default}`"


def _range(field: FieldInfo) -> str:
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            return ", ".join(f"`{choice}`" for choice in get_args(kind))
    limits = ((word, getattr(rule, bound, None)) for rule in field.metadata for bound, word in _BOUNDS.items())
    return " ".join(f"{word} {limit}" for word, limit in limits if limit is not None)


if __name__ == "__main__":
    print(reference(), end="")
