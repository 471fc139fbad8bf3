"""The workbench, with a fake camera and a fake Pi."""

from contextlib import closing

import pytest
import yaml
from live.harness import ACCEPT_US, GOOD_PIN, REJECT_US, RELAY, SERVO_PINS, STOP, wait_for

from sorter.calibration.draft import Draft
from sorter.calibration.workbench import Workbench
from sorter.camera import controls
from sorter.home import Home


@pytest.fixture
def bench(pi, settings, tmp_path):
    (tmp_path / "sorter.yaml").write_text(yaml.safe_dump(settings))
    with closing(Workbench(Draft(Home(tmp_path / "sorter.yaml")), None, lambda _: None)) as bench:
        turn_until(bench, lambda: bench.counted)
        yield bench


def turn_until(bench, condition):
    wait_for(lambda: bench.turn() or condition(), every_s=0)


def test_nothing_moves_until_asked_and_what_moved_is_parked(bench, pi):
    assert not any(pi.widths_us(pin) for pin in SERVO_PINS)
    bench.hardware().jog(0, -9)
    assert [pi.widths_us(pin) for pin in SERVO_PINS] == [[1400], [], []]
    bench.set_pour("bad")
    assert pi.widths_us(GOOD_PIN)[-2:] == [REJECT_US, 0]
    bench.hardware().jog(0, -9)
    bench.close()
    assert pi.widths_us(GOOD_PIN)[-2:] == [REJECT_US, 0] and not pi.widths_us(SERVO_PINS[1])


def test_a_trial_moves_one_flap_and_the_stop_button_stops_the_belt(bench, pi):
    bench.run_belt(True)
    bench.set_trial((1, 0.0))
    turn_until(bench, lambda: ACCEPT_US in pi.widths_us(SERVO_PINS[1]))
    assert pi.levels[RELAY] == 1 and ACCEPT_US not in pi.widths_us(GOOD_PIN)
    pi.levels[STOP] = 1
    bench.turn()
    assert pi.levels[RELAY] == 0


def test_a_new_exposure_reaches_the_camera(bench, camera):
    bench.draft.edit({"camera": {"exposure_ms": 8}})
    bench.refresh()
    turn_until(bench, lambda: bench.view and bench.view.latest)
    assert camera.controls[controls.EXPOSURE_TIME] == 80
    bench.view.source.expose(bench.draft.camera.model_copy(update={"exposure_ms": 3}))  # as a change of product does
    turn_until(bench, lambda: camera.controls[controls.EXPOSURE_TIME] == 30)


def test_real_flaps_never_move_on_a_guessed_distance(pi, command, settings, tmp_path):
    lane = settings["lanes"][1]
    Home(tmp_path / "sorter.yaml").change(guessed_gates_mm={lane["name"]: lane["gate_distance_mm"]})
    result = command("run")
    assert result.exit_code == 2 and "lanes[1].gate_distance_mm: this is still the guess" in result.stderr
    assert not any(pi.widths_us(pin) for pin in SERVO_PINS)
