"""Detection figures, and pairing the items of several runs, on cases worked by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sorter.inference.detector import Box
from sorter.shipped import DEMO_MODEL
from sorter_train.commands.detector import chosen_threshold, int8_is_as_good
from sorter_train.commands.pours import Row, paired
from sorter_train.detectors.boxed import Picture
from sorter_train.detectors.scoring import Scored, matched
from sorter_train.scoring.metrics import Share
from sorter_train.scoring.threshold import Goal

PICTURE = Picture(Path(), np.array([[0, 0, 0.1, 0.2], [0.5, 0.5, 0.6, 0.7]]), np.array([0, 1]))
BAD, GOOD = Box(0, 0, 20, 20, "bad", 0.9), Box(100, 50, 120, 70, "good", 0.8)


def score(*boxes):
    return Scored(*matched(list(boxes), PICTURE, (100, 200, 3), ["bad", "good"]), 0.0)


@pytest.mark.parametrize(
    ("boxes", "precision", "recall", "map50", "map50_95"),
    [
        ((BAD, GOOD), (2, 2), 2, 1, 1),
        ((), (0, 0), 0, 0, 0),
        ((BAD, BAD._replace(confidence=0.5)), (1, 2), 1, 0.5, 0.5),
        ((BAD, GOOD._replace(label="bad")), (1, 2), 1, 0.5, 0.5),
        ((BAD, GOOD._replace(confidence=0.1)), (1, 1), 1, 1, 1),
        ((BAD._replace(right=14.4), GOOD._replace(right=114.4)), (2, 2), 2, 1, 0.5),
    ],
    ids=["perfect", "nothing", "twice", "wrong label", "faint", "loose"],
)
def test_precision_recall_and_average_precision(boxes, precision, recall, map50, map50_95):
    scored = score(*boxes)
    assert (scored.precision, scored.recall) == (Share(*precision), Share(recall, 2))
    assert scored.mean_average_precisions() == pytest.approx((map50, map50_95), abs=0.01)


def test_the_surest_box_on_an_item_decides_whether_it_passes():
    at = score(BAD, BAD._replace(label="good", confidence=0.95), GOOD).tradeoff([1], np.array([0.7, 0.9, 0.99]))
    assert at.good_accepted.tolist() == [1, 0, 0] and at.defects_accepted.tolist() == [1, 1, 0]


def test_the_threshold_is_no_stricter_than_the_defects_need():
    assert chosen_threshold([score(BAD, GOOD).tradeoff([1])], Goal()) == (0.5, True)
    mistaken = BAD._replace(label="good", confidence=0.655)
    assert chosen_threshold([score(mistaken, GOOD).tradeoff([1])], Goal()) == (0.66, True)


def test_int8_may_loosen_boxes_but_not_lose_items_or_confidence():
    exact = score(BAD, GOOD)
    assert int8_is_as_good(score(BAD._replace(right=16), GOOD), exact)
    assert not int8_is_as_good(score(BAD), exact)
    assert not int8_is_as_good(replace(exact, confidence=exact.confidence / 4), exact)


def test_runs_are_paired_by_lane_and_time_and_a_miss_shows():
    one = [Row("a", 1.0, "x"), Row("a", 2.0, "y"), Row("a", 3.0, "z"), Row("b", 1.0, "w")]
    other = [Row("a", 3.1, "Z"), Row("a", 0.9, "X"), Row("b", 1.1, "W"), Row("c", 5.0, "V")]
    assert list(paired([one, other])) == [["x", "X"], ["y", ""], ["z", "Z"], ["w", "W"], ["", "V"]]


def test_pours_are_replayed_through_the_appliance(trainer, sorter, tmp_path):
    sorter("simulate", tmp_path, "--scene", "plain", "--seconds", 5, "--only", "good_state")
    command = ("compare-pours", "--config", tmp_path / "sorter.yaml", "--model", DEMO_MODEL, "--model", DEMO_MODEL)
    result = trainer(*command, "--pour", f"good_state={tmp_path}/belt.avi", "--pour", f"bad_state={tmp_path}/belt.avi")
    rows = {words[1]: words[2:] for words in map(str.split, result.stdout.splitlines()) if len(words) > 1}
    assert rows["good_state"][0] == "50.0%" and rows["good_state"][4] == "100.0%"
    assert rows["bad_state"][:2] == ["n/a", "0.0%"] and "chi squared 0.00, p 1." in result.stdout
    for pour, message in [("good_state", "not a label and a recording"), (f"stone={tmp_path}/belt.avi", "no label")]:
        refused = trainer(*command, "--pour", pour)
        assert refused.exit_code == 2 and message in refused.stderr
