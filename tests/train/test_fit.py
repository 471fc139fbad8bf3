import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from train.drawing import bean, write_crops

from sorter.config.schema import ConfidenceConfig
from sorter.inference.classifier import Classifier
from sorter.inference.model_file import read_model
from sorter.records.crops import read_crop
from sorter.sorting.gate import Gate
from sorter.vision.crop import Cutout, network_input
from sorter_train.feeding import Feed
from sorter_train.pretrained import EFFICIENTNET_V2_B0, MOBILENET_V2
from sorter_train.recipes import RECIPES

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
    assert read_model(tmp_path / "m").card.provenance["epochs"] < RECIPES["compact"].epochs_for(240) / 2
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
    recipe = RECIPES["pajuro"]
    network = recipe.network(recipe.side_px, 3)
    assert network.input_shape == (None, 140, 140, 3) and network.count_params() == 1_116_059
    assert [layer.rate for layer in network.layers if hasattr(layer, "rate")] == [0.3]
    assert (recipe.learning_rate, recipe.batch, recipe.epochs_for(50), recipe.epochs_for(50_000)) == (0.001, 16, 30, 30)
    assert not (recipe.annealed or recipe.weight_decay or recipe.balanced or recipe.wrong_label_share)


def test_the_papers_network_exports_as_int8(trainer, crops, tmp_path):
    assert trainer("fit", crops, "--out", tmp_path / "m", "--arch", "pajuro", "--epochs", 4).exit_code == 0
    assert read_model(tmp_path / "m").card.provenance["precision"] == "int8"
    assert (accepted(tmp_path / "m", "good"), accepted(tmp_path / "m", "bad")) == (40, 0)


def test_the_default_network_needs_less_arithmetic_than_the_papers():
    def multiplications(recipe):
        layers = [layer for layer in recipe.network(recipe.side_px, 2).layers if hasattr(layer, "kernel")]
        return sum(np.prod(layer.kernel.shape) * np.prod(layer.output.shape[1:-1]) for layer in layers)

    assert multiplications(RECIPES["compact"]) < multiplications(RECIPES["pajuro"])


def test_a_network_that_int8_breaks_is_exported_at_a_precision_that_works(trainer, crops, tmp_path, mocker):
    from sorter_train.framework import keras

    def swamped(side_px, labels):
        """Beside the huge constant, int8 has no steps left for the colour."""
        picture = keras.Input((side_px, side_px, 3))
        colour = keras.layers.GlobalAveragePooling2D()(keras.layers.Rescaling(1 / 16, -7)(picture))
        hidden = keras.layers.Dense(4, "relu", trainable=False)
        spread = hidden(colour)
        hidden.set_weights([np.eye(3, 4), np.array([4, 4, 4, 1e5])])
        return keras.Model(picture, keras.layers.Dense(labels)(spread[:, :3] - 4))

    mocker.patch.dict(RECIPES, compact=replace(RECIPES["compact"], network=swamped, learning_rate=0.1))
    result = trainer("fit", crops, "--out", tmp_path / "m", *QUICK)
    assert "As int8 it lost more than a point" in result.stdout
    assert read_model(tmp_path / "m").card.provenance["precision"] != "int8"
    assert accepted(tmp_path / "m", "good") >= 38


def test_a_file_that_lost_accuracy_at_every_precision_is_never_written(trainer, crops, tmp_path, mocker):
    from sorter_train import exporting

    mocker.patch.object(exporting, "converted", return_value=b"")
    mocker.patch.object(exporting, "_file_logits", side_effect=lambda _, __, examples: np.zeros((len(examples), 2)))
    (tmp_path / "m").write_bytes(b"the old model")
    result = trainer("fit", crops, "--out", tmp_path / "m", *QUICK)
    assert result.exit_code == 1 and "no model was written" in result.stderr
    assert (tmp_path / "m").read_bytes() == b"the old model"


def test_ctrl_c_keeps_the_best_model_and_the_old_one(trainer, crops, tmp_path, mocker):
    epoch, begun = Feed.epoch, []

    def interrupted(*arguments):
        begun.append(None)
        if len(begun) == 22:
            os.kill(os.getpid(), signal.SIGINT)
        return epoch(*arguments)

    mocker.patch.object(Feed, "epoch", interrupted)
    (tmp_path / "m.tflite").write_bytes(b"the old model")
    result = trainer("fit", crops, "--out", tmp_path / "m.tflite", "--size", 32, "--epochs", 60)
    facts = read_model(tmp_path / "m-interrupted.tflite").card.provenance
    assert "Interrupted" in result.stdout and (tmp_path / "m.tflite").read_bytes() == b"the old model"
    assert facts["epochs"] < 22 and accepted(tmp_path / "m-interrupted.tflite", "good") >= 38
    losses = {one["number"]: one["validation_loss"] for one in facts["history"]}
    assert losses[facts["epochs"]] == min(losses.values())


def test_a_teachers_answers_outweigh_a_wrong_label(model, tmp_path):
    from sorter_train.dataset import opened_data

    with opened_data(write_crops(tmp_path, {"good": 16, "bad": 16}, wrong_every=1), 64) as data:
        feed = Feed(data.store, ["bad", "good"], RECIPES["compact"], data.window_mm, Classifier(read_model(model)))
        pictures, targets = next(feed.epoch(data.examples, np.random.default_rng(0)))
    assert np.array_equal(targets.argmax(axis=1), pictures[:, 48, 48, 0] > 70)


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


@pytest.mark.real_data
@pytest.mark.parametrize("backbone", [MOBILENET_V2, EFFICIENTNET_V2_B0], ids=["mobilenetv2", "efficientnetv2-b0"])
def test_a_backbone_with_its_own_head_knows_an_orange(real_data, backbone, tmp_path):
    from PIL import Image

    with Image.open(real_data / "belt-videos" / "produce.gif") as film:
        film.seek(98)
        film.convert("RGB").crop((76, 98, 216, 238)).save(tmp_path / "orange.png")
    weights = backbone.load(None)
    network = backbone.build(weights, 192, 1000)
    network.layers[-1].set_weights([weights["classifier.weight"].T, weights["classifier.bias"]])
    picture = network_input(Cutout(read_crop(tmp_path / "orange.png")[0].bgr), (192, 192), None)
    imagenet_orange = 950
    assert imagenet_orange in np.argsort(network(picture[None].astype(np.float32))[0])[-5:]
