"""Watch a pour of one kind, to say why few of its items were kept."""

import cv2

from sorter.camera.frame import Frame
from sorter.lane import ItemRecord
from sorter.machine import Machine
from sorter.sorting.visibility import is_unseen
from sorter.supervision.faults import KINDS
from sorter.vision.colour import shade_and_tint

SHORTEST_POUR_S = 6.0
SLOWEST_POUR_PER_S = 0.1
TROUBLED_SHARE = 0.3  # of the pour's time


class Pour:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._counted = self._clear = self._faint = 0
        self._first_s: float | None = None
        self._seconds = 0.0
        machine.listeners.append(self._count)
        machine.observers.append(self.see)

    @property
    def was_seen(self) -> bool | None:
        """Whether the kind stood out from the belt. None if the pour cannot tell."""
        if self._faint > self._clear / 2:
            return False
        if self._counted > SLOWEST_POUR_PER_S * max(self._seconds, SHORTEST_POUR_S):
            return True
        return None if self._seconds < SHORTEST_POUR_S or self._trouble() else False

    def why_so_few(self) -> str:
        if trouble := self._trouble():
            return f"For much of the time {KINDS[trouble].cause} ({trouble}). {KINDS[trouble].remedy}"
        if self._counted > 2 * self._clear:
            return (
                f"Of {self._counted} items counted, {self._counted - self._clear} touched others, rolled, or were "
                "never wholly inside the region. Space them out, or make the lane's roi larger."
            )
        if self._clear and not self._faint:
            return f"{self._counted} items were counted, but no frame had all of its items whole and apart."
        if self._faint:
            return "The items barely stand out from the belt. Use a belt of another colour, or more light."
        has_run = any(lane.watcher.motion.cruise_mm_s > 1 for lane in self._machine.lanes)
        seen = (
            "The belt ran, but hardly anything"
            if has_run
            else "Nothing was seen to move: either the belt stood still, or nothing"
        )
        return (
            f"{seen} stood out from it. If items did pass inside the lane's roi, use a belt of another colour or more "
            "light, or lower smallest_item_mm."
        )

    def see(self, frame: Frame, _took_s: float = 0.0) -> None:
        self._first_s = frame.captured_s if self._first_s is None else self._first_s
        self._seconds = frame.captured_s - self._first_s

    def _count(self, record: ItemRecord) -> None:
        self._counted, self._clear = self._counted + 1, self._clear + record.is_clear
        if record.is_clear and record.cutout:
            lane = next(lane for lane in self._machine.lanes if lane.config.name == record.lane)
            colour = cv2.mean(shade_and_tint(record.cutout.bgr), record.cutout.mask)[:3]
            self._faint += is_unseen(list(colour), lane.watcher.segmenter.background)

    def _trouble(self) -> str | None:
        (_, trouble), lasted_s = max(self._machine.troubles.items(), key=lambda each: each[1], default=(("", ""), 0.0))
        return trouble if lasted_s > TROUBLED_SHARE * self._seconds else None
