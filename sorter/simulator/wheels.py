"""Encoders on simulated belts: the real driver, on mock pins that are pulsed as the belt moves."""

from gpiozero.pins.mock import MockFactory

from sorter.actuation.encoder import WheelEncoder
from sorter.config.schema import EncoderConfig
from sorter.simulator.world import World


class SimulatedWheel:
    def __init__(self, world: World, lane: int, config: EncoderConfig) -> None:
        self.step_mm = config.mm_per_pulse
        self._world, self._lane = world, lane
        self._pulses, self._pulse_s = 0, 0.0
        pins = MockFactory()
        self._encoder = WheelEncoder(config, pins, lambda: self._pulse_s)
        self._pin = pins.pin(config.pin)

    def travel_mm(self, time_s: float) -> float:
        world, latency_s = self._world, self._world.scene.latency_s
        while (next_mm := (self._pulses + 1) * self.step_mm) <= world.travel_mm(self._lane, time_s + latency_s):
            self._pulses, self._pulse_s = self._pulses + 1, world.reaches_s(self._lane, next_mm) - latency_s
            self._pin.drive_low()
            self._pin.drive_high()
        self._pin.clear_states()
        return self._encoder.travel_mm(time_s)


def wheels(world: World) -> list[SimulatedWheel | None]:
    lanes = world.scene.config().lanes
    return [SimulatedWheel(world, number, lane.encoder) if lane.encoder else None for number, lane in enumerate(lanes)]
