"""The belt's relay, the lamp and the two buttons. Any of them may be absent."""

from sorter.actuation.lines import Lines
from sorter.config.schema import HardwareConfig
from sorter.errors import InputError


class Panel:
    """The relay is off when it is made and when it is closed."""

    def __init__(self, hardware: HardwareConfig) -> None:
        self.has_relay = hardware.relay_pin is not None
        self._hardware = hardware
        self._levels = {pin: False for pin in (hardware.relay_pin, hardware.lamp_pin) if pin is not None}
        self._start_was_down = True  # so that a stuck button starts nothing
        if hardware.panel_pins:
            self._lines = Lines()
            try:
                for pin in hardware.panel_pins.values():
                    (self._lines.claim_output if pin in self._levels else self._lines.claim_input)(pin)
            except InputError:
                self._lines.close()
                raise

    def run_belt(self, on: bool) -> None:
        self._set(self._hardware.relay_pin, on)

    def light(self, on: bool) -> None:
        self._set(self._hardware.lamp_pin, on)

    def start_was_pressed(self) -> bool:
        """True once for each press."""
        pin, was_down = self._hardware.start_pin, self._start_was_down
        self._start_was_down = pin is not None and not self._lines.is_high(pin)
        return self._start_was_down and not was_down

    def stop_is_pressed(self) -> bool:
        """Its contact is normally closed, so a broken wire also stops the belt."""
        return self._hardware.stop_pin is not None and self._lines.is_high(self._hardware.stop_pin)

    def close(self) -> None:
        self.run_belt(False)
        self.light(False)
        if self._hardware.panel_pins:
            self._lines.close()

    def _set(self, pin: int | None, high: bool) -> None:
        if pin is not None and self._levels[pin] != high:
            self._lines.write(pin, high)
            self._levels[pin] = high
