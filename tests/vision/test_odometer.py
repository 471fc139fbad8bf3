import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.vision.odometer import Odometer


def driven(speeds_px_s, seed=0):
    odometer, rng = Odometer(400), np.random.default_rng(seed)
    for frame, travel_px in enumerate(np.cumsum(speeds_px_s) / 30, 1):
        odometer.measure(frame / 30, travel_px + rng.normal(0, 0.6), 0.5, corroborated=True)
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
    before = odometer.motion(1)
    odometer.coast(before.time_s + 0.5)
    after = odometer.motion(1)
    assert not after.observed
    assert after.may_lag_mm - before.may_lag_mm == pytest.approx(after.travel_mm - before.travel_mm)
