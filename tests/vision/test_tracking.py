import pytest
from vision.belts import file_of, watched

from sorter.vision.items import State
from sorter.vision.sizes import Sample, UsualSize


def states(*others, count=4):
    """Of the items told of, when a file of ovals has these for company."""
    _, items, _ = watched(
        lambda number: [*file_of(number, count=count), *(oval for f in others for oval in f(number))], 110
    )
    return sorted(item.state.name for item in items if item.state is not State.GONE)


def test_each_item_is_told_of_once_at_its_place_on_the_belt():
    _, items, departed = watched(file_of, 160)
    assert [item.state for item in items] == [State.RIDING] * 8
    middles = [(item.tail_px + item.nose_px) / 2 for item in items]
    assert [middles[0] - middle for middle in middles] == pytest.approx([130 * n - n**2 for n in range(8)], abs=3)
    assert len(departed) == 1  # what lay past the view at the start


def test_an_item_that_outruns_the_rest_is_rolling():
    assert states(lambda number: [((13 * (number - 35), 25), (18, 10))]) == ["RIDING"] * 4 + ["ROLLING"]


def test_a_flash_is_no_item():
    assert states(lambda number: [((250, 25), (18, 10))] * (40 <= number < 44)) == ["RIDING"] * 4


def test_a_crumb_among_large_items_is_guarded_and_not_counted():
    _, items, departed = watched(lambda number: [*file_of(number, count=4), ((10 * (number - 55), 25), (4, 4))], 110)
    assert sum(item.counts for item in items) == 4
    assert len(departed) > 1 or any(item.state is State.DEBRIS for item in items)


def test_an_item_longer_than_the_region_is_counted_once_and_is_unclear():
    assert states(lambda number: [((10 * (number - 40), 25), (230, 12))]) == ["RIDING"] * 4 + ["UNCLEAR"]


def test_the_usual_size_is_the_largest_that_several_share():
    usual = UsualSize()
    for area in (30, 32, 31, 33, 30, 500, 520, 9000, 480, 510, 490, 505):
        usual.add(Sample(area, area**0.5, (100, 128, 128)))
    assert usual.size.is_settled and usual.size.area == pytest.approx(500, rel=0.05)
