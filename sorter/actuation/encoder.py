"""A wheel encoder on a belt: one pulse for each step of travel."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable

from gpiozero import DigitalInputDevice, Factory

from sorter.config.schema import EncoderConfig

REMEMBERED_PULSES = 4096  # a frame's time is a little in the past when it is asked about


class WheelEncoder:
    """gpiozero counts on a thread of its own."""

    def __init__(self, config: EncoderConfig, pins: Factory, now_s: Callable[[], float]) -> None:
        self.step_mm, self._now_s = config.mm_per_pulse, now_s
        self._pulses = 0
        self._times_s: deque[float] = deque(maxlen=REMEMBERED_PULSES)
        self._lock = threading.Lock()
        self._input = DigitalInputDevice(config.pin, pull_up=True, pin_factory=pins)
        self._input.when_activated = self._count

    def travel_mm(self, time_s: float) -> float:
        """Between pulses, the belt is taken to keep its last speed, up to where the next would have come."""
        with self._lock:
            before = bisect_right(self._times_s, time_s)
            pulses, part = self._pulses - len(self._times_s) + before, 0.0
            if before > 1 and (period_s := self._times_s[before - 1] - self._times_s[before - 2]) > 0:
                part = min((time_s - self._times_s[before - 1]) / period_s, 1.0)
        return (pulses + part) * self.step_mm

    def close(self) -> None:
        self._input.close()

    def _count(self) -> None:
        with self._lock:
            self._pulses += 1
            self._times_s.append(self._now_s())
