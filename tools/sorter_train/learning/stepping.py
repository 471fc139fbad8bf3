"""A network's compiled steps: one that learns from a batch, and one that only answers."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sorter_train.framework import tf
from sorter_train.learning.feeding import Feed, Inputs
from sorter_train.learning.lesson import Batch, class_weights
from sorter_train.learning.optimizers import updater
from sorter_train.learning.physics import physics_losses


def predictor(network: Any) -> Callable[[Iterable[Inputs]], np.ndarray]:
    """From batches of inputs to all their logits."""
    specs = [tf.TensorSpec(one.shape, tf.float32 if number else tf.uint8) for number, one in enumerate(network.inputs)]
    forward = tf.function(lambda inputs: network(_floats(inputs)), [specs], autograph=False)
    return lambda batches: np.concatenate([forward(batch).numpy() for batch in batches])


def training_step(network: Any, feed: Feed, counts: np.ndarray) -> Callable[[Batch, float], float]:
    """From a batch and a learning rate to the loss."""
    recipe, line = feed.recipe, feed.line
    update = updater(network.trainable_variables, recipe)
    weights = class_weights(counts, recipe.balance).astype(np.float32)

    @tf.function(autograph=False)
    def compiled(inputs: Any, targets: Any, line_ranks: Any, rate: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = network(_floats(inputs), training=True)
            loss = sum(network.losses, _cross_entropy(logits, targets * weights, recipe.wrong_label_share))
            if line:
                strayings = physics_losses(tf.nn.softmax(logits), line.ranks, line_ranks)
                loss += recipe.physics_weight * tf.reduce_mean(strayings)
        update(tape.gradient(loss, network.trainable_variables), rate)
        return loss

    def step(batch: Batch, rate: float) -> float:
        line_ranks = line and line.rank_at(batch.inputs[1][:, 0])
        return float(compiled(batch.inputs, batch.targets, line_ranks, np.array(rate, np.float32)))

    return step


def _floats(inputs: Any) -> list[Any]:
    return [tf.cast(values, tf.float32) for values in inputs]


def _cross_entropy(logits: Any, targets: Any, wrong_label_share: float) -> Any:
    """Against labels of which a share was drawn at random."""
    log_chances = tf.nn.log_softmax(logits)
    if wrong_label_share:
        log_chances = tf.math.log((1 - wrong_label_share) * tf.exp(log_chances) + wrong_label_share / logits.shape[1])
    return -tf.reduce_mean(tf.reduce_sum(targets * log_chances, axis=1))
