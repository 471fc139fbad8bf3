"""The planner on virtual time, refereed by the simulator's flap physics."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.config.schema import LaneConfig
from sorter.simulator.scoring import FlapPhysics
from sorter.sorting.flap import Move
from sorter.sorting.gate import Outcome
from sorter.sorting.passage import Passage
from sorter.sorting.planner import PLAN_S, Planner
from sorter.vision.odometer import Motion

TWO_BINS = {"accept": 0, "reject": 45}
BIN_LAYOUTS = [TWO_BINS, {"accept": -45, "reject": 0, "second": 45}, {"accept": -30, "second": 10, "reject": 60}]
FRAME_S = 1 / 30


def lane(bins=TWO_BINS, fall_s=0.0):
    return LaneConfig(
        name="belt",
        roi={"x": 0, "y": 0, "width": 400, "height": 100},
        direction="right",
        gate_distance_mm=100,
        fall_s=fall_s,
        timing_margin_s=0.005,
        servo={"pin": 12, "bins": bins},
    )


@dataclass
class Run:
    moves: list
    landed: list
    failures: list


def run(feed, speed, config, notice_mm=400, frames=(True,), swing=0.0, latency_s=0.0):
    """`feed` is (gap ahead in mm, length in mm, bin); `frames` says which of each run of frames arrive."""
    times = np.arange(0, 4 + sum(gap + length for gap, length, _ in feed) / speed + notice_mm / speed, 0.001)
    speeds = speed * (1 + swing * np.sin(times * 0.7))
    travel = np.cumsum(speeds) * 0.001
    planner, place_mm, passages = Planner(config, place_error_mm=0), speed + notice_mm, []
    for gap_mm, length_mm, bin_name in feed:
        passages.append(Passage(place_mm + gap_mm, place_mm + gap_mm + length_mm, Motion(0, 0, 0, 0), bin_name))
        place_mm = passages[-1].leaves_mm
    waiting, planned, made, failures = list(passages), [], [Move(0, "reject")], {}
    for index, shown_s in enumerate(np.arange(0, times[-1], FRAME_S).tolist()):
        if not frames[index % len(frames)]:
            continue
        now_s = shown_s + latency_s
        made += [move for move in planned if move.time_s <= now_s]
        motion = Motion(shown_s, *(float(np.interp(shown_s, times, values)) for values in (travel, speeds)), speed)
        while waiting and waiting[0].enters_mm < motion.travel_mm + notice_mm:
            planner.place(waiting.pop(0))
        planned = planner.plan(motion, now_s)
        assert planned == sorted(planned, key=lambda move: move.time_s)
        assert all(now_s <= move.time_s <= now_s + PLAN_S for move in planned)
        assert (planned[-1].bin if planned else made[-1].bin) == "reject"
        failures |= {passage: planner.failure(passage) for passage in planner.passed(now_s)}
    made += planned
    moves = [move for before, move in zip([None, *made], made, strict=False) if not before or before.bin != move.bin]
    pulses = [(move.time_s, 1500 + config.servo.bins[move.bin] * 1000 / 90) for move in moves]
    flap = FlapPhysics(config.servo, pulses)
    spans = (np.interp([each.enters_mm, each.leaves_mm], travel, times) + config.fall_s for each in passages)
    return Run(moves[1:], [flap.bin_between(*span) for span in spans], [failures[passage] for passage in passages])


def test_the_flap_opens_just_in_time_and_shuts_straight_after():
    result = run([(100, 30, "accept")], 500, lane())
    enters_s, leaves_s = 2.0, 2.06
    (open_s, opens_to), (shut_s, shuts_to) = result.moves
    assert (opens_to, shuts_to) == ("accept", "reject")
    assert open_s == pytest.approx(enters_s - 0.095 - 0.013, abs=0.002)
    assert shut_s == pytest.approx(leaves_s + 0.013, abs=0.002)


@pytest.mark.parametrize(("gap_s", "moves"), [(0.15, 2), (0.3, 4)])
def test_it_stays_open_only_across_a_gap_too_short_for_the_round_trip(gap_s, moves):
    result = run([(0, 30, "accept"), (500 * gap_s, 30, "accept")], 500, lane())
    assert (len(result.moves), result.landed) == (moves, ["accept", "accept"])


def test_a_train_with_one_bad_item_is_rejected_whole():
    feed = [(0, 30, "accept"), (20, 30, "accept"), (20, 30, "reject"), (20, 30, "accept"), (200, 30, "accept")]
    result = run(feed, 500, lane())
    assert result.landed == ["reject"] * 4 + ["accept"]
    assert result.failures == [Outcome.CROWDED, Outcome.CROWDED, None, Outcome.CROWDED, None]


def test_an_item_judged_too_near_the_flap_is_late_and_moves_nothing():
    result = run([(0, 30, "accept")], 800, lane(), notice_mm=60)
    assert (result.moves, result.failures) == ([], [Outcome.LATE])


def test_it_swings_straight_from_one_bin_to_another():
    result = run([(0, 30, "accept"), (60, 30, "second")], 500, lane(BIN_LAYOUTS[2]))
    assert [move.bin for move in result.moves] == ["accept", "second", "reject"]
    assert result.landed == ["accept", "second"]


def feeds(gaps_s, bins):
    return st.lists(st.tuples(gaps_s, st.floats(5, 80), st.sampled_from(list(bins))), min_size=1, max_size=12)


@settings(max_examples=400)
@given(
    st.data(),
    st.sampled_from(BIN_LAYOUTS),
    st.floats(60, 1200),
    st.lists(st.booleans(), max_size=25),
    st.sampled_from([0, 0.12]),
    st.sampled_from([0, 0.04]),
)
def test_an_item_bound_for_reject_never_meets_an_open_flap(data, bins, speed, frames, fall_s, latency_s):
    feed = [(gap_s * speed, *rest) for gap_s, *rest in data.draw(feeds(st.floats(-0.003, 0.4), bins))]
    # Everything is in view at least once before the flap could need to move for it.
    notice_mm = speed * ((len(frames) + 1) * FRAME_S + 0.3)
    result = run(feed, speed, lane(bins, fall_s), notice_mm, (True, *frames), latency_s=latency_s)
    for (*_, bin_name), landed, failure in zip(feed, result.landed, result.failures, strict=True):
        if bin_name == "reject":
            assert landed == "reject"
        assert landed in (bin_name, "reject", "struck")
        if failure is None:
            assert landed == bin_name


@settings(max_examples=100)
@given(st.data(), st.sampled_from(BIN_LAYOUTS), st.floats(60, 1200), st.floats(0, 0.2))
def test_well_spaced_items_all_reach_their_bins_on_a_surging_belt(data, bins, speed, swing):
    feed = [(gap_s * speed, *rest) for gap_s, *rest in data.draw(feeds(st.floats(0.25, 0.6), bins))]
    result = run(feed, speed, lane(bins), notice_mm=speed, swing=swing)
    assert result.landed == [bin_name for *_, bin_name in feed]


def test_a_flap_on_its_way_past_reject_can_go_on_to_another_bin():
    feed = [(15, 5, "second"), (20.6, 5, "accept")]
    assert run(feed, 60, lane(BIN_LAYOUTS[1]), notice_mm=60, swing=0.125).landed == ["second", "accept"]
