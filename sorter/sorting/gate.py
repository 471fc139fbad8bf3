"""The two-level confidence gate, and the route from a label to a bin."""

import math
from dataclasses import dataclass
from enum import StrEnum

from sorter.config.schema import REJECT, ConfidenceConfig
from sorter.inference.classifier import Scores
from sorter.inference.model_file import ModelCard

DEFAULT_ACCEPT_FROM = 0.99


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


UNJUDGED = Verdict("", 0.0, Outcome.UNKNOWN)


class Gate:
    def __init__(self, card: ModelCard, confidence: ConfidenceConfig, routes: dict[str, str]) -> None:
        self.accept_from = confidence.accept_from or card.accept_from or DEFAULT_ACCEPT_FROM
        self._discard_below = confidence.discard_below
        self._labels = card.labels
        self._routes = routes

    def judge(self, views: list[Scores]) -> Verdict:
        """Views are averaged and must agree, so that asking again is no way to get a lucky answer."""
        logits = [sum(column) / len(views) for column in zip(*[view.logits for view in views], strict=True)]
        top = max(logits)
        best = logits.index(top)
        label, confidence = self._labels[best], 1 / sum([math.exp(logit - top) for logit in logits])
        if not (confidence >= self._discard_below and all(view.familiar for view in views)):
            return Verdict(label, confidence, Outcome.UNKNOWN)
        tied = logits.count(top) > 1
        if confidence < self.accept_from or tied or any(view.logits[best] < max(view.logits) for view in views):
            return Verdict(label, confidence, Outcome.UNSURE)
        return Verdict(label, confidence, Outcome.SORTED, self._routes.get(label, REJECT))
