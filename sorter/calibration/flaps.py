"""The servos and the belt's relay during calibration. Nothing is claimed, and nothing moves, until it is asked to."""

import time
from collections import deque
from contextlib import ExitStack

from gpiozero import Factory

from sorter.actuation.panel import Panel
from sorter.actuation.servo import FlapServo, parking_s
from sorter.actuation.wiring import wiring
from sorter.clock import RealClock
from sorter.config.checks import wiring_problems
from sorter.config.schema import REJECT, Config
from sorter.errors import InputError
from sorter.sorting.flap import trial_stops

SWING_EVERY_S = 0.6


class Flaps:
    def __init__(self, config: Config, hardware: bool) -> None:
        for _, problem in wiring_problems(config) if hardware else ():
            raise InputError(f"The servos cannot be driven: {problem}")
        self.config = config
        self.belt_runs = False
        self.degrees: dict[int, float] = {}  # by lane, of those that have been moved
        self._servos: dict[int, FlapServo] = {}
        self._swings: deque[tuple[float, int, float]] = deque()
        self._claims = ExitStack()
        self.pins: Factory
        self.panel: Panel
        self.pins, self.panel = self._claims.enter_context(wiring(config, hardware, RealClock(), []))

    def is_wired_as(self, config: Config) -> bool:
        pins = ([lane.servo.pin for lane in own.lanes] for own in (self.config, config))
        return config.hardware == self.config.hardware and next(pins) == next(pins)

    def jog(self, index: int, degrees: float) -> None:
        self._swings.clear()
        self._turn(index, degrees)

    def swing(self, index: int) -> None:
        servo, now_s = self.config.lanes[index].servo, time.monotonic()
        angles = [servo.bins[stop] for stop in trial_stops(servo)]
        self._swings = deque((now_s + number * SWING_EVERY_S, index, angle) for number, angle in enumerate(angles))

    def park(self) -> None:
        for index, lane in enumerate(self.config.lanes):
            self.jog(index, lane.servo.bins[REJECT])

    def run_belt(self, on: bool) -> None:
        self.belt_runs = on and not self.panel.stop_is_pressed()
        self.panel.run_belt(self.belt_runs)

    def tend(self) -> None:
        if self.belt_runs and self.panel.stop_is_pressed():
            self.run_belt(False)
        if self._swings and self._swings[0][0] <= time.monotonic():
            self._turn(*self._swings.popleft()[1:])

    def let_go(self) -> None:
        """Return to reject whatever has been moved, and stop its pulses."""
        moved = [self.config.lanes[index].servo for index in self._servos]
        try:
            for index in list(self._servos):
                self.jog(index, self.config.lanes[index].servo.bins[REJECT])
        finally:
            time.sleep(parking_s(moved) if moved else 0)
            while self._servos:
                self._servos.popitem()[1].close()
            self.degrees = {}

    def close(self) -> None:
        with self._claims:
            self.run_belt(False)
            self.let_go()

    def _turn(self, index: int, degrees: float) -> None:
        """A servo goes to its reject angle when it is made, so each jog makes one that rejects there."""
        servo = self.config.lanes[index].servo
        if old := self._servos.pop(index, None):
            old.close()
        self._servos[index] = FlapServo(servo.model_copy(update={"bins": {REJECT: degrees}}), self.pins)
        self.degrees = self.degrees | {index: degrees}
