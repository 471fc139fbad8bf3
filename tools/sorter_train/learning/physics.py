"""The physics-informed method: a line from the red/green index to ripeness, and a loss for straying from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sorter.errors import InputError
from sorter.files import normal_name


@dataclass(frozen=True)
class Line:
    ranks: np.ndarray  # each label's place in the order of ripeness
    slope: float
    intercept: float
    r_squared: float

    def rank_at(self, index: np.ndarray) -> np.ndarray:
        return np.clip(np.round(self.slope * index + self.intercept), 0, len(self.ranks) - 1).astype(np.float32)


def fitted_line(index: np.ndarray, truth: np.ndarray, labels: list[str], order: list[str]) -> Line:
    """Least squares. Without an order, labels are ranked by their mean index."""
    order = [normal_name(label) for label in order]
    if order and sorted(order) != sorted(labels):
        raise InputError(f"--order must name each label once: {', '.join(labels)}.")
    places = [order.index(label) for label in labels] if order else np.bincount(truth, index) / np.bincount(truth)
    ranks = np.argsort(np.argsort(places)).astype(np.float32)
    terms, wanted = np.column_stack([index, np.ones(len(index))]), ranks[truth]
    solution = np.linalg.lstsq(terms, wanted, rcond=None)[0]
    slope, intercept = solution.tolist()
    return Line(ranks, slope, intercept, float(1 - np.var(wanted - terms @ solution) / np.var(wanted)))


def physics_losses(chances: Any, ranks: np.ndarray, line_ranks: Any) -> Any:
    """For each picture, the squared distance from the expected rank to the line's. For arrays and tensors alike."""
    return ((chances @ ranks[:, None])[:, 0] - line_ranks) ** 2
