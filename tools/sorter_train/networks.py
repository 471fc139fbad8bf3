"""The networks that `--arch` names. Each takes RGB from 0 to 255 and gives logits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Architecture:
    build: Callable[[int, int], Any]  # from the input's side and the number of labels
    side_px: int
    epochs: int
    batch: int
    learning_rate: float


def _pajuro(side_px: int, labels: int) -> Any:
    import keras
    from keras import layers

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


ARCHITECTURES = {"pajuro": Architecture(_pajuro, side_px=140, epochs=30, batch=16, learning_rate=0.001)}
