"""CPU time for each frame of a film."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from sorter.actuation.timer import FlapTimer
from sorter.bench.contenders import Step
from sorter.camera.frame import Frame
from sorter.inference.classifier import Classifier
from sorter.vision import watcher
from sorter.vision.finding import Finder
from sorter.vision.glance import Glance
from sorter.vision.tracking import Tracker

JPEG_QUALITY = 85
_STAGES: dict[str, tuple[tuple[Any, str], ...]] = {
    "glance": ((Glance, "confirms"), (Glance, "__init__")),
    "find": ((Finder, "find"),),
    "follow": ((Tracker, "follow"),),
    "measure": ((watcher, "examine"),),
    "classify": ((Classifier, "classify"),),
    "plan and move": ((FlapTimer, "replan"), (FlapTimer, "advance")),
}


@dataclass(frozen=True)
class Cost:
    """Milliseconds of CPU a frame."""

    sorting_ms: float
    decoding_ms: float


class Reel:
    """A film kept in memory as JPEG. Each frame is made afresh just before it is sorted, as a camera's would be."""

    def __init__(self, frames: Iterable[Frame], yuyv: bool) -> None:
        quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        self._jpegs = [(cv2.imencode(".jpg", frame.whole_bgr(), quality)[1], frame.captured_s) for frame in frames]
        self._yuyv = yuyv

    def __len__(self) -> int:
        return len(self._jpegs)

    def cost(self, step: Step) -> Cost:
        sorting_s = decoding_s = 0.0
        for frame, decoded_in_s in self._frames():
            started_s = time.thread_time()
            step(frame)
            sorting_s += time.thread_time() - started_s
            decoding_s += decoded_in_s
        return Cost(1000 * sorting_s / len(self), 1000 * decoding_s / len(self))

    def cost_by_stage(self, step: Step) -> dict[str, float]:
        """Milliseconds a frame. The stopwatches add a little of their own."""
        spent_s = dict.fromkeys(_STAGES, 0.0)

        def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
            def timing(*args: Any) -> Any:
                started_s = time.thread_time()
                result = function(*args)
                spent_s[stage] += time.thread_time() - started_s
                return result

            return timing

        with ExitStack() as stack:
            for stage, places in _STAGES.items():
                for owner, name in places:
                    stack.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
            self.cost(step)
        return {stage: 1000 * seconds / len(self) for stage, seconds in spent_s.items()}

    def _frames(self) -> Iterator[tuple[Frame, float]]:
        for jpeg, captured_s in self._jpegs:
            started_s = time.thread_time()
            pixels: np.ndarray = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
            decoded_in_s = time.thread_time() - started_s
            if self._yuyv:  # the camera's work, not ours
                pixels, decoded_in_s = cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_YUYV), 0.0
            yield Frame(pixels, captured_s), decoded_in_s
