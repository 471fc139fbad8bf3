"""Grade photographs as they are sent, keep a tally, and put corrected ones in a teaching set."""

import threading
from collections import Counter
from pathlib import Path
from typing import Any

import cv2

from sorter.calibration.teaching import TeachingSet
from sorter.errors import InputError, suggestion
from sorter.home import Home
from sorter.records.crops import read_crop
from sorter.sorting.gate import Outcome
from sorter.sorting.judge import Judge

KEPT_PHOTOGRAPHS = 60
JPEG_QUALITY = 95


class Grader:
    def __init__(self, judge: Judge, home: Home) -> None:
        self.teaching = TeachingSet(home / "teaching")
        self.tally: Counter[str | None] = Counter()  # None counts the unsure
        self._judge, self._using = judge, threading.Lock()
        self._recent: dict[int, tuple[dict[str, Any], bytes]] = {}

    def status(self) -> dict[str, Any]:
        with self._using:
            recent = [facts for facts, _ in reversed(self._recent.values())]
            tally = (+self.tally).most_common()
        return {"mode": "grading", "state": "grading", "labels": self._judge.labels, "tally": tally, "recent": recent}

    def grade(self, path: Path, name: str) -> dict[str, Any]:
        with self._using:  # one at a time also bounds the memory that decoding takes
            try:
                cutout = read_crop(path)[0]
            except InputError as error:
                raise InputError(str(error).replace(str(path), name[:100])) from error
            verdict = self._judge.grade(cutout)
            grade = verdict.label if verdict.outcome is Outcome.SORTED else None
            self.tally[grade] += 1
            facts: dict[str, Any] = {
                "number": self.tally.total(),
                "grade": grade,
                "is_corrected": False,
                "has_picture": True,
            }
            facts |= {"label": verdict.label, "outcome": verdict.outcome, "confidence": max(0, verdict.confidence)}
            jpeg = cv2.imencode(".jpg", cutout.bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
            self._recent[self.tally.total()] = (facts, jpeg)
            self._recent.pop(self.tally.total() - KEPT_PHOTOGRAPHS, None)
        return facts

    def jpeg(self, number: int) -> bytes:
        if not (entry := self._recent.get(number)):
            raise InputError("That photograph is no longer in memory. Send it again.")
        return entry[1]

    def correct(self, number: int, label: str) -> None:
        if label not in self._judge.labels:
            raise InputError(f"The model has no label '{label}'. {suggestion(label, self._judge.labels)}")
        with self._using:
            self.teaching.add_photograph(label, number, self.jpeg(number))
            facts = self._recent[number][0]
            self.tally[facts["grade"]] -= 1
            self.tally[label] += 1
            facts |= {"grade": label, "is_corrected": True}
