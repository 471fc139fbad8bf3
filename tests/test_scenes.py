"""The whole machine on simulated belts, scored from its servo pulses."""

from dataclasses import replace
from itertools import islice

import cv2
import pytest

from sorter.camera.frame import Frame
from sorter.shipped import DEMO_MODEL
from sorter.simulator.filming import Film
from sorter.simulator.scenes import GOOD, SCENES, Scene, named_scene
from sorter.simulator.scoring import Referee
from sorter.simulator.trial import trial
from sorter.simulator.world import World
from sorter.sorting.judge import Judge

COLOUR_RULE = DEMO_MODEL.parents[1] / "config" / "pajuro-colours.yaml"

CLEAN = ["paper", "fast", "blue", "chute", "stutter", "surge", "speeds", "worn", "plain", "ribbed", "loaded"]
CLEAN += ["bands-100", "bands-120", "tilted", "leaning", "uneven", "shadows", "glare", "blurred"]
# From when each has recovered.
UPSETS = {"blackout": 11.5, "hand": 9, "husk": 7}
# Each with the least share of its good beans that must still be accepted, and the fault that it must report.
HARD = {
    "plain-stop": (0.5, set()),
    "creep": (0.9, set()),
    "pumping": (0.95, set()),
    "encoder": (0.9, set()),
    "dark": (0.9, {"kind_faint"}),
    "frozen": (0.9, {"frames_repeated"}),
    "jitter": (0.7, set()),
    "thrown": (0.6, set()),
    "pebbles": (0.6, set()),
}


def sorted_scene(judge, name, seconds=10):
    score = trial(World(named_scene(name, seconds=seconds, seed=11)), judge)
    assert score.good < len(score.fates) and score.bad_accepted == 0
    return score


@pytest.mark.parametrize("name", CLEAN)
def test_every_bean_is_counted_once_and_sorted(judge, name):
    score = sorted_scene(judge, name)
    assert (score.missed, score.invented) == (0, 0)
    assert score.good_accepted == score.good > 8 and not score.troubles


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


@pytest.mark.parametrize("name", HARD)
def test_what_is_hard_to_see_costs_yield_but_never_purity(judge, name):
    score, (least_yield, troubles) = sorted_scene(judge, name, seconds=18), HARD[name]
    assert (
        score.good_accepted >= least_yield * score.good
        and score.troubles - {"motion_unclear", "frames_far_apart"} == troubles
    )


def test_a_thrown_bean_gets_one_row(judge):
    score = sorted_scene(judge, "thrown", seconds=18)
    assert sum(fate.bean.thrown_mm > 0 for fate in score.fates) > 3 and score.missed == score.invented <= 2  # mistimed


def test_a_tile_a_seventh_brighter_than_the_belt_is_counted(judge):
    score = sorted_scene(judge, "tiles")
    assert (score.missed, score.invented, score.good_accepted) == (0, 0, score.good)


@pytest.mark.parametrize("name", ["large", "printed"])
def test_a_large_item_is_one_item_whatever_is_printed_on_it(name):
    world = World(named_scene(name, seconds=12, seed=11))
    score = trial(world, Judge.from_file(COLOUR_RULE, world.scene.config()))
    assert (score.missed, score.invented, score.bad_accepted) == (0, 0, 0) and len(score.fates) > 6
    for fate in score.fates:
        assert fate.record.is_clear and fate.record.length_mm == pytest.approx(fate.bean.length_mm, rel=0.06)


def test_a_knock_to_the_camera_stops_every_lane(judge):
    score = sorted_scene(judge, "knocked")
    after = [fate for fate in score.fates if fate.enters_s > 4.3]
    assert len(after) > 10 and {fate.landed for fate in after} == {"reject"} and score.troubles == {"camera_moved"}


def test_bands_of_light_are_no_items_on_a_belt_that_runs_up_the_picture(judge):
    score = trial(World(named_scene("bands-120", seconds=8, direction="up")), judge)
    assert (score.missed, score.invented, score.good_accepted) == (0, 0, score.good)


def test_repeated_frames_are_no_news(judge):
    score = trial(World(named_scene("paper", seconds=10, freezes=(2, 3))), judge)
    assert (score.missed, score.invented, score.bad_accepted) == (0, 0, 0) and not score.troubles
    assert score.good_accepted >= score.good - 1 > 8


@pytest.mark.parametrize("seed", range(3))
def test_a_recording_that_freezes_on_a_fast_belt_accepts_nothing_bad(judge, seed):
    score = trial(World(named_scene("fast", seconds=8, seed=seed, freezes=(12, 45))), judge)
    assert score.bad_accepted == 0 and score.good_accepted > 0.2 * score.good


@pytest.mark.parametrize("name", ["paper", "fast", "crowded"])
def test_a_belt_that_runs_the_wrong_way_moves_no_flap(judge, name):
    world = World(named_scene(name, seconds=9, seed=11))
    mirrored = (Frame(cv2.flip(frame.pixels, 1), frame.captured_s) for frame in Film(world).frames())
    score = trial(world, judge, mirrored)
    assert score.flap_moves == 0 and score.invented < 20 and "wrong_way" in score.troubles


def test_an_empty_belt_moves_no_flap(judge):
    score = trial(World(named_scene("empty", seconds=4, surface="stained", light_drift=0.3)), judge)
    assert (score.invented, score.flap_moves) == (0, 0)


def test_every_scene_is_tried():
    singly = {"crowded", "abreast", "flood", "rolling", "empty", "tiles", "large", "printed", "knocked", "covered"}
    assert set(SCENES) == {*CLEAN, *UPSETS, *HARD, *singly}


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
