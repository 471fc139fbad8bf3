"""Ordinary GPIO lines of the Pi's header, through lgpio."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from types import ModuleType

from gpiozero import Factory

from sorter.actuation.pwm_chips import STOP_THE_OTHER
from sorter.errors import InputError
from sorter.sorting.flap import PULSE_PERIOD_S

DEVICES = Path("/dev")
HEADER_LABEL = "pinctrl-rp1"
_LGPIO_FIX = "Run 'sudo apt install python3-lgpio'."


@contextmanager
def _in_scratch_folder() -> Iterator[None]:
    # `sudo -u sorter` starts in its caller's home, which that user may leave but not enter.
    back = Path.cwd() if os.access(".", os.X_OK) else Path("/")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(back)


def import_lgpio() -> ModuleType:
    """Importing it makes a pipe in the working directory, which may be read-only."""
    try:
        with _in_scratch_folder():
            import lgpio
    except ImportError as error:
        raise InputError(f"GPIO lines need lgpio, which cannot be imported: {error}. {_LGPIO_FIX}") from error
    if not hasattr(lgpio, "gpiochip_open"):
        raise InputError(f"This lgpio is the empty release 0.0.0.2. Uninstall it with pip. {_LGPIO_FIX}")
    return lgpio


class Lines:
    """The kernel lets only one process claim a line. An output stays as it was left when it is released."""

    def __init__(self) -> None:
        self._lgpio = lgpio = import_lgpio()
        for device in sorted(DEVICES.glob("gpiochip*")):  # the header's number has been 4, 0 and 15
            if os.access(device, os.R_OK | os.W_OK):
                self.chip_number = int(device.name.removeprefix("gpiochip"))
                self._chip = self._call(lgpio.gpiochip_open, self.chip_number)
                if lgpio.gpio_get_chip_info(self._chip)[3] == HEADER_LABEL:
                    return
                self.close()
        raise InputError(f"No GPIO chip '{HEADER_LABEL}' can be opened. On a Pi 5, add this user to the group 'gpio'.")

    def claim_output(self, pin: int) -> None:
        """It starts low."""
        self._claim(self._lgpio.gpio_claim_output, pin, 0)

    def claim_input(self, pin: int) -> None:
        self._claim(self._lgpio.gpio_claim_input, pin, self._lgpio.SET_PULL_UP)

    def write(self, pin: int, high: bool) -> None:
        self._call(self._lgpio.gpio_write, self._chip, pin, int(high))

    def is_high(self, pin: int) -> bool:
        return bool(self._call(self._lgpio.gpio_read, self._chip, pin))

    def pulse(self, pin: int, width_us: int) -> None:
        """Repeat a pulse from a thread of lgpio's. A new width starts with the next period."""
        self._call(self._lgpio.tx_pulse, self._chip, pin, width_us, round(1e6 * PULSE_PERIOD_S) - width_us)

    def close(self) -> None:
        self._lgpio.gpiochip_close(self._chip)

    def _claim(self, claim: Callable[..., int], pin: int, setting: int) -> None:
        try:
            self._call(claim, self._chip, pin, setting)
        except OSError as error:
            raise InputError(f"Pin {pin} is in use by something else ({error}). {STOP_THE_OTHER}") from error

    def _call(self, function: Callable[..., int], *arguments: int) -> int:
        try:
            return function(*arguments)
        except self._lgpio.error as error:
            raise OSError(str(error)) from error


def input_pins() -> Factory:
    """gpiozero's own pins, on the header's chip, for inputs whose every edge counts."""
    with closing(Lines()) as lines:
        chip_number = lines.chip_number
    from gpiozero.pins.lgpio import LGPIOFactory

    return LGPIOFactory(chip_number)


class SoftwareChannel:
    """Pulses to the microsecond: gpiozero's own lgpio pins cut them to steps of 200."""

    def __init__(self, pin: int) -> None:
        self._pin, self._lines = pin, Lines()
        self._running = False
        try:
            self._lines.claim_output(pin)
        except InputError:
            self._lines.close()  # lgpio's handles are plain numbers, which nothing collects
            raise

    def pulse(self, width_us: float) -> None:
        self._lines.pulse(self._pin, round(width_us))
        self._running = True

    def stop(self) -> None:
        if self._running:
            self._running = False
            self._lines.pulse(self._pin, 0)
            time.sleep(1.25 * PULSE_PERIOD_S)  # the last pulse must not be cut short

    def close(self) -> None:
        self._lines.close()
