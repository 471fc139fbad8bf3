"""Sort a few seconds of the source on mock pins, and note what that shows."""

from contextlib import closing
from statistics import median

from sorter.actuation.mock_pins import MockPins
from sorter.camera.frame import Source
from sorter.clock import VirtualClock
from sorter.config.schema import Config
from sorter.lane import ItemRecord, Lane
from sorter.machine import Machine
from sorter.records.tally import Tally
from sorter.sorting.judge import Judge
from sorter.sources import opening_frames

REHEARSAL_S = 4.0
MODEL_RUNS = 9


class Rehearsal:
    def __init__(self, config: Config, judge: Judge | None, source: Source) -> None:
        self.tally = Tally()
        self._items: list[ItemRecord] = []
        clock = VirtualClock()
        machine = Machine(config, judge, clock, MockPins(clock), [self._items.append])
        machine.observers.append(self.tally.count_frame)
        with machine, closing(opening_frames(source, REHEARSAL_S)) as frames:
            machine.run(frames)
        self.lanes = [lane for lane in machine.lanes if lane.config.enabled]

    @property
    def fps(self) -> float:
        return (self.tally.frames - 1) / self.tally.elapsed_s if self.tally.elapsed_s else 0.0

    def item_mm(self, lane: Lane) -> float | None:
        lengths_mm = [item.length_mm for item in self._items if item.lane == lane.config.name and item.is_clear]
        return median(lengths_mm) if lengths_mm else None


def model_time_s(judge: Judge) -> float:
    """For one item. The belt may have been empty, so the rehearsal cannot tell."""
    return median(judge.model.time_s() for _ in range(MODEL_RUNS))
