"""Faults and orders on virtual time."""

from itertools import count
from pathlib import Path

import numpy as np
import pytest
from actuation.fake_pi import HEADER
from hypothesis import given
from hypothesis import strategies as st
from live.fake_camera import SCENE, belt_frames
from live.harness import ACCEPT_US, GOOD_PIN, LAMP, MIXED_PIN, PANEL, REJECT_US, RELAY, START, STOP

from sorter.actuation.wiring import wiring
from sorter.camera.frame import Frame
from sorter.clock import VirtualClock
from sorter.config.schema import Config
from sorter.errors import InputError
from sorter.machine import Machine
from sorter.supervision.faults import KINDS, Fault, FaultBoard
from sorter.supervision.supervisor import Supervisor


@pytest.fixture
def build(pi, judge, mocker):
    class Shed:
        def __init__(self, hardware=PANEL, first_lane=()):
            settings = SCENE.settings() | {"hardware": hardware}
            settings["lanes"][0].update(first_lane)
            config, clock = Config.model_validate(settings), VirtualClock()
            self.items, self.raised, self._ticks, self._shown = [], [], count(), 0
            self._wiring = wiring(config, True, clock, [])
            pins, panel = self._wiring.__enter__()
            self.machine = Machine(config, judge, clock, pins, [self.items.append])
            camera = mocker.Mock(damaged=0, delivered=0, fps=0, trouble=lambda: None, **{"device.unlocked": []})
            self.supervisor = Supervisor(self.machine, panel, camera, now_s=clock.now_s)
            self.supervisor.board.listeners.append(
                lambda fault, on: on and self.raised.append((fault.name, fault.lane))
            )
            self.supervisor.resume()

        def play(self, seconds, tamper=lambda pixels: pixels, moving=True):
            for _ in range(round(30 * seconds)):
                self._shown = (self._shown + moving) % len(belt_frames())
                self.machine.step(Frame(tamper(belt_frames()[self._shown]), next(self._ticks) / 30, is_fresh=True))
                self.supervisor.tend()

        def sorts(self, pin=GOOD_PIN):
            before = len(pi.widths_us(pin))
            self.play(5)
            return ACCEPT_US in pi.widths_us(pin)[before:]

        def outcomes(self):
            return {item.outcome for item in self.items if item.lane == "small"}

        @property
        def faults(self):
            return [fault.name for fault in self.supervisor.status.faults]

    return Shed


@pytest.mark.parametrize(("level", "name"), [(0, "too_dark"), (255, "washed_out")])
def test_an_unusable_picture_stops_the_belt_but_a_flash_does_not(build, pi, level, name):
    shed, blank = build(), np.full((480, 640, 2), (level, 128), np.uint8)
    shed.play(2)
    shed.play(0.3, lambda _: blank)
    shed.play(0.5)
    assert pi.levels[RELAY] and not shed.raised
    shed.play(1.2, lambda _: blank)
    assert shed.faults == [name] * 3 and not pi.levels[RELAY] and pi.widths_us(GOOD_PIN)[-1] == REJECT_US
    shed.supervisor.resume()
    shed.play(0.3, lambda _: blank)
    assert pi.line_writes.count((RELAY, 1)) == 1
    assert shed.sorts() and not shed.faults and not pi.levels[RELAY]


def test_a_belt_that_stops_by_itself_is_a_warning_and_loses_nothing(build, pi):
    shed = build()
    shed.play(2)
    shed.play(8, moving=False)
    assert shed.faults == ["belt_stopped"] * 3 and pi.levels[RELAY]
    shed.play(2.9)
    assert not shed.faults and "sorted" in shed.outcomes() and "fault" not in shed.outcomes()


def jam(pixels):
    return np.vstack([belt_frames()[60][:160], pixels[160:]])


def test_a_lane_that_stands_while_others_move_stops_the_belt(build, pi):
    shed = build()
    shed.play(2)
    shed.play(12, jam)
    assert ("lane_jammed", "small") in shed.raised and not pi.levels[RELAY]
    assert str(shed.supervisor.status) == "waiting for start after lane_jammed"


def test_a_stop_that_we_commanded_is_no_fault(build, pi):
    shed = build()
    shed.play(2)
    pi.levels[STOP] = 1
    shed.play(0.1)
    assert not pi.levels[RELAY] and not pi.levels[LAMP] and pi.widths_us(GOOD_PIN)[-1] == REJECT_US
    pi.levels[START] = 0
    shed.play(8, moving=False)
    pi.levels[STOP] = 0
    assert not shed.sorts() and not pi.levels[RELAY] and not shed.raised and "paused" in shed.outcomes()
    for level in (1, 0):
        pi.levels[START] = level
        shed.play(0.1)
    assert pi.levels[RELAY] and pi.levels[LAMP] and shed.sorts()


def test_a_failed_write_stops_the_belt_and_is_tried_again(build, pi):
    shed = build()
    while pi.widths_us(GOOD_PIN)[-1] != ACCEPT_US:
        shed.play(0.04)
    pi.broken.add((HEADER, 0))
    shed.play(2)
    assert shed.raised == [("servo_failed", "small")] and not pi.levels[RELAY] and "fault" in shed.outcomes()
    pi.broken.clear()
    shed.play(0.3)
    assert pi.widths_us(GOOD_PIN)[-1] == REJECT_US
    assert shed.sorts() and not shed.faults and not pi.levels[RELAY]


@pytest.mark.parametrize(
    ("name", "reading"),
    [("under_voltage", ("rpi_volt", "in0_lcrit_alarm", 1)), ("overheating", ("cpu_thermal", "temp1_input", 81_000))],
)
def test_a_brief_alarm_of_the_pi_stays_on_show_while_sorting_goes_on(build, pi, name, reading):
    shed = build()
    pi.sense(*reading)
    shed.play(0.3)
    pi.sense(*reading[:2], 0)
    assert shed.sorts() and shed.faults == [name] and pi.levels[RELAY]


def test_a_lane_that_is_switched_off_rejects_and_raises_nothing(build, pi):
    shed = build(first_lane={"enabled": False})
    assert shed.sorts(MIXED_PIN) and pi.widths_us(GOOD_PIN) == [REJECT_US] and shed.outcomes() == {"paused"}
    shed.play(2)
    shed.play(8, jam)
    assert not shed.raised and pi.levels[RELAY]
    shed.supervisor.switch_lane("small", True)
    assert shed.sorts()
    with pytest.raises(InputError, match="Did you mean 'small'"):
        shed.supervisor.switch_lane("smal", False)


def test_with_no_relay_there_is_nothing_to_wait_for(build):
    shed = build(hardware={})
    shed.play(1, np.zeros_like)
    assert shed.sorts() and str(shed.supervisor.status) == "sorting"


@given(st.lists(st.sets(st.sampled_from(sorted(KINDS))), max_size=30))
def test_the_board_announces_each_change_once(checks):
    board, shown = FaultBoard(), set()

    def note(fault, active):
        assert (fault.name in shown) != active
        shown.symmetric_difference_update({fault.name})

    board.listeners.append(note)
    for now_s, names in enumerate(checks):
        faults = board.update([Fault(name) for name in names], now_s)
        assert names <= {fault.name for fault in faults} == shown
    assert not board.update([], 1000) and not shown


def test_the_manual_gives_every_fault_as_the_log_does():
    manual = (Path(__file__).parents[2] / "docs/faults.md").read_text()
    for name, kind in KINDS.items():
        assert f"| `{name}` | {'stop' if kind.stops else 'warning'} | {kind.cause} | {kind.remedy} |" in manual
