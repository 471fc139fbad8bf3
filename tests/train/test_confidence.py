import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from sorter.errors import InputError
from sorter_train.learning.calibration import calibrated, seemingly_mislabelled
from sorter_train.scoring.threshold import Goal, recommended, routings, tradeoff


def two_class_logits(separation, count, rng):
    """Logits that are exactly calibrated."""
    truth = np.arange(count) % 2
    evidence = separation * (rng.normal(size=count) + separation * (truth - 0.5))
    return np.column_stack([-evidence, evidence]) / 2, truth


def tradeoff_of(logits, truth):
    return tradeoff(truth, logits.argmax(axis=1), softmax(logits, axis=1).max(axis=1), [1])


def test_overconfidence_and_favouritism_are_undone():
    logits, truth = two_class_logits(2, 4000, np.random.default_rng(0))
    calibration = calibrated(5 * (logits + np.array([0, 1])), truth)
    assert calibration.temperature == pytest.approx(5, rel=0.1)
    assert calibration.offsets[0] - calibration.offsets[1] == pytest.approx(1, abs=0.2)


def test_an_even_handed_network_is_hardly_shifted():
    sets = (two_class_logits(2, 200, np.random.default_rng(seed)) for seed in range(20))
    assert np.mean([np.ptp(calibrated(*one).offsets) for one in sets]) < 0.1


def test_a_few_hidden_defects_do_not_move_the_boundary_into_the_good_items():
    rng = np.random.default_rng(0)
    leads = np.concatenate([rng.normal(-3, 1.5, 900), rng.normal(5, 0.5, 100), rng.normal(3, 1.5, 1000)])
    logits = np.column_stack([-leads, leads]) / 2
    said = calibrated(logits, np.repeat([0, 1], 1000)).applied(logits).argmax(axis=1)
    assert said[1000:].mean() > 0.95


def test_clear_mistakes_on_an_easy_product_are_blamed_on_the_labels():
    logits, truth = two_class_logits(12, 200, np.random.default_rng(0))
    truth[:10] = 1 - truth[:10]
    assert np.flatnonzero(seemingly_mislabelled(logits, truth)).tolist() == list(range(10))


@given(st.floats(0.2, 6), st.integers(0, 999))
def test_a_hard_products_mistakes_are_never_blamed_on_the_labels(separation, seed):
    assert not seemingly_mislabelled(*two_class_logits(separation, 300, np.random.default_rng(seed))).any()


def test_with_no_mistakes_an_item_between_the_labels_stays_doubtful():
    logits, truth = two_class_logits(12, 200, np.random.default_rng(0))
    doubtful = 0.2 * np.median(logits[truth == 1], axis=0)
    assert softmax(calibrated(logits, truth).applied(doubtful)).max() < 0.99


@pytest.mark.parametrize("goal", [Goal(), Goal(most_defects_passed=0.5), Goal(most_yield_loss=0)])
def test_an_easy_product_keeps_the_strict_threshold(goal):
    assert recommended([tradeoff_of(*two_class_logits(12, 200, np.random.default_rng(0)))], goal) == (0.99, True)


@given(st.floats(0.5, 5), st.floats(0, 0.5), st.booleans(), st.integers(0, 99))
def test_a_goal_is_said_to_be_met_only_when_it_is_and_is_met_when_it_can_be(separation, limit, on_yield, seed):
    trade = tradeoff_of(*two_class_logits(separation, 200, np.random.default_rng(seed)))
    threshold, met = recommended([trade], Goal(limit, None) if on_yield else Goal(None, limit))
    within = (1 - trade.yields if on_yield else trade.defects_passed) <= limit + 1e-9
    assert met == within[trade.thresholds == threshold].item() == within.any()


def test_the_good_label_is_named_or_recognised_or_else_any():
    assert routings(["bad_state", "good_state"], []) == [[1]]
    assert routings(["green", "red", "ripe"], ["red", "ripe"]) == [[1, 2]]
    assert routings(["Matang", "not_good"], []) == [[0], [1]]
    with pytest.raises(InputError, match="Did you mean 'ripe'"):
        routings(["green", "ripe"], ["rip"])
