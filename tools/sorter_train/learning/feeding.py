"""From stored examples to a network's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sorter.inference.classifier import Classifier
from sorter.inference.colour_index import red_green_index
from sorter.vision.crop import Cutout, network_input
from sorter_train.data.dataset import Example
from sorter_train.data.store import Store
from sorter_train.learning.physics import Line
from sorter_train.recipes import Recipe

Inputs = list[np.ndarray]  # RGB pictures; for a physics-informed network, then a column of their indices


@dataclass(frozen=True)
class Feed:
    store: Store
    labels: list[str]
    recipe: Recipe
    window_mm: float | None
    teacher: Classifier | None = None
    line: Line | None = None

    def truth(self, examples: list[Example]) -> np.ndarray:
        return np.array([self.labels.index(example.label) for example in examples], int)

    def picture(self, cutout: Cutout) -> np.ndarray:
        return network_input(cutout, (self.recipe.side_px,) * 2, self.window_mm)

    def inputs(self, pictures: list[np.ndarray]) -> Inputs:
        if self.recipe.physics_weight is None:
            return [np.stack(pictures)]
        return [np.stack(pictures), np.array([[red_green_index(picture)] for picture in pictures], np.float32)]

    def unvaried(self, examples: list[Example], from_files: bool = False) -> Iterator[Inputs]:
        def cutout(example: Example) -> Cutout:
            return example.cutout() if from_files or example.made_up else self.store.get(example.slot)

        for start in range(0, len(examples), self.recipe.batch):
            yield self.inputs([self.picture(cutout(one)) for one in examples[start : start + self.recipe.batch]])

    def indices(self, examples: list[Example]) -> np.ndarray:
        return np.concatenate([inputs[1][:, 0] for inputs in self.unvaried(examples)])
