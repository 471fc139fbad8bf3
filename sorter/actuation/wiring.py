"""Claim everything that a run drives: real, or mock."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from gpiozero import Factory

from sorter.actuation.mock_pins import MockPins, PulseListener
from sorter.actuation.panel import Panel
from sorter.clock import Clock
from sorter.config.schema import Config, HardwareConfig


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
