"""The two-level confidence gate, and the route from a label to a bin."""

import math
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from sorter.config.schema import REJECT, ConfidenceConfig
from sorter.inference.classifier import Scores
from sorter.inference.model_file import ModelCard

DEFAULT_ACCEPT_FROM = 0.99
CREDIBLE_RIVAL, STRONG_RIVAL = 0.5, 0.8


class Outcome(StrEnum):
    """`SORTED` went where its label says. The rest are reasons for going to reject."""

    SORTED = "sorted"
    UNSURE = "unsure"
    UNKNOWN = "unknown"
    CROWDED = "crowded"
    LATE = "late"
    FAULT = "fault"
    PAUSED = "paused"
    UNFINISHED = "unfinished"


@dataclass(frozen=True, slots=True)
class Verdict:
    label: str
    confidence: float
    outcome: Outcome
    bin: str = REJECT

    @property
    def is_unsure(self) -> bool:
        return self.outcome is Outcome.UNSURE

    def or_else(self, second: "Verdict") -> "Verdict":
        """A second model has the last word only if it is sure."""
        return second if second.outcome is Outcome.SORTED else self


UNJUDGED = Verdict("", 0.0, Outcome.UNKNOWN)
# A detector's box on an item: its frame, label and confidence, and whether it fits the item or only overlaps it.
Vote = tuple[float, str, float, bool]


class Gate:
    def __init__(self, card: ModelCard, confidence: ConfidenceConfig, routes: dict[str, str]) -> None:
        self.accept_from = confidence.accept_from or card.accept_from or DEFAULT_ACCEPT_FROM
        self.discard_below = confidence.discard_below
        self._labels = card.labels
        self._routes = routes

    def judge(self, views: list[Scores]) -> Verdict:
        """Views are averaged and must agree, so that asking again is no way to get a lucky answer."""
        logits = [sum(column) / len(views) for column in zip(*[view.logits for view in views], strict=True)]
        top = max(logits)
        best = logits.index(top)
        label, confidence = self._labels[best], 1 / sum([math.exp(logit - top) for logit in logits])
        if not (confidence >= self.discard_below and all(view.familiar for view in views)):
            return Verdict(label, confidence, Outcome.UNKNOWN)
        tied = logits.count(top) > 1
        if confidence < self.accept_from or tied or any(view.logits[best] < max(view.logits) for view in views):
            return Verdict(label, confidence, Outcome.UNSURE)
        return Verdict(label, confidence, Outcome.SORTED, self.route(label))

    def judge_boxes(self, votes: list[Vote]) -> Verdict:
        """A label's confidence is its mean over the frames that found the item.

        A rival for another bin casts doubt if it is credible throughout, or strong in even one frame.
        """
        fitting = [vote for vote in votes if vote[3]]
        if not fitting:
            return UNJUDGED
        frames = len({frame for frame, *_ in fitting})
        label, total = max(_totals(fitting).items(), key=lambda entry: entry[1])
        confidence = total / frames
        rivals = [vote for vote in votes if vote[1] != label and not self._shares_bin(label, vote[1])]
        if (
            confidence < self.accept_from
            or any(sure >= STRONG_RIVAL for _, _, sure, _ in rivals)
            or any(rival >= CREDIBLE_RIVAL * frames for rival in _totals(rivals).values())
        ):
            return Verdict(label, confidence, Outcome.UNSURE)
        return Verdict(label, confidence, Outcome.SORTED, self.route(label))

    def route(self, label: str) -> str:
        return self._routes.get(label, REJECT)

    def sized(self, verdict: Verdict, size: str) -> Verdict:
        """A route for a label and a size comes before one for the label alone."""
        bin_name = self._routes.get(f"{verdict.label}/{size}") if verdict.outcome is Outcome.SORTED else None
        return Verdict(verdict.label, verdict.confidence, verdict.outcome, bin_name) if bin_name else verdict

    def _shares_bin(self, one: str, other: str) -> bool:
        return one in self._routes and self._routes[one] == self._routes.get(other)


def _totals(votes: list[Vote]) -> dict[str, float]:
    """Each label's best confidence in each frame, summed."""
    best = {(frame, label): sure for frame, label, sure, _ in sorted(votes)}
    totals: dict[str, float] = defaultdict(float)
    for (_, label), sure in best.items():
        totals[label] += sure
    return totals
