"""What a network is shown: training pictures and their altered copies, which exist nowhere else."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sorter.vision.crop import Cutout
from sorter_train.data.dataset import Example
from sorter_train.data.spoiling import spoiled
from sorter_train.learning.alterations import Draw, Labelled, seam_hidden
from sorter_train.learning.augmentation import AUGMENTATIONS
from sorter_train.learning.belt_variation import varied
from sorter_train.learning.feeding import Feed, Inputs

TEACHER_SHARE = 0.7
MOST_REPEATS = 8  # of one picture in an epoch; more would only teach the network those few pictures by heart


@dataclass(frozen=True)
class Batch:
    inputs: Inputs
    targets: np.ndarray  # for each picture, the probability of each label


def class_weights(counts: np.ndarray, balance: str) -> np.ndarray:
    weights = counts.sum() / (len(counts) * counts)
    return {"weights": weights, "normalised-weights": weights / weights.mean()}.get(balance, np.ones(len(counts)))


class Lesson:
    def __init__(self, feed: Feed, examples: list[Example], seed: int) -> None:
        self._feed, self._examples, self._seed = feed, examples, seed
        self._augmentation = AUGMENTATIONS[feed.recipe.augment]
        self._truth = feed.truth(examples)
        self._kin = [np.flatnonzero(self._truth == label) for label in range(len(feed.labels))]
        versions = self._augmentation.multipliers(np.bincount(self._truth))[self._truth]
        # A showing is an example and one of its versions, of which the first is the picture itself.
        self.showings = np.array([(index, version) for index, count in enumerate(versions) for version in range(count)])
        self.counts = np.bincount(self._truth[self.showings[:, 0]])
        self.steps = -(-len(self.showings) // feed.recipe.batch)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Whole batches only: batch normalisation learns nonsense from a stub."""
        feed = self._feed
        most = MOST_REPEATS if feed.recipe.balance == "oversample" else 1
        repeats = np.minimum(np.round(self.counts.max() / self.counts), most).astype(int)
        pool = np.repeat(np.arange(len(self.showings)), repeats[self._truth[self.showings[:, 0]]])
        for chosen in np.resize(rng.permutation(pool), (self.steps, feed.recipe.batch)):
            pictures, cutouts = zip(
                *(self.shown(index, version, rng) for index, version in self.showings[chosen]), strict=True
            )
            targets = np.eye(len(feed.labels), dtype=np.float32)[self._truth[[one.source for one in pictures]]]
            if feed.teacher:
                opinions = softmax([feed.teacher.classify(cutout).logits for cutout in cutouts], axis=1)
                targets += TEACHER_SHARE * (opinions - targets)
            yield Batch(feed.inputs([one.rgb for one in pictures]), targets)

    def shown(self, index: int, version: int, rng: np.random.Generator) -> tuple[Labelled, Cutout]:
        """The picture, and the cutout that gave it its label."""
        augmentation = self._augmentation
        copy, is_twin = divmod(version, 1 + augmentation.twins)
        if augmentation.copies:  # a fixed copy is not stored, but made again from its own seed
            rng = np.random.default_rng([self._seed, index, copy])
        cutout = self._cutout(index, rng)
        picture = Labelled(self._feed.picture(cutout), index)
        if augmentation.alter and (copy or not augmentation.copies):
            picture = augmentation.alter(picture, Draw(rng, lambda is_kin: self._partner(index, is_kin, rng)))
        if is_twin:
            picture = Labelled(seam_hidden(picture.rgb, rng), picture.source)
        return picture, cutout if picture.source == index else self._cutout(picture.source, rng)

    def _cutout(self, index: int, rng: np.random.Generator) -> Cutout:
        example = self._examples[index]
        cutout = self._feed.store.get(example.slot)
        cutout = spoiled(cutout, rng) if example.made_up else cutout
        return varied(cutout, rng) if self._augmentation.as_on_a_belt else cutout

    def _partner(self, index: int, is_kin: bool, rng: np.random.Generator) -> Labelled:
        pool = self._kin[self._truth[index]] if is_kin else np.arange(len(self._examples))
        other = int(rng.choice(pool[pool != index] if len(pool) > 1 else pool))
        return Labelled(self._feed.picture(self._cutout(other, rng)), other)
