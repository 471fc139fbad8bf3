"""Purity rests on the occupancy map, and not on the counting."""

import gc
import random
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.actuation.mock_pins import MockPins
from sorter.clock import VirtualClock
from sorter.machine import Machine
from sorter.simulator.filming import Film
from sorter.simulator.scenes import Scene, named_scene
from sorter.simulator.trial import trial
from sorter.simulator.world import World
from sorter.sorting.passage import Passage
from sorter.vision import tracking
from sorter.vision.items import Item, State
from sorter.vision.occupancy import Occupancy


def halved(piece):
    middle = (piece.tail + piece.nose) / 2
    outline = piece.outline.copy()
    outline[..., 0] = outline[..., 0].clip(max=middle)
    return [replace(piece, nose=middle, outline=outline, area_px2=piece.area_px2 / 2)]


def with_a_phantom(piece):
    bare = replace(piece.cutout, bgr=0 * piece.cutout.bgr + 180)
    return [
        piece,
        replace(piece, tail=piece.tail - 45, nose=piece.nose - 45, outline=piece.outline - (45, 0), cutout=bare),
    ]


MISTAKES = {
    "missed": lambda piece: [],
    "halved": halved,
    "doubled": lambda piece: [piece, piece],
    "phantom": with_a_phantom,
    "taken for a mark": lambda piece: [replace(piece, is_mark=True)],
}


@cache
def filmed(seed):
    scene = Scene(
        seed=seed,
        seconds=9,
        lanes=1,
        size=(640, 160),
        random_feed=True,
        touching_share=0.1,
        pebble_share=0.15,
        gap_s=(0.1, 0.3),
        first_item_s=0.2,
    )
    world = World(scene)
    return world, list(Film(world).frames())


def miscounted(judge, seed, mistakes, rng):
    """The same items are got wrong every time that they are examined, as with a real flaw."""
    examine, settle, fates = tracking.examine, tracking.Tracker._settle, {}

    def examined_wrongly(*arguments):
        pieces = []
        for piece in examine(*arguments):
            mistake = fates.setdefault(
                (round(piece.colour[0] / 8), round(piece.width_mm / 2)), rng.choice([*mistakes, None])
            )
            pieces += MISTAKES[mistake](piece) if mistake in MISTAKES else [piece]
        return pieces

    def settled_wrongly(tracker, track):
        settle(tracker, track)
        if "forgotten" in mistakes and rng.random() < 0.2:
            track.item.state = rng.choice([State.GONE, State.DEBRIS])

    world, frames = filmed(seed)
    with (
        patch.object(tracking, "examine", examined_wrongly),
        patch.object(tracking.Tracker, "_settle", settled_wrongly),
    ):
        return trial(world, judge, iter(frames))


@settings(max_examples=40)
@given(
    st.integers(0, 3), st.lists(st.sampled_from([*MISTAKES, "forgotten"]), min_size=1, max_size=3), st.integers(0, 999)
)
def test_whatever_the_counting_gets_wrong_nothing_unaccepted_meets_an_open_flap(judge, seed, mistakes, draw):
    assert miscounted(judge, seed, mistakes, random.Random(draw)).bad_accepted == 0


def test_without_the_map_the_same_mistakes_let_bad_items_through(judge):
    def accepted():
        scores = [miscounted(judge, seed, ["missed"], random.Random(seed)) for seed in range(4)]
        return sum(score.good_accepted for score in scores), sum(score.bad_accepted for score in scores)

    good, bad = accepted()
    assert good > 5 and bad == 0
    with patch.object(Occupancy, "_stretches", lambda *_: []):
        assert accepted()[1] > 0


@pytest.mark.parametrize("surface", ["woven", "plain"])
def test_nothing_piles_up_on_a_belt_that_is_wholly_covered(judge, surface):
    world = World(named_scene("covered", seconds=30, surface=surface))
    machine, held = Machine(world.scene.config(), judge, clock := VirtualClock(), MockPins(clock), []), []
    for number, frame in enumerate(Film(world).frames()):
        machine.step(frame)
        if number in (180, 780):
            gc.collect()
            held.append(
                (
                    len(machine.lanes[0].planner.passages),
                    sum(type(each) in (Passage, Item) for each in gc.get_objects()),
                )
            )
    (early, early_objects), (late, late_objects) = held
    assert 0 < late <= early + 10 and late_objects <= early_objects + 25
