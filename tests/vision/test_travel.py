"""Registration, geometry and the encoder, through a watcher."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vision.belts import HEIGHT, WIDTH, file_of, region, watched

from sorter.vision.geometry import Geometry, Perspective

WEAVE = cv2.GaussianBlur(np.random.default_rng(1).normal(180, 30, (HEIGHT, 4 * WIDTH)), (0, 0), 2)[..., None]


@settings(max_examples=8)
@given(st.integers(2, 25))
def test_the_speed_is_read_from_the_load(step_px):
    watcher, _, _ = watched(lambda number: file_of(number, step_px), 10 + 600 // step_px)
    assert watcher.motion.observed and watcher.motion.speed_mm_s == pytest.approx(30 * step_px, rel=0.03)


def test_an_empty_belt_shows_its_speed_by_its_weave_and_a_plain_one_shows_none():
    woven, _, _ = watched(lambda _: [], 60, belt_at=lambda number: np.roll(WEAVE, 7 * number, axis=1)[:, :WIDTH])
    plain, _, _ = watched(lambda _: [], 60)
    assert woven.motion.speed_mm_s == pytest.approx(210, rel=0.03) and not plain.motion.observed


def test_a_belt_that_runs_on_empty_is_in_doubt_and_not_stopped():
    watcher, _, _ = watched(lambda number: file_of(number, count=1), 80)
    assert not watcher.motion.observed and watcher.motion.speed_mm_s == pytest.approx(300, rel=0.05)


def test_a_belt_that_brakes_is_seen_to_stand_and_keeps_its_usual_speed():
    steps = np.cumsum(np.clip((70 - np.arange(100)) / 10, 0, 1))
    watcher, _, _ = watched(lambda number: file_of(steps[number]), 100)
    assert watcher.motion.observed and abs(watcher.motion.speed_mm_s) < 5 and watcher.motion.cruise_mm_s > 270


def test_one_thrown_item_does_not_set_the_speed():
    def ovals(number):
        return [*file_of(number, count=1), ((70 * (number - 60), 70), (20, 12))]

    assert watched(ovals, 68)[0].motion.speed_mm_s == pytest.approx(300, rel=0.05)


@pytest.mark.parametrize("lean", [-0.2, 0.0, 0.3])
def test_the_geometry_is_learnt_from_the_first_few_items(lean):
    truth = Geometry(region())
    truth.adopt(Perspective(lean))

    def ovals(number):
        for (x, y), (long, short) in file_of(number):
            if truth.entry_px - 40 < x < truth.exit_px + 40:
                tail, nose, side = truth.points_in_lane(
                    np.array([[(x - long, y), (x + long, y), (x, y + short)]], float), 0
                )[0]
                yield tuple((tail + nose) / 2), ((nose[0] - tail[0]) / 2, side[1] - y)

    watcher, items, _ = watched(ovals, 90)
    assert watcher.geometry.perspective.lean == pytest.approx(lean, abs=0.03)
    assert watcher.motion.speed_mm_s == pytest.approx(300, rel=0.02)
    assert items[4].length_mm == pytest.approx(39, abs=2)  # earlier ones were measured before it was known


@given(st.floats(-0.4, 0.4), st.floats(-0.3, 0.3), st.floats(-0.2, 0.2))
def test_no_geometry_moves_the_gate_or_the_scale_at_the_middle(lean, roll, skew):
    lane = region()
    geometry, across = Geometry(lane), lane.side_px / 2
    geometry.fit_picture(WIDTH, HEIGHT)
    geometry.adopt(Perspective(lean, roll, skew))
    assert geometry.on_belt(WIDTH, across) == pytest.approx((WIDTH, across))
    assert geometry.on_belt(200.5, 70)[0] - geometry.on_belt(199.5, 70)[0] == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize(("share", "fault"), [(1, None), (0, "encoder_disagrees"), (2, "encoder_disagrees")])
def test_an_encoder_gives_the_travel_unless_the_pictures_gainsay_it(share, fault):
    wheel = SimpleNamespace(step_mm=1.0, travel_mm=lambda time_s: 77 + 300 * share * time_s)
    watcher, _, _ = watched(file_of, 60, wheel)
    assert watcher.fault == fault and watcher.motion.speed_mm_s == pytest.approx(300 * share, abs=1)


def test_a_load_that_crosses_the_lane_is_reported():
    watcher, items, _ = watched(lambda number: [((200, (9 * number) % 110 + 15), (20, 10))] * (number > 10), 70)
    assert watcher.warning == "motion_unclear" and not any(item.counts for item in items)
