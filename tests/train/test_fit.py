import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from train.drawing import bean, write_crops

from sorter.config.schema import ConfidenceConfig
from sorter.inference.classifier import Classifier
from sorter.inference.model_file import read_model
from sorter.sorting.gate import Gate
from sorter_train.learning.feeding import Feed
from sorter_train.learning.lesson import Lesson
from sorter_train.methods import method_named
from sorter_train.networks.architectures import ARCHITECTURES, Architecture, builder
from sorter_train.recipes import Recipe

QUICK = ("--size", 32, "--epochs", 25)


def verdicts(path, cutouts):
    classifier = Classifier(read_model(path))
    gate = Gate(classifier.card, ConfidenceConfig(), {"good": "accept"})
    return [gate.judge([classifier.classify(cutout)]) for cutout in cutouts]


def accepted(path, kind, **options):
    rng = np.random.default_rng(7)
    return sum(one.bin == "accept" for one in verdicts(path, [bean(kind, rng, **options) for _ in range(40)]))


def test_the_default_model_is_int8_strict_and_right(model):
    card = read_model(model).card
    assert (card.labels, card.accept_from, card.provenance["precision"]) == (["bad", "good"], 0.99, "int8")
    assert (accepted(model, "good"), accepted(model, "bad")) == (40, 0)


def test_strangers_are_unknown_but_other_light_and_belts_make_none(model):
    rng = np.random.default_rng(1)
    strangers = [bean("stone", rng), bean("leaf", rng), bean("good", rng, zoom=2), bean("good", rng, zoom=0.5)]
    assert [one.outcome for one in verdicts(model, strangers)] == ["unknown"] * 4
    assert accepted(model, "good", belt=(15, 15, 15), light=0.75) == 40


def test_the_same_seed_gives_the_same_bytes_and_nothing_but_results_is_printed(crops, model, tmp_path):
    command = [sys.executable, "-c", "from sorter_train.cli import app; app()", "fit", crops, "--out", tmp_path / "m"]
    run = subprocess.run([*map(str, command), *map(str, QUICK)], capture_output=True, text=True, check=True)
    assert (tmp_path / "m").read_bytes() == model.read_bytes()
    assert run.stderr == "" and run.stdout.startswith("Wrote ")


def test_an_easy_product_ends_early(trainer, tmp_path):
    folder = write_crops(tmp_path / "crops", {"good": 150, "bad": 150})
    assert trainer("fit", folder, "--out", tmp_path / "m", "--size", 32).exit_code == 0
    assert read_model(tmp_path / "m").card.provenance["epochs"] < Recipe().epochs_for(240) / 2
    assert (accepted(tmp_path / "m", "good"), accepted(tmp_path / "m", "bad")) == (40, 0)


def test_wrong_labels_still_give_a_sure_model(trainer, tmp_path):
    folder = write_crops(tmp_path / "crops", {"good": 150, "bad": 150}, wrong_every=15)
    assert "labels seem wrong" in trainer("fit", folder, "--out", tmp_path / "m", *QUICK).stdout
    assert accepted(tmp_path / "m", "good") >= 39 and accepted(tmp_path / "m", "bad") == 0


def test_good_items_alone_teach_it_to_reject_whatever_differs(trainer, tmp_path):
    folder, out = write_crops(tmp_path / "crops", {"good": 150}), tmp_path / "m"
    assert trainer("fit", folder, "--out", out, "--size", 48, "--epochs", 40).exit_code == 0
    assert accepted(out, "good") >= 38
    rng = np.random.default_rng(2)
    spotted = bean("good", rng)
    spotted.bgr[22:34, 22:34] = 20
    others = [spotted, *(bean(kind, rng) for kind in ("bad", "stone", "leaf"))]
    assert [one.outcome for one in verdicts(out, others)] == ["unknown"] * 4


def test_the_papers_recipe_is_as_published():
    recipe = method_named("pajuro").recipe()
    network = builder(recipe, 3)()
    assert network.input_shape == (None, 140, 140, 3) and network.count_params() == 1_116_059
    assert [layer.rate for layer in network.layers if hasattr(layer, "rate")] == [0.3]
    assert (recipe.learning_rate, recipe.batch, recipe.epochs_for(50), recipe.epochs_for(50_000)) == (0.001, 16, 30, 30)
    assert (recipe.schedule, recipe.balance, recipe.weight_decay, recipe.wrong_label_share) == (
        "constant",
        "none",
        0,
        0,
    )


def test_the_papers_network_exports_as_int8(trainer, crops, tmp_path):
    assert trainer("fit", crops, "--out", tmp_path / "m", "--arch", "pajuro", "--epochs", 4).exit_code == 0
    assert read_model(tmp_path / "m").card.provenance["precision"] == "int8"
    assert (accepted(tmp_path / "m", "good"), accepted(tmp_path / "m", "bad")) == (40, 0)


def test_the_default_network_needs_less_arithmetic_than_the_papers():
    def multiplications(method):
        layers = [layer for layer in builder(method_named(method).recipe(), 2)().layers if hasattr(layer, "kernel")]
        return sum(np.prod(layer.kernel.shape) * np.prod(layer.output.shape[1:-1]) for layer in layers)

    assert multiplications("default") < multiplications("pajuro")


def test_a_network_that_int8_breaks_is_exported_at_a_precision_that_works(trainer, crops, tmp_path, mocker):
    def swamped(layers, picture):
        """Beside the huge constant, int8 has no steps left for the colour."""
        colour = layers.GlobalAveragePooling2D()(layers.Rescaling(1 / 16, -7)(picture))
        hidden = layers.Dense(4, "relu", trainable=False)
        spread = hidden(colour)
        hidden.set_weights([np.eye(3, 4), np.array([4, 4, 4, 1e5])])
        return spread[:, :3] - 4

    mocker.patch.dict(ARCHITECTURES, compact=Architecture(swamped, {"learning_rate": 0.1, "feature_dropout": 0}))
    result = trainer("fit", crops, "--out", tmp_path / "m", *QUICK)
    assert "As int8 it lost more than a point" in result.stdout
    assert read_model(tmp_path / "m").card.provenance["precision"] != "int8"
    assert accepted(tmp_path / "m", "good") >= 38


def test_a_file_that_lost_accuracy_at_every_precision_is_never_written(trainer, crops, tmp_path, mocker):
    from sorter_train.learning import exporting

    mocker.patch.object(exporting, "converted", return_value=b"")
    mocker.patch.object(exporting, "_file_logits", side_effect=lambda _, __, examples: np.zeros((len(examples), 2)))
    (tmp_path / "m").write_bytes(b"the old model")
    result = trainer("fit", crops, "--out", tmp_path / "m", *QUICK)
    assert result.exit_code == 1 and "no model was written" in result.stderr
    assert (tmp_path / "m").read_bytes() == b"the old model"


def test_ctrl_c_keeps_the_best_model_and_the_old_one(trainer, crops, tmp_path, mocker):
    epoch, begun = Lesson.epoch, []

    def interrupted(*arguments):
        begun.append(None)
        if len(begun) == 22:
            os.kill(os.getpid(), signal.SIGINT)
        return epoch(*arguments)

    mocker.patch.object(Lesson, "epoch", interrupted)
    (tmp_path / "m.tflite").write_bytes(b"the old model")
    result = trainer("fit", crops, "--out", tmp_path / "m.tflite", "--size", 32, "--epochs", 60)
    facts = read_model(tmp_path / "m-interrupted.tflite").card.provenance
    assert "Interrupted" in result.stdout and (tmp_path / "m.tflite").read_bytes() == b"the old model"
    assert facts["epochs"] < 22 and accepted(tmp_path / "m-interrupted.tflite", "good") >= 38
    losses = {one["number"]: one["validation_loss"] for one in facts["history"]}
    assert losses[facts["epochs"]] == min(losses.values())


def test_a_teachers_answers_outweigh_a_wrong_label(model, tmp_path):
    from sorter_train.data.dataset import opened_data

    with opened_data(write_crops(tmp_path, {"good": 16, "bad": 16}, wrong_every=1), 64) as data:
        feed = Feed(data.store, ["bad", "good"], Recipe(), data.window_mm, Classifier(read_model(model)))
        batch = next(Lesson(feed, data.examples, 0).epoch(np.random.default_rng(0)))
    assert np.array_equal(batch.targets.argmax(axis=1), batch.inputs[0][:, 48, 48, 0] > 70)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--arch", "compat"], "Did you mean 'compact'"),
        (["--group-by", "("], "not a regular expression"),
        (["--group-by", "zebra"], "matches no file"),
        (["--group-by", "png"], "too few groups"),
        (["--max-yield-loss", 5], "such as 0.05"),
        (["--good", "god"], "Did you mean 'good'"),
        (["--weights", "w"], "trained from scratch"),
        (["--arch", "mobilenetv2", "--weights", "absent"], "Cannot read the weights absent"),
        (["--teacher", "absent"], "Cannot read the model absent"),
        (["--learning-rate", "nan"], "learning_rate: this should be a finite number"),
        (["--size", 8], "side_px: this should be greater than or equal to 32"),
        (["--arch", "inceptionv3", "--size", 64], "at least 75"),
        (["--method", "half-mix"], "Did you mean 'half-mixing'"),
        (["--method", "half-mixing:e6"], "no variant of half-mixing 'e6'"),
        (["--method", "absent.yaml"], "Cannot read the method absent.yaml"),
        (["--method", "pajuro+physics-informed"], "Folds and repeats"),
        (["--method", "physics-informed", "--order", "good,ripe"], "each label once: bad, good"),
        (["--set", "bach=3"], "Did you mean 'batch'"),
        (["--set", "batch"], "KEY=VALUE"),
        (["--augment", "cut-mix"], "Did you mean 'cutmix'"),
        (["--folds", 61], "for 61 folds"),
        (["--lighting", "0"], "--folds or --repeats"),
        (["--folds", 2, "--lighting", "zebra"], "--lighting 'zebra' matches no file"),
    ],
)
def test_bad_options_get_one_clear_error(trainer, crops, tmp_path, options, message):
    result = trainer("fit", crops, "--out", tmp_path / "m", *options)
    assert result.exit_code == 2 and message in result.stderr and not (tmp_path / "m").exists()


def test_bad_folders_get_one_clear_error(trainer, tmp_path):
    few = write_crops(tmp_path / "few", {"good": 9, "bad": 2})
    (tmp_path / "empty").mkdir()
    cases = {"absent": "no folder", "empty": "no pictures", few / "good": "no labels", few: "'bad' has 2 pictures"}
    for folder, message in cases.items():
        result = trainer("fit", tmp_path / folder, "--out", tmp_path / "m")
        assert result.exit_code == 2 and message in result.stderr
