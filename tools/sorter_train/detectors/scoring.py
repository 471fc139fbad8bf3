"""Score a detector's file on boxed pictures, through the appliance's own decoding."""

import time
from dataclasses import dataclass

import numpy as np

from sorter.cli.terminal import progress_bar
from sorter.config.schema import ConfidenceConfig
from sorter.inference.detector import Box, Detector
from sorter.inference.model_file import ModelFile
from sorter_train.detectors.boxed import Picture
from sorter_train.scoring.metrics import Share
from sorter_train.scoring.threshold import THRESHOLDS, Tradeoff, tradeoff
from sorter_train.yolo_library import ultralytics

IOU_STEPS = np.linspace(0.5, 0.95, 10)
FAINTEST = 0.001  # average precision needs the whole curve
DISCARD_BELOW = ConfidenceConfig.model_validate({}).discard_below


@dataclass(frozen=True)
class Scored:
    # For each detection.
    said: np.ndarray
    confidence: np.ndarray
    hits: np.ndarray  # whether it is right, at each of IOU_STEPS
    # For each true box: its label, and the label and confidence of the surest detection on it.
    truth: np.ndarray
    called: np.ndarray
    called_confidence: np.ndarray
    latency_ms: float

    @property
    def precision(self) -> Share:
        return Share.of(self.hits[self.confidence >= DISCARD_BELOW, 0])

    @property
    def recall(self) -> Share:
        return Share(self.precision.count, len(self.truth))

    @property
    def f1(self) -> float:
        return 2 * self.recall.count / (self.precision.total + self.recall.total)

    def mean_average_precisions(self) -> tuple[float, float]:
        """mAP50 and mAP50-95."""
        by_label = ultralytics().utils.metrics.ap_per_class(self.hits, self.confidence, self.said, self.truth)[5]
        return float(by_label[:, 0].mean()), float(by_label.mean())

    def tradeoff(self, good: list[int], thresholds: np.ndarray = THRESHOLDS) -> Tradeoff:
        return tradeoff(self.truth, self.called, self.called_confidence, good, thresholds)


def scored(model: ModelFile, pictures: list[Picture]) -> Scored:
    detector, columns, times_s = Detector(model), [], []
    with progress_bar() as progress:
        for picture in progress.track(pictures, description="scoring"):
            bgr = picture.bgr()
            columns.append(matched(detector.detect(bgr, FAINTEST), picture, bgr.shape, model.card.labels))
            started_s = time.thread_time()
            detector.detect(bgr, DISCARD_BELOW)
            times_s.append(time.thread_time() - started_s)
    said, confidence, hits, truth, called, called_confidence = map(np.concatenate, zip(*columns, strict=True))
    return Scored(said, confidence, hits, truth, called, called_confidence, 1000 * float(np.median(times_s)))


def matched(boxes: list[Box], picture: Picture, shape: tuple[int, ...], labels: list[str]) -> tuple[np.ndarray, ...]:
    """One picture's part of each column of `Scored`. Surest first, a detection takes the best box still free."""
    said = np.array([labels.index(box.label) for box in boxes], int)
    confidence = np.array([box.confidence for box in boxes])
    found = np.array([box[:4] for box in boxes]).reshape(-1, 4)
    overlaps = ultralytics().utils.metrics.bbox_ioa(found, picture.corners * np.tile(shape[1::-1], 2), iou=True)
    hits = np.zeros((len(boxes), len(IOU_STEPS)), bool)
    free = np.ones((len(IOU_STEPS), len(picture.truth)), bool)
    called, called_confidence = np.full(len(picture.truth), -1), np.zeros(len(picture.truth))
    for index in np.argsort(-confidence, kind="stable"):
        offers = overlaps[index] * (picture.truth == said[index]) * free
        hits[index] = offers.max(axis=1) >= IOU_STEPS
        free[hits[index], offers.argmax(axis=1)[hits[index]]] = False
        uncalled = (overlaps[index] >= IOU_STEPS[0]) & (called < 0)
        called[uncalled], called_confidence[uncalled] = said[index], confidence[index]
    return said, confidence, hits, picture.truth, called, called_confidence
