"""One lane, from frames to flap moves: watch the belt, judge each item, plan the flap, and report what became of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sorter.camera.frame import Frame
from sorter.config.schema import REJECT, CameraConfig, Config, LaneConfig
from sorter.inference.classifier import Classifier, Scores
from sorter.inference.model_file import read_model
from sorter.sorting.flap import Move
from sorter.sorting.gate import UNJUDGED, Gate, Outcome, Verdict
from sorter.sorting.passage import Passage, crossing_s
from sorter.sorting.planner import PLAN_S, Planner
from sorter.vision.crop import Cutout
from sorter.vision.items import Item, Sighting
from sorter.vision.region import Region
from sorter.vision.watcher import Watcher

MOST_VIEWS = 3
REPLAN_S = 0.6 * PLAN_S
# A stray item's guard covers this many times the slip that it would add on the way to the gate, and its own length.
STRAY_ALLOWANCE = 2.0


@dataclass(frozen=True)
class Judge:
    classifier: Classifier
    gate: Gate

    @classmethod
    def from_file(cls, model: Path, config: Config) -> "Judge":
        classifier = Classifier(read_model(model))
        return cls(classifier, Gate(classifier.card, config.confidence, config.routes))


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
    cutout: Cutout | None  # None unless it was seen whole and alone


@dataclass(slots=True)
class Rider:
    """All that is known of an item under way."""

    item: Item
    passage: Passage
    verdict: Verdict = UNJUDGED
    views: list[Scores] = field(default_factory=list)
    cutout: Cutout | None = None


class Lane:
    """With no judge it only watches and counts, and the flap stays on reject."""

    def __init__(
        self, config: LaneConfig, camera: CameraConfig, judge: Judge | None, report: Callable[[ItemRecord], None]
    ) -> None:
        self.config = config
        self.region = Region(config, camera.mm_per_pixel)
        self.watcher = Watcher(self.region)
        self.planner = Planner(config, place_error_mm=self.region.cell_px * camera.mm_per_pixel)
        self.riders: dict[Item, Rider] = {}
        self._by_passage: dict[Passage, Rider] = {}
        self._judge, self._report = judge, report
        self._latency_s = camera.latency_s
        self._gate_mm = self.region.length_px * camera.mm_per_pixel + config.gate_distance_mm
        self._motion = self.watcher.motion
        self._counted = 0
        self._replan_s = math.inf
        self._needs_odometer = False
        self.held: Outcome | None = None

    def see(self, frame: Frame) -> bool:
        """Returns whether the flap needs a new plan."""
        sightings = self.watcher.watch(frame, frame.captured_s - self._latency_s, self._needs_odometer)
        if sightings is None:
            return frame.captured_s >= self._replan_s
        self._motion = self.watcher.motion
        for sighting in sightings:
            self._note(sighting)
        if self.held or not self.watcher.can_be_trusted:
            self.planner.refuse_all(self.held or Outcome.FAULT)
        self._needs_odometer = any(item.counts for item in self.riders)
        return bool(self.riders) or self.planner.flap.bin != REJECT

    def hold(self, reason: Outcome | None) -> None:
        """Reject everything under way, and all that follows, for this reason, until it is None. Replan afterwards."""
        self.held = reason
        if reason:
            self.planner.refuse_all(reason)

    def travel_px(self, frame: Frame) -> float:
        """The odometer at the moment that this frame shows."""
        motion = self._motion
        travel_mm = motion.travel_mm + motion.speed_mm_s * (frame.captured_s - self._latency_s - motion.time_s)
        return travel_mm / self.region.mm_per_pixel

    def safe_gate_distance_mm(self, speed_mm_s: float) -> float:
        """Far enough for the flap to turn for an item that is judged only as it reaches the region's end."""
        turning_s = self.planner.flap.longest_swing_s + self.config.timing_margin_s
        return speed_mm_s * max(self._latency_s + turning_s - self.config.fall_s, 0)

    def plan(self, now_s: float) -> list[Move]:
        self._replan_s = now_s + REPLAN_S if self._needs_odometer else math.inf
        return self.planner.plan(self._motion, now_s)

    def report_passed(self, now_s: float) -> None:
        for passage in self.planner.passed(now_s):
            self._close(self._by_passage[passage], self.planner.failure(passage))

    def finish(self, now_s: float) -> None:
        """Report everything still under way, as the run ends."""
        self.plan(now_s)
        self.report_passed(now_s)
        for rider in sorted(self.riders.values(), key=lambda rider: rider.passage.enters_mm):
            self._close(rider, Outcome.UNFINISHED)

    def _note(self, sighting: Sighting) -> None:
        item, mm_per_pixel = sighting.item, self.region.mm_per_pixel
        enters_mm = self._gate_mm - item.nose_px * mm_per_pixel
        leaves_mm = self._gate_mm - item.tail_px * mm_per_pixel + self.config.flap_length_mm
        rider = self.riders.get(item)
        if rider is None:
            if item.reported or (not item.counts and self._is_guarded(enters_mm, leaves_mm)):
                return
            rider = self.riders[item] = Rider(item, Passage(enters_mm, leaves_mm, self._motion))
            self._by_passage[rider.passage] = rider
        passage = rider.passage
        passage.enters_mm, passage.leaves_mm, passage.placed = enters_mm, leaves_mm, self._motion
        if item.stray_rate is not None:
            to_go_mm = max(leaves_mm - self._motion.travel_mm, 0)
            passage.guard_mm = item.length_mm + min(STRAY_ALLOWANCE * item.stray_rate, 1) * to_go_mm

        if sighting.cutout:
            rider.cutout = rider.cutout or sighting.cutout
            if self._judge:
                rider.views.append(self._judge.classifier.classify(sighting.cutout))
                rider.verdict = self._judge.gate.judge(rider.views)
                if rider.verdict.outcome is Outcome.UNSURE and len(rider.views) < MOST_VIEWS and not item.doubtful:
                    self.watcher.look_again(item)
        if not item.is_beyond_doubt and rider.verdict.outcome is Outcome.SORTED:
            rider.verdict = Verdict(rider.verdict.label, rider.verdict.confidence, Outcome.UNSURE)
        passage.bin = rider.verdict.bin
        self.planner.place(passage)

    def _is_guarded(self, enters_mm: float, leaves_mm: float) -> bool:
        """Something that flickers over a stopped belt would otherwise add an obstacle at every look."""
        return any(
            not item.counts and rider.passage.enters_mm <= enters_mm + 1 and rider.passage.leaves_mm >= leaves_mm - 1
            for item, rider in self.riders.items()
        )

    def _close(self, rider: Rider, failure: Outcome | None) -> None:
        item, passage, verdict = rider.item, rider.passage, rider.verdict
        del self.riders[item], self._by_passage[passage]
        item.reported = True
        if not item.counts:
            return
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
                rider.cutout if item.is_beyond_doubt else None,
            )
        )
