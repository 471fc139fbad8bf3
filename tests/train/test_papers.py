"""The papers' own arithmetic, and what their augmentations do to a picture."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.class_weight import compute_class_weight

from sorter.inference.colour_index import red_green_index
from sorter.vision.crop import BACKDROP, Cutout
from sorter_train.commands.contest import difference
from sorter_train.commands.hsv_ranges import hsv_ranges, mean_hsv
from sorter_train.learning.alterations import Draw, Labelled, cut_mixed, half_mixed, one_half_altered
from sorter_train.learning.feeding import Feed
from sorter_train.learning.lesson import Batch, Lesson, class_weights
from sorter_train.learning.physics import Line, fitted_line, physics_losses
from sorter_train.methods import METHODS, method_named
from sorter_train.scoring.metrics import mcnemar

BUNCHES = {"over-ripe": 78, "ripe": 161, "under-ripe": 233, "unripe": 126}
AS_COLLECTED, EVENED = [1.6405, 0.7948, 0.5492, 1.0155], [1.0930, 0.7943, 1.0977, 1.0150]


def flat(colour):
    return np.full((32, 32, 3), colour, np.uint8)


def lesson_of(method, counts):
    examples = [SimpleNamespace(label=label, slot=0, made_up=False) for label in counts for _ in range(counts[label])]
    noise = Cutout(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))
    recipe = method_named(f"{method}+side_px=32").recipe()
    return Lesson(Feed(SimpleNamespace(get=lambda _: noise), list(counts), recipe, None), examples, seed=0)


@pytest.mark.parametrize(
    ("variant", "counts", "imbalance", "weights"),
    [
        ("e0", [78, 161, 233, 126], 3.0, AS_COLLECTED),
        ("e1", [234, 483, 699, 378], 3.0, AS_COLLECTED),
        ("e2", [156, 322, 466, 252], 3.0, AS_COLLECTED),
        ("e3", [234, 483, 699, 378], 3.0, AS_COLLECTED),
        ("e4", [234, 322, 233, 252], 1.4, EVENED),
        ("e5", [468, 644, 466, 504], 1.4, EVENED),
    ],
)
def test_half_mixing_tables_4_and_7(variant, counts, imbalance, weights):
    lesson = lesson_of(f"half-mixing:{variant}", BUNCHES)
    assert lesson.counts.tolist() == counts and round(max(counts) / min(counts), 1) == imbalance
    assert class_weights(lesson.counts, method_named("half-mixing").recipe().balance).round(4).tolist() == weights


def test_the_pajuro_papers_mcnemar_statistics():
    assert [round(mcnemar(*pair)["chi_squared"], 2) for pair in ((18, 3), (80, 4))] == [9.33, 66.96]


@given(st.lists(st.integers(1, 400), min_size=2, max_size=6))
def test_balanced_weights_are_scikit_learns(counts):
    labels = np.arange(len(counts))
    expected = compute_class_weight("balanced", classes=labels, y=np.repeat(labels, counts))
    assert class_weights(np.array(counts), "weights") == pytest.approx(expected)


def test_the_loss_that_trains_on_a_worked_case():
    from sorter_train.framework import keras
    from sorter_train.learning.stepping import training_step

    chances, ranks = np.array([[0.2, 0.5, 0.3]] * 2, np.float32), np.array([0, 1, 2], np.float32)
    line, index = Line(ranks, slope=2.2, intercept=-2.2, r_squared=1), np.array([[1.1], [3.0]], np.float32)
    # The expected rank is 0.5 + 2 x 0.3 = 1.1. The line gives 0.22 and 4.4, which are ranks 0 and 2.
    assert physics_losses(chances, ranks, line.rank_at(index[:, 0])) == pytest.approx([1.21, 0.81])

    inputs = [keras.Input((32, 32, 3)), keras.Input((1,))]
    head = keras.layers.Dense(3)
    network = keras.Model(inputs, head(keras.layers.Concatenate()([inputs[0][:, 0, 0], inputs[1]])))
    head.set_weights([np.zeros((4, 3)), np.log(chances[0])])
    feed = Feed(None, ["a", "b", "c"], method_named("physics-informed+balance=weights").recipe(), None, line=line)
    batch = Batch([np.stack([flat(0)] * 2), index], np.eye(3, dtype=np.float32)[:2])
    loss = training_step(network, feed, counts=np.array([10, 20, 30]))(batch, 0.001)
    assert loss == pytest.approx(-(2 * np.log(0.2) + 1 * np.log(0.5)) / 2 + 0.6 * (1.21 + 0.81) / 2)


def test_the_line_is_least_squares_over_the_order_of_ripeness():
    index, truth, labels = np.array([2.0, 2.2, 1.4, 1.6, 0.9, 1.1]), np.repeat([0, 1, 2], 2), ["ripe", "under", "un"]
    line = fitted_line(index, truth, labels, order=[])
    assert line.ranks.tolist() == [2, 1, 0]
    assert [line.slope, line.intercept] == pytest.approx(np.polyfit(index, 2 - truth, 1))
    assert line.r_squared == pytest.approx(np.corrcoef(index, truth)[0, 1] ** 2)
    assert fitted_line(index, truth, labels, ["under", "ripe", "un"]).ranks.tolist() == [1, 0, 2]


def test_the_index_ignores_the_backdrop_and_glints():
    picture = flat(BACKDROP)
    picture[:8], picture[:2] = (150, 60, 10), 255
    assert [red_green_index(one) for one in (picture, flat(BACKDROP), flat(0), flat((255, 0, 0)))] == [2.5, 1, 1, 4]


def test_cutmix_takes_the_label_of_the_larger_area():
    draw = Draw(np.random.default_rng(0), lambda _: Labelled(flat(255), 1))
    mixes = [cut_mixed(Labelled(flat(0), 0), draw) for _ in range(50)]
    assert all(one.source == (one.rgb.mean() > 127.5) for one in mixes) and {one.source for one in mixes} == {0, 1}


def test_half_mixing_swaps_one_half_for_one_of_the_same_label_half_the_time():
    draw = Draw(np.random.default_rng(0), lambda is_kin: Labelled(flat(255 * is_kin), 1))
    mixes = [half_mixed(Labelled(flat(100), 0), draw) for _ in range(400)]
    swapped = [(one.rgb == 255).mean() for one in mixes]
    assert set(swapped) == {0, 0.5} and np.mean(swapped) == pytest.approx(0.25, abs=0.04)
    assert {one.source for one in mixes} == {0}


def test_yoco_leaves_one_half_alone():
    rng = np.random.default_rng(0)
    picture = rng.integers(0, 256, (32, 32, 3), np.uint8)
    kept = (one_half_altered(picture, rng) == picture).all(axis=2)
    assert sum(half.all() for half in (kept[:16], kept[16:], kept[:, :16], kept[:, 16:])) == 1


def test_copies_are_fixed_and_stand_beside_the_unaltered_picture():
    lesson, rng = lesson_of("half-mixing:e5", {"rare": 3, "common": 9}), np.random.default_rng(0)
    first, again = ([lesson.shown(0, version, rng)[0].rgb.tobytes() for version in range(6)] for _ in range(2))
    assert first == again and len(set(first)) == 6
    assert first[0] == lesson_of("half-mixing:e0", {"rare": 3, "common": 9}).shown(0, 0, rng)[0].rgb.tobytes()


def test_hue_ranges_wrap_round_at_red():
    reds = [mean_hsv(Cutout(flat(bgr))) for bgr in [(0, 0, 204), (20, 0, 204), (0, 20, 204)] * 10]
    assert hsv_ranges(reds) == pytest.approx(np.array([[0.984, 0.016], [1, 1], [0.8, 0.8]]), abs=0.001)


def test_a_steady_gain_is_a_difference_and_an_unsteady_one_is_noise():
    def runs(*scores):
        return [{"macro_f1": score, "pictures": 250, "trained_on": 750} for score in scores]

    baseline = runs(0.80, 0.70, 0.75)
    steady = difference(baseline, runs(0.89, 0.80, 0.86))
    t = 0.1 / (0.01 * np.sqrt(1 / 3 + 250 / 750))
    assert steady["gain"] == pytest.approx(0.1) and steady["p_value"] == pytest.approx(1 - t / np.sqrt(2 + t**2))
    assert difference(baseline, runs(0.99, 0.70, 0.86))["p_value"] > 0.2
    assert difference(baseline, runs(0.804, 0.704, 0.754))["p_value"] > 0.2


@pytest.mark.parametrize("name", [path.stem for path in sorted(METHODS.glob("*.yaml"))])
def test_every_variant_is_a_recipe_of_its_own(name):
    variants = method_named(name).variants or [""]
    assert len({method_named(f"{name}:{variant}").recipe() for variant in variants}) == len(variants)


def test_flags_win_over_later_parts_which_win_over_earlier_ones():
    method = method_named("arecanut:vgg16:frozen+augment=cutmix+batch=4")
    recipe = method.recipe({"batch": 8, "repeats": 3})
    assert (recipe.arch, recipe.dense_layers, recipe.tuned_layers, recipe.augment) == ("vgg16", 5, 0, "cutmix")
    assert (recipe.batch, recipe.folds, recipe.repeats) == (8, None, 3)
