"""From stored examples to batches of network inputs and targets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sorter.inference.classifier import Classifier
from sorter.vision.crop import Cutout, network_input
from sorter_train.dataset import Example
from sorter_train.recipes import Recipe
from sorter_train.spoiling import spoiled
from sorter_train.store import Store

Batch = tuple[np.ndarray, np.ndarray]  # RGB pictures, and for each the probability of each label

TEACHER_SHARE = 0.7
MOST_REPEATS = 8  # of one picture in an epoch; more would only teach the network those few pictures by heart


@dataclass(frozen=True)
class Feed:
    store: Store
    labels: list[str]
    recipe: Recipe
    window_mm: float | None
    teacher: Classifier | None = None

    def truth(self, examples: list[Example]) -> np.ndarray:
        return np.array([self.labels.index(example.label) for example in examples], int)

    def picture(self, cutout: Cutout) -> np.ndarray:
        return network_input(cutout, (self.recipe.side_px,) * 2, self.window_mm)

    def varied(self, example: Example, rng: np.random.Generator) -> Cutout:
        cutout = self.store.get(example.slot)
        return self.recipe.augment(spoiled(cutout, rng) if example.made_up else cutout, rng)

    def steps_an_epoch(self, examples: list[Example]) -> int:
        return -(-len(examples) // self.recipe.batch)

    def epoch(self, examples: list[Example], rng: np.random.Generator) -> Iterator[Batch]:
        """Whole batches only: batch normalisation learns nonsense from a stub."""
        truth = self.truth(examples)
        pool = np.repeat(np.arange(len(examples)), self._repeats(truth))
        shape = (self.steps_an_epoch(examples), self.recipe.batch)
        for chosen in np.resize(rng.permutation(pool), shape):
            cutouts = [self.varied(examples[index], rng) for index in chosen]
            targets = np.eye(len(self.labels), dtype=np.float32)[truth[chosen]]
            if self.teacher:
                opinions = softmax([self.teacher.classify(cutout).logits for cutout in cutouts], axis=1)
                targets += TEACHER_SHARE * (opinions - targets)
            yield np.stack([self.picture(cutout) for cutout in cutouts]), targets

    def unvaried(self, examples: list[Example], from_files: bool = False) -> Iterator[np.ndarray]:
        def cutout(example: Example) -> Cutout:
            return example.cutout() if from_files or example.made_up else self.store.get(example.slot)

        for start in range(0, len(examples), self.recipe.batch):
            yield np.stack([self.picture(cutout(example)) for example in examples[start : start + self.recipe.batch]])

    def _repeats(self, truth: np.ndarray) -> np.ndarray:
        counts = np.bincount(truth)
        most = MOST_REPEATS if self.recipe.balanced else 1
        return np.minimum(np.round(counts.max() / counts[truth]), most).astype(int)
