"""One flap's servo, spoken to by bin name."""

from collections.abc import Iterable

from gpiozero import Factory, Servo

from sorter.config.schema import REJECT, ServoConfig

FULL_SWING_DEGREES = 180


def parking_s(servos: Iterable[ServoConfig]) -> float:
    """Long enough for each to reach reject from anywhere."""
    return max(servo.seconds_per_60_degrees for servo in servos) * FULL_SWING_DEGREES / 60


class FlapServo:
    """It goes to reject as soon as it is made."""

    def __init__(self, config: ServoConfig, pins: Factory) -> None:
        self.bin = REJECT
        self.moves = self.failed_writes = 0
        self.failure: OSError | None = None  # of the last write; the flap may then be anywhere
        shortest_us, longest_us = config.pulse_us
        self._servo = Servo(
            config.pin,
            initial_value=config.bins[REJECT] / 90,
            min_pulse_width=shortest_us / 1e6,
            max_pulse_width=longest_us / 1e6,
            pin_factory=pins,
        )
        self._values = {name: degrees / 90 for name, degrees in config.bins.items()}

    def turn_to(self, bin_name: str) -> None:
        """After a failed write it takes no order but reject, until that has worked."""
        if bin_name != REJECT if self.failure else bin_name == self.bin:
            return
        try:
            self._servo.value = self._values[bin_name]
        except OSError as error:
            self.failure = error
            self.failed_writes += 1
        else:
            self.bin, self.failure = bin_name, None
            self.moves += 1

    def close(self) -> None:
        self._servo.close()
