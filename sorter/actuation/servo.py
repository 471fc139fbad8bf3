"""One flap's servo, spoken to by bin name."""

from gpiozero import Factory, Servo

from sorter.config.schema import REJECT, ServoConfig


class FlapServo:
    """It goes to reject as soon as it is made."""

    def __init__(self, config: ServoConfig, pins: Factory) -> None:
        self.bin = REJECT
        self.moves = 0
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
        if bin_name != self.bin:
            self._servo.value = self._values[bin_name]
            self.bin = bin_name
            self.moves += 1

    def close(self) -> None:
        self._servo.close()
