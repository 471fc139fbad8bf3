"""Claim everything that a run drives: real, or mock."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from gpiozero import Factory

from sorter.actuation.encoder import WheelEncoder
from sorter.actuation.lines import import_lgpio, input_pins
from sorter.actuation.mock_pins import MockPins, PulseListener
from sorter.actuation.panel import Panel
from sorter.clock import Clock
from sorter.config.schema import Config, EncoderConfig, HardwareConfig
from sorter.errors import InputError


@contextmanager
def wiring(
    config: Config, hardware: bool, clock: Clock, listeners: Sequence[PulseListener]
) -> Iterator[tuple[Factory, Panel]]:
    """Nothing moves until the pins are given to a machine."""
    if not hardware:
        yield MockPins(clock, listeners), Panel(HardwareConfig.model_validate({}))
        return
    from sorter.actuation.hardware_pins import HardwarePins  # Linux only

    pins = HardwarePins(config.hardware, [lane.servo.pin for lane in config.lanes], clock, listeners)
    with closing(pins), closing(Panel(config.hardware)) as panel:
        yield pins, panel


@contextmanager
def encoders(config: Config, clock: Clock) -> Iterator[list[WheelEncoder | None]]:
    """Each lane's, on real pins."""
    with ExitStack() as claims:
        wheels: dict[EncoderConfig | None, WheelEncoder] = {}
        if wanted := {lane.encoder for lane in config.lanes if lane.encoder}:
            pins = claims.enter_context(closing(input_pins()))
        for encoder in wanted:
            try:
                wheels[encoder] = claims.enter_context(closing(WheelEncoder(encoder, pins, clock.now_s)))
            except import_lgpio().error as error:
                raise InputError(f"The encoder's pin {encoder.pin} is in use by something else ({error}).") from error
        yield [wheels.get(lane.encoder) for lane in config.lanes]
