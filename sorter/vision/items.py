"""An item: a fixed place on the belt, with what has been seen of it."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from sorter.vision.crop import Cutout


class State(Enum):
    """Only the tracker changes it."""

    NEW = auto()  # outlined once; it may yet prove to be a glint or a hand
    RIDING = auto()  # seen whole and alone, and again where the belt had carried it
    UNCLEAR = auto()  # an item, but never whole and alone, or lost from sight: no view of it can be trusted
    ROLLING = auto()  # it moves against the belt
    DEBRIS = auto()  # kept out of the good bin, but no item
    GONE = auto()  # it never rode the belt


@dataclass(slots=True, eq=False, weakref_slot=True)
class Item:
    """Places along the belt are in belt pixels less the odometer."""

    seen_s: float
    tail_px: float
    nose_px: float
    top_px: float
    bottom_px: float
    state: State = State.NEW
    length_mm: float = 0.0
    width_mm: float = 0.0
    slip_share: float = 0.0  # its motion against the belt, as a share of the belt's
    footprint: np.ndarray = field(default_factory=lambda: np.zeros((0, 1, 2)))  # the polygon that it accounts for

    @property
    def may_be_accepted(self) -> bool:
        """Now or later, so that a model's opinion is worth having."""
        return self.state in (State.NEW, State.RIDING)

    @property
    def counts(self) -> bool:
        return self.state in (State.RIDING, State.UNCLEAR, State.ROLLING)


@dataclass(frozen=True, slots=True)
class Sighting:
    """News of an item: it is new, has moved on the belt, has changed its state, or has been seen again."""

    item: Item
    cutout: Cutout | None = None
