"""The one export: to the smallest precision at which the file, run by the appliance, knows what the network knew."""

import contextlib
import io
import warnings
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from sorter.errors import RunError
from sorter.inference.classifier import Classifier
from sorter.inference.model_file import ModelCard, ModelFile
from sorter.inference.network import quiet_stderr
from sorter_train.data.dataset import Example
from sorter_train.data.splitting import Split
from sorter_train.framework import keras, tf
from sorter_train.learning.feeding import Feed, Inputs
from sorter_train.learning.lesson import Lesson
from sorter_train.learning.stepping import predictor

MOST_ACCURACY_LOST = 0.01
# Where one label is common, a broken file can be as often right as the network; its logits give it away.
MOST_LOGIT_ERROR = 0.5
QUANTIZATION_PICTURES = 200


class Precision(StrEnum):
    INT8 = "int8"
    INT8_WEIGHTS = "int8 weights with float arithmetic"
    FLOAT32 = "float32"


@dataclass(frozen=True)
class Exported:
    flatbuffer: bytes
    precision: Precision
    logits: np.ndarray  # the file's, on the validation examples
    float_accuracy: float
    refusals: list[str]  # why each smaller precision would not do


def export(network: Any, feed: Feed, split: Split, seed: int) -> Exported:
    rng, lesson = np.random.default_rng(seed), Lesson(feed, split.training, seed)
    chosen = np.resize(rng.permutation(len(lesson.showings)), QUANTIZATION_PICTURES)
    pictures = [lesson.shown(index, version, rng)[0].rgb for index, version in lesson.showings[chosen]]
    # The input's scale comes from these pictures, and must span every pixel value.
    spanning = pictures[0].copy()
    spanning[0, 0], spanning[-1, -1] = 0, 255
    samples = feed.inputs([spanning, *pictures])
    truth = feed.truth(split.validation)
    expected = predictor(network)(feed.unvaried(split.validation, from_files=True))
    card = ModelCard(labels=feed.labels, window_mm=feed.window_mm)
    refusals: list[str] = []
    for precision in Precision:
        flatbuffer = converted(network, precision, samples)
        logits = _file_logits(flatbuffer, card, split.validation)
        harm = degradation(expected, logits, truth)
        if harm is None:
            return Exported(flatbuffer, precision, logits, float((expected.argmax(axis=1) == truth).mean()), refusals)
        refusals.append(f"As {precision} it {harm}.")
    raise RunError(f"No export matches the trained network, so no model was written. {' '.join(refusals)}")


def degradation(expected: np.ndarray, logits: np.ndarray, truth: np.ndarray) -> str | None:
    before, after = (float((values.argmax(axis=1) == truth).mean()) for values in (expected, logits))
    if before - after > MOST_ACCURACY_LOST + 1e-9:
        return f"lost more than a point ({after:.1%} right against {before:.1%})"
    expected, logits = (values - values.mean(axis=1, keepdims=True) for values in (expected, logits))
    if not np.linalg.norm(logits - expected) <= MOST_LOGIT_ERROR * np.linalg.norm(expected):
        return "gave other answers than the network"
    return None


def converted(network: Any, precision: Precision, samples: Inputs) -> bytes:
    # A free batch size would leave operations that XNNPACK cannot take.
    single = [keras.Input(batch_shape=(1, *one.shape[1:]), name=one.name) for one in network.inputs]
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(single, network(single)))
    if precision is not Precision.FLOAT32:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision is Precision.INT8:
        # By name, because the converter puts several inputs in an order of its own.
        converter.representative_dataset = lambda: (
            {one.name: value[None].astype(np.float32) for one, value in zip(single, sample, strict=True)}
            for sample in zip(*samples, strict=True)
        )
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    with contextlib.redirect_stdout(io.StringIO()), quiet_stderr(), warnings.catch_warnings(action="ignore"):
        return bytes(converter.convert())


def _file_logits(flatbuffer: bytes, card: ModelCard, examples: list[Example]) -> np.ndarray:
    classifier = Classifier(ModelFile.of(flatbuffer, card))
    return np.array([classifier.classify(example.cutout()).logits for example in examples])
