"""The whole machine: frames come in, each lane watches and plans, the timer turns the flaps, records go out."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from operator import sub
from typing import Protocol

import cv2
import structlog
from gpiozero import Factory

from sorter.actuation.mock_pins import MockPins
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
from sorter.vision.geometry import Perspective
from sorter.vision.landmarks import CameraPose, Landmarks
from sorter.vision.travel import Encoder

LONGEST_WAIT_S = 0.05  # for a frame; buttons and faults are looked at in between
CHECK_POSE_EVERY_S, CRUISING_POSE_EVERY_S = 0.3, 1.5
LEARN_POSE_EVERY_S, LEARN_POSE_EVERY_MM = 0.2, 5.0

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
        encoders: Sequence[Encoder | None] = (),
    ) -> None:
        cv2.setNumThreads(0)  # our pictures are too small to repay waking a pool
        self.clock = clock
        self._stopping = False
        self._latest: LatestFrames | None = None
        self.listeners = list(listeners)
        self.observers: list[Observer] = []
        self.is_blind = False  # while it is cleaned, hands and cloths are not counted
        self.troubles: defaultdict[tuple[str, str], float] = defaultdict(float)  # seconds, by lane and fault
        self._lane_troubles: list[str | None] = [None] * len(config.lanes)
        self._frame_s = self._pose_due_s = 0.0
        self._pose_travels_mm = [0.0] * len(config.lanes)
        is_real = not isinstance(pins, MockPins)
        self.lanes = [
            Lane(lane, config, self._report, wheel, is_real) for lane, wheel in zip_longest(config.lanes, encoders)
        ]
        self.pose = CameraPose([lane.region for lane in self.lanes])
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
            lane.start_afresh(lane.watcher.geometry.settled)
        self.use(self.config, self.court.judge if self.court else None)

    def recall(self, perspectives: Sequence[Perspective | None], landmarks: Landmarks | None) -> None:
        """Start from what an earlier run learnt of this camera's view. Before the first frame."""
        self.pose = CameraPose([lane.region for lane in self.lanes], landmarks)
        for lane, perspective in zip(self.lanes, perspectives, strict=False):
            if perspective:
                lane.watcher.geometry.adopt(perspective)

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
        is_upset, elapsed_s, self._frame_s = False, frame.captured_s - self._frame_s, frame.captured_s
        # All lanes are watched before any is judged, since a network pushes everything else out of the caches.
        watched = [(lane, lane.watcher.is_cruising, lane.watch(frame)) for lane in self.lanes]
        for index, (lane, was_cruising, report) in enumerate(watched):
            if lane.judge(report, frame):
                lane.report_passed(self.timer.replan(index, lane.plan))
            if report:
                is_upset |= was_cruising and not lane.watcher.is_cruising
                self._note_trouble(index, lane)
            if (trouble := self._lane_troubles[index]) and lane.config.enabled:
                self.troubles[lane.config.name, trouble] += elapsed_s
        # A knock to the camera looks like a jolt of the belt.
        if is_upset or frame.captured_s >= self._pose_due_s:
            self._check_pose(frame)
        if self.court and self.court.workers:
            self._hear(self.court, frame)

    def _check_pose(self, frame: Frame) -> None:
        pose = self.pose
        is_cruising = any(lane.watcher.is_cruising for lane in self.lanes)
        every_s = CRUISING_POSE_EVERY_S if is_cruising and not any(pose.shift_px) else CHECK_POSE_EVERY_S
        self._pose_due_s = frame.captured_s + (every_s if pose.landmarks else LEARN_POSE_EVERY_S)
        if all(lane.watcher.segmenter.picture_fault for lane in self.lanes):
            return
        if pose.landmarks is None:
            travels_mm = [lane.watcher.motion.travel_mm for lane in self.lanes]
            if max(map(sub, travels_mm, self._pose_travels_mm)) > LEARN_POSE_EVERY_MM:
                self._pose_travels_mm = travels_mm
                pose.learn(frame)
            return
        before = (pose.shift_px, pose.is_lost)
        pose.check(frame)
        for index, lane in enumerate(self.lanes) if before != (pose.shift_px, pose.is_lost) else ():
            lane.follow(pose)
            self._note_trouble(index, lane)
            self.timer.replan(index, lane.plan)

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

    def _note_trouble(self, index: int, lane: Lane) -> None:
        if (trouble := lane.trouble) == self._lane_troubles[index]:
            return
        self._lane_troubles[index] = trouble
        facts = {"lane": lane.config.name, "at_s": round(self.clock.now_s(), 2)}
        if trouble:
            log.warning("rejecting everything" if lane.fault else "not seeing well", cause=trouble, **facts)
        else:
            log.info("seeing well again", **facts)

    def _report(self, record: ItemRecord) -> None:
        for listener in self.listeners:
            listener(record)
