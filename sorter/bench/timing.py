"""CPU time for each frame of a film."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import cv2

from sorter.actuation.timer import FlapTimer
from sorter.bench.contenders import Step
from sorter.camera.frame import Frame
from sorter.inference.classifier import Classifier
from sorter.inference.detector import Detector
from sorter.vision.occupancy import Occupancy
from sorter.vision.segmenter import Segmenter
from sorter.vision.tracking import Tracker
from sorter.vision.travel import PictureTravel

JPEG_QUALITY = 85
BATCH_BYTES = 256 * 1024 * 1024
_STAGES: dict[str, tuple[tuple[Any, str], ...]] = {
    "segment": ((Segmenter, "is_repeat"), (Segmenter, "look"), (Segmenter, "learn")),
    "register": ((PictureTravel, "read"),),
    "track and measure": ((Tracker, "update"), (Occupancy, "update")),
    "classify": ((Classifier, "classify"),),
    "detect": ((Detector, "detect"),),
    "plan and move": ((FlapTimer, "replan"), (FlapTimer, "advance")),
}


class Reel:
    """A film, kept in memory as JPEG."""

    def __init__(self, frames: Iterable[Frame], yuyv: bool) -> None:
        quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        self._jpegs = [(cv2.imencode(".jpg", frame.whole_bgr(), quality)[1], frame.captured_s) for frame in frames]
        self._yuyv = yuyv
        self._batch = max(BATCH_BYTES // self._frame(0).pixels.nbytes, 1)

    def __len__(self) -> int:
        return len(self._jpegs)

    def sorting_ms(self, step: Step) -> float:
        """CPU a frame, with frames decoded beforehand."""
        spent_s = 0.0
        for start in range(0, len(self), self._batch):
            frames = [self._frame(index) for index in range(start, min(start + self._batch, len(self)))]
            started_s = time.thread_time()
            for frame in frames:
                step(frame)
            spent_s += time.thread_time() - started_s
        return 1000 * spent_s / len(self)

    def whole_ms(self, step: Step) -> float:
        """CPU a frame, decoding each just before it is sorted. That also pushes the sorting out of the caches."""
        started_s = time.thread_time()
        for index in range(len(self)):
            step(self._frame(index))
        return 1000 * (time.thread_time() - started_s) / len(self)

    def sorting_ms_by_stage(self, step: Step) -> dict[str, float]:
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
            self.sorting_ms(step)
        return {stage: 1000 * seconds / len(self) for stage, seconds in spent_s.items()}

    def _frame(self, index: int) -> Frame:
        jpeg, captured_s = self._jpegs[index]
        pixels = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
        return Frame(cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_YUYV) if self._yuyv else pixels, captured_s)
