"""Issue planned moves on time: on a thread against the real clock, or step by step in a replay."""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

from sorter.actuation.servo import FlapServo
from sorter.clock import TIMER_PRIORITY, Clock, VirtualClock, ahead_of_other_programs
from sorter.config.schema import REJECT
from sorter.errors import RunError
from sorter.sorting.flap import Move

# Python's own 5 ms would let the sorting loop hold a flap command back for that long.
THREAD_SWITCH_S = 0.0002
_LATENESS_SAMPLES = 10_000


class FlapTimer:
    def __init__(self, servos: list[FlapServo], clock: Clock) -> None:
        self.servos = servos
        self.lateness_s: deque[float] = deque(maxlen=_LATENESS_SAMPLES)
        self._clock = clock
        self._plans: list[list[Move]] = [[] for _ in servos]
        self._next_s = math.inf
        self._lock = threading.Lock()
        self._replanned = threading.Condition(self._lock)
        self._closed = False
        self._failure: Exception | None = None
        self._thread: threading.Thread | None = None
        if not isinstance(clock, VirtualClock):
            sys.setswitchinterval(THREAD_SWITCH_S)
            self._thread = threading.Thread(target=self._keep_time, name="flap-timer", daemon=True)
            self._thread.start()

    def advance(self, time_s: float) -> None:
        """In a replay, run the clock on to this time, stopping at each move."""
        if isinstance(self._clock, VirtualClock):
            while self._next_s <= time_s:
                self._clock.time_s = self._next_s
                self._issue_due(self._next_s)
            self._clock.time_s = time_s

    def replan(self, lane: int, plan: Callable[[float], list[Move]]) -> float:
        """Replace a flap's moves, and return the time. Under the lock, `plan` knows just which have been made."""
        with self._lock:
            if self._failure:
                raise RunError(f"A servo could not be moved: {self._failure}") from self._failure
            now_s = self._clock.now_s()
            if self._next_s <= now_s:
                self._issue_due(now_s)
            moves = self._plans[lane] = plan(now_s)[::-1]
            if moves and moves[-1].time_s < self._next_s:
                self._next_s = moves[-1].time_s
                if self._next_s <= now_s:
                    self._issue_due(now_s)
                if self._thread:
                    self._replanned.notify()
        return now_s

    def retry_failed(self) -> None:
        """Send to reject each flap whose last write failed."""
        with self._lock:
            for servo in self.servos:
                if servo.failure:
                    servo.turn_to(REJECT)

    def close(self, swing_s: float) -> None:
        """Park every flap, give it time to get there, and stop its pulses."""
        with self._lock:
            self._closed = True
            self._plans, self._next_s = [[] for _ in self.servos], math.inf
            self._replanned.notify()
        for servo in self.servos:
            servo.turn_to(REJECT)
        failures = [servo.failure for servo in self.servos if servo.failure]
        if self._thread:
            self._thread.join()
            time.sleep(swing_s)
        self.advance(self._clock.now_s() + swing_s)
        for servo in self.servos:
            servo.close()
        if failures:
            raise RunError(f"A flap could not be parked: {failures[0]}") from failures[0]

    def _issue_due(self, now_s: float) -> None:
        self._next_s = math.inf
        for servo, moves in zip(self.servos, self._plans, strict=True):
            while moves and moves[-1].time_s <= now_s:
                move = moves.pop()
                servo.turn_to(move.bin)
                if self._thread:
                    self.lateness_s.append(self._clock.now_s() - move.time_s)
            if moves and moves[-1].time_s < self._next_s:
                self._next_s = moves[-1].time_s

    def _keep_time(self) -> None:
        with ahead_of_other_programs(TIMER_PRIORITY), self._lock:
            while not self._closed:
                wait_s = self._next_s - self._clock.now_s()
                if wait_s > 0:
                    self._replanned.wait(min(wait_s, 1.0))
                    continue
                try:
                    self._issue_due(self._clock.now_s())
                except Exception as error:  # raised on the loop's thread, which parks the rest
                    self._failure = error
                    return
