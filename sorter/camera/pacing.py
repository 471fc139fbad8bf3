"""Deliver frames as a camera does: at their own times, whether or not the loop is ready."""

import threading
import time
from collections.abc import Generator, Iterator

from sorter.camera.frame import Frame
from sorter.clock import CAPTURE_PRIORITY, RealClock, ahead_of_other_programs


class LatestFrames:
    """Reads on its own thread and keeps only the newest frame, since a stale one would mistime the flap."""

    def __init__(self, frames: Iterator[Frame], clock: RealClock) -> None:
        self.dropped = 0
        self._frames = frames
        self._clock = clock
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._newest: Frame | None = None
        self._ended = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, name="capture", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=2)

    def take(self, timeout_s: float) -> Frame | None:
        """The newest frame, or None if none came in time. Raises StopIteration once the source has ended."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest is not None or self._ended, timeout_s)
            frame, self._newest = self._newest, None
            if frame is None and self._ended:
                raise self._error or StopIteration
            return frame

    @ahead_of_other_programs(CAPTURE_PRIORITY)
    def _read(self) -> None:
        try:
            for index, frame in enumerate(self._frames):
                if index == 0:
                    self._clock.start(time.monotonic() - frame.captured_s)
                if self._closing.wait(frame.captured_s - self._clock.now_s()):
                    break
                with self._changed:
                    self.dropped += self._newest is not None
                    self._newest = frame
                    self._changed.notify()
            if isinstance(self._frames, Generator):
                self._frames.close()  # lets go of a camera
        except Exception as error:  # raised again on the loop's thread
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()
