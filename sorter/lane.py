"""One lane, from frames to flap moves: watch the belt, judge each item, plan the flap, and report what became of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from weakref import WeakSet

from sorter.camera.frame import Frame
from sorter.config.schema import REJECT, Config, LaneConfig
from sorter.sorting.capacity import Capacity, capacity
from sorter.sorting.flap import Move, trial_stops
from sorter.sorting.gate import Outcome, Verdict
from sorter.sorting.jury import Court, Jury, Rider
from sorter.sorting.passage import Passage, crossing_s
from sorter.sorting.planner import PLAN_S, Planner
from sorter.sorting.visibility import Colour, taught_colours, unseen_kinds
from sorter.vision.crop import Cutout
from sorter.vision.geometry import Perspective
from sorter.vision.items import Item, Sighting, State
from sorter.vision.landmarks import CameraPose
from sorter.vision.occupancy import Stretch
from sorter.vision.region import Region
from sorter.vision.travel import Encoder
from sorter.vision.watcher import Report, Watcher

LOOK_BEFORE_MOVE_S = 0.07
OPENS_ON_NEWS_S, SHUTS_ON_NEWS_S = 0.2, 0.4  # no older than this
CHECK_KINDS_EVERY_S = 5.0
SWING_STAY_S = 0.5
REPLAN_S = 0.6 * PLAN_S
# A stray item's guard covers this many times the slip that it would add on the way to the gate, and its own length.
STRAY_ALLOWANCE = 2.0


@dataclass(frozen=True, slots=True)
class ItemRecord:
    lane: str
    item: int
    seen_s: float
    gate_s: float | None
    label: str
    confidence: float
    outcome: Outcome
    bin: str
    length_mm: float
    width_mm: float
    size: str
    cutout: Cutout | None  # a view into its frame; None if it was never wholly in the region
    is_clear: bool  # seen whole and alone, and riding the belt

    def kept(self, with_picture: bool) -> "ItemRecord":
        """One that does not keep a whole frame alive."""
        cutout = self.cutout if with_picture else None
        return replace(self, cutout=cutout and replace(cutout, bgr=cutout.bgr.copy()))


class Lane:
    """Until it is given a court it only watches and counts, and the flap stays on reject."""

    def __init__(
        self,
        config: LaneConfig,
        machine: Config,
        report: Callable[[ItemRecord], None],
        encoder: Encoder | None = None,
        drives_flap: bool = False,
    ) -> None:
        self.config, camera = config, machine.camera
        self.region = Region(config, camera.mm_per_pixel)
        self._report, self._size_of = report, machine.size_of
        self._latency_s = camera.latency_s
        self._gate_mm = self.region.length_px * camera.mm_per_pixel + config.gate_distance_mm
        self._uses_pio = machine.hardware.uses_pio(config.servo.pin)
        self._encoder = encoder
        self._counted = 0
        self._swing: list[Move] = []
        self.jury: Jury | None = None
        self.held: Outcome | None = None
        self._camera_shift_mm, self._camera_is_lost = 0.0, False
        self.unseen_kinds: list[str] = []
        self._drives_flap, self._must_see_all = drives_flap, False
        self._colours: dict[str, Colour] = {}
        self.start_afresh()

    def start_afresh(self, known: Perspective | None = None) -> None:
        """Forget the belt and all that is on it. The flap must be on reject."""
        self.watcher = Watcher(self.region, self._encoder)
        if known:
            self.watcher.geometry.adopt(known)
        self.planner = Planner(self.config, self.region.cell_px * self.region.mm_per_pixel, self._uses_pio)
        self.riders: dict[Item, Rider] = {}
        self._reported: WeakSet[Item] = WeakSet()  # one that turns up again is guarded, and not counted twice
        self._by_passage: dict[Passage, Rider] = {}
        self._motion = self.watcher.motion
        self._replan_s, self._kinds_checked_s = math.inf, -math.inf
        self._moves: list[Move] = []
        self._last_obstacle: Passage | None = None

    def expect(self, colours: dict[str, Colour]) -> None:
        """Kinds that must stand out from its belt. `unseen_kinds` follows from the next look."""
        self._colours, self._kinds_checked_s = colours, -math.inf

    def use(self, court: Court | None, machine: Config) -> None:
        """Judge by another product from now on. Replan afterwards: what is under way is rejected."""
        self.jury = Jury(court, self.watcher.geometry, self._rule, self._look_again) if court else None
        self._size_of = machine.size_of
        self.expect(taught_colours(court.judge.model) if court else {})
        self._must_see_all = self._drives_flap and not machine.allow_unseen_kinds
        self.planner.refuse_all(Outcome.PAUSED)
        for rider in self.riders.values():
            rider.views, rider.passage.bin = [], REJECT  # what the old model said must not go on the new one's record
            rider.verdict = rider.opinion = Verdict("", 0.0, Outcome.PAUSED)

    @property
    def fault(self) -> str | None:
        """Why it rejects everything, if it does so of its own accord."""
        if fault := self.watcher.fault or ("camera_moved" if self._camera_is_lost else None):
            return fault
        return "kind_unseen" if self.unseen_kinds and self._must_see_all else None

    @property
    def trouble(self) -> str | None:
        """Its fault, or else why it may not be seeing well."""
        return self.fault or self.watcher.warning or ("kind_faint" if self.unseen_kinds else None)

    def watch(self, frame: Frame) -> Report | None:
        now_s = frame.captured_s
        # The belt may have slowed since the last look, so the flap does not move on old news.
        stale_after_s = math.inf
        for move in self._moves:
            if 0 < move.time_s - now_s < LOOK_BEFORE_MOVE_S:
                stale_after_s = min(stale_after_s, SHUTS_ON_NEWS_S if move.bin == REJECT else OPENS_ON_NEWS_S)
        return self.watcher.watch(frame, now_s - self._latency_s, stale_after_s)

    def judge(self, report: Report | None, frame: Frame) -> bool:
        """Act on what `watch` said of this frame. Returns whether the flap needs a new plan."""
        now_s = frame.captured_s
        if report is None:
            return now_s >= self._replan_s
        self._take_motion()
        if report.ahead is not None and now_s >= self._kinds_checked_s + CHECK_KINDS_EVERY_S:
            self._kinds_checked_s, background = now_s, self.watcher.segmenter.background
            self.unseen_kinds = unseen_kinds(self._colours, background)
        self._obstruct(report)
        return self.take_in(report.sightings, frame)

    def follow(self, pose: CameraPose) -> None:
        """The gate is fixed to the machine, so it moves in the picture as the landmarks do. Replan afterwards."""
        self._camera_shift_mm = self.region.downstream_px(*pose.shift_px) * self.region.mm_per_pixel
        self._camera_is_lost = pose.is_lost
        self._take_motion()
        if self.fault:
            self.planner.refuse_all(Outcome.FAULT)

    def take_in(self, sightings: list[Sighting], frame: Frame) -> bool:
        """These, and any answers that the jury has had. Returns whether the flap needs a new plan."""
        for sighting in sightings:
            self._note(sighting, frame)
        for rider in self.riders.values():
            if rider.item.state is State.NEW and rider.passage.bin != REJECT and self._has_left(rider.passage):
                self._rule(rider, rider.opinion)
        if jury := self.jury:
            if jury.court.detects and (sightings or jury.has_news):
                self._weigh_boxes(jury, frame)
            jury.has_news = False
        if self.held or self.fault:
            self.planner.refuse_all(self.held or Outcome.FAULT)
        return bool(self.planner.passages or self._moves) or self.planner.flap.bin != REJECT

    def hold(self, reason: Outcome | None) -> None:
        """Reject everything under way, and all that follows, for this reason, until it is None. Replan afterwards."""
        self.held = reason
        if reason:
            self.planner.refuse_all(reason)

    def travel_px(self, frame: Frame) -> float:
        """The odometer at the moment that this frame shows."""
        motion = self.watcher.motion
        travel_mm = motion.travel_mm + motion.speed_mm_s * (frame.captured_s - self._latency_s - motion.time_s)
        return travel_mm / self.region.mm_per_pixel

    def safe_gate_distance_mm(self, speed_mm_s: float) -> float:
        """Far enough for the flap to turn for an item that is judged only as it reaches the region's end."""
        turning_s = self.planner.flap.longest_swing_s + self.config.timing_margin_s
        return speed_mm_s * max(self._latency_s + turning_s - self.config.fall_s, 0)

    def capacity(self, speed_mm_s: float, item_mm: float) -> Capacity:
        return capacity(self.config, self.planner.flap, self.region, speed_mm_s, item_mm)

    def plan(self, now_s: float) -> list[Move]:
        self._replan_s = now_s + REPLAN_S if self.riders else math.inf
        moves = self._moves = self.planner.plan(self._motion, now_s)
        if self._swing and now_s < self._swing[-1].time_s:
            if self.held and not any(item.counts for item in self.riders):
                return [move for move in self._swing if move.time_s > now_s]
            self._swing = []  # the planner knows nothing of a swing, and takes the flap to be on reject
            return [Move(now_s, REJECT)]
        return moves

    def swing(self, now_s: float) -> list[Move]:
        """Only for a lane that is held and empty."""
        stay_s = max(SWING_STAY_S, self.planner.flap.longest_swing_s)
        stops = trial_stops(self.config.servo)
        self._swing = [Move(now_s + number * stay_s, stop) for number, stop in enumerate(stops)]
        return self._swing

    def report_passed(self, now_s: float) -> None:
        for passage in self.planner.passed(now_s):
            if rider := self._by_passage.get(passage):
                self._close(rider, self.planner.failure(passage))

    def finish(self, now_s: float) -> None:
        """Report everything still under way, as the run ends."""
        self.plan(now_s)
        self.report_passed(now_s)
        for rider in sorted(self.riders.values(), key=lambda rider: rider.passage.enters_mm):
            self._close(rider, Outcome.UNFINISHED)

    def _weigh_boxes(self, jury: Jury, frame: Frame) -> None:
        travel_px = self.travel_px(frame)
        for item in jury.marks.missed_items([item for item in self.riders if item.counts], travel_px):
            self._note(Sighting(item), frame)
        jury.weigh_boxes(list(self.riders.values()), frame, travel_px)

    def _take_motion(self) -> None:
        motion = self._motion = self.watcher.motion
        if self._camera_shift_mm:
            self._motion = motion._replace(travel_mm=motion.travel_mm - self._camera_shift_mm)

    def _passing_mm(self, tail_px: float, nose_px: float) -> tuple[float, float]:
        """The odometer readings between which this stretch of belt is at the flap."""
        mm_per_pixel = self.region.mm_per_pixel
        return (
            self._gate_mm - nose_px * mm_per_pixel,
            self._gate_mm - tail_px * mm_per_pixel + self.config.flap_length_mm,
        )

    def _obstacle(self, stretch: Stretch) -> Passage:
        return Passage(*self._passing_mm(*stretch), self._motion)

    def _obstruct(self, report: Report) -> None:
        for obstacle in map(self._obstacle, sorted(report.departed, reverse=True)):
            last = self._last_obstacle
            if last and not last.reported and last.enters_mm <= obstacle.enters_mm <= last.leaves_mm + 1:
                last.leaves_mm = max(last.leaves_mm, obstacle.leaves_mm)
                obstacle = last
            self._last_obstacle = obstacle
            self.planner.place(obstacle)
        if report.ahead is not None:
            self.planner.obstruct([self._obstacle(stretch) for stretch in report.ahead])

    def _note(self, sighting: Sighting, frame: Frame) -> None:
        item = sighting.item
        enters_mm, leaves_mm = self._passing_mm(item.tail_px, item.nose_px)
        rider = self.riders.get(item)
        if item.state is State.GONE:
            if rider:
                self.planner.withdraw(rider.passage)
                self._close(rider, None)
            return
        if rider is None:
            rider = self.riders[item] = Rider(item, Passage(enters_mm, leaves_mm, self._motion))
            self._by_passage[rider.passage] = rider
        passage = rider.passage
        passage.enters_mm, passage.leaves_mm, passage.placed = enters_mm, leaves_mm, self._motion
        if item.slip_share:
            to_go_mm = max(leaves_mm - self._motion.travel_mm, 0)
            passage.guard_mm = item.length_mm + min(STRAY_ALLOWANCE * item.slip_share, 1) * to_go_mm

        if sighting.cutout:
            rider.cutout = sighting.cutout
            if self.jury:
                self.jury.view(rider, sighting.cutout, frame, self.watcher.travel_px)
        self._rule(rider, rider.opinion)

    def _rule(self, rider: Rider, verdict: Verdict) -> None:
        item, passage, rider.opinion = rider.item, rider.passage, verdict
        if verdict.outcome is Outcome.SORTED:
            # A new item is taken at its word while it is in view, so as not to hold up the good ones ahead of it.
            if not (item.state is State.RIDING or (item.state is State.NEW and not self._has_left(passage))):
                verdict = Verdict(verdict.label, verdict.confidence, Outcome.UNSURE)
            elif self.jury:
                verdict = self.jury.court.judge.gate.sized(verdict, self._size_of(item.length_mm, item.width_mm))
        if verdict.bin not in (REJECT, passage.bin) and passage.enters_mm < self._motion.travel_mm:
            verdict = Verdict(verdict.label, verdict.confidence, Outcome.LATE)
        rider.verdict, passage.bin = verdict, verdict.bin
        self.planner.place(passage)

    def _has_left(self, passage: Passage) -> bool:
        return passage.enters_mm - self._motion.travel_mm < self.config.gate_distance_mm

    def _look_again(self, item: Item) -> None:
        self.watcher.tracker.look_again(item)

    def _close(self, rider: Rider, failure: Outcome | None) -> None:
        item, passage, verdict = rider.item, rider.passage, rider.verdict
        del self.riders[item], self._by_passage[passage]
        rider.is_closed = True
        if not item.counts or item in self._reported:
            return
        self._reported.add(item)
        if not failure and verdict.outcome is not Outcome.SORTED and self.jury and self.jury.was_too_slow_for(rider):
            failure = Outcome.LATE
        self._counted += 1
        if passage.leaves_s == math.inf:
            gate_s = crossing_s((passage.enters_mm + passage.leaves_mm) / 2, self._motion)
        else:
            gate_s = (passage.enters_s + passage.leaves_s) / 2
        self._report(
            ItemRecord(
                self.config.name,
                self._counted,
                item.seen_s + self._latency_s,
                gate_s + self.config.fall_s if gate_s < math.inf else None,
                verdict.label,
                verdict.confidence,
                failure or verdict.outcome,
                REJECT if failure else verdict.bin,
                item.length_mm,
                item.width_mm,
                self._size_of(item.length_mm, item.width_mm),
                rider.cutout,
                item.state is State.RIDING and rider.cutout is not None,
            )
        )
