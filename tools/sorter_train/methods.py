"""What `--method` names: method files, their variants and single settings, laid over each other to make a recipe."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sorter.errors import InputError, suggestion
from sorter.files import read_bytes
from sorter.shipped import ROOT
from sorter_train.learning.augmentation import AUGMENTATIONS
from sorter_train.networks.architectures import ARCHITECTURES
from sorter_train.networks.pretrained import Backbone
from sorter_train.recipes import Recipe

Settings = dict[str, Any]

METHODS = ROOT / "config" / "methods"
DEFAULT = "default"
MOST_BYTES = 64 * 1024


class Span(BaseModel):
    """Where `tune` looks for a number."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low is at most high, and above 0 on a log scale")
        return self


Search = dict[str, Span | Annotated[list[str | int | float], Field(min_length=1)]]


class MethodFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    settings: Settings = {}
    variants: dict[str, Settings] = {}
    search: Search = {}


@dataclass(frozen=True)
class Method:
    name: str
    settings: Settings
    search: Search
    variants: list[str]

    def recipe(self, flags: Settings | None = None) -> Recipe:
        flags = flags or {}
        # Asking for one way of scoring replaces the method's.
        scoring = {"folds": None, "repeats": None} if {"folds", "repeats"} & set(flags) else {}
        settings = self.settings | scoring | flags
        arch = _one_of("network", settings.get("arch", "compact"), ARCHITECTURES)
        try:
            recipe = Recipe.model_validate(ARCHITECTURES[arch].settings | settings)
        except ValidationError as error:
            detail = error.errors()[0]
            key = _one_of("setting", detail["loc"][0], Recipe.model_fields)
            raise InputError(f"{key}: {detail['msg'].replace('Input', 'this')}, not {settings[key]!r:.40}.") from error
        _one_of("augmentation", recipe.augment, AUGMENTATIONS)
        _check_together(recipe)
        return recipe


def method_named(name: str) -> Method:
    """Terms joined by `+`, of which later ones win. Each is NAME[:VARIANT...], a .yaml file or KEY=VALUE."""
    settings: Settings = {}
    search: Search = {}
    variants: list[str] = []
    for term in [name] if os.path.isfile(name) else name.split("+"):  # noqa: PTH113 (Path's raises on long text)
        if "=" in term and ".yaml" not in term:
            settings |= setting_in(term)
        elif term != DEFAULT:
            stem, suffix, chosen = term.rpartition(".yaml") if ".yaml" in term else term.partition(":")
            file = _read(Path(stem + suffix) if suffix == ".yaml" else _shipped(stem))
            settings, search, variants = settings | file.settings, file.search or search, list(file.variants)
            for variant in filter(None, chosen.split(":")):
                settings |= file.variants[_one_of(f"variant of {stem}", variant, file.variants)]
    return Method(name, settings, search, variants)


def overrides(pairs: list[str] | None, **flags: Any) -> Settings:
    """The flags that were given, over each --set."""
    settings = {key: value for pair in pairs or [] for key, value in setting_in(pair).items()}
    return settings | {key: value for key, value in flags.items() if value is not None}


def setting_in(text: str) -> Settings:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"A setting is KEY=VALUE, such as batch=16; '{text}' is not.")
    return {key: None if value == "null" else value}


def _shipped(name: str) -> Path:
    names = [DEFAULT, *sorted(path.stem for path in METHODS.glob("*.yaml"))]
    if name == DEFAULT:
        raise InputError(f"The method '{DEFAULT}' has no variants. Change a setting as in '{DEFAULT}+batch=16'.")
    return METHODS / f"{_one_of('method', name, names)}.yaml"


def _read(path: Path) -> MethodFile:
    try:
        return MethodFile.model_validate(yaml.safe_load(read_bytes(path, "method", MOST_BYTES)))
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"The method {path} is not valid YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        detail = error.errors()[0]
        where = ".".join(map(str, detail["loc"][:2])) or "its top"
        raise InputError(
            f"The method {path} is wrong at {where}: {detail['msg']}. A method holds settings, variants and search."
        ) from error


def _one_of(kind: str, name: Any, choices: Any) -> str:
    if not isinstance(name, str) or name not in choices:
        name = str(name)[:60] if isinstance(name, str | int | float) else type(name).__name__
        raise InputError(f"There is no {kind} '{name}'. {suggestion(name, choices)}")
    return name


def _check_together(recipe: Recipe) -> None:
    body = ARCHITECTURES[recipe.arch].body
    if isinstance(body, Backbone):
        if recipe.side_px < body.least_side_px:
            raise InputError(f"{recipe.arch} needs a --size of at least {body.least_side_px}.")
    elif recipe.weights or recipe.tuned_layers:
        option = "--weights" if recipe.weights else "tuned_layers"
        raise InputError(f"{option} is for a pretrained --arch; '{recipe.arch}' is trained from scratch.")
    if recipe.folds and recipe.repeats:
        raise InputError("Folds and repeats are two ways to score a method. Drop one, as with --set repeats=null.")
