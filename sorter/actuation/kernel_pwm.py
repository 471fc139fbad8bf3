"""Servo pulses from one kernel PWM channel, through sysfs.

Not python-periphery: that unexports a channel whenever its object is collected, even one that another process drives.
"""

import fcntl
import os
import time
from pathlib import Path

from sorter.actuation.pwm_chips import STOP_THE_OTHER, ChannelAddress
from sorter.errors import InputError
from sorter.sorting.flap import PULSE_PERIOD_S

PERIOD_NS = round(PULSE_PERIOD_S * 1e9)
UDEV_PATIENCE_S = 3.0


class KernelChannel:
    """Making one claims the channel and leaves its pulses as they were."""

    def __init__(self, pin: int, address: ChannelAddress) -> None:
        self._folder = address.folder
        self._running = False
        check_permission(address)
        if not self._folder.exists():
            write_value(address.chip / "export", address.number)
        # udev hands the new files to the group a moment after they appear.
        deadline_s = time.monotonic() + UDEV_PATIENCE_S
        while not all(is_writable(self._folder / name) for name in ("period", "duty_cycle", "polarity", "enable")):
            if time.monotonic() > deadline_s:
                raise InputError(f"Permission denied for {self._folder}: udev did not give it to the group 'gpio'.")
            time.sleep(0.02)
        # A lock on the channel itself binds every user, and ends with the process however that ends.
        self._lock = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            os.close(self._lock)
            raise InputError(f"Another process is driving the servo on pin {pin}. {STOP_THE_OTHER}") from error
        # A PCA9685's channels appear enabled, with no pulse. Their one period can be set only before a second does.
        if self._read("enable") == "1" and self._read("duty_cycle") == "0":
            write_value(self._folder / "period", PERIOD_NS)

    def pulse(self, width_us: float) -> None:
        running, self._running = self._running, False  # after a failure, set it all up again
        if not running:
            self._prepare()
        write_value(self._folder / "duty_cycle", round(1000 * width_us))
        if not running:
            write_value(self._folder / "enable", 1)
        self._running = True

    def stop(self) -> None:
        """Disabling in mid-pulse could send a short one, which the servo would obey."""
        if self._running:
            self._running = False
            write_value(self._folder / "duty_cycle", 0)
            time.sleep(1.25 * PULSE_PERIOD_S)
            write_value(self._folder / "enable", 0)

    def close(self) -> None:
        os.close(self._lock)

    def _prepare(self) -> None:
        """From fresh, or from whatever was left. The kernel refuses any write that leaves the duty over the period."""
        if int(self._read("duty_cycle")) > PERIOD_NS:
            write_value(self._folder / "duty_cycle", 0)
        write_value(self._folder / "period", PERIOD_NS)
        if self._read("polarity") != "normal":
            write_value(self._folder / "enable", 0)
            write_value(self._folder / "polarity", "normal")

    def _read(self, name: str) -> str:
        return (self._folder / name).read_text().strip()


def check_permission(address: ChannelAddress) -> None:
    if not is_writable(address.chip / "export"):
        raise InputError(f"Permission denied for {address.chip}. Add this user to the group 'gpio'.")


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK)


def write_value(path: Path, value: int | str) -> None:
    file = os.open(path, os.O_WRONLY)
    try:
        os.write(file, f"{value}\n".encode())
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        os.close(file)
