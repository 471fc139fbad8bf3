"""What `--arch` names: a network, and the settings that it is trained with."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sorter.errors import InputError, suggestion
from sorter.vision.crop import Cutout
from sorter_train import networks
from sorter_train.augmentation import varied
from sorter_train.pretrained import EFFICIENTNET_V2_B0, MOBILENET_V2, Backbone

WARM_UP_SHARE = 0.1


@dataclass(frozen=True)
class Recipe:
    name: str
    network: Callable[[int, int], Any] | Backbone  # a function takes the input's side and the number of labels
    side_px: int
    learning_rate: float
    # A small set needs more passes than a large one: epochs are chosen to show about this many pictures, within bounds.
    pictures_shown: int
    epoch_bounds: tuple[int, int]
    batch: int = 32
    annealed: bool = True  # the rate warms up, then falls along a cosine
    weight_decay: float = 0.05
    balanced: bool = True  # rare labels are shown more often
    wrong_label_share: float = 0.04  # the loss expects this many, and so does not bend the network to fit them
    augment: Callable[[Cutout, np.random.Generator], Cutout] = varied
    weights: Path | None = None  # a backbone's, in place of the download

    def epochs_for(self, pictures: int) -> int:
        least, most = self.epoch_bounds
        return min(max(round(self.pictures_shown / pictures), least), most)

    def rate_at(self, share_done: float) -> float:
        if not self.annealed:
            return self.learning_rate
        fallen = max(share_done - WARM_UP_SHARE, 0) / (1 - WARM_UP_SHARE)
        return self.learning_rate * min(share_done / WARM_UP_SHARE, (1 + math.cos(math.pi * fallen)) / 2)


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("compact", networks.compact, 96, 0.004, pictures_shown=64_000, epoch_bounds=(12, 120)),
        Recipe(
            "pajuro",
            networks.pajuro,
            140,
            0.001,
            pictures_shown=0,
            epoch_bounds=(30, 30),
            batch=16,
            annealed=False,
            weight_decay=0,
            balanced=False,
            wrong_label_share=0,
        ),
        Recipe("mobilenetv2", MOBILENET_V2, 128, 0.001, pictures_shown=16_000, epoch_bounds=(5, 30)),
        Recipe("efficientnetv2-b0", EFFICIENTNET_V2_B0, 128, 0.001, pictures_shown=16_000, epoch_bounds=(5, 30)),
    )
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"There is no network '{name}'. {suggestion(name, RECIPES)}")
    return RECIPES[name]
