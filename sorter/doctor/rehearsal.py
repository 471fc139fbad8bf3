"""Sort a few seconds of the source on mock pins, and note what that shows."""

from collections.abc import Generator
from contextlib import closing
from statistics import median
from threading import Timer

from sorter.actuation.mock_pins import MockPins
from sorter.camera.frame import Frame, Source
from sorter.camera.live import Camera
from sorter.clock import VirtualClock
from sorter.config.schema import Config
from sorter.lane import ItemRecord, Lane
from sorter.machine import Machine
from sorter.records.tally import Tally
from sorter.sorting.judge import Judge

REHEARSAL_S = 4.0
MODEL_RUNS = 9


class Rehearsal:
    def __init__(self, config: Config, judge: Judge | None, source: Source) -> None:
        self.tally = Tally()
        self._items: list[ItemRecord] = []
        clock = VirtualClock()
        machine = Machine(config, judge, clock, MockPins(clock), [self._items.append])
        machine.observers.append(self.tally.count_frame)
        with machine, closing(_opening_frames(source)) as frames:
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


def _opening_frames(source: Source) -> Generator[Frame, None, None]:
    # A camera that sends nothing would be waited for without end.
    patience = Timer(2 * REHEARSAL_S, source.close if isinstance(source, Camera) else lambda: None)
    patience.start()
    try:
        for frame in source.frames():
            yield frame
            if frame.captured_s >= REHEARSAL_S:
                return
    finally:
        patience.cancel()
