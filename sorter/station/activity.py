"""What has just been sorted, in bounded memory: counts, a trend, and the latest items with their pictures."""

from collections import Counter, deque
from typing import Any

from sorter.config.schema import REJECT
from sorter.errors import InputError
from sorter.lane import ItemRecord
from sorter.sorting.gate import Gate, Outcome, Verdict

TREND_STEP_S, TREND_STEPS = 5, 120
RATE_OVER_STEPS = 12
RECENT_ITEMS = 300
MOST_PICTURE_BYTES = 8 * 1024 * 1024
SHOWN_ITEMS = 12


class Activity:
    """The loop writes it. Others read copies, each of which is taken in one step of the interpreter."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str, str]] = Counter()  # by lane, bin and outcome, since the program started
        self._at_lot_start: Counter[tuple[str, str, str]] = Counter()
        self._steps: deque[Counter[tuple[str, bool]]] = deque([Counter()], TREND_STEPS)  # by lane, and if rejected
        self._step_s = self._last_s = 0.0
        self._recent: dict[int, ItemRecord] = {}
        self._numbers = self._picture_bytes = 0

    def advance(self, time_s: float) -> None:
        self._step_s, self._last_s = self._step_s + max(time_s - self._last_s, 0), time_s
        if self._step_s >= TREND_STEP_S:
            self._step_s %= TREND_STEP_S
            self._steps.append(Counter())

    def count(self, record: ItemRecord) -> None:
        self.counts[record.lane, record.bin, record.outcome] += 1
        self._steps[-1][record.lane, record.bin == REJECT] += 1
        self._numbers += 1
        self._recent[self._numbers] = record.kept(with_picture=True)
        self._picture_bytes += _bytes(record)
        while len(self._recent) > RECENT_ITEMS or self._picture_bytes > MOST_PICTURE_BYTES:
            self._picture_bytes -= _bytes(self._recent.pop(next(iter(self._recent))))

    def start_lot(self) -> None:
        self._at_lot_start = self.counts.copy()

    def forget_items(self) -> None:
        """Another model's confidence says nothing of this one's."""
        self._recent, self._picture_bytes = {}, 0

    def lane(self, name: str) -> dict[str, Any]:
        counts = Counter(dict(self.counts)) - self._at_lot_start
        own = [(bin_name, count) for (lane, bin_name, _), count in counts.items() if lane == name]
        trend = [(step[name, False] + step[name, True], step[name, True]) for step in self._steps.copy()]
        lately = trend[-RATE_OVER_STEPS:]
        seconds = (len(lately) - 1) * TREND_STEP_S + self._step_s
        return {
            "name": name,
            "items": sum(count for _, count in own),
            "rejected": sum(count for bin_name, count in own if bin_name == REJECT),
            "per_hour": round(3600 * sum(items for items, _ in lately) / max(seconds, 1)),
            "trend": trend[:-1],
        }

    def rejected(self) -> list[dict[str, Any]]:
        """The latest of each reason come first, so that a rare unsure item is not pushed out by plain defects."""
        latest = [(number, item) for number, item in reversed(self._recent.copy().items()) if item.bin == REJECT]
        doubted = [entry for entry in latest if entry[1].outcome in (Outcome.UNSURE, Outcome.UNKNOWN)]
        shown = dict([*doubted[: SHOWN_ITEMS // 2], *latest])
        return [_described(number, shown[number]) for number in list(shown)[:SHOWN_ITEMS]]

    def item(self, number: int) -> ItemRecord:
        if not (record := self._recent.get(number)):
            raise InputError("That item is no longer in memory. Choose a newer one.")
        return record

    def preview(self, gate: Gate, accept_from: float) -> dict[str, Any]:
        """Going by confidence alone: a crowded or late item would still be lost."""

        def passes(record: ItemRecord, threshold: float) -> bool:
            judged = record.is_clear and record.outcome is not Outcome.UNKNOWN and record.confidence >= threshold
            verdict = Verdict(record.label, record.confidence, Outcome.SORTED, gate.route(record.label))
            return judged and gate.sized(verdict, record.size).bin != REJECT

        recent = self._recent.copy()
        now, then = ({n for n in recent if passes(recent[n], at)} for at in (gate.accept_from, accept_from))
        changed = [_described(number, recent[number]) for number in sorted(now ^ then, reverse=True)[:SHOWN_ITEMS]]
        return {"items": len(recent), "accepted_now": len(now), "accepted_then": len(then), "changed": changed}


def _described(number: int, record: ItemRecord) -> dict[str, Any]:
    return {
        "number": number,
        "lane": record.lane,
        "label": record.label,
        "confidence": record.confidence if record.confidence >= 0 else 0,  # JSON has no NaN
        "outcome": record.outcome,
        "has_picture": record.cutout is not None,
    }


def _bytes(record: ItemRecord) -> int:
    return record.cutout.bgr.size * 4 // 3 if record.cutout else 0
