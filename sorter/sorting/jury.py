"""Get each item its verdict: from a classifier on the spot, or later from a detector or a second model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from sorter.camera.frame import Frame
from sorter.inference.classifier import Scores
from sorter.inference.detector import Detector
from sorter.inference.worker import Job, Worker
from sorter.sorting.gate import UNJUDGED, Verdict
from sorter.sorting.judge import Judge
from sorter.sorting.marks import Marks
from sorter.sorting.passage import Passage
from sorter.vision.crop import Cutout
from sorter.vision.geometry import Geometry
from sorter.vision.items import Item

MOST_VIEWS = 3
SLOWEST_ON_LOOP_S = 0.008  # a live loop hands a slower classifier to a thread
# A detector needs no more looks than one for each such share of a region's length, or one in such a time.
DETECT_EVERY_SHARE, DETECT_EVERY_S = 0.1, 0.3
ASK_AGAIN_FROM_SHARE = 0.4  # of the region: a detector's doubt is not final before it has had a few looks


@dataclass(slots=True, eq=False)
class Rider:
    """All that is known of an item under way."""

    item: Item
    passage: Passage
    opinion: Verdict = UNJUDGED  # the models'
    verdict: Verdict = UNJUDGED  # which also weighs how well it was seen
    views: list[Scores] = field(default_factory=list)
    cutout: Cutout | None = None
    awaited: int = 0  # answers that have been asked for, and have not come
    is_referred: bool = False  # to the second model
    is_closed: bool = False  # it has been reported, or withdrawn


class Court:
    """What all lanes share: the judge, and a worker for each of its models."""

    def __init__(self, judge: Judge, live: bool = False, latency_s: float = 0.0) -> None:
        self.judge = judge
        self.detects = isinstance(judge.model, Detector)
        # A stated latency is that of the heavy model, which is the second if there is one.
        first_s = latency_s if self.detects or not judge.fallback else 0.0
        is_slow = (
            self.detects or first_s > 0 or (live and min(judge.model.time_s() for _ in range(2)) > SLOWEST_ON_LOOP_S)
        )
        self.first = Worker(live, first_s) if is_slow else None
        self.second = Worker(live, latency_s) if judge.fallback else None
        self.workers = [worker for worker in (self.first, self.second) if worker]
        self._detected_s = -math.inf
        self._detected_at_px: list[float] = []

    def hear(self, frame: Frame, juries: list["Jury"], travels_px: list[float]) -> None:
        """Show this frame to the detector if one is free and due, and hand out the answers that have come."""
        for worker in self.workers:
            worker.deliver(frame.captured_s)
        model = self.judge.model
        if not (isinstance(model, Detector) and self.first and not self.first.is_busy):
            return
        if frame.captured_s < self._detected_s + DETECT_EVERY_S and all(
            now_px - then_px < DETECT_EVERY_SHARE * jury.region.length_px
            for jury, now_px, then_px in zip(juries, travels_px, self._detected_at_px, strict=True)
        ):
            return
        self._detected_s, self._detected_at_px = frame.captured_s, travels_px

        def share_out(boxes: list) -> None:
            for jury, travel_px in zip(juries, travels_px, strict=True):
                jury.marks.add(boxes, travel_px, frame.captured_s)
                jury.has_news = True

        least = self.judge.gate.discard_below
        self.first.submit(Job(lambda: model.detect(frame.whole_bgr(), least), share_out), frame.captured_s)
        self.first.deliver(frame.captured_s)

    def close(self) -> None:
        for worker in self.workers:
            worker.close()


class Jury:
    """One lane's. `rule` gives a rider its verdict, and `look_again` asks for another view of an item."""

    def __init__(
        self,
        court: Court,
        geometry: Geometry,
        rule: Callable[[Rider, Verdict], None],
        look_again: Callable[[Item], None],
    ) -> None:
        self.court, self.region, self._geometry = court, geometry.region, geometry
        self.marks = Marks(geometry)
        self.has_news = False  # an answer has come from off the loop
        self._rule, self._look_again = rule, look_again

    def view(self, rider: Rider, cutout: Cutout, frame: Frame, travel_px: float) -> None:
        model, first = self.court.judge.model, self.court.first
        if isinstance(model, Detector):
            return
        if first:
            answer = partial(self._scored, rider, frame, travel_px)
            self._ask(first, rider, partial(model.classify, cutout), answer, frame)
        else:
            self._scored(rider, frame, travel_px, model.classify(cutout))

    def weigh_boxes(self, riders: list[Rider], frame: Frame, travel_px: float) -> None:
        for rider in riders:
            if rider.item.counts and not rider.is_referred:
                self._rule(rider, self.court.judge.gate.judge_boxes(self.marks.votes(rider.item)))
                if (
                    rider.opinion.is_unsure
                    and rider.item.tail_px + travel_px > ASK_AGAIN_FROM_SHARE * self.region.end_px
                ):
                    self._refer(rider, frame, travel_px)
        # The finder may not yet have taken on what is in the region.
        self.marks.forget_before(max([self.region.end_px - travel_px, *(rider.item.nose_px for rider in riders)]))

    def was_too_slow_for(self, rider: Rider) -> bool:
        return rider.awaited > 0 or (self.court.detects and not self.marks.has_looked_at(rider.item))

    def _scored(self, rider: Rider, frame: Frame, travel_px: float, scores: Scores) -> None:
        rider.views.append(scores)
        self._rule(rider, self.court.judge.gate.judge(rider.views))
        if rider.opinion.is_unsure and rider.item.may_be_accepted:
            if self.court.second:
                self._refer(rider, frame, travel_px)
            elif len(rider.views) < MOST_VIEWS:
                self._look_again(rider.item)

    def _refer(self, rider: Rider, frame: Frame, travel_px: float) -> None:
        fallback, worker, cutout = self.court.judge.fallback, self.court.second, rider.cutout
        if not (fallback and worker and rider.item.may_be_accepted and cutout):
            return
        rider.is_referred = True

        def second_opinion() -> Verdict:
            if not isinstance(fallback.model, Detector):
                return fallback.grade(cutout)
            marks = Marks(self._geometry)
            marks.add(fallback.model.detect(frame.whole_bgr(), fallback.gate.discard_below), travel_px, 0.0)
            return fallback.gate.judge_boxes(marks.votes(rider.item))

        self._ask(
            worker, rider, second_opinion, lambda verdict: self._rule(rider, rider.opinion.or_else(verdict)), frame
        )

    def _ask(self, worker: Worker, rider: Rider, work: Callable, answer: Callable, frame: Frame) -> None:
        def is_wanted() -> bool:
            return not rider.is_closed

        def answered(result: object) -> None:
            if is_wanted():
                rider.awaited -= 1
                self.has_news = True
                answer(result)

        rider.awaited += 1
        worker.submit(Job(work, answered, is_wanted), frame.captured_s)
