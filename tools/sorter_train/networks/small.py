"""The small networks' bodies, and the head that every network ends in. A network takes RGB from 0 to 255."""

from collections.abc import Callable
from typing import Any

from sorter.inference.colour_index import INDEX_INPUT
from sorter.vision.crop import BACKDROP
from sorter_train.recipes import Recipe

Body = Callable[[Any, Any], Any]  # from `keras.layers` and a picture to a vector of features

# Filters and stride of each 3x3 convolution. Striding early spends the arithmetic on depth, not on pixels.
COMPACT_LAYERS = ((12, 2), (16, 2), (32, 2), (48, 2), (64, 1))
PEAK_WEIGHT = 0.3  # brings peaks to about the size of averages
BATCH_NORM_MOMENTUM = 0.9  # Keras's own 0.99 lags behind the weights in a run of a few hundred steps


def compact(layers: Any, picture: Any) -> Any:
    x = layers.Rescaling(2 / BACKDROP, -2)(picture)
    for filters, stride in COMPACT_LAYERS:
        x = layers.Conv2D(filters, 3, stride, "same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=BATCH_NORM_MOMENTUM)(x))
    # One small flaw spoils an item, and shows in the peak where the average would hide it.
    peaks = layers.Rescaling(PEAK_WEIGHT)(layers.Flatten()(layers.MaxPooling2D(x.shape[1:3])(x)))
    return layers.Concatenate()([layers.GlobalAveragePooling2D()(x), peaks])


def stacked(*filters: int, averaged: bool = False) -> Body:
    """The papers' own networks: each 3x3 convolution is followed by pooling."""

    def body(layers: Any, picture: Any) -> Any:
        x = layers.Rescaling(1 / 255)(picture)
        for count in filters:
            x = layers.MaxPooling2D()(layers.Conv2D(count, 3, activation="relu")(x))
        return (layers.GlobalAveragePooling2D if averaged else layers.Flatten)()(x)

    return body


def network_of(body: Body, recipe: Recipe, labels: int, is_pretrained: bool = False) -> Any:
    """A Keras model that gives one logit for each label."""
    from sorter_train.framework import keras

    layers = keras.layers
    inputs = [keras.Input((recipe.side_px, recipe.side_px, 3), name="picture")]
    x = body(layers, inputs[0])
    if recipe.feature_dropout:
        x = layers.Dropout(recipe.feature_dropout)(x)
    if recipe.physics_weight is not None:
        inputs.append(keras.Input((1,), name=INDEX_INPUT))
        x = layers.Concatenate()([x, inputs[1]])
    for _ in range(recipe.dense_layers):
        penalty = keras.regularizers.L2(recipe.dense_l2) if recipe.dense_l2 else None
        x = layers.Dense(recipe.dense_units, "relu", kernel_regularizer=penalty)(x)
        x = layers.Dropout(recipe.dense_dropout)(x)
    # A random layer right on top of a backbone would upset it.
    start = "zeros" if is_pretrained and not recipe.dense_layers else "glorot_uniform"
    return keras.Model(inputs, layers.Dense(labels, kernel_initializer=start)(x))
