"""Run a slow model off the loop, one job at a time, and hand its answers back on the loop's thread."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

MOST_WAITING = 32


class Job(NamedTuple):
    work: Callable[[], Any]
    answer: Callable[[Any], None]
    is_wanted: Callable[[], bool] = lambda: True


class Worker:
    """In a replay a job is done at once, and its answer is held back for `latency_s`, so every replay is the same."""

    def __init__(self, live: bool, latency_s: float) -> None:
        self._thread = ThreadPoolExecutor(1, "model") if live else None
        self._latency_s = latency_s
        self._waiting: deque[Job] = deque(maxlen=MOST_WAITING)  # the oldest is the likeliest to be too late
        self._running: tuple[Job, Future, float] | None = None  # with the time at which a replay may have its answer

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._waiting)

    def submit(self, job: Job, now_s: float) -> None:
        self._waiting.append(job)
        if not self._running:
            self._start(now_s)

    def deliver(self, now_s: float) -> None:
        while self._running and self._running[1].done() and self._running[2] <= now_s:
            (job, future, due_s), self._running = self._running, None
            self._start(due_s)
            job.answer(future.result())

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False, cancel_futures=True)

    def _start(self, now_s: float) -> None:
        while self._waiting and not self._running:
            job = self._waiting.popleft()
            if not job.is_wanted():
                continue
            if self._thread:
                self._running = (job, self._thread.submit(self._slowly, job), now_s)
            else:
                self._running = (job, Future(), now_s + self._latency_s)
                self._running[1].set_result(job.work())

    def _slowly(self, job: Job) -> Any:
        due_s = time.monotonic() + self._latency_s
        result = job.work()
        time.sleep(max(due_s - time.monotonic(), 0))
        return result
