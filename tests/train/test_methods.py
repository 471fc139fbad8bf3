"""The papers' methods, from the command line to a model that the appliance runs."""

import json
import re

import cv2
import numpy as np
import pytest
import yaml
from train.drawing import bean, write_crops

from sorter.inference.classifier import Classifier
from sorter.inference.model_file import read_model
from sorter_train.data.dataset import opened_data
from sorter_train.data.splitting import fold_splits, random_split, split
from sorter_train.learning.augmentation import AUGMENTATIONS
from sorter_train.learning.feeding import Feed
from sorter_train.learning.lesson import Lesson
from sorter_train.methods import method_named

TINY = ("--size", 32, "--epochs", 3)


def right_of_20(path):
    classifier, rng = Classifier(read_model(path)), np.random.default_rng(3)
    said = [classifier.classify(bean(kind, rng)).logits for kind in ("bad", "good") for _ in range(10)]
    return (np.argmax(said, axis=1) == np.repeat([0, 1], 10)).sum()


def test_pajuro_cross_validates_and_gives_colour_ranges(trainer, crops, tmp_path):
    result = trainer("fit", crops, "--out", tmp_path / "m", "--method", "pajuro", "--folds", 2, "--size", 32)
    assert re.search(r"pajuro +2 +60 +1\.000 \+/- 0\.000", result.stdout), result.output
    ranges = re.search(r"good" + r" +(\S+) to (\S+)" * 3, result.stdout).groups()
    assert list(map(float, ranges[1:])) == pytest.approx([0.013, 0.68, 0.75, 0.68, 0.8], abs=0.02)
    assert right_of_20(tmp_path / "m") == 20


def test_the_appliance_computes_the_index_for_a_physics_informed_model(trainer, crops, tmp_path, mocker):
    options = ("--method", "physics-informed+repeats=null", "--size", 32, "--epochs", 15)
    result = trainer("fit", crops, "--out", tmp_path / "m", *options)
    assert ", int8, " in result.stdout and "counting from 0: bad, good." in result.stdout
    assert right_of_20(tmp_path / "m") == 20
    classifier, item = Classifier(read_model(tmp_path / "m")), bean("good", np.random.default_rng(0))
    true_lead = np.diff(classifier.classify(item).logits)
    mocker.patch("sorter.inference.network.red_green_index", return_value=1.0)
    assert np.diff(classifier.classify(item).logits) < true_lead


def test_patience_restores_the_best_epoch_and_a_plateau_lowers_the_rate(tmp_path):
    from sorter_train.learning.calibration import balanced_loss
    from sorter_train.learning.stepping import predictor
    from sorter_train.learning.training import train
    from sorter_train.networks.architectures import builder

    recipe = method_named("class-weights+side_px=32+augment=none+schedule=plateau+patience=7").recipe()
    with opened_data(write_crops(tmp_path, {"good": 20, "bad": 20}, wrong_every=2), 56) as data:  # nothing to learn
        feed, parts = Feed(data.store, ["bad", "good"], recipe, None), split(data.examples, 0)
        trained = train(builder(recipe, 2), feed, parts, 0, bool)
        loss = balanced_loss(predictor(trained.network)(feed.unvaried(parts.validation)), feed.truth(parts.validation))
    assert len(trained.history) == trained.kept_epoch + 7
    assert loss == pytest.approx(min(epoch.validation_loss for epoch in trained.history))
    assert trained.history[-2].learning_rate == pytest.approx(0.2 * trained.history[-3].learning_rate)


def test_only_training_pictures_are_ever_altered_or_mixed_in(trainer, tmp_path, mocker):
    folder = write_crops(tmp_path / "crops", {"good": 45, "bad": 15})
    read, unvaried = mocker.spy(Lesson, "_cutout"), mocker.spy(Feed, "unvaried")
    options = ("--method", "half-mixing", "--arch", "compact", "--test-share", 0.2, *TINY)
    assert "On 12 test pictures" in trainer("fit", folder, "--out", tmp_path / "m", *options).stdout
    with opened_data(folder, 32) as data:
        parts = split(data.examples, 0, 0.2)
    altered = {call.args[0]._examples[call.args[1]].entry for call in read.call_args_list}
    assert altered == {example.entry for example in parts.training}
    validated = {tuple(example.entry for example in call.args[1]) for call in unvaried.call_args_list}
    assert validated == {tuple(example.entry for example in parts.validation)}


def test_folds_are_stratified_and_test_each_group_once(crops):
    with opened_data(crops, 32, group_by=r"-(\d\d)\d") as data:
        splits = [*fold_splits(data.examples, 3, seed=0), random_split(data.examples, 0, 0.3)]
    assert sorted(one.entry.path for parts in splits[:3] for one in parts.test) == sorted(crops.glob("*/*.png"))
    for parts in splits:
        groups = [{one.group for one in part} for part in (parts.training, parts.validation, parts.test)]
        assert sum(map(len, groups)) == len(set().union(*groups)) == 6
        assert sum(one.label == "bad" for one in parts.test) == 20


def test_compare_fits_methods_on_the_same_splits_and_scores_each_lighting(trainer, tmp_path):
    folder = write_crops(write_crops(tmp_path / "crops", {"good": 20, "bad": 20}), {"good": 20, "bad": 20}, seed=1)
    methods = ("--method", "class-weights:stopped", "--method", "class-weights:stopped+batch=32")
    result = trainer("compare", folder, *methods, "--seeds", 2, "--lighting", r"^\d", *TINY, "--json", tmp_path / "j")
    assert "neither, beyond noise" in result.stdout and "Lighting 1, by label" in result.stdout
    first, second = json.loads((tmp_path / "j").read_text())["runs"].values()
    assert [run["lighting"] for run in first] == [run["lighting"] for run in second]
    assert [sum(lit["pictures"] for lit in run["lighting"].values()) for run in first] == [20, 20]


def test_one_method_alone_compares_its_variants():
    from sorter_train.commands.contest import contestants

    recipes = contestants(["class-weights"], {}).values()
    assert [(one.balance, one.patience) for one in recipes] == [("none", None), ("weights", None), ("weights", 10)]


def test_tune_resumes_and_writes_a_method(trainer, crops, tmp_path):
    import optuna

    url, out = f"sqlite:///{tmp_path}/shared.db", tmp_path / "best.yaml"
    method = "arecanut+arch=cnn-8-16-32+tuned_layers=0"
    command = ("tune", crops, "--out", out, "--method", method, "--storage", url, "--set", "optimizer=sgd", *TINY)
    assert "best of 1 trials" in trainer(*command, "--trials", 1).stdout
    assert "best of 3 trials" in trainer(*command, "--trials", 3).stdout
    study = optuna.load_study(study_name="sorter", storage=url)
    assert len({trial.params["learning_rate"] for trial in study.trials}) == len(study.trials) == 3
    assert set(study.best_params) == {"dense_layers", "learning_rate", "dense_dropout"}
    assert method_named(str(out)).recipe().model_dump().items() >= (study.best_params | {"optimizer": "sgd"}).items()
    other = trainer(*command, "--seed", 1)
    assert other.exit_code == 2 and "Give a new --study" in other.stderr


def test_the_contact_sheet_has_a_different_row_for_each_augmentation(trainer, crops, tmp_path):
    assert trainer("augmentations", crops, "--out", tmp_path / "sheet.png").exit_code == 0
    rows = np.split(cv2.imread(str(tmp_path / "sheet.png"))[:, 130:], len(AUGMENTATIONS))
    assert len({row.tobytes() for row in rows}) == len(AUGMENTATIONS)


@pytest.mark.parametrize(
    ("arguments", "method", "message"),
    [
        (["compare", "--method", "pajuro"], None, "at least twice"),
        (["compare", "--method", "pajuro", "--model", "m"], None, "for comparing model files"),
        (["compare", "--model", "m", "--model", "n", "--seeds", 3], None, "for comparing methods"),
        (["tune", "--out", "best.yaml", "--storage", "search.db"], None, "Cannot open --storage"),
        (["tune", "--out", "best.tflite"], None, "ends in .yaml"),
        (["tune", "--out", "best.yaml"], {"search": {"batch": {"low": 0, "high": 8}}}, "batch: this should be greater"),
        (["tune", "--out", "best.yaml"], {"search": {"batch": {"low": 9, "high": 8}}}, "wrong at search.batch"),
        (["tune", "--out", "best.yaml"], {"search": {"batch": []}}, "wrong at search.batch"),
        (["fit", "--out", "m"], {"epochs": 3}, "wrong at epochs"),
        (["fit", "--out", "m"], {"settings": {"arch": ["compact"]}}, "no network"),
        (["fit", "--out", "m"], "text", "wrong at its top"),
    ],
)
def test_bad_methods_get_one_clear_error(trainer, crops, tmp_path, monkeypatch, arguments, method, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.yaml").write_text(yaml.safe_dump(method))
    result = trainer(*arguments, crops, *(["--method", "own.yaml"] if method else []))
    assert result.exit_code == 2 and message in result.stderr
