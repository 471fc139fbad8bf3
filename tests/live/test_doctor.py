import re
from dataclasses import replace

import numpy as np
import pytest
from live.fake_camera import SCENE
from live.harness import RELAY, STOP

from sorter.doctor import rehearsal
from sorter.lane import Lane
from sorter.simulator.trial import trial
from sorter.simulator.world import World


@pytest.fixture(autouse=True)
def short_rehearsal(monkeypatch):
    monkeypatch.setattr(rehearsal, "REHEARSAL_S", 0.4)


def failures(result):
    assert result.exit_code == 2
    return dict(re.findall(r"^FAIL  ([^:]+): (.*)", result.stdout, re.MULTILINE))


def test_a_sound_machine_gets_its_feed_rate_and_nothing_moves(command, pi, film):
    result = command("doctor", "--source", film / "belt.avi", "--item-mm", 25, "--speed-mm-s", 400)
    assert result.exit_code == 0, result.stdout
    # 95 ms of swing and twice 15 + 8 ms to spare, at 400 mm/s, and a cell of 3 mm.
    assert "lane 'small': at most 17,062 items an hour, with gaps of at least 59 mm" in result.stdout
    assert not any(pi.pulses.values()) and (RELAY, 1) not in pi.line_writes


def test_each_failure_is_listed_with_its_fix(command, pi, camera, settings):
    pi.route(13, "output")
    pi.sense("rpi_volt", "in0_lcrit_alarm", 1)
    pi.levels[STOP] = 1
    camera.fps = 15
    camera.script += [np.full((480, 640, 2), (0, 128), np.uint8)] * 60
    settings["routes"] = {"good": "accept"}
    settings["lanes"][0]["gate_distance_mm"] = 5
    found = failures(command("doctor"))
    assert found.keys() == {"model", "servos", "panel", "camera", "power", "lane 'small'"}
    assert "install-service" in found["servos"] and "normally closed" in found["panel"] and "27 W" in found["power"]
    assert "of 30 fps" in found["camera"] and "too dark" in found["camera"]
    assert "gate_distance_mm must be 11 or more" in found["lane 'small'"]


def test_a_silent_camera_does_not_hang_it(command, pi, camera):
    camera.stalled = True
    assert "camera stalled" in failures(command("doctor"))["camera"]


def test_a_model_too_slow_for_the_frame_rate_fails(command, pi, mocker):
    mocker.patch("sorter.doctor.checks.model_time_s", return_value=0.3)
    assert "Too slow" in failures(command("doctor"))["timing"]


def test_two_opencvs_in_one_folder_fail(command, mocker):
    packages = [mocker.Mock(), mocker.Mock()]
    packages[0].name, packages[1].name = "opencv-python", "opencv-python-headless"
    mocker.patch("sorter.doctor.checks.distributions", return_value=packages)
    assert "share one folder" in failures(command("doctor"))["libraries"]


@pytest.mark.parametrize(("share", "all_sorted"), [(1.0, True), (0.6, False)])
def test_the_least_gap_is_enough_and_much_less_is_not(judge, share, all_sorted):
    config = SCENE.config()
    gap_mm = Lane(config.lanes[0], config, print).capacity(SCENE.speed_mm_s, 25).least_gap_mm
    gap_s = share * gap_mm / SCENE.speed_mm_s
    score = trial(World(replace(SCENE, gap_s=(gap_s, gap_s))), judge)
    assert score.good > 10 and (score.good_accepted == score.good) == all_sorted and not score.bad_accepted


def test_a_flap_on_pwm_pio_is_given_a_pulse_longer_to_turn():
    config = SCENE.config()
    own = config.lanes[0]
    other = own.model_copy(update={"servo": own.servo.model_copy(update={"pin": 5})})
    quick, slow = (Lane(lane, config, print).capacity(1000, 25).least_gap_mm for lane in (own, other))
    assert slow - quick == pytest.approx(20)
