"""Make the machine safe from outside a run. Kernel PWM and GPIO outputs stay as a killed process left them."""

import time
from contextlib import ExitStack, closing

from sorter.actuation.hardware_pins import HardwarePins
from sorter.actuation.panel import Panel
from sorter.actuation.servo import FlapServo, parking_s
from sorter.clock import RealClock
from sorter.config.schema import Config
from sorter.errors import InputError


def park(config: Config) -> None:
    """Relay off, flaps to reject, pulses off. All that can be parked is parked before any failure is raised."""
    failures: list[InputError | OSError] = []
    try:
        Panel(config.hardware).close()
    except (InputError, OSError) as error:
        failures.append(error)
    # All pulses end first: closing one of lgpio's handles can stretch a pulse on another to a whole period.
    with ExitStack() as claims, ExitStack() as servos:
        for lane in config.lanes:
            try:
                pins = claims.enter_context(closing(HardwarePins(config.hardware, [lane.servo.pin], RealClock())))
                servos.callback(FlapServo(lane.servo, pins).close)
            except (InputError, OSError) as error:
                failures.append(error)
        time.sleep(parking_s(lane.servo for lane in config.lanes))
    if failures:
        raise failures[0]
