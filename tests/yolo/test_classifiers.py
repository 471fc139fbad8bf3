"""The YOLO classifiers of `sorter-train fit`."""

import numpy as np
import pytest
from train.drawing import bean, write_crops

from sorter.inference.classifier import Classifier
from sorter.inference.model_file import read_model
from sorter_train.networks.architectures import builder
from sorter_train.networks.yolo_classifiers import CLASSIFIERS
from sorter_train.recipes import Recipe


@pytest.mark.parametrize("arch", CLASSIFIERS)
def test_in_keras_it_computes_what_ultralytics_does(library, weights, arch):
    import torch

    file = weights(f"{arch}-cls")
    ours, theirs = builder(Recipe(arch=arch, weights=file), 1000)(), library.YOLO(file).model.eval()
    head = theirs.model[-1].linear
    ours.layers[-1].set_weights([head.weight.detach().numpy().T, head.bias.detach().numpy()])
    rgb = np.random.default_rng(0).uniform(0, 255, (2, 96, 96, 3)).astype(np.float32)
    expected = theirs(torch.from_numpy(rgb).permute(0, 3, 1, 2) / 255)[1].detach().numpy()
    assert np.abs(ours([rgb]).numpy() - expected).max() < 0.01 * np.abs(expected[0] - expected[1]).max()


def test_fit_trains_and_exports_one_with_attention(trainer, tmp_path):
    crops, out = write_crops(tmp_path / "crops", {"good": 40, "bad": 40}), tmp_path / "m.tflite"
    quick = ("--size", 48, "--epochs", 20, "--batch", 8)  # batch normalisation needs over a hundred steps to settle
    result = trainer("fit", crops, "--out", out, "--arch", "yolo11n", "--weights", "none", *quick)
    assert result.exit_code == 0, result.output
    classifier, rng = Classifier(read_model(out)), np.random.default_rng(5)
    said = [classifier.card.labels[np.argmax(classifier.classify(bean(kind, rng)).logits)] for kind in ("good", "bad")]
    assert said == ["good", "bad"] and classifier.card.provenance["arch"] == "yolo11n", result.output


def test_a_detector_is_no_classifier(trainer, weights, tmp_path):
    crops = write_crops(tmp_path, {"good": 10, "bad": 10})
    result = trainer("fit", crops, "--out", tmp_path / "m.tflite", "--arch", "yolov8n", "--weights", weights("yolov8n"))
    assert result.exit_code == 2 and "is not a yolov8n-cls network" in result.stderr
