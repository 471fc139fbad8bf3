"""gpiozero pins that drive real servos, and report each pulse width that reaches them."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress

from gpiozero.pins import PinInfo
from gpiozero.pins.pi import PiFactory, PiPin

from sorter.actuation.kernel_pwm import KernelChannel
from sorter.actuation.lines import SoftwareChannel
from sorter.actuation.mock_pins import PulseListener
from sorter.actuation.pwm_chips import find_channel
from sorter.clock import Clock
from sorter.config.schema import HardwareConfig

PI_5_REVISION = 0xD04170  # gpiozero uses it only to name pins


class HardwarePins(PiFactory):
    """Making it claims every servo, or none, and moves nothing."""

    def __init__(
        self, hardware: HardwareConfig, pins: Iterable[int], clock: Clock, listeners: Sequence[PulseListener] = ()
    ) -> None:
        super().__init__()
        self.pin_class, self.clock, self.listeners = _ServoPin, clock, listeners
        with ExitStack() as claims:
            self.channels = {pin: claims.enter_context(closing(_channel(pin, hardware))) for pin in pins}
            self._claims = claims.pop_all()

    def close(self) -> None:
        with self._claims:
            super().close()

    def _get_revision(self) -> int:
        return PI_5_REVISION


def _channel(pin: int, hardware: HardwareConfig) -> KernelChannel | SoftwareChannel:
    return SoftwareChannel(pin) if hardware.servos == "software" else KernelChannel(pin, find_channel(pin, hardware))


class _ServoPin(PiPin):
    def __init__(self, factory: HardwarePins, info: PinInfo) -> None:
        super().__init__(factory, info)
        self._channel = factory.channels[self._number]
        self._hertz: float | None = None
        self._duty = 0.0

    def close(self) -> None:
        self._set_frequency(None)

    def _get_function(self) -> str:
        return "output"

    def _set_function(self, _: str) -> None:
        """Nothing: to claim the pin as an output would take it away from PWM."""

    def _get_frequency(self) -> float | None:
        return self._hertz

    def _set_frequency(self, hertz: float | None) -> None:
        self._hertz = hertz  # gpiozero repeats it before every move
        if hertz is None and self._duty:
            self._duty = 0.0
            with suppress(OSError):  # pulses that cannot be stopped hold the flap where it was parked
                self._channel.stop()
                self._report(0.0)

    def _get_state(self) -> float:
        return self._duty

    def _set_state(self, duty: float) -> None:
        if duty and self._hertz:
            self._channel.pulse(1e6 * duty / self._hertz)
            self._duty = duty
            self._report(1e6 * duty / self._hertz)

    def _report(self, width_us: float) -> None:
        for listener in self.factory.listeners:
            listener(self.factory.clock.now_s(), self._number, width_us)
