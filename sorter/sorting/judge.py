"""A model with its gate, and perhaps a second one to ask when it is unsure."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from sorter.config.schema import ModelDetails, Product
from sorter.inference.classifier import Classifier, Scores
from sorter.inference.colour_rule import ColourRule
from sorter.inference.detector import Detector
from sorter.inference.model_file import ModelCard, read_model
from sorter.sorting.gate import Gate, Verdict
from sorter.vision.crop import Cutout


class ItemModel(Protocol):
    """Judges one item at a time."""

    card: ModelCard

    def classify(self, cutout: Cutout) -> Scores: ...

    def time_s(self) -> float:
        """Of one run."""


Model = ItemModel | Detector


@dataclass(frozen=True)
class Judge:
    model: Model
    gate: Gate
    path: Path
    fallback: "Judge | None" = None
    sha256: str = ""  # of its file, and the second model's after a plus sign

    @classmethod
    def from_file(cls, path: Path, product: Product) -> "Judge":
        model, fallback = load_model(path, product.model_details), None
        if product.fallback_model:
            second = load_model(product.fallback_model, product.fallback_details)
            fallback = cls(second, _second_gate(second, product), product.fallback_model)
        sha256 = "+".join(_sha256(file) for file in (path, product.fallback_model) if file)
        return cls(model, Gate(model.card, product.confidence, product.routes), path, fallback, sha256)

    @property
    def labels(self) -> list[str]:
        """All that either model can give."""
        return list(dict.fromkeys([*self.model.card.labels, *(self.fallback.labels if self.fallback else ())]))

    def with_gate(self, product: Product) -> "Judge":
        second = self.fallback and replace(self.fallback, gate=_second_gate(self.fallback.model, product))
        return replace(self, gate=Gate(self.model.card, product.confidence, product.routes), fallback=second)

    def grade(self, photograph: Cutout) -> Verdict:
        """Of a still picture of one item."""
        if isinstance(self.model, Detector):
            boxes = self.model.detect(photograph.bgr, self.gate.discard_below)
            verdict = self.gate.judge_boxes([(0, box.label, box.confidence, True) for box in boxes])
        else:
            verdict = self.gate.judge([self.model.classify(photograph)])
        return verdict.or_else(self.fallback.grade(photograph)) if self.fallback and verdict.is_unsure else verdict


def load_model(path: Path, details: ModelDetails) -> Model:
    if path.suffix.lower() in (".yaml", ".yml"):
        return ColourRule(path)
    file = read_model(path, details)
    return Detector(file) if file.card.is_detector else Classifier(file)


def _second_gate(model: Model, product: Product) -> Gate:
    threshold = product.confidence.fallback_accept_from or product.confidence.accept_from
    return Gate(model.card, product.confidence.model_copy(update={"accept_from": threshold}), product.routes)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
