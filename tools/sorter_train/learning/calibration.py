"""Scale and shift logits until confidence says how often the network is right, with all labels equally common."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

# With no mistake to go by, the fit would run off to certainty. It stops where the least sure label's typical item
# leads by this much, so that an item must be a third as clear as that to reach 0.99.
WIDEST_TYPICAL_MARGIN = 14.0
# What is believed of offsets before any data. A balanced lesson gives little reason to expect a favoured label.
OFFSET_SPREAD, BALANCED_OFFSET_SPREAD = 1.0, 0.15
BALANCED_RATIO = 2
CLEAR_SHARE_OF_MARGIN = 0.5
MOST_UNCLEAR_SHARE = 0.05
MOST_WRONG_LABELS = 0.2


@dataclass(frozen=True)
class Calibration:
    temperature: float
    offsets: list[float]

    def applied(self, logits: np.ndarray) -> np.ndarray:
        return logits / self.temperature + self.offsets


def balanced_loss(logits: np.ndarray, truth: np.ndarray, wrong_label_share: float = 0.0) -> float:
    """Log loss, each label weighing the same."""
    own = log_softmax(logits, axis=1)[np.arange(len(truth)), truth]
    if wrong_label_share:
        own = np.logaddexp(np.log1p(-wrong_label_share) + own, np.log(wrong_label_share / logits.shape[1]))
    return float(-np.average(own, weights=1 / np.bincount(truth)[truth]))


def seemingly_mislabelled(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Strays from another pour, which would cap every confidence at the share of labels that are right.

    A hard product has items between the labels. Only where there are next to none is a clear mistake the label's.
    """
    margins, typical = _margins(logits, truth)
    said = logits.argmax(axis=1)
    is_clear = margins >= CLEAR_SHARE_OF_MARGIN * typical[said]
    strays = is_clear & (said != truth)
    unclear_share, stray_share = (np.bincount(truth, flags) / np.bincount(truth) for flags in (~is_clear, strays))
    return strays & (unclear_share.max() <= MOST_UNCLEAR_SHARE) & (stray_share.max() <= MOST_WRONG_LABELS)


def calibrated(logits: np.ndarray, truth: np.ndarray, may_shift: bool = True) -> Calibration:
    counts = np.bincount(truth)
    evidence = len(counts) ** 2 / (1 / counts).sum()  # the number of balanced examples that these are worth
    coldest = np.log(max(_margins(logits, truth)[1].min(), 0.05) / WIDEST_TYPICAL_MARGIN)
    temperatures = (coldest, coldest + 10)
    spread = BALANCED_OFFSET_SPREAD if counts.max() < BALANCED_RATIO * counts.min() else OFFSET_SPREAD

    def calibration(values: np.ndarray) -> Calibration:
        return Calibration(float(np.exp(values[0])), values[1:].tolist())

    def warmed(shift: np.ndarray) -> Calibration:
        found = minimize_scalar(lambda log: balanced_loss((logits + shift) / np.exp(log), truth), bounds=temperatures)
        return calibration(np.array([found.x, *shift / np.exp(found.x)]))

    def cost(values: np.ndarray) -> float:
        """Under log loss, a few defects that look wholly sound would drag the boundary into the good items."""
        prior = float(values[1:] @ values[1:]) / (2 * spread**2)
        return evidence * _balanced_brier_score(calibration(values).applied(logits), truth) + prior

    level = warmed(np.zeros(len(counts)))
    if not may_shift:
        return level
    start, bounds = [np.log(level.temperature), *level.offsets], [temperatures, *[(None, None)] * len(counts)]
    shifted = calibration(minimize(cost, start, method="L-BFGS-B", bounds=bounds).x)
    return warmed(np.multiply(shifted.offsets, shifted.temperature))


def _balanced_brier_score(logits: np.ndarray, truth: np.ndarray) -> float:
    errors = softmax(logits, axis=1) - np.eye(logits.shape[1])[truth]
    return float(np.average((errors**2).sum(axis=1), weights=1 / np.bincount(truth)[truth]))


def _margins(logits: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each answer leads the next, and the median of that for each label."""
    margins = np.diff(np.sort(logits, axis=1)[:, -2:], axis=1)[:, 0]
    return margins, np.array([np.median(margins[truth == label]) for label in range(logits.shape[1])])
