import math

import pytest

from sorter.config.schema import ConfidenceConfig
from sorter.inference.classifier import Scores
from sorter.inference.model_file import ModelCard
from sorter.sorting.gate import Gate


def gate(configured=None, carried=None):
    card = ModelCard(labels=["good", "bad", "split"], accept_from=carried)
    return Gate(card, ConfidenceConfig(accept_from=configured), {"good": "accept"})


def view(*chances, familiar=True):
    return Scores([math.log(chance) for chance in chances], familiar)


@pytest.mark.parametrize(
    ("views", "outcome", "bin_name"),
    [
        ([view(0.995, 0.004, 0.001)], "sorted", "accept"),
        ([view(0.004, 0.995, 0.001)], "sorted", "reject"),
        ([view(0.985, 0.014, 0.001)], "unsure", "reject"),
        ([view(0.34, 0.33, 0.33)], "unknown", "reject"),
        ([view(0.995, 0.004, 0.001, familiar=False)], "unknown", "reject"),
        ([view(0.985, 0.014, 0.001), view(0.9999, 1e-4, 1e-6)], "sorted", "accept"),
        ([view(0.4, 0.6, 1e-9), view(1, 1e-12, 1e-12)], "unsure", "reject"),
        ([Scores([math.nan] * 3)], "unknown", "reject"),
    ],
)
def test_only_a_sure_and_routed_label_leaves_reject(views, outcome, bin_name):
    verdict = gate().judge(views)
    assert (verdict.outcome, verdict.bin) == (outcome, bin_name)


def test_a_tie_is_unsure_however_low_the_threshold():
    assert gate(configured=0.4).judge([Scores([5, 5, -50])]).outcome == "unsure"


@pytest.mark.parametrize(("configured", "carried", "used"), [(0.6, 0.8, 0.6), (None, 0.8, 0.8), (None, None, 0.99)])
def test_the_threshold_is_the_configs_then_the_models_then_the_default(configured, carried, used):
    assert gate(configured, carried).accept_from == used


@pytest.mark.parametrize(
    ("votes", "label", "outcome"),
    [
        ([], "", "unknown"),
        ([(0, "good", 0.9, False)], "", "unknown"),
        ([(0, "good", 0.9, True), (1, "good", 0.7, True)], "good", "sorted"),
        ([(0, "good", 0.9, True), (1, "good", 0.4, True)], "good", "unsure"),
        ([(0, "good", 0.9, True), (0, "bad", 0.6, True)], "good", "unsure"),
        ([(0, "good", 0.9, True), (0, "bad", 0.4, True)], "good", "sorted"),
        ([*((frame, "good", 0.9, True) for frame in range(9)), (3, "bad", 0.95, False)], "good", "unsure"),
    ],
)
def test_boxes_must_agree_over_frames(votes, label, outcome):
    verdict = gate(configured=0.7).judge_boxes(votes)
    assert (verdict.label, verdict.outcome) == (label, outcome)
