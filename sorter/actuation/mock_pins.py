"""Pins that drive nothing, and report each pulse width that reaches them."""

from collections.abc import Callable, Sequence

from gpiozero.pins.mock import MockFactory, MockPWMPin

from sorter.clock import Clock

PulseListener = Callable[[float, int, float], None]  # time_s, pin, pulse_us


class MockPins(MockFactory):
    def __init__(self, clock: Clock, listeners: Sequence[PulseListener] = ()) -> None:
        super().__init__(pin_class=_ReportingPin)
        self.clock, self.listeners = clock, listeners


class _ReportingPin(MockPWMPin):
    _state: float

    def _change_state(self, value: float) -> bool:
        # In place of gpiozero's own history, which grows for ever and is timed by the wall clock.
        before, self._state = self._state, value
        if value == before or (value and not self._frequency):  # the latter is a pull-up, not a pulse
            return False
        for listener in self.factory.listeners:
            pulse_us = 1e6 * value / self._frequency if value else 0.0
            listener(self.factory.clock.now_s(), int(self.info.name.removeprefix("GPIO")), pulse_us)
        return True
