"""What each `accept_from` costs and lets through, and the one that meets a goal."""

from dataclasses import dataclass

import numpy as np

from sorter.errors import InputError, suggestion
from sorter.files import normal_name
from sorter.sorting.gate import DEFAULT_ACCEPT_FROM
from sorter_train.data.layouts import is_named_good

THRESHOLDS = np.array([*np.arange(50, 100) / 100, 0.995, 0.999])
DEFAULT_MOST_DEFECTS_PASSED = 0.05
# A stricter threshold that costs no more yield than this is always taken, up to the appliance's default.
FREE_YIELD_LOSS = 0.01


@dataclass(frozen=True)
class Goal:
    most_yield_loss: float | None = None
    most_defects_passed: float | None = None

    def __post_init__(self) -> None:
        given = {"--max-yield-loss": self.most_yield_loss, "--max-defects-passed": self.most_defects_passed}
        for option, share in given.items():
            if share is not None and not 0 <= share < 1:
                raise InputError(f"{option} is a share from 0 to under 1, such as 0.05 for 5%; it is {share:g}.")

    @property
    def defects_limit(self) -> float | None:
        return DEFAULT_MOST_DEFECTS_PASSED if self == Goal() else self.most_defects_passed

    def __str__(self) -> str:
        limits = {"of defects passed": self.defects_limit, "of good items lost": self.most_yield_loss}
        return " and ".join(f"at most {100 * v:g}% {name}" for name, v in limits.items() if v is not None)


@dataclass(frozen=True)
class Tradeoff:
    """With some labels routed to accept: how many items get there, at each threshold."""

    thresholds: np.ndarray
    good_accepted: np.ndarray
    defects_accepted: np.ndarray
    good: int
    defects: int

    @property
    def yields(self) -> np.ndarray:
        return self.good_accepted / max(self.good, 1)

    @property
    def defects_passed(self) -> np.ndarray:
        return self.defects_accepted / max(self.defects, 1)


def tradeoff(
    truth: np.ndarray, said: np.ndarray, confidence: np.ndarray, good: list[int], thresholds: np.ndarray = THRESHOLDS
) -> Tradeoff:
    """An item that the gate calls unknown has a confidence of 0 here."""
    is_good, called_good = np.isin(truth, good), np.isin(said, good)
    ranked = (np.sort(confidence[called_good & kind]) for kind in (is_good, ~is_good))
    good_accepted, defects_accepted = (len(values) - np.searchsorted(values, thresholds) for values in ranked)
    return Tradeoff(thresholds, good_accepted, defects_accepted, int(is_good.sum()), int((~is_good).sum()))


def routings(labels: list[str], good: list[str]) -> list[list[int]]:
    """The sets of labels that may be routed to accept. Where nothing says which is good, any one may be."""
    good = [normal_name(label) for label in good]
    for label in good:
        if label not in labels:
            raise InputError(f"--good: there is no label '{label}'. {suggestion(label, labels)}")
    if set(good) == set(labels):
        raise InputError("--good names every label, which leaves none to reject.")
    named = [index for index, label in enumerate(labels) if (label in good if good else is_named_good(label))]
    return [named] if 0 < len(named) < len(labels) else [[index] for index in range(len(labels))]


def recommended(tradeoffs: list[Tradeoff], goal: Goal) -> tuple[float, bool]:
    """The threshold, and whether it meets the goal under every routing. Where two limits conflict, purity wins."""
    yields = np.array([one.yields for one in tradeoffs])
    defects_passed = np.max([one.defects_passed for one in tradeoffs], axis=0)
    default = int(np.searchsorted(THRESHOLDS, DEFAULT_ACCEPT_FROM))
    pure = defects_passed <= (1 if goal.defects_limit is None else goal.defects_limit) + 1e-9
    ample = 1 - yields.min(axis=0) <= (1 if goal.most_yield_loss is None else goal.most_yield_loss) + 1e-9
    least = int(pure.argmax()) if pure.any() else default
    if goal.most_yield_loss is not None and ample[least]:
        affordable = ample
    else:
        affordable = (yields[:, [least]] - yields).max(axis=0) <= FREE_YIELD_LOSS
    chosen = max(least, min(int(np.flatnonzero(affordable)[-1]), default))
    return float(THRESHOLDS[chosen]), bool(pure[chosen] and ample[chosen])
