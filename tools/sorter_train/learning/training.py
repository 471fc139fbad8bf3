"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.progress import Progress
from scipy.special import softmax

from sorter.cli.terminal import progress_bar
from sorter.errors import RunError
from sorter_train.data.splitting import Split
from sorter_train.framework import keras
from sorter_train.learning.calibration import balanced_loss
from sorter_train.learning.feeding import Feed
from sorter_train.learning.lesson import Batch, Lesson
from sorter_train.learning.physics import physics_losses
from sorter_train.learning.stepping import predictor, training_step

MOST_VALIDATIONS = 20
LEAST_PROOF_OF_MASTERY = 30  # validation pictures of each label
PLATEAU_EPOCHS = 5
PLATEAU_FACTOR = 0.2
LEAST_RATE = 1e-6
TUNING_RATE_SHARE = 0.1  # thawed layers learn slowly, or they forget what they knew


class DivergedError(RunError):
    pass


@dataclass(frozen=True)
class Epoch:
    number: int
    training_loss: float
    validation_loss: float
    validation_accuracy: float
    learning_rate: float


@dataclass(frozen=True)
class Trained:
    network: Any
    history: list[Epoch]
    kept_epoch: int
    interrupted: bool


def train(build: Callable[[], Any], feed: Feed, split: Split, seed: int, should_stop: Callable[[], bool]) -> Trained:
    """Keeps the last weights, which a noisy validation score cannot better; with patience, or if stopped, the best."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    network, recipe = build(), feed.recipe
    with progress_bar() as progress:
        run = _Run(network, feed, split, seed, should_stop, progress)
        finished = run.round(1)
        if finished and recipe.tuned_layers:
            kinds = (keras.layers.Conv2D, keras.layers.DepthwiseConv2D)
            for layer in [layer for layer in network.layers if isinstance(layer, kinds)][-recipe.tuned_layers :]:
                layer.trainable = True
            finished = run.round(TUNING_RATE_SHARE)
    kept = run.history[-1] if finished and not recipe.patience else run.restore_best()
    return Trained(network, run.history, kept.number, interrupted=not finished)


class _Run:
    def __init__(
        self, network: Any, feed: Feed, split: Split, seed: int, should_stop: Callable[[], bool], progress: Progress
    ) -> None:
        self._network, self._feed, self._should_stop, self._progress = network, feed, should_stop, progress
        self._lesson, self._rng = Lesson(feed, split.training, seed), np.random.default_rng(seed)
        self._validation, self._truth = split.validation, feed.truth(split.validation)
        self._line_ranks = feed.line and feed.line.rank_at(feed.indices(split.validation))
        self._predict = predictor(network)
        self._best: tuple[Epoch, Any] | None = None
        self.history: list[Epoch] = []

    def round(self, rate_share: float) -> bool:
        """Trains with a fresh optimizer. False if it was stopped."""
        recipe, lesson, progress = self._feed.recipe, self._lesson, self._progress
        epochs, before = recipe.epochs_for(len(lesson.showings)), self.history[-1].number if self.history else 0
        is_watched = recipe.patience or recipe.schedule == "plateau"
        validate_every = 1 if is_watched else math.ceil(epochs / MOST_VALIDATIONS)
        step = training_step(self._network, self._feed, lesson.counts)
        task = progress.add_task("training", total=epochs * lesson.steps)
        number = 0
        while (number := number + 1) <= epochs:
            losses = []
            for done, batch in enumerate(_prefetched(lesson.epoch(self._rng)), (number - 1) * lesson.steps):
                if self._should_stop():
                    return False
                rate = rate_share * recipe.rate_at((done + 0.5) / (epochs * lesson.steps))
                losses.append(step(batch, rate))
                progress.advance(task)
            if not math.isfinite(sum(losses)):
                raise DivergedError("Training diverged, so no model was written. Lower --learning-rate.")
            if number not in (1, epochs) and number % validate_every:
                continue
            stale = min(self._validate(before + number, float(np.mean(losses)), rate), number)
            if recipe.patience and stale >= recipe.patience:
                break
            if recipe.schedule == "plateau" and stale and not stale % PLATEAU_EPOCHS:
                rate_share = max(PLATEAU_FACTOR * rate_share, min(LEAST_RATE / recipe.learning_rate, rate_share))
            if self._is_mastered():
                epochs = min(epochs, max(2 * number, recipe.epoch_bounds()[0]))
            description = f"training: epoch {number} of {epochs}, {self.history[-1].validation_accuracy:.1%} right"
            progress.update(task, total=epochs * lesson.steps, description=description)
        if recipe.patience:
            self.restore_best()
        return True

    def restore_best(self) -> Epoch:
        if self._best is None:
            raise RunError("Stopped before the first epoch ended, so no model was written.")
        self._network.set_weights(self._best[1])
        return self._best[0]

    def _validate(self, number: int, training_loss: float, rate: float) -> int:
        """Scores the epoch, and says how many have passed since the best."""
        feed, recipe = self._feed, self._feed.recipe
        logits = self._predict(feed.unvaried(self._validation))
        loss = balanced_loss(logits, self._truth, recipe.wrong_label_share)
        if feed.line and recipe.physics_weight:
            strayings = physics_losses(softmax(logits, axis=1), feed.line.ranks, self._line_ranks)
            loss += recipe.physics_weight * float(strayings.mean())
        epoch = Epoch(number, training_loss, loss, float((logits.argmax(axis=1) == self._truth).mean()), rate)
        self.history.append(epoch)
        if self._best is None or loss < self._best[0].validation_loss:
            self._best = epoch, self._network.get_weights()
        return number - self._best[0].number

    def _is_mastered(self) -> bool:
        """An easy product need not wait for the epochs that a hard one needs."""
        flawless_twice = [epoch.validation_accuracy for epoch in self.history[-2:]] == [1, 1]
        return flawless_twice and np.bincount(self._truth).min() >= LEAST_PROOF_OF_MASTERY


def _prefetched(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Prepares the next batch while the network learns from this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
