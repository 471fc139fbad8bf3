"""A model with its gate, and perhaps a second one to ask when it is unsure."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from sorter.config.schema import ModelDetails, Product
from sorter.inference.classifier import Classifier
from sorter.inference.colour_rule import ColourRule
from sorter.inference.detector import Detector
from sorter.inference.model_file import read_model
from sorter.sorting.gate import Gate, Verdict
from sorter.vision.crop import Cutout

Model = Classifier | Detector | ColourRule


@dataclass(frozen=True)
class Judge:
    model: Model
    gate: Gate
    path: Path
    fallback: "Judge | None" = None

    @classmethod
    def from_file(cls, path: Path, product: Product) -> "Judge":
        model, fallback = load_model(path, product.model_details), None
        if product.fallback_model:
            second = load_model(product.fallback_model, product.fallback_details)
            threshold = product.confidence.fallback_accept_from or product.confidence.accept_from
            confidence = product.confidence.model_copy(update={"accept_from": threshold})
            fallback = cls(second, Gate(second.card, confidence, product.routes), product.fallback_model)
        return cls(model, Gate(model.card, product.confidence, product.routes), path, fallback)

    @property
    def labels(self) -> list[str]:
        """All that either model can give."""
        return list(dict.fromkeys([*self.model.card.labels, *(self.fallback.labels if self.fallback else ())]))

    def with_gate(self, product: Product) -> "Judge":
        return replace(self, gate=Gate(self.model.card, product.confidence, product.routes))

    def time_s(self) -> float:
        """Of one run of the model."""
        return 0.0 if isinstance(self.model, ColourRule) else self.model.network.time_s()

    def digest(self) -> str:
        with self.path.open("rb") as file:
            own = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{own}+{self.fallback.digest()}" if self.fallback else own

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
