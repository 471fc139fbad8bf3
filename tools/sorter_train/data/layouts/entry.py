"""What every layout is read into."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the upright picture


class Part(StrEnum):
    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


@dataclass(frozen=True, slots=True)
class Entry:
    path: Path
    label: str
    part: Part | None = None  # where the layout puts it
    box: Box | None = None


@dataclass
class Labelled:
    """What one annotation file says, or a whole data set."""

    entries: list[Entry] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # one message for each picture or box that cannot be used
    unlabelled: list[Path] = field(default_factory=list)  # pictures that are there, but are given no label
