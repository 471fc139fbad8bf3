"""Judge one item with a model file."""

import math
from dataclasses import dataclass

from sorter.errors import InputError
from sorter.inference.likeness import looks_of
from sorter.inference.model_file import ModelFile
from sorter.inference.network import Network
from sorter.vision.crop import Cutout, filling, network_input

LEAST_CHANCE = 1e-9
LEAST_TOTAL_CHANCE = 0.8  # int8 rounds many small chances away


@dataclass(frozen=True, slots=True)
class Scores:
    logits: list[float]  # calibrated, one for each label
    familiar: bool = True  # false for something unlike anything taught, of which the logits say nothing


class Classifier:
    def __init__(self, model: ModelFile) -> None:
        self.card = card = model.card
        self.network = Network(model.name, model.content, card.input_range)
        if card.is_detector or max(self.network.output_length, 2) != len(card.labels):
            raise InputError(
                f"The model {model.name} has {self.network.output_length} outputs for {len(card.labels)} labels."
            )
        self._offsets = card.offsets or [0.0] * len(card.labels)

    def time_s(self) -> float:
        return self.network.time_s()

    def classify(self, cutout: Cutout) -> Scores:
        card = self.card
        if card.framing != "pad" and cutout.mask is None:
            cutout = filling(cutout, self.network.size, crop=card.framing == "crop")
        raw = self.network.run(network_input(cutout, self.network.size, card.window_mm))
        if len(raw) == 1:  # it speaks of the second label
            raw.insert(0, 0.0 if card.output == "logits" else 1 - raw[0])
        if card.output == "probabilities":
            return Scores([math.log(max(chance, LEAST_CHANCE)) for chance in raw], sum(raw) >= LEAST_TOTAL_CHANCE)
        logits = [logit / card.temperature + offset for logit, offset in zip(raw, self._offsets, strict=True)]
        if card.likeness is None:
            return Scores(logits)
        likeness = card.likeness[logits.index(max(logits))]
        return Scores(logits, likeness is not None and likeness.covers(looks_of(cutout), cutout.area_mm2))
