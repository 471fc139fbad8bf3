"""Where each bean lands, worked out from the servo pulses alone."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from sorter.config.schema import REJECT, ServoConfig
from sorter.lane import ItemRecord
from sorter.simulator.scenes import GOOD
from sorter.simulator.world import Bean, World
from sorter.sorting.flap import PULSE_PERIOD_S

STRUCK = "struck"  # by a flap that was not at any one bin throughout
IN_PLACE_DEGREES = 5
ROW_TOLERANCE_S = 0.15


class FlapPhysics:
    """A servo acts on a new width at its next pulse, turns at its rated speed, and stops where it is with no pulses."""

    def __init__(self, servo: ServoConfig, pulses: list[tuple[float, float]], phase_s: float = 0.007) -> None:
        self._bins = servo.bins
        degrees_per_s = 60 / servo.seconds_per_60_degrees
        # It starts at the worst place: open.
        times_s, angles = [-1.0], [next(angle for name, angle in servo.bins.items() if name != REJECT)]
        acting_s = [time_s + (phase_s - time_s) % PULSE_PERIOD_S for time_s, _ in pulses]
        for (_, pulse_us), start_s, end_s in zip(pulses, acting_s, [*acting_s[1:], math.inf], strict=False):
            turn = float(np.interp(pulse_us, servo.pulse_us, (-90, 90))) - angles[-1] if pulse_us else 0.0
            turning_s = min(abs(turn) / degrees_per_s, end_s - start_s)
            times_s += [start_s, start_s + turning_s]
            angles += [angles[-1], angles[-1] + math.copysign(turning_s * degrees_per_s, turn)]
        self._times_s, self._angles = np.array(times_s), np.array(angles)

    def bin_between(self, from_s: float, until_s: float) -> str:
        corners = self._angles[self._times_s.searchsorted(from_s) : self._times_s.searchsorted(until_s)]
        angles = np.concatenate([np.interp([from_s, until_s], self._times_s, self._angles), corners])
        return next((name for name, at in self._bins.items() if abs(angles - at).max() <= IN_PLACE_DEGREES), STRUCK)


@dataclass(slots=True)
class Fate:
    bean: Bean
    enters_s: float
    leaves_s: float
    landed: str
    record: ItemRecord | None = None


@dataclass
class Score:
    """A struck bean counts as the worse outcome: a good one lost, a bad one accepted."""

    fates: list[Fate] = field(default_factory=list)
    invented: int = 0
    flap_moves: int = 0
    troubles: set[str] = field(default_factory=set)  # that any lane reported

    @property
    def missed(self) -> int:
        return sum(fate.record is None for fate in self.fates)

    @property
    def good(self) -> int:
        return sum(fate.bean.label == GOOD for fate in self.fates)

    @property
    def good_accepted(self) -> int:
        return sum(fate.bean.label == GOOD and fate.landed == "accept" for fate in self.fates)

    @property
    def bad_accepted(self) -> int:
        return sum(fate.bean.label != GOOD and fate.landed != REJECT for fate in self.fates)

    def __str__(self) -> str:
        return (
            f"{len(self.fates)} beans: {self.missed} missed, {self.invented} invented. Accepted "
            f"{self.good_accepted} of {self.good} good and {self.bad_accepted} of {len(self.fates) - self.good} bad."
        )


class Referee:
    """Listens to a run's items and pulses, then scores it."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._records: dict[str, list[ItemRecord]] = defaultdict(list)
        self._pulses: dict[int, list[tuple[float, float]]] = defaultdict(list)

    def note_item(self, record: ItemRecord) -> None:
        self._records[record.lane].append(record)

    def note_pulse(self, time_s: float, pin: int, pulse_us: float) -> None:
        self._pulses[pin].append((time_s, pulse_us))

    def score(self) -> Score:
        score = Score()
        for lane, beans in zip(self._world.scene.config().lanes, self._world.beans, strict=True):
            pulses = self._pulses[lane.servo.pin]
            flap = FlapPhysics(lane.servo, pulses)
            spans = [self._world.at_flap_s(bean) for bean in beans]
            fates = [Fate(bean, *span, flap.bin_between(*span)) for bean, span in zip(beans, spans, strict=True)]
            score.fates += fates
            score.invented += _unclaimed(self._records[lane.name], fates)
            score.flap_moves += max(len(pulses) - 2, 0)  # less parking and letting go
        return score


def _unclaimed(records: list[ItemRecord], fates: list[Fate]) -> int:
    """Give each record to the bean that was at the flap nearest its time, and count those left over."""
    timed = sorted((record.gate_s, number) for number, record in enumerate(records) if record.gate_s is not None)
    claims = []
    for index, fate in enumerate(fates):
        first = bisect_left(timed, (fate.enters_s - ROW_TOLERANCE_S, 0))
        last = bisect_right(timed, (fate.leaves_s + ROW_TOLERANCE_S, 0))
        middle_s = (fate.enters_s + fate.leaves_s) / 2
        claims += [(abs(gate_s - middle_s), index, number) for gate_s, number in timed[first:last]]
    free = dict(enumerate(records))
    for _, index, number in sorted(claims):
        if fates[index].record is None:
            fates[index].record = free.pop(number, None)
    return len(free)
