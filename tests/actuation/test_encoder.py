import pytest
from gpiozero.pins.mock import MockFactory

from sorter.actuation import wiring
from sorter.actuation.encoder import WheelEncoder
from sorter.clock import VirtualClock
from sorter.config.checks import contradictions
from sorter.config.schema import Config, EncoderConfig
from sorter.simulator.scenes import Scene


def pulse(pins, clock, times_s, pin=17):
    for clock.time_s in times_s:
        pins.pin(pin).drive_low()
        pins.pin(pin).drive_high()


def with_encoders(*encoders):
    settings = Scene().settings()
    for lane, encoder in zip(settings["lanes"], encoders, strict=False):
        lane["encoder"] = encoder
    return Config.model_validate(settings)


@pytest.mark.parametrize(("time_s", "travel_mm"), [(0.05, 0), (0.2, 4), (0.35, 7), (0.45, 9), (9, 10)])
def test_travel_is_told_for_a_past_moment_and_between_pulses(time_s, travel_mm):
    pins, clock = MockFactory(), VirtualClock()
    wheel = WheelEncoder(EncoderConfig(pin=17, mm_per_pulse=2), pins, clock.now_s)
    pulse(pins, clock, (0.1, 0.2, 0.3, 0.4))
    assert wheel.travel_mm(time_s) == pytest.approx(travel_mm)


def test_lanes_on_one_belt_share_a_wheel(mocker):
    pins, clock, wheel = MockFactory(), VirtualClock(), {"pin": 17, "mm_per_pulse": 1.5}
    mocker.patch.object(wiring, "input_pins", lambda: pins)
    with wiring.encoders(with_encoders(wheel, wheel), clock) as (first, second, third):
        pulse(pins, clock, (0.1, 0.2))
        assert first is second and third is None and first.travel_mm(0.2) == 3


@pytest.mark.parametrize(
    ("second", "said"),
    [({"pin": 12, "mm_per_pulse": 1}, "already used by lane"), ({"pin": 17, "mm_per_pulse": 2}, "different")],
)
def test_a_pin_has_one_use(second, said):
    ((where, problem),) = contradictions(with_encoders({"pin": 17, "mm_per_pulse": 1}, second))
    assert where[:3] == ("lanes", 1, "encoder") and said in problem
