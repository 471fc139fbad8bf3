"""One item's way past the flap: a fixed place on the belt, turned into times by the belt's motion."""

import math
from dataclasses import dataclass

from sorter.config.schema import REJECT
from sorter.sorting.gate import Outcome
from sorter.vision.odometer import Motion

STOPPED_MM_S = 1.0
# A belt below its usual speed may regain it within this time.
SPIN_UP_S = 0.3


@dataclass(slots=True, eq=False)
class Passage:
    # The odometer readings at which its nose reaches the gate and its tail frees the flap.
    enters_mm: float
    leaves_mm: float
    placed: Motion  # when that was worked out; the odometer's doubt counts from then
    bin: str = REJECT  # where its verdict would send it
    guard_mm: float = 0.0  # it may be this much ahead of its place, or behind
    refusal: Outcome | None = None  # why it cannot go to its bin
    in_mixed_train: bool = False
    hemmed_in: bool = False  # a neighbour was in the way when it was last planned for
    opened_s: float = math.inf  # when the flap is, or was, told to open for it
    reported: bool = False
    # At the gate, as last estimated. Each stands still once it is in the past.
    enters_s: float = math.inf
    leaves_s: float = math.inf
    early_s: float = math.inf  # when it enters if the belt speeds up
    # The widest that its time at the gate could be.
    earliest_s: float = math.inf
    latest_s: float = math.inf

    @property
    def destination(self) -> str:
        return REJECT if self.refusal or self.in_mixed_train else self.bin

    def soonest_mm(self, motion: Motion) -> float:
        return self.enters_mm - self.guard_mm - motion.error_mm - max(motion.may_lead_mm - self.placed.may_lead_mm, 0)

    def last_mm(self, motion: Motion) -> float:
        return self.leaves_mm + self.guard_mm + motion.error_mm + max(motion.may_lag_mm - self.placed.may_lag_mm, 0)

    def retime(self, motion: Motion, before: Motion) -> None:
        """`before` is the motion at the last retiming."""
        if self.enters_mm > before.travel_mm or self.enters_s == math.inf:
            self.enters_s = crossing_s(self.enters_mm, motion)
        if self.leaves_mm > before.travel_mm or self.leaves_s == math.inf:
            self.leaves_s = crossing_s(self.leaves_mm, motion)
        self.early_s = self.earliest_s = min(soonest_crossing_s(self.enters_mm, motion), self.enters_s)
        if (soonest_mm := self.soonest_mm(motion)) < self.enters_mm:
            self.earliest_s = min(soonest_crossing_s(soonest_mm, motion), self.early_s)
        last_mm = self.last_mm(motion)
        if last_mm > motion.travel_mm:
            self.latest_s = crossing_s(last_mm, motion) if motion.observed else math.inf
        elif self.latest_s > before.time_s:
            self.latest_s = crossing_s(last_mm, motion)


def crossing_s(reading_mm: float, motion: Motion) -> float:
    """When the odometer reads this, if the belt keeps its speed."""
    ahead_mm = reading_mm - motion.travel_mm
    if ahead_mm <= 0:
        return motion.time_s + ahead_mm / max(motion.speed_mm_s, motion.cruise_mm_s / 10, STOPPED_MM_S)
    return motion.time_s + ahead_mm / motion.speed_mm_s if motion.speed_mm_s > STOPPED_MM_S else math.inf


def soonest_crossing_s(reading_mm: float, motion: Motion) -> float:
    """The same, if it speeds up to its usual pace."""
    ahead_mm, speed = reading_mm - motion.travel_mm, max(motion.speed_mm_s, 0.0)
    acceleration = (motion.cruise_mm_s - speed) / SPIN_UP_S
    if ahead_mm <= 0 or acceleration <= STOPPED_MM_S:
        return crossing_s(reading_mm, motion)
    accelerating_s = (math.sqrt(speed**2 + 2 * acceleration * ahead_mm) - speed) / acceleration
    return motion.time_s + max(accelerating_s, ahead_mm / motion.cruise_mm_s)
