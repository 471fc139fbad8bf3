"""The timing trial: every other item goes to each bin, and a person trims the flap earlier or later."""

from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from gpiozero import Factory

from sorter.clock import Clock
from sorter.config.schema import ConfidenceConfig, Config, LaneConfig
from sorter.errors import InputError
from sorter.inference.classifier import Scores
from sorter.inference.model_file import ModelCard
from sorter.machine import Machine
from sorter.sorting.gate import Gate
from sorter.sorting.judge import Judge
from sorter.vision.crop import Cutout

LEAST_SPEED_RATIO = 1.25  # nearer speeds would magnify the error of a trim more than five times


class Trim(NamedTuple):
    speed_mm_s: float
    later_s: float


class TakingTurns:
    """A model that names each bin in turn."""

    def __init__(self, bins: list[str]) -> None:
        self.card = ModelCard(labels=bins)
        self._turns = cycle(bins)

    def classify(self, cutout: Cutout) -> Scores:
        turn = next(self._turns)
        return Scores([50.0 * (label == turn) for label in self.card.labels])

    def time_s(self) -> float:
        return 0.0


def trial_machine(config: Config, index: int, later_s: float, clock: Clock, pins: Factory) -> Machine:
    """Only that lane's flap leaves reject."""
    lanes = [lane.model_copy(update={"enabled": True, "fall_s": lane.fall_s + later_s}) for lane in config.lanes]
    model = TakingTurns(list(lanes[index].servo.bins))
    gate = Gate(model.card, ConfidenceConfig.model_validate({}), {name: name for name in model.card.labels})
    machine = Machine(config.model_copy(update={"lanes": lanes}), Judge(model, gate, Path()), clock, pins, [])
    for other in machine.lanes[:index] + machine.lanes[index + 1 :]:
        other.use(None, config)
    return machine


def corrected(lane: LaneConfig, trims: list[Trim]) -> tuple[float, float]:
    """The gate's distance in mm and the delay in s. A wrong distance matters less at speed; a wrong delay does not."""
    first, last = trims[0], trims[-1]
    if len(trims) == 1:
        further_mm, longer_s = first.later_s * first.speed_mm_s, 0.0
    elif max(first.speed_mm_s, last.speed_mm_s) < LEAST_SPEED_RATIO * min(first.speed_mm_s, last.speed_mm_s):
        raise InputError("The two speeds are too alike to tell distance from delay. Change the belt's by a third.")
    else:
        further_mm = (first.later_s - last.later_s) / (1 / first.speed_mm_s - 1 / last.speed_mm_s)
        longer_s = first.later_s - further_mm / first.speed_mm_s
    if lane.gate_distance_mm + further_mm < 0:
        raise InputError("These trims would put the flap inside the region. Measure its distance, and try again.")
    return lane.gate_distance_mm + further_mm, lane.fall_s + longer_s
