"""Every setting of a training. The defaults are those of a plain `fit`; a network, a method or a flag changes them."""

import math
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

WARM_UP_SHARE = 0.1


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    arch: str = "compact"
    weights: Path | None = None  # a backbone's, in place of the download
    side_px: int = Field(default=96, ge=32, le=512)
    feature_dropout: float = Field(default=0.1, ge=0, lt=1)
    dense_layers: int = Field(default=0, ge=0, le=16)
    dense_units: int = Field(default=128, ge=1, le=4096)
    dense_dropout: float = Field(default=0, ge=0, lt=1)
    dense_l2: float = Field(default=0, ge=0)
    frozen_layers: int = Field(default=0, ge=0)  # a backbone's first convolutions, which keep their weights
    tuned_layers: int = Field(default=0, ge=0)  # its last convolutions, which thaw for a second round

    # A small set needs more passes than a large one: epochs are chosen to show about this many pictures, within bounds.
    pictures_shown: int = Field(default=64_000, ge=1)
    least_epochs: int = Field(default=12, ge=1, le=10_000)
    most_epochs: int = Field(default=120, ge=1, le=10_000)
    epochs: int | None = Field(default=None, ge=1, le=10_000)  # in place of that choice
    patience: int | None = Field(
        default=None, ge=1
    )  # epochs without a better validation loss, after which the best is kept
    batch: int = Field(default=32, ge=2, le=512)
    optimizer: Literal["adam", "muon", "rmsprop", "sgd"] = "adam"
    learning_rate: float = Field(default=0.004, gt=0, le=1)
    schedule: Literal["cosine", "constant", "plateau"] = "cosine"
    weight_decay: float = Field(default=0.05, ge=0, le=1)  # decoupled, which makes Adam AdamW

    augment: str = "belt"
    balance: Literal["oversample", "weights", "normalised-weights", "none"] = "oversample"
    # The loss expects this many, and so does not bend the network to fit them.
    wrong_label_share: float = Field(default=0.04, ge=0, lt=1)
    physics_weight: float | None = Field(default=None, ge=0)  # with any, the red/green index is a second input
    offsets: bool = True  # calibration may undo a bias towards a label

    folds: int | None = Field(default=None, ge=2, le=100)
    repeats: int | None = Field(default=None, ge=2, le=100)
    repeat_test_share: float = Field(default=0.25, gt=0, le=0.5)
    hsv_ranges: bool = False

    def epoch_bounds(self) -> tuple[int, int]:
        return (self.epochs, self.epochs) if self.epochs else (self.least_epochs, self.most_epochs)

    def epochs_for(self, pictures: int) -> int:
        least, most = self.epoch_bounds()
        return min(max(round(self.pictures_shown / pictures), least), most)

    def rate_at(self, share_done: float) -> float:
        if self.schedule != "cosine":
            return self.learning_rate
        fallen = max(share_done - WARM_UP_SHARE, 0) / (1 - WARM_UP_SHARE)
        return self.learning_rate * min(share_done / WARM_UP_SHARE, (1 + math.cos(math.pi * fallen)) / 2)
