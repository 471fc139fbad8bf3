from dataclasses import replace

import numpy as np

from sorter.lane import ItemRecord
from sorter.lots.storing import Setup
from sorter.sorting.gate import Outcome
from sorter.vision.crop import Cutout

SETUP = Setup("", "c" * 64, "m" * 64, 1.0)
NOISE = Cutout(np.random.default_rng(0).integers(0, 255, (60, 60, 3), np.uint8))
_PLAIN = ItemRecord("small", 1, 0.0, 1.0, "good", 0.999, Outcome.SORTED, "accept", 30.0, 20.0, "medium", None, True)


def record(outcome="sorted", **changes):
    return replace(_PLAIN, outcome=Outcome(outcome), **changes)


def section(report, title):
    return next(section.rows for section in report.sections if section.title == title)
