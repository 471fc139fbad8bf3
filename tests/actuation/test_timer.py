import threading

import pytest
from actuation.fake_pi import HEADER, FakePi
from hypothesis import given
from hypothesis import strategies as st

from sorter.actuation.hardware_pins import HardwarePins
from sorter.actuation.mock_pins import MockPins
from sorter.actuation.servo import FlapServo
from sorter.actuation.timer import FlapTimer
from sorter.clock import RealClock, VirtualClock
from sorter.config.schema import HardwareConfig, ServoConfig
from sorter.errors import RunError
from sorter.sorting.flap import Move

WIDTHS_US = {"accept": 1500, "reject": 2000}


def timer_on(pins, clock):
    bins = {"accept": 0, "reject": 45}
    return FlapTimer([FlapServo(ServoConfig(pin=pin, bins=bins), pins) for pin in (12, 13)], clock)


def recorded_timer():
    clock, pulses = VirtualClock(), []
    pins = MockPins(clock, [lambda time_s, pin, width_us: pulses.append((time_s, pin, round(width_us)))])
    return timer_on(pins, clock), pulses


@given(st.lists(st.lists(st.floats(0.001, 1), unique=True, max_size=6).map(sorted), min_size=2, max_size=2))
def test_each_move_is_issued_at_its_time_and_every_flap_ends_parked(times_s):
    timer, pulses = recorded_timer()
    plans = [[Move(time_s, [*WIDTHS_US][n % 2]) for n, time_s in enumerate(times)] for times in times_s]
    for lane, plan in enumerate(plans):
        timer.replan(lane, lambda _, plan=plan: plan)
    timer.advance(2)
    timer.close(0.3)
    for pin, plan in zip((12, 13), plans, strict=True):
        own = [(time_s, width) for time_s, at, width in pulses if at == pin]
        parking = [(2, 2000)] * (len(plan) % 2)
        assert own == [(0, 2000), *((move.time_s, WIDTHS_US[move.bin]) for move in plan), *parking, (2.3, 0)]


def test_a_new_plan_replaces_the_moves_not_yet_made():
    timer, pulses = recorded_timer()
    timer.replan(0, lambda _: [Move(0.1, "accept"), Move(0.2, "reject"), Move(0.3, "accept")])
    timer.advance(0.15)
    timer.replan(0, lambda _: [Move(0.25, "reject")])
    timer.advance(1)
    assert pulses[2:] == [(0.1, 12, 1500), (0.25, 12, 2000)]


def test_on_the_real_clock_no_move_is_early():
    clock, shut, times_s = RealClock(), threading.Event(), []
    clock.start(0)
    timer = timer_on(pins := MockPins(clock), clock)
    pins.listeners = [lambda time_s, _, width_us: (times_s.append(time_s), round(width_us) == 2000 and shut.set())]
    now_s = timer.replan(0, lambda now_s: [Move(now_s + 0.02, "accept"), Move(now_s + 0.04, "reject")])
    assert shut.wait(30)
    timer.close(0)
    assert times_s[0] >= now_s + 0.02 and times_s[1] >= now_s + 0.04


def test_one_broken_servo_does_not_keep_the_others_from_parking(tmp_path, monkeypatch):
    pi, clock = FakePi(tmp_path, monkeypatch), VirtualClock()
    timer = timer_on(HardwarePins(HardwareConfig(), (12, 13), clock), clock)
    for lane in (0, 1):
        timer.replan(lane, lambda now_s: [Move(now_s, "accept")])
    pi.broken.add((HEADER, 0))
    with pytest.raises(RunError, match="could not be parked"):
        timer.close(0.3)
    assert pi.widths_us(13) == [2000, 1500, 2000, 0]
