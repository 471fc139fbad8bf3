"""Run time: seconds from the first frame."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The flap timer waits for the interpreter, so the threads that hold it must not be kept waiting either.
SIDE_PRIORITY, LOOP_PRIORITY, CAPTURE_PRIORITY, TIMER_PRIORITY = 1, 10, 11, 12


class VirtualClock:
    """Stands wherever the replay has put it."""

    def __init__(self) -> None:
        self.time_s = 0.0

    def now_s(self) -> float:
        return self.time_s


class RealClock:
    """Reads zero until it is started, so that setting up takes no run time."""

    def __init__(self) -> None:
        self._origin_s: float | None = None

    def start(self, monotonic_s: float) -> None:
        """The first call counts: a camera, which knows when its first frame was taken, gets in ahead of the loop."""
        if self._origin_s is None:
            self._origin_s = monotonic_s

    def now_s(self) -> float:
        return 0.0 if self._origin_s is None else time.monotonic() - self._origin_s


Clock = VirtualClock | RealClock


@contextmanager
def ahead_of_other_programs(priority: int) -> Iterator[None]:
    """Real-time scheduling for this thread alone, where that is allowed: on Linux, for the service or root."""
    try:
        before = os.sched_getscheduler(0), os.sched_getparam(0)
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except (AttributeError, OSError):
        before = None
    try:
        yield
    finally:
        if before:
            os.sched_setscheduler(0, before[0] | os.SCHED_RESET_ON_FORK, before[1])  # only root may clear that flag


@contextmanager
def new_threads_ahead_of_other_programs() -> Iterator[None]:
    """The page's and the records' threads hold the interpreter too. Processes that they start stay ordinary."""

    def on_start(*_: object) -> None:
        sys.setprofile(None)
        with suppress(AttributeError, OSError):
            os.sched_setscheduler(0, os.SCHED_RR | os.SCHED_RESET_ON_FORK, os.sched_param(SIDE_PRIORITY))

    threading.setprofile(on_start)  # the one hook that runs in every new thread, libraries' included
    try:
        yield
    finally:
        threading.setprofile(None)
