"""The whole machine: frames come in, each lane watches and plans, the timer turns the flaps, records go out."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import cv2
import structlog
from gpiozero import Factory

from sorter.actuation.servo import FlapServo
from sorter.actuation.timer import FlapTimer
from sorter.camera.frame import Frame
from sorter.camera.pacing import LatestFrames
from sorter.clock import Clock, RealClock
from sorter.config.schema import Config
from sorter.lane import ItemRecord, Judge, Lane

PARK_FROM_ANYWHERE_DEGREES = 180
STOP_CHECK_S = 0.1
BEHIND_WARNING_EVERY_S = 10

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
    ) -> None:
        cv2.setNumThreads(0)  # our pictures are too small to repay waking a pool
        self.clock = clock
        self._stopping = False
        self.dropped_frames = 0
        self._listeners = listeners
        self._picture_faults: list[str | None] = [None] * len(config.lanes)
        self.lanes = [Lane(lane, config.camera, judge, self._report) for lane in config.lanes]
        self.timer = FlapTimer([FlapServo(lane.servo, pins) for lane in config.lanes], clock)

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        now_s = self.clock.now_s()
        slowest_s = max(lane.config.servo.seconds_per_60_degrees for lane in self.lanes)
        self.timer.close(slowest_s * PARK_FROM_ANYWHERE_DEGREES / 60)
        for lane in self.lanes:
            lane.finish(now_s)

    def run(self, frames: Iterator[Frame], observers: Sequence[Observer] = ()) -> None:
        """Sort until the frames end or `stop` is called."""
        gc.freeze()  # a full collection over the imported libraries would stall the flap timer
        for frame in self._live(frames, self.clock) if isinstance(self.clock, RealClock) else frames:
            started_s = time.perf_counter()
            self.step(frame)
            took_s = time.perf_counter() - started_s
            for observer in observers:
                observer(frame, took_s)
            if self._stopping:
                break

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._stopping = True

    def step(self, frame: Frame) -> None:
        self.timer.advance(frame.captured_s)
        for index, lane in enumerate(self.lanes):
            if lane.see(frame):
                lane.report_passed(self.timer.replan(index, lane.plan))
            if lane.watcher.finder.picture_fault != self._picture_faults[index]:
                self._picture_changed(index, lane)

    def _live(self, frames: Iterator[Frame], clock: RealClock) -> Iterator[Frame]:
        warned_s = float(-BEHIND_WARNING_EVERY_S)
        with LatestFrames(frames, clock) as latest:
            while not self._stopping:
                try:
                    frame = latest.take(STOP_CHECK_S)
                except StopIteration:
                    return
                if latest.dropped > self.dropped_frames and clock.now_s() > warned_s + BEHIND_WARNING_EVERY_S:
                    log.warning("loop behind: old frames are being dropped", dropped=latest.dropped)
                    warned_s = clock.now_s()
                self.dropped_frames = latest.dropped
                if frame:
                    yield frame

    def _picture_changed(self, index: int, lane: Lane) -> None:
        fault = self._picture_faults[index] = lane.watcher.finder.picture_fault
        at_s = round(self.clock.now_s(), 2)
        if fault:
            log.warning("picture unusable: rejecting everything", lane=lane.config.name, cause=fault, at_s=at_s)
        else:
            log.info("picture back", lane=lane.config.name, at_s=at_s)

    def _report(self, record: ItemRecord) -> None:
        for listener in self._listeners:
            listener(record)
