import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.vision.occupancy import Occupancy, Stretch

VIEW = 40
stretches = st.lists(st.tuples(st.integers(0, VIEW - 1), st.integers(1, 12)), max_size=3)


def places(found):
    return {place for each in found for place in range(round(each.tail_px), round(each.nose_px))}


@given(st.lists(st.tuples(st.integers(0, 55), stretches, stretches), min_size=1, max_size=12))
def test_it_keeps_the_level_of_every_place_and_gives_each_up_once(looks):
    occupancy, levels, tail, given_up = Occupancy(1.0), {}, 0, []
    for number, (step, *seen) in enumerate(looks):
        tail -= step if number else 0
        clear, faint = ([Stretch(tail + at, tail + min(at + length, VIEW)) for at, length in each] for each in seen)
        given_up += occupancy.update(Stretch(tail, tail + VIEW), clear, faint)
        for place in range(tail, tail + VIEW):
            rise = 2 if place in places(clear) else 1 if place in places(faint) else -1
            levels[place] = min(max(levels.get(place, 2) + rise, 0), 3)
    unseen, *in_view = occupancy.ahead()
    assert unseen == (-math.inf, tail)
    assert places(given_up + in_view) == {place for place in range(tail, VIEW + 1) if levels.get(place, 2) >= 2}
    assert sum(each.nose_px - each.tail_px for each in given_up + in_view) == len(places(given_up + in_view))


@pytest.mark.parametrize(
    ("sightings", "is_occupied"), [("..f", False), ("..ff", True), ("..c", True), ("cc.", True), ("cc..", False)]
)
def test_one_faint_glimpse_is_forgiven_and_so_is_one_miss(sightings, is_occupied):
    occupancy, thing = Occupancy(1.0), Stretch(10, 20)
    for sighting in sightings:
        occupancy.update(Stretch(0, VIEW), [thing] * (sighting == "c"), [thing] * (sighting == "f"))
    assert (thing in occupancy.ahead()) == is_occupied


def test_what_was_occupied_when_sight_was_lost_stays_so():
    occupancy = Occupancy(1.0)
    occupancy.update(Stretch(0, VIEW), [Stretch(10, 20)], [])
    assert occupancy.lose_sight() == [Stretch(10, 20)]
    assert occupancy.update(Stretch(-5, VIEW - 5), [], []) == [Stretch(VIEW - 5, VIEW - 4)]
