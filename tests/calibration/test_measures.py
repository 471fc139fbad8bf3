from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.actuation.mock_pins import MockPins
from sorter.calibration.counting import causes
from sorter.calibration.trial import Trim, corrected, trial_machine
from sorter.camera.frame import Frame
from sorter.clock import VirtualClock
from sorter.errors import InputError
from sorter.machine import Machine
from sorter.simulator.filming import Film
from sorter.simulator.scenes import Scene, named_scene
from sorter.simulator.scoring import Referee
from sorter.simulator.world import World
from sorter.vision.meters import blur_px, flicker_share, grey_of, light, row_levels

LANE = Scene(fall_s=0.2).config().lanes[0]


def frames(name, count=12):
    return list(islice(Film(World(named_scene(name, seconds=4, first_item_s=-2))).frames(), count))


def watched(scene, make):
    world, clock, records = World(scene), VirtualClock(), []
    referee = Referee(world)
    with make(clock, MockPins(clock, [referee.note_pulse])) as machine:
        machine.listeners += [records.append, referee.note_item]
        machine.run(Film(world).frames())
    return records, referee.score()


def test_the_focus_meter_follows_blur():
    grey = grey_of(frames("paper", 1)[0])
    assert blur_px(grey) < 1.2
    assert [blur_px(cv2.GaussianBlur(grey, (0, 0), sigma)) for sigma in (2, 3)] == pytest.approx([2, 3], abs=0.6)
    assert blur_px(grey * 0) is None


@pytest.mark.parametrize(("name", "flickers"), [("fast", False), ("ribbed", False), ("bands-100", True)])
def test_the_flicker_meter_sees_bands_and_not_items(name, flickers):
    assert (flicker_share([row_levels(frame) for frame in frames(name)]) > 0.04) == flickers


def test_the_exposure_meter_sees_clipping():
    picture = frames("paper", 1)[0].pixels
    assert light(grey_of(Frame(picture, 0)), [LANE]).clipped_share < 0.01
    assert light(grey_of(Frame(cv2.convertScaleAbs(picture, alpha=1.6), 0)), [LANE]).clipped_share > 0.5


@pytest.mark.parametrize(("name", "first_cause"), [("dark", ["dark_belt"]), ("plain", [])])
def test_dark_beans_on_a_dark_belt_are_missed_with_the_reason(name, first_cause):
    scene = named_scene(name, seconds=4, bad_share=1)
    records, score = watched(scene, partial(Machine, scene.config(), None, listeners=[]))
    belt = light(grey_of(frames(name, 1)[0]), scene.config().lanes)
    assert causes(len(score.fates), records, belt, scene.config())[:1] == first_cause


@given(st.floats(-30, 30), st.floats(-0.1, 0.1), st.floats(50, 400), st.floats(1.3, 4))
def test_two_speeds_tell_distance_from_delay(error_mm, error_s, speed_mm_s, ratio):
    trims = [Trim(speed, error_mm / speed + error_s) for speed in (speed_mm_s, ratio * speed_mm_s)]
    assert corrected(LANE, trims) == pytest.approx((LANE.gate_distance_mm + error_mm, LANE.fall_s + error_s), abs=1e-6)


def test_speeds_too_alike_are_refused():
    with pytest.raises(InputError, match="too alike"):
        corrected(LANE, [Trim(300, 0.01), Trim(320, 0.02)])


@pytest.mark.parametrize(("later_s", "lands_cleanly"), [(0.0, False), (0.1, True)])
def test_the_trial_alternates_and_the_right_trim_mends_a_wrong_distance(later_s, lands_cleanly):
    scene = Scene(seconds=6)
    score = watched(scene, partial(trial_machine, replace(scene, gate_distance_mm=90).config(), 1, later_s))[1]
    landed = [fate.landed for fate in score.fates if fate.bean.lane == 1]
    assert (landed == (["accept", "reject"] * 20)[: len(landed)]) == lands_cleanly
    assert Counter(fate.landed for fate in score.fates if fate.bean.lane != 1).keys() == {"reject"}
