"""The one training loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from sorter.cli.terminal import progress_bar
from sorter.errors import RunError
from sorter_train.calibration import balanced_loss
from sorter_train.feeding import Batch, Feed
from sorter_train.framework import keras, tf
from sorter_train.recipes import Recipe
from sorter_train.splitting import Split

MOST_VALIDATIONS = 20
LEAST_PROOF_OF_MASTERY = 30  # validation pictures of each label


@dataclass(frozen=True)
class Epoch:
    number: int
    training_loss: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True)
class Trained:
    network: Any
    history: list[Epoch]
    kept_epoch: int
    interrupted: bool


def train(build: Callable[[], Any], feed: Feed, split: Split, seed: int, should_stop: Callable[[], bool]) -> Trained:
    """A finished run keeps its last weights, which a noisy validation score cannot better; a stopped one its best."""
    keras.utils.set_random_seed(seed)
    network, rng, recipe = build(), np.random.default_rng(seed), feed.recipe
    epochs, steps = recipe.epochs_for(len(split.training)), feed.steps_an_epoch(split.training)
    validate_every = math.ceil(epochs / MOST_VALIDATIONS)
    step, predict = _training_step(network, recipe), predictor(network)
    truth = feed.truth(split.validation)
    history: list[Epoch] = []
    best: tuple[Epoch, Any] | None = None
    number = 0
    with progress_bar() as progress:
        task = progress.add_task("training", total=epochs * steps)
        while (number := number + 1) <= epochs:
            losses = []
            for done, batch in enumerate(_prefetched(feed.epoch(split.training, rng)), (number - 1) * steps):
                if should_stop():
                    if best is None:
                        raise RunError("Stopped before the first epoch ended, so no model was written.")
                    network.set_weights(best[1])
                    return Trained(network, history, best[0].number, interrupted=True)
                losses.append(float(step(*batch, np.array(recipe.rate_at((done + 0.5) / (epochs * steps)), "f"))))
                progress.advance(task)
            if not math.isfinite(sum(losses)):
                raise RunError("Training diverged, so no model was written. Lower --learning-rate.")
            if number not in (1, epochs) and number % validate_every:
                continue
            logits = predict(feed.unvaried(split.validation))
            accuracy = float((logits.argmax(axis=1) == truth).mean())
            loss = balanced_loss(logits, truth, recipe.wrong_label_share)
            history.append(Epoch(number, float(np.mean(losses)), loss, accuracy))
            if best is None or loss <= best[0].validation_loss:
                best = history[-1], network.get_weights()
            if _is_mastered(history, truth):
                epochs = min(epochs, max(2 * number, recipe.epoch_bounds[0]))
            description = f"training: epoch {number} of {epochs}, {accuracy:.1%} right"
            progress.update(task, total=epochs * steps, description=description)
    return Trained(network, history, epochs, interrupted=False)


def _is_mastered(history: list[Epoch], truth: np.ndarray) -> bool:
    """An easy product need not wait for the epochs that a hard one needs."""
    flawless_twice = [epoch.validation_accuracy for epoch in history[-2:]] == [1, 1]
    return flawless_twice and np.bincount(truth).min() >= LEAST_PROOF_OF_MASTERY


def predictor(network: Any) -> Callable[[Iterable[np.ndarray]], np.ndarray]:
    """From batches of pictures to all their logits."""
    signature = [tf.TensorSpec(network.input_shape, tf.uint8)]
    forward = tf.function(lambda pictures: network(tf.cast(pictures, tf.float32)), signature, autograph=False)
    return lambda batches: np.concatenate([forward(batch).numpy() for batch in batches])


def _training_step(network: Any, recipe: Recipe) -> Callable[[np.ndarray, np.ndarray, np.ndarray], Any]:
    optimizer = keras.optimizers.Adam(recipe.learning_rate, weight_decay=recipe.weight_decay or None)
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    optimizer.build(network.trainable_variables)

    @tf.function(autograph=False)
    def step(pictures: Any, targets: Any, rate: Any) -> Any:
        optimizer.learning_rate.assign(rate)
        with tf.GradientTape() as tape:
            loss = _loss(network(tf.cast(pictures, tf.float32), training=True), targets, recipe.wrong_label_share)
        optimizer.apply(tape.gradient(loss, network.trainable_variables), network.trainable_variables)
        return loss

    return step


def _loss(logits: Any, targets: Any, wrong_label_share: float) -> Any:
    """Cross-entropy against labels of which a share was drawn at random."""
    log_chances = tf.nn.log_softmax(logits)
    if wrong_label_share:
        log_chances = tf.math.log((1 - wrong_label_share) * tf.exp(log_chances) + wrong_label_share / logits.shape[1])
    return -tf.reduce_mean(tf.reduce_sum(targets * log_chances, axis=1))


def _prefetched(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Prepares the next batch while the network learns from this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
