"""Running counts and frame times, in constant memory."""

import math
from collections import Counter

from sorter.camera.frame import Frame
from sorter.lane import ItemRecord
from sorter.sorting.gate import Outcome

_STEPS_PER_E = 50  # frame times are kept to 2%


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str, Outcome]] = Counter()  # by lane, bin and outcome
        self.frames = 0
        self.elapsed_s = self.busy_s = 0.0
        self._frame_times: Counter[int] = Counter()

    def count_item(self, record: ItemRecord) -> None:
        self.counts[record.lane, record.bin, record.outcome] += 1

    def count_frame(self, frame: Frame, took_s: float) -> None:
        self.frames += 1
        self.elapsed_s = frame.captured_s
        self.busy_s += took_s
        self._frame_times[round(_STEPS_PER_E * math.log(took_s + 1e-9))] += 1

    def items(self, lane: str | None = None, bin_name: str | None = None, outcome: Outcome | None = None) -> int:
        wanted = (lane, bin_name, outcome)
        return sum(
            count
            for key, count in self.counts.items()
            if all(want in (None, part) for want, part in zip(wanted, key, strict=True))
        )

    def per_hour(self, lane: str | None = None) -> float:
        return 3600 * self.items(lane) / self.elapsed_s if self.elapsed_s else 0.0

    def frame_time_s(self, quantile: float) -> float:
        below = 0
        for step, count in sorted(self._frame_times.items()):
            below += count
            if below >= quantile * self.frames:
                return math.exp(step / _STEPS_PER_E)
        return 0.0
