"""Score a recipe on several splits: each gets a fit and an export of its own, and is judged on its test part."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import structlog

from sorter.errors import InputError, RunError
from sorter_train.data.dataset import DataSet
from sorter_train.data.grouping import compiled_pattern, named_group
from sorter_train.data.splitting import Split, fold_splits, random_split
from sorter_train.learning.fitting import Plan, fit_split
from sorter_train.recipes import Recipe
from sorter_train.scoring.metrics import Figures, confusion, f1_scores, macro_f1
from sorter_train.scoring.tables import Rows

log = structlog.get_logger()

UNMATCHED = "(no match)"


def labels_to_tell_apart(data: DataSet) -> list[str]:
    if len(data.counts) < 2:
        raise InputError(f"Scoring a method takes pictures of two labels or more; {data.root} has one.")
    return list(data.counts)


def splits_for(data: DataSet, recipe: Recipe, seed: int) -> list[Split]:
    if recipe.folds or recipe.repeats:
        labels_to_tell_apart(data)
    if recipe.folds:
        return fold_splits(data.examples, recipe.folds, seed)
    return [random_split(data.examples, seed + n, recipe.repeat_test_share) for n in range(recipe.repeats or 0)]


class Scorer:
    def __init__(self, data: DataSet, lighting: str | None) -> None:
        self._data, self._labels = data, list(data.counts)
        self._lighting = compiled_pattern(lighting, [example.entry.path for example in data.examples], "--lighting")

    def run(self, name: str, parts: Split, plan: Plan, seed: int) -> Figures:
        fitted = fit_split(self._data, self._labels, parts, replace(plan, seed=seed))
        if fitted.interrupted or not fitted.test:
            raise RunError("Stopped before every split was scored.")
        truth, said, facts = fitted.test.truth, fitted.test.said, fitted.model.card.provenance
        figures = self._scores(truth, said) | {key: facts[key] for key in ("seed", "arch", "epochs", "precision")}
        log.info(f"{name}, seed {seed}: {figures['accuracy']:.1%} right")
        if self._lighting:
            groups = np.array([named_group(self._lighting, one.entry.path) or UNMATCHED for one in parts.test])
            lit = {group: self._scores(truth[groups == group], said[groups == group]) for group in sorted(set(groups))}
            figures["lighting"] = lit
        return figures | {"trained_on": len(parts.training), "latency_ms": fitted.test.latency_ms}

    def _scores(self, truth: np.ndarray, said: np.ndarray) -> Figures:
        matrix = confusion(truth, said, len(self._labels))
        precision, recall = (matrix.diagonal() / np.maximum(matrix.sum(axis=axis), 1) for axis in (0, 1))
        classes = {
            label: {"precision": precision[index], "recall": recall[index], "f1": f1_scores(matrix)[index]}
            for index, label in enumerate(self._labels)
            if matrix[index].any()
        }
        accuracy = float((truth == said).mean())
        return {"pictures": len(truth), "accuracy": accuracy, "macro_f1": macro_f1(matrix), "classes": classes}


def run_tables(runs: dict[str, list[Figures]]) -> Iterator[tuple[str, Rows]]:
    yield from _tables("Mean and standard deviation", runs)
    for group in sorted({group for own in runs.values() for run in own for group in run.get("lighting", {})}):
        lit = {name: [run["lighting"][group] for run in own if group in run["lighting"]] for name, own in runs.items()}
        yield from _tables(f"Lighting {group}", lit)


def _tables(title: str, runs: dict[str, list[Figures]]) -> Iterator[tuple[str, Rows]]:
    overall = [["", "runs", "test pictures", "accuracy", "macro F1"]]
    by_label = [["", "label", "precision", "recall", "F1"]]
    for name, own in runs.items():
        pictures = np.mean([run["pictures"] for run in own])
        overall.append([name, str(len(own)), f"{pictures:,.0f}", _spread(own, "accuracy"), _spread(own, "macro_f1")])
        for label in sorted({label for run in own for label in run["classes"]}):
            scores = [run["classes"][label] for run in own if label in run["classes"]]
            by_label.append([name, label, *(_spread(scores, key) for key in ("precision", "recall", "f1"))])
    yield title, overall
    yield f"{title}, by label", by_label


def _spread(runs: list[Figures], key: str) -> str:
    values = [run[key] for run in runs]
    return f"{np.mean(values):.3f}" + (f" +/- {np.std(values, ddof=1):.3f}" if len(values) > 1 else "")
