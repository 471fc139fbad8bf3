"""The networks that are trained from scratch. Each takes RGB from 0 to 255 and gives logits."""

from typing import Any

from sorter.vision.crop import BACKDROP

# Filters and stride of each 3x3 convolution. Striding early spends the arithmetic on depth, not on pixels.
COMPACT_LAYERS = ((12, 2), (16, 2), (32, 2), (48, 2), (64, 1))
BATCH_NORM_MOMENTUM = 0.9  # Keras's own 0.99 lags behind the weights in a run of a few hundred steps


def compact(side_px: int, labels: int) -> Any:
    from sorter_train.framework import keras

    layers = keras.layers
    stack = [keras.Input((side_px, side_px, 3)), layers.Rescaling(2 / BACKDROP, -2)]
    for filters, stride in COMPACT_LAYERS:
        convolution = layers.Conv2D(filters, 3, stride, "same", use_bias=False)
        stack += [convolution, layers.BatchNormalization(momentum=BATCH_NORM_MOMENTUM), layers.ReLU()]
    return keras.Sequential([*stack, layers.GlobalAveragePooling2D(), layers.Dropout(0.1), layers.Dense(labels)])


def pajuro(side_px: int, labels: int) -> Any:
    from sorter_train.framework import keras

    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((side_px, side_px, 3)),
            layers.Rescaling(1 / 255),
            layers.Conv2D(4, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(8, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dropout(0.3),
            layers.Dense(labels),
        ]
    )
