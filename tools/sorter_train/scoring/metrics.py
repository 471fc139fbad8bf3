"""The figures that describe a model, with their 95% intervals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from scipy.stats import binomtest

from sorter_train.scoring.judging import Judged

REPORTED_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
RESAMPLES = 300

Figures = dict[str, Any]


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    @classmethod
    def of(cls, flags: np.ndarray) -> Self:
        return cls(int(flags.sum()), len(flags))

    def figures(self) -> Figures:
        """With Wilson's interval."""
        if not self.total:
            return {"value": None, "interval": None}
        low, high = binomtest(int(self.count), int(self.total)).proportion_ci(method="wilson")
        return {"value": float(self.count / self.total), "interval": [float(low), float(high)]}

    def __str__(self) -> str:
        return with_interval(self.figures())


def with_interval(figure: Figures, form: str = ".1%") -> str:
    if figure["value"] is None:
        return "n/a"
    low, high = figure["interval"]
    return f"{figure['value']:{form}} ({low:{form}} to {high:{form}})"


def figures_of(judged: Judged, routings: list[list[int]]) -> Figures:
    labels, provenance = judged.model.card.labels, judged.model.card.provenance
    matrix = confusion(judged.truth, judged.said, len(labels))
    return {
        "model": judged.model.name,
        "arch": provenance.get("arch"),
        "precision": provenance.get("precision"),
        "size_bytes": len(judged.model.content),
        "latency_ms": judged.latency_ms,
        "accept_from": judged.accept_from,
        "pictures": len(judged.examples),
        "unknown": int((judged.confidence == 0).sum()),
        "accuracy": Share.of(judged.right).figures(),
        **_resampled(judged),
        "labels": labels,
        "confusion": matrix.tolist(),
        "classes": {label: _class_figures(judged, matrix, index) for index, label in enumerate(labels)},
        "thresholds": [row for good in routings for row in _threshold_rows(judged, good)],
        "history": provenance.get("history", []),
    }


# scikit-learn has the next four, but checks its input on each call, which the bootstrap makes hundreds of.
def confusion(truth: np.ndarray, said: np.ndarray, labels: int) -> np.ndarray:
    """A row for each true label, a column for each answer."""
    return np.bincount(truth * labels + said, minlength=labels**2).reshape(labels, labels)


def f1_scores(matrix: np.ndarray) -> np.ndarray:
    return 2 * matrix.diagonal() / np.maximum(matrix.sum(axis=0) + matrix.sum(axis=1), 1)


def macro_f1(matrix: np.ndarray) -> float:
    return float(f1_scores(matrix)[matrix.sum(axis=0) + matrix.sum(axis=1) > 0].mean())


def kappa(matrix: np.ndarray) -> float:
    by_chance = matrix.sum(axis=0) @ matrix.sum(axis=1) / matrix.sum() ** 2
    return float((matrix.trace() / matrix.sum() - by_chance) / (1 - by_chance)) if by_chance < 1 else 0.0


def mcnemar(only_first_right: int, only_second_right: int) -> Figures:
    """The statistic has the continuity correction; the p-value is exact, so it also holds for few disagreements."""
    disagreements = only_first_right + only_second_right
    return {
        "only_first_right": only_first_right,
        "only_second_right": only_second_right,
        "chi_squared": max(abs(only_first_right - only_second_right) - 1, 0) ** 2 / max(disagreements, 1),
        "p_value": float(binomtest(only_first_right, disagreements).pvalue) if disagreements else 1.0,
    }


def roc(judged: Judged, label: int) -> tuple[np.ndarray, np.ndarray] | None:
    """False and true positive rates for one label against the rest, if both occur."""
    from sklearn.metrics import roc_curve

    is_label = judged.truth == label
    return roc_curve(is_label, judged.chances[:, label])[:2] if 0 < is_label.sum() < len(is_label) else None


def _class_figures(judged: Judged, matrix: np.ndarray, label: int) -> Figures:
    from sklearn.metrics import auc

    curve = roc(judged, label)
    return {
        "pictures": int(matrix[label].sum()),
        "precision": Share(matrix[label, label], matrix[:, label].sum()).figures(),
        "recall": Share(matrix[label, label], matrix[label].sum()).figures(),
        "f1": float(f1_scores(matrix)[label]),
        "roc_auc": curve and float(auc(*curve)),
    }


def _resampled(judged: Judged) -> Figures:
    """Figures whose intervals come from a bootstrap."""
    truth, said, labels = judged.truth, judged.said, judged.logits.shape[1]
    losses = -log_softmax(judged.logits, axis=1)[np.arange(len(truth)), truth]

    def measured(rows: np.ndarray) -> tuple[float, float, float]:
        matrix = confusion(truth[rows], said[rows], labels)
        return macro_f1(matrix), kappa(matrix), float(losses[rows].mean())

    rng = np.random.default_rng(0)
    samples = [measured(rng.integers(len(truth), size=len(truth))) for _ in range(RESAMPLES)]
    intervals = np.quantile(samples, [0.025, 0.975], axis=0).T.tolist()
    named = zip(("macro_f1", "kappa", "log_loss"), measured(np.arange(len(truth))), intervals, strict=True)
    return {name: {"value": value, "interval": interval} for name, value, interval in named}


def _threshold_rows(judged: Judged, good: list[int]) -> list[Figures]:
    at = judged.tradeoff(good, np.array(sorted({*REPORTED_THRESHOLDS, judged.accept_from})))
    return [
        {
            "accepting": [judged.model.card.labels[index] for index in good],
            "accept_from": float(threshold),
            "purity": Share(sound, sound + defective).figures(),
            "yield": Share(sound, at.good).figures(),
            "defects_passed": Share(defective, at.defects).figures(),
        }
        for threshold, sound, defective in zip(at.thresholds, at.good_accepted, at.defects_accepted, strict=True)
    ]
