"""The whole machine: frames come in, each lane watches and plans, the timer turns the flaps, records go out."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

import cv2
import structlog
from gpiozero import Factory

from sorter.actuation.servo import FlapServo, parking_s
from sorter.actuation.timer import FlapTimer
from sorter.camera.frame import Frame
from sorter.camera.pacing import LatestFrames
from sorter.clock import LOOP_PRIORITY, Clock, RealClock, ahead_of_other_programs
from sorter.config.schema import Config
from sorter.errors import InputError
from sorter.lane import ItemRecord, Lane
from sorter.sorting.gate import Outcome
from sorter.sorting.judge import Judge
from sorter.sorting.jury import Court

LONGEST_WAIT_S = 0.05  # for a frame; buttons and faults are looked at in between

log = structlog.get_logger()


class Observer(Protocol):
    """Told of each frame once it is sorted, with the time that took."""

    def __call__(self, frame: Frame, took_s: float, /) -> None: ...


class Machine:
    """Making one parks the flaps; so does leaving its `with` block, however that happens."""

    def __init__(
        self,
        config: Config,
        judge: Judge | None,
        clock: Clock,
        pins: Factory,
        listeners: Sequence[Callable[[ItemRecord], None]],
        model_latency_s: float = 0.0,
    ) -> None:
        cv2.setNumThreads(0)  # our pictures are too small to repay waking a pool
        self.clock = clock
        self._stopping = False
        self._latest: LatestFrames | None = None
        self.listeners = list(listeners)
        self.observers: list[Observer] = []
        self.is_blind = False  # while it is cleaned, hands and cloths are not counted
        self._lane_faults: list[str | None] = [None] * len(config.lanes)
        self.lanes = [Lane(lane, config, self._report) for lane in config.lanes]
        for lane in self.lanes:
            lane.hold(None if lane.config.enabled else Outcome.PAUSED)
        self.timer = FlapTimer([FlapServo(lane.servo, pins) for lane in config.lanes], clock)
        self._model_latency_s = model_latency_s
        self.court: Court | None = None
        self.use(config, judge)

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        now_s = self.clock.now_s()
        try:
            self.timer.close(parking_s(lane.config.servo for lane in self.lanes))
        finally:
            for lane in self.lanes:
                lane.finish(now_s)
            if self._latest:
                self._latest.close()
            if self.court:
                self.court.close()

    @property
    def dropped_frames(self) -> int:
        return self._latest.dropped if self._latest else 0

    def run(self, frames: Iterator[Frame], tend: Callable[[], None] = lambda: None) -> None:
        """Sort until the frames end or `stop` is called. On the real clock, `tend` is called even with no frames."""
        gc.freeze()  # a full collection over the imported libraries would stall the flap timer
        for frame in self._live(frames, self.clock, tend) if isinstance(self.clock, RealClock) else frames:
            started_s = time.perf_counter()
            self.step(frame)
            took_s = time.perf_counter() - started_s
            for observer in self.observers:
                observer(frame, took_s)
            if self._stopping:
                break

    def use(self, config: Config, judge: Judge | None) -> None:
        """Judge by another product from now on, on the same lanes. What is under way is rejected."""
        if self.court:
            self.court.close()
        self.config = config
        self.court = Court(judge, isinstance(self.clock, RealClock), self._model_latency_s) if judge else None
        for index, lane in enumerate(self.lanes):
            if lane.riders:
                lane.report_passed(self.timer.replan(index, lane.plan))
            lane.use(self.court, config)
            if lane.planner.passages:
                self.timer.replan(index, lane.plan)

    def relearn(self) -> None:
        """Reject what is under way, and learn the belts anew."""
        for index, lane in enumerate(self.lanes):
            lane.planner.refuse_all(Outcome.PAUSED)
            lane.finish(self.timer.replan(index, lane.plan))
            lane.start_afresh()
        self.use(self.config, self.court.judge if self.court else None)

    def swing_flaps(self) -> None:
        if any(not lane.held for lane in self.lanes):
            raise InputError("Pause first: a flap that swings while it sorts would let bad items through.")
        if any(item.counts for lane in self.lanes for item in lane.riders):
            raise InputError("There are items on the belts. Let them run off, or use Clean, then test the flaps.")
        for index, lane in enumerate(self.lanes):
            self.timer.replan(index, lane.swing)

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._stopping = True

    def hold(self, index: int, reason: Outcome | None) -> None:
        """Shut a lane's flap at once, and reject its items for this reason until it is None."""
        lane = self.lanes[index]
        if reason != lane.held:
            lane.hold(reason)
            self.timer.replan(index, lane.plan)

    def step(self, frame: Frame) -> None:
        self.timer.advance(frame.captured_s)
        if self.is_blind:
            return
        for index, lane in enumerate(self.lanes):
            if lane.see(frame):
                lane.report_passed(self.timer.replan(index, lane.plan))
            if lane.watcher.fault != self._lane_faults[index]:
                self._fault_changed(index, lane)
        if self.court and self.court.workers:
            self._hear(self.court, frame)

    def _hear(self, court: Court, frame: Frame) -> None:
        """Off-loop models are shown the frame after the lanes, so that the odometers are up to date."""
        lanes = [(lane, lane.jury) for lane in self.lanes if lane.jury]
        court.hear(frame, [jury for _, jury in lanes], [lane.travel_px(frame) for lane, _ in lanes])
        for index, (lane, jury) in enumerate(lanes):
            if jury.has_news and lane.take_in([], frame):
                lane.report_passed(self.timer.replan(index, lane.plan))

    def _live(self, frames: Iterator[Frame], clock: RealClock, tend: Callable[[], None]) -> Iterator[Frame]:
        self._latest = LatestFrames(frames, clock)
        with ahead_of_other_programs(LOOP_PRIORITY), suppress(StopIteration):
            while not self._stopping:
                if frame := self._latest.take(LONGEST_WAIT_S):
                    yield frame
                tend()

    def _fault_changed(self, index: int, lane: Lane) -> None:
        fault = self._lane_faults[index] = lane.watcher.fault
        at_s = round(self.clock.now_s(), 2)
        if fault:
            what = "items ride against the lane's direction" if fault == "wrong_way" else "picture unusable"
            log.warning(f"{what}: rejecting everything", lane=lane.config.name, cause=fault, at_s=at_s)
        else:
            log.info("sorting again", lane=lane.config.name, at_s=at_s)

    def _report(self, record: ItemRecord) -> None:
        for listener in self.listeners:
            listener(record)
