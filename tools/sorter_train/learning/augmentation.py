"""What `--augment` names: how training pictures are altered, and how many altered copies each gets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sorter_train.learning import alterations
from sorter_train.learning.alterations import Alteration, of_one_picture


@dataclass(frozen=True)
class Augmentation:
    as_on_a_belt: bool = False  # varies the cutout, before it becomes the network's input
    alter: Alteration | None = None
    # From each label's count to the fixed copies of each of its pictures. Without, every showing is altered afresh.
    copies: Callable[[np.ndarray], np.ndarray] | None = None
    twins: bool = False  # each picture and copy also gets a warped twin

    def multipliers(self, counts: np.ndarray) -> np.ndarray:
        return (1 + (self.copies(counts) if self.copies else np.zeros_like(counts))) * (1 + self.twins)


def _each(copies: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda counts: np.full_like(counts, copies)


def _up_to_the_commonest(counts: np.ndarray) -> np.ndarray:
    return np.ceil((counts.max() - counts) / counts).astype(int)


_zoomed = partial(alterations.warped, zoom=(0.8, 1.2), shear_degrees=0.2, mirrors=(1,))

AUGMENTATIONS = {
    "none": Augmentation(),
    "belt": Augmentation(as_on_a_belt=True),
    "standard": Augmentation(alter=of_one_picture(alterations.standard), copies=_each(2)),
    "cutmix": Augmentation(alter=alterations.cut_mixed, copies=_each(1)),
    "yoco": Augmentation(alter=of_one_picture(alterations.one_half_altered), copies=_each(2)),
    "half-mix": Augmentation(alter=alterations.half_mixed, copies=_up_to_the_commonest),
    "half-mix-warp": Augmentation(alter=alterations.half_mixed, copies=_up_to_the_commonest, twins=True),
    "zoom-flip": Augmentation(alter=of_one_picture(partial(_zoomed, turn_degrees=0))),
    "turn-shift": Augmentation(alter=of_one_picture(partial(_zoomed, turn_degrees=20, shift_share=0.1))),
}
