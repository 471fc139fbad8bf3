"""Put examples through a model file, by the appliance's own classifier and gate."""

import time
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sorter.cli.terminal import progress_bar
from sorter.config.schema import ConfidenceConfig
from sorter.inference.classifier import Classifier
from sorter.inference.model_file import ModelFile
from sorter.sorting.gate import Gate, Outcome
from sorter_train.data.dataset import Example
from sorter_train.scoring.threshold import THRESHOLDS, Tradeoff, tradeoff

TIMED_RUNS = 50


@dataclass(frozen=True)
class Judged:
    model: ModelFile
    examples: list[Example]
    truth: np.ndarray
    logits: np.ndarray
    confidence: np.ndarray  # 0 for an item that the gate calls unknown
    accept_from: float
    latency_ms: float

    @property
    def said(self) -> np.ndarray:
        return self.logits.argmax(axis=1)

    @property
    def right(self) -> np.ndarray:
        return self.said == self.truth

    @property
    def chances(self) -> np.ndarray:
        return softmax(self.logits, axis=1)

    def tradeoff(self, good: list[int], thresholds: np.ndarray = THRESHOLDS) -> Tradeoff:
        return tradeoff(self.truth, self.said, self.confidence, good, thresholds)


def judged(model: ModelFile, examples: list[Example], truth: np.ndarray) -> Judged:
    classifier = Classifier(model)
    gate = Gate(model.card, ConfidenceConfig.model_validate({}), {})
    logits, confidence = [], []
    with progress_bar() as progress:
        for example in progress.track(examples, description="scoring"):
            scores = classifier.classify(example.cutout())
            verdict = gate.judge([scores])
            logits.append(scores.logits)
            confidence.append(0 if verdict.outcome is Outcome.UNKNOWN else verdict.confidence)
    latency_ms = _latency_ms(classifier, examples[0])
    return Judged(model, examples, truth, np.array(logits), np.array(confidence), gate.accept_from, latency_ms)


def _latency_ms(classifier: Classifier, example: Example) -> float:
    cutout, times_s = example.cutout(), [time.perf_counter()]
    for _ in range(TIMED_RUNS):
        classifier.classify(cutout)
        times_s.append(time.perf_counter())
    return 1000 * float(np.median(np.diff(times_s)))
