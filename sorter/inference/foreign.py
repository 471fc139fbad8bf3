"""Work out how to use a model that `sorter-train` did not make. What the file does not show is asked for."""

import ast
import json
import re
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from sorter.config.schema import InputRange, ModelDetails, Output
from sorter.errors import InputError
from sorter.files import MOST_LABEL_BYTES, read_labels
from sorter.inference.network import INPUT_VALUES, RETRAIN, Network
from sorter.inference.tflite_metadata import TfliteMetadata, tflite_metadata

SPAN_TOLERANCE = 0.02
_METADATA = {"metadata.json": json.loads, "temp_meta.txt": ast.literal_eval, "meta.txt": ast.literal_eval}
# Not ImageNet's: one common converter calibrates on that range whatever the network takes.
_TELLING_RANGES: tuple[InputRange, ...] = ("0..255", "0..1", "-1..1")
_STRIDES = (8, 16, 32)
_ANCHORS_A_CELL = 3  # in classic YOLOv5


def foreign_card(path: Path, content: bytes, archive: zipfile.ZipFile | None, details: ModelDetails) -> dict[str, Any]:
    """The fields of its card."""
    network, metadata = Network(str(path), content), _metadata(path, archive)
    output = details.output or _output(path, content, network, metadata)
    count, described = class_count(network, output), _described(path, content)
    inside = metadata.get("names") or _packed_labels(path, archive, described)
    listed, numbered = ({}, False) if inside else _listed_labels(path, count, is_needed=not details.labels)
    is_detector = output not in ("logits", "probabilities")
    # Teachable Machine's exports are all alike in these three things.
    is_teachable = numbered and network.size == (224, 224) and re.search(r"sequential_\d+_input", network.input_name)
    known: InputRange | None = "0..1" if metadata or is_detector else "-1..1" if is_teachable else None
    return {
        "labels": _labels(path, inside or details.labels or listed, count),
        "input_range": details.input or _stated_range(path, described) or known or _input_range(path, network),
        "output": output,
        "framing": "crop" if metadata or is_teachable else "stretch",
    }


def class_count(network: Network, output: Output) -> int | None:
    """None if the layout does not tell."""
    match output:
        case "yolov5":
            return network.output_shape[-1] - 5
        case "yolov8":
            return min(network.output_shape[1:], key=lambda side: (side == _cells(network), side)) - 4
        case "nms-free":
            return None
    return max(network.output_length, 2)  # a single output is the chance of the second label


def _cells(network: Network) -> int:
    return sum(-(-network.size[0] // stride) * -(-network.size[1] // stride) for stride in _STRIDES)


def _metadata(path: Path, archive: zipfile.ZipFile | None) -> dict[str, Any]:
    """What Ultralytics appends to its exports."""
    for name, parse in _METADATA.items():
        if archive and name in archive.namelist():
            try:
                with archive.open(name) as file:
                    return dict(parse(file.read(MOST_LABEL_BYTES).decode()))  # type: ignore[operator]
            except (ValueError, TypeError, SyntaxError, RecursionError, zipfile.BadZipFile) as error:
                raise InputError(f"The model {path} has a damaged {name} inside.") from error
    return {}


def _described(path: Path, content: bytes) -> TfliteMetadata:
    try:
        return tflite_metadata(content)
    except ValueError as error:
        raise InputError(f"The model {path} has damaged TFLite metadata inside.") from error


def _packed_labels(path: Path, archive: zipfile.ZipFile | None, described: TfliteMetadata) -> list[str]:
    packed = archive.namelist() if archive else []
    name = described.labels_file or "labels.txt"
    if described.labels_file and name not in packed:
        raise InputError(f"The model {path} is cut off: its labels, {name}, are missing from its end.")
    if not archive or name not in packed:
        return []
    try:
        with archive.open(name) as file:
            lines = file.read(MOST_LABEL_BYTES).decode("utf-8-sig").rstrip().splitlines()
    except (ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"The model {path} has a damaged {name} inside.") from error
    # These cannot be edited, and ImageNet's own list has two cranes.
    labels: dict[str, None] = {}
    for number, line in enumerate(map(str.strip, lines)):
        labels[f"{line} {number}".strip() if line in labels or not line else line] = None
    return list(labels)


def _output(path: Path, content: bytes, network: Network, metadata: dict[str, Any]) -> Output:
    shape, task = network.output_shape, metadata.get("task")
    if task not in (None, "detect", "classify"):
        raise InputError(f"The model {path} is for the task '{task}'. Only detectors and classifiers can sort.")
    if network.output_length == shape[-1] and task != "detect":
        last = "SOFTMAX" if task else _last_operation(content)
        if last == "SOFTMAX" or (last == "LOGISTIC" and shape[-1] == 1):
            return "probabilities"
        if last in ("FULLY_CONNECTED", "CONV_2D"):
            return "logits"
        raise InputError(
            _question(path, f"what its output is, which ends in {last}", "output", "logits, probabilities")
        )
    if len(shape) != 3:
        like = ", a grid like that of Edge Impulse's FOMO" * (len(shape) == 4)
        raise InputError(
            f"The model {path} is neither a classifier nor a YOLO detector: its output is {shape}{like}. {RETRAIN}"
        )
    if metadata.get("end2end") or metadata.get("args", {}).get("nms"):
        return "nms-free"
    if shape[2] == _cells(network):
        return "yolov8"
    if shape[1] == _ANCHORS_A_CELL * _cells(network) and (shape[2] != 6 or metadata):
        return "yolov5"
    raise InputError(_question(path, f"the layout of its output, {shape}", "output", "yolov5, yolov8, nms-free"))


def _last_operation(content: bytes) -> str:
    from ai_edge_litert import schema_py_generated as schema

    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    model = schema.Model.GetRootAs(content)
    graph = model.Subgraphs(0)
    codes = (model.OperatorCodes(graph.Operators(n).OpcodeIndex()) for n in reversed(range(graph.OperatorsLength())))
    operations = (names.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), "?") for code in codes)
    return next((name for name in operations if name not in ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE")), "?")


def _stated_range(path: Path, described: TfliteMetadata) -> InputRange | None:
    if described.normalization is None:
        return None
    means, deviations = described.normalization
    if {len(means), len(deviations)} <= {1, 3} and all(deviations):
        stated = (INPUT_VALUES["0..255"] - means) / deviations
        for name, values in INPUT_VALUES.items():
            if np.abs(stated - values).max() <= SPAN_TOLERANCE * np.ptp(values):
                return name
    raise InputError(
        f"The model {path} scales pixels with the mean {means} and the deviation {deviations}. "
        f"Export it again with one of these scalings: {', '.join(INPUT_VALUES)}."
    )


def _input_range(path: Path, network: Network) -> InputRange:
    """An integer input was calibrated on real pictures, so what it can hold shows how they were scaled."""
    if span := network.input_span:
        for name in _TELLING_RANGES:
            low, high = INPUT_VALUES[name].min(), INPUT_VALUES[name].max()
            if max(abs(span[0] - low), abs(span[1] - high)) <= SPAN_TOLERANCE * (high - low):
                return name
    choices = "0..255 (it rescales them itself), 0..1, -1..1 (Teachable Machine, MobileNet), imagenet"
    raise InputError(_question(path, "how pixel values were scaled in training", "input", choices))


def _question(path: Path, unknown: str, key: str, choices: str) -> str:
    return (
        f"The model {path} does not say {unknown}. Give `{key}:` under model_details or fallback_details "
        f"in the config, or --{key} to `sorter classify`. Choose from: {choices}."
    )


def _listed_labels(model: Path, count: int | None, is_needed: bool) -> tuple[dict[int, str], bool]:
    """Those of a labels.txt beside the model, and whether each line starts with its number."""
    path = model.with_name("labels.txt")
    try:
        lines = read_labels(path, count) if path.is_file() else []
        if lines and count is not None and len(lines) != count:
            raise InputError(f"{path} has {len(lines)} labels, but the model {model.name} has {count} classes.")
        if repeated := [line for line, times in Counter(lines).items() if times > 1]:
            raise InputError(f"{path} has the label '{repeated[0]}' more than once.")
    except InputError:
        if is_needed:
            raise
        return {}, False
    parts = [line.split(maxsplit=1) for line in lines]
    numbered = bool(lines) and all(len(words) == 2 and words[0] == str(index) for index, words in enumerate(parts))
    return dict(enumerate([words[1] for words in parts] if numbered else lines)), numbered


def _labels(path: Path, names: dict[Any, str] | list[str], count: int | None) -> list[str]:
    """A class with no name goes by its number."""
    by_number = {int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    named = max(by_number, default=-1) + 1
    if count is None and not named:
        raise InputError(f"The model {path} does not say what its classes are. Put a labels.txt beside it.")
    if count is not None and (named > count or 0 < named == len(by_number) < count):
        raise InputError(f"The model {path} has {count} classes, but {named} labels are given for it.")
    return [by_number.get(number, str(number)) for number in range(named if count is None else count)]
