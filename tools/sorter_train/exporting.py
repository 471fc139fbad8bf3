"""Turn a trained network into a full-int8 `.tflite`, and check that it still knows what the network knew."""

import contextlib
import io
import warnings
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sorter.errors import RunError

MOST_ACCURACY_LOST = 0.01


def int8_network(network: Any, pictures: list[np.ndarray]) -> bytes:
    # A free batch size would leave operations that XNNPACK cannot take.
    single = keras.Input(batch_shape=(1, *pictures[0].shape))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(single, network(single)))
    # The input's scale comes from these pictures, and must span every pixel value.
    spanning = pictures[0].copy()
    spanning[0, 0], spanning[-1, -1] = 0, 255
    converter.representative_dataset = lambda: ([one[None].astype(np.float32)] for one in [spanning, *pictures])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return bytes(converter.convert())


def refuse_if_degraded(float_accuracy: float, exported_accuracy: float) -> None:
    if float_accuracy - exported_accuracy > MOST_ACCURACY_LOST + 1e-9:
        raise RunError(
            f"The int8 file gets {exported_accuracy:.1%} right, but the float network {float_accuracy:.1%}: "
            "more than a point was lost, so no model was written. Add pictures, or try another --seed."
        )


def fitted_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor that makes confidence best match how often the network is right."""
    if (logits.argmax(axis=1) == labels).all():
        return 1.0  # with no mistake to go by, the fit would run off to certainty

    def loss(log_temperature: float) -> float:
        return -log_softmax(logits / np.exp(log_temperature), axis=1)[np.arange(len(labels)), labels].mean()

    return float(np.exp(minimize_scalar(loss, bounds=(np.log(0.5), np.log(50)), method="bounded").x))
