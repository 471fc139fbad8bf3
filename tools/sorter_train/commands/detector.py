"""`sorter-train detector`: from boxed pictures to a model file, and how good that file is."""

import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

from sorter.cli.terminal import results
from sorter.errors import InputError
from sorter.files import check_outputs
from sorter.inference.model_file import ModelCard, ModelFile
from sorter_train.commands.announcing import threshold_lines, written
from sorter_train.data.layouts import unpacked
from sorter_train.detectors.boxed import BoxedData, boxed_data, staged
from sorter_train.detectors.scoring import DISCARD_BELOW, Scored, scored
from sorter_train.detectors.training import DETECTORS, Lesson, exported, train
from sorter_train.scoring.threshold import THRESHOLDS, Goal, Tradeoff, recommended, routings
from sorter_train.yolo_library import starting_network

FLOAT, INT8 = "float32", "int8 weights"
MOST_LOST = 0.01  # by int8, of mAP50 or of F1


def run_detector(folder: Path, out: Path, lesson: Lesson, goal: Goal, good: list[str], group_by: str | None) -> None:
    if sys.platform != "darwin" and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise InputError("Ultralytics exports detectors only on x86-64 Linux and on macOS. Train on one of those.")
    check_outputs([out], [folder, lesson.weights])
    with unpacked(folder) as root:
        _teach(boxed_data(root, group_by, lesson.seed), out, lesson, goal, good)


def _teach(data: BoxedData, out: Path, lesson: Lesson, goal: Goal, good: list[str]) -> None:
    check_outputs([out], [picture.path for picture in data.training + data.validation if picture.path.name == out.name])
    routes = routings(data.labels, good)
    network, started_from = starting_network(lesson.arch, DETECTORS[lesson.arch], lesson.weights, "detect")
    card = ModelCard(labels=data.labels, input_range="0..1", output="yolov8")
    with tempfile.TemporaryDirectory() as workshop:
        data_yaml, shape = staged(data, Path(workshop), lesson.side_px)
        weights, epochs = train(network, data_yaml, lesson)
        files = {name: exported(weights, shape, name == INT8) for name in (FLOAT, INT8)}
    scores = {name: scored(ModelFile.of(content, card), data.validation) for name, content in files.items()}
    precision = INT8 if int8_is_as_good(scores[INT8], scores[FLOAT]) else FLOAT
    accept_from, goal_met = chosen_threshold([scores[precision].tradeoff(route) for route in routes], goal)

    provenance = {
        "made_by": f"sorter-train {version('sorter')}",
        "arch": lesson.arch,
        "precision": precision,
        "started_from": started_from,
        "epochs": epochs,
        "seed": lesson.seed,
        "pictures": data.counts,
        "good": good,
        "goal": str(goal),
    }
    model = ModelFile.of(
        files[precision], card.model_copy(update={"accept_from": accept_from, "provenance": provenance})
    )
    out = written(model, out, interrupted=epochs < lesson.epochs)
    remedy = "Add pictures or --epochs, or start from pretrained --weights."
    lines = [
        f"Wrote {out}: {lesson.arch} at {shape[1]}x{shape[0]}, {precision}, {len(model.content) / 1000:,.0f} kB, "
        f"{scores[precision].latency_ms:.1f} ms a frame on this computer.",
        f"Trained for {epochs} of {lesson.epochs} epochs on {len(data.training):,} pictures, "
        f"from {started_from or 'nothing'}.",
        *_figures(model, data, scores, precision),
        *threshold_lines(model, goal_met, routes, scores[precision].tradeoff, remedy),
    ]
    results().print("\n".join(lines), soft_wrap=True)


def chosen_threshold(tradeoffs: list[Tradeoff], goal: Goal) -> tuple[float, bool]:
    """A detector's confidence also falls with a loose box, so strictness that stops no defect only costs yield."""
    strict, goal_met = recommended(tradeoffs, goal)
    passed = np.sum([one.defects_accepted for one in tradeoffs], axis=0)
    return float(THRESHOLDS[np.argmax(passed <= passed[np.searchsorted(THRESHOLDS, strict)])]), goal_met


def int8_is_as_good(int8: Scored, exact: Scored) -> bool:
    lost = exact.mean_average_precisions()[0] - int8.mean_average_precisions()[0], exact.f1 - int8.f1
    return max(lost) <= MOST_LOST


def _figures(model: ModelFile, data: BoxedData, scores: dict[str, Scored], precision: str) -> list[str]:
    def line(what: str, of: Scored) -> str:
        map50, map50_95 = of.mean_average_precisions()
        return f"{what}: precision {of.precision}, recall {of.recall}, mAP50 {map50:.3f}, mAP50-95 {map50_95:.3f}."

    other = next(name for name in scores if name != precision)
    lines = [
        f"Precision and recall count boxes from confidence {DISCARD_BELOW:g}.",
        line(f"On {len(data.validation):,} held-out pictures", scores[precision]),
        line(f"The same as {other}", scores[other]),
    ]
    return [*lines, line(f"On {len(data.test):,} test pictures", scored(model, data.test))] if data.test else lines
