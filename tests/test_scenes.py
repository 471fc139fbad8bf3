"""The whole machine on simulated belts, scored from its servo pulses."""

from dataclasses import replace
from itertools import islice

import cv2
import pytest

from sorter.camera.frame import Frame
from sorter.simulator.filming import Film
from sorter.simulator.scenes import GOOD, SCENES, Scene, named_scene
from sorter.simulator.scoring import Referee
from sorter.simulator.trial import trial
from sorter.simulator.world import World

CLEAN = ["paper", "fast", "blue", "chute", "stutter", "surge", "speeds", "worn", "plain", "ribbed", "loaded"]
CLEAN += ["bands-100", "bands-120"]
# From when each has recovered.
UPSETS = {"blackout": 11.5, "hand": 9, "husk": 6.5, "nudge": 8.5}


def sorted_scene(judge, name, seconds=10):
    score = trial(World(named_scene(name, seconds=seconds, seed=11)), judge)
    assert score.good < len(score.fates) and score.bad_accepted == 0
    return score


@pytest.mark.parametrize("name", CLEAN)
def test_every_bean_is_counted_once_and_sorted(judge, name):
    score = sorted_scene(judge, name)
    assert (score.missed, score.invented) == (0, 0)
    assert score.good_accepted == score.good > 8


@pytest.mark.parametrize("name", UPSETS)
def test_sorting_recovers_unaided(judge, name):
    score = sorted_scene(judge, name, seconds=UPSETS[name] + 3.5)
    later = [fate for fate in score.fates if fate.bean.label == GOOD and fate.enters_s > UPSETS[name]]
    assert len(later) > 5 and {fate.landed for fate in later} == {"accept"}


@pytest.mark.parametrize("name", ["crowded", "abreast", "flood"])
def test_touching_beans_are_counted_and_lost_only_to_their_neighbours(judge, name):
    score = sorted_scene(judge, name)
    assert score.missed + score.invented <= 1
    lost = [fate.record for fate in score.fates if fate.bean.label == GOOD and fate.landed != "accept" and fate.record]
    assert {record.outcome for record in lost} == {"crowded"}


def test_a_rolling_bean_is_rejected_and_does_not_upset_the_rest(judge):
    score = trial(World(named_scene("rolling", seconds=20, seed=11, rolling_share=0.1)), judge)
    rolling = [fate.landed for fate in score.fates if fate.bean.roll]
    riding = [fate.landed for fate in score.fates if not fate.bean.roll and fate.bean.label == GOOD]
    assert len(rolling) > 4 and set(rolling) == {"reject"} and score.bad_accepted == 0
    assert riding.count("accept") > 0.75 * len(riding)


@pytest.mark.parametrize(("name", "least_yield"), [("plain-stop", 0.5), ("dark", 0.9)])
def test_what_cannot_be_seen_costs_yield_but_never_purity(judge, name, least_yield):
    score = sorted_scene(judge, name, seconds=18)
    assert score.good_accepted >= least_yield * score.good


@pytest.mark.parametrize("name", ["paper", "fast", "crowded"])
def test_a_belt_that_runs_the_wrong_way_moves_no_flap(judge, name):
    world = World(named_scene(name, seconds=9, seed=11))
    mirrored = (Frame(cv2.flip(frame.pixels, 1), frame.captured_s) for frame in Film(world).frames())
    score = trial(world, judge, mirrored)
    assert score.flap_moves == 0 and score.invented < 20


def test_an_empty_belt_moves_no_flap(judge):
    score = trial(World(named_scene("empty", seconds=4, surface="stained", light_drift=0.3)), judge)
    assert (score.invented, score.flap_moves) == (0, 0)


def test_every_scene_is_tried():
    assert set(SCENES) == {*CLEAN, *UPSETS, "crowded", "abreast", "flood", "rolling", "plain-stop", "dark", "empty"}


@pytest.mark.parametrize("direction", ["left", "up"])
def test_raw_yuyv_frames_sort_as_well(judge, direction):
    world = World(Scene(seconds=6, direction=direction))
    raw = (Frame(cv2.cvtColor(f.pixels, cv2.COLOR_BGR2YUV_YUYV), f.captured_s) for f in Film(world).frames())
    score = trial(world, judge, raw)
    assert (score.missed, score.bad_accepted, score.good_accepted) == (0, 0, score.good)


@pytest.mark.parametrize("kept", [3, 7, 13])
def test_a_loop_that_drops_most_frames_still_accepts_nothing_bad(judge, kept):
    world = World(replace(SCENES["fast"], seconds=8))
    score = trial(world, judge, islice(Film(world).frames(), 0, None, kept))
    assert score.good < len(score.fates) and score.bad_accepted == 0


def test_the_referee_sees_a_flap_that_is_left_open():
    world = World(Scene(seconds=6))
    referee = Referee(world)
    for lane in world.scene.config().lanes:
        referee.note_pulse(0, lane.servo.pin, 1500)
    score = referee.score()
    assert score.bad_accepted == len(score.fates) - score.good > 0 and score.missed == len(score.fates)
