import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.vision.odometer import Odometer


def driven(speeds_px_s, seed=0):
    odometer, rng = Odometer(0.6, 400), np.random.default_rng(seed)
    for frame, travel_px in enumerate(np.cumsum(speeds_px_s) / 30, 1):
        odometer.measure(frame / 30, travel_px + rng.normal(0, 0.6), corroborated=True)
    return odometer


@given(st.floats(100, 1500), st.integers(0, 1000))
def test_it_finds_a_steady_speed_within_two_seconds(speed_px_s, seed):
    assert driven([speed_px_s] * 60, seed).speed_px_s == pytest.approx(speed_px_s, rel=0.05)


def test_it_follows_a_sudden_stop_and_remembers_the_usual_speed():
    odometer = driven([400] * 60 + [0] * 15)
    assert abs(odometer.speed_px_s) < 25
    assert odometer.cruise_px_s == pytest.approx(400, rel=0.1)


def test_all_unseen_travel_is_in_doubt():
    odometer = driven([400] * 60)
    before, after = odometer.motion(2, 1), odometer.motion(2.5, 1)
    assert before.observed
    assert not after.observed
    assert after.may_lag_mm - before.may_lag_mm == pytest.approx(after.travel_mm - before.travel_mm)


def test_a_reading_from_before_a_blind_spell_cancels_its_doubt_and_a_fresh_start_does_not():
    linked, unlinked = driven([400] * 60), driven([400] * 60)
    unlinked.resume(2.5, unlinked.expected_px(2.5))
    for odometer in (linked, unlinked):
        odometer.measure(2.6, 400 * 2.6, corroborated=True)
    assert linked.motion(2.6, 1).may_lag_mm == 0 and unlinked.motion(2.6, 1).may_lag_mm == pytest.approx(200, rel=0.05)


@pytest.mark.parametrize(("jitter_s", "least_mm", "most_mm"), [(0, 0, 0), (0.015, 10, 40)])
def test_uneven_timestamps_widen_the_error_and_leave_the_speed(jitter_s, least_mm, most_mm):
    odometer, rng = Odometer(0.5, 400), np.random.default_rng(3)
    for look in range(1, 60):
        odometer.measure(look / 10 + rng.uniform(-jitter_s, jitter_s), 80 * look, corroborated=True)
    motion = odometer.motion(odometer.time_s, 1)
    assert motion.speed_mm_s == pytest.approx(800, rel=0.04) and least_mm <= motion.error_mm <= most_mm
