"""The one training loop."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from sorter.vision.crop import Cutout
from sorter_train.augmentation import varied
from sorter_train.dataset import Example
from sorter_train.networks import Architecture

ToInput = Callable[[Cutout], np.ndarray]


def train(
    architecture: Architecture,
    label_count: int,
    examples: list[Example],
    to_input: ToInput,
    seed: int,
    after_epoch: Callable[[], None],
) -> Any:
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()
    rng = np.random.default_rng(seed)
    network = architecture.build(architecture.side_px, label_count)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    network.compile(keras.optimizers.Adam(architecture.learning_rate), loss)
    for _ in range(architecture.epochs):
        order = rng.permutation(len(examples))
        for start in range(0, len(order), architecture.batch):
            batch = [examples[index] for index in order[start : start + architecture.batch]]
            pictures = np.stack([to_input(varied(example.cutout(), rng)) for example in batch])
            network.train_on_batch(pictures.astype(np.float32), np.array([example.label for example in batch]))
        after_epoch()
    return network


def logits_of(network: Any, examples: list[Example], to_input: ToInput) -> np.ndarray:
    batches = (examples[start : start + 64] for start in range(0, len(examples), 64))
    pictures = (np.stack([to_input(example.cutout()) for example in batch]).astype(np.float32) for batch in batches)
    return np.concatenate([network.predict_on_batch(batch) for batch in pictures])
