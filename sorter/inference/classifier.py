"""Judge one item with a model file."""

from dataclasses import dataclass

import cv2

from sorter.errors import InputError
from sorter.inference.model_file import ModelFile
from sorter.inference.network import Network
from sorter.vision.crop import Cutout, network_input


@dataclass(frozen=True, slots=True)
class Scores:
    logits: list[float]  # calibrated, one for each label
    familiar: bool = True  # false for something unlike anything taught, of which the logits say nothing


class Classifier:
    def __init__(self, model: ModelFile) -> None:
        self.card = model.card
        self.network = Network(model.name, model.content)
        if self.network.output_length != len(self.card.labels):
            raise InputError(
                f"The model {model.name} has {self.network.output_length} outputs for {len(self.card.labels)} labels."
            )

    def classify(self, cutout: Cutout) -> Scores:
        logits = self.network.run(network_input(cutout, self.network.size, self.card.window_mm))
        return Scores([logit / self.card.temperature for logit in logits], self._has_familiar_size(cutout))

    def _has_familiar_size(self, cutout: Cutout) -> bool:
        if self.card.area_range_mm2 is None or cutout.mask is None or cutout.mm_per_pixel is None:
            return True
        least, most = self.card.area_range_mm2
        return least <= cv2.countNonZero(cutout.mask) * cutout.mm_per_pixel**2 <= most
