"""Pretrained networks. Only MobileNetV2 runs by default; SORTER_BACKBONES names a folder and adds the others.

A backbone whose ARCH.safetensors is in that folder takes those weights; the rest are downloaded.
"""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from train.drawing import write_crops

from sorter.inference.model_file import read_model
from sorter.vision.crop import Cutout, network_input
from sorter_train.methods import method_named
from sorter_train.networks.architectures import ARCHITECTURES, builder
from sorter_train.networks.pretrained import Backbone

FOLDER = os.environ.get("SORTER_BACKBONES")
BACKBONES = [name for name, one in ARCHITECTURES.items() if type(one.body) is Backbone]
IMAGENET_ORANGE = 950


@pytest.mark.parametrize("arch", BACKBONES if FOLDER else ["mobilenetv2"])
def test_a_backbone_is_tuned_exported_and_run_by_the_appliance(trainer, tmp_path, arch):
    own = Path(FOLDER or tmp_path, f"{arch}.safetensors")
    method = f"arecanut+arch={arch}+folds=null+dense_layers=1+learning_rate=0.001+tuned_layers=2+batch=8"
    options = ["--method", method, "--epochs", 2, "--size", 75, *(["--weights", own] if own.exists() else [])]
    result = trainer("fit", write_crops(tmp_path / "crops", {"good": 20, "bad": 20}), "--out", tmp_path / "m", *options)
    assert result.exit_code == 0, result.output
    rates = [epoch["learning_rate"] for epoch in read_model(tmp_path / "m").card.provenance["history"]]
    assert rates == [0.001, 0.001, 0.0001, 0.0001]

    new = write_crops(tmp_path / "new", {"good": 10, "bad": 10}, seed=1)
    command = [sys.executable, "-c", "from sorter.cli import app; app()", "classify", new, "--model", tmp_path / "m"]
    subprocess.run([*command, "--csv", tmp_path / "grades.csv"], check=True, capture_output=True)
    rows = list(csv.DictReader((tmp_path / "grades.csv").read_text().splitlines()))
    right = sum(Path(row["file"]).parent.name == row["label"] for row in rows)
    print(f"{result.stdout.splitlines()[0]} Right: {right} of 20.")
    assert len(rows) == 20 and (right >= 18 or own.exists())  # weights from the folder may be random


@pytest.mark.real_data
def test_mobilenet_with_its_own_head_knows_an_orange(real_data):
    with Image.open(real_data / "belt-videos" / "produce.gif") as film:
        film.seek(98)
        bgr = np.array(film.convert("RGB").crop((76, 98, 216, 238)))[..., ::-1].copy()
    network = builder(method_named("arch=mobilenetv2+side_px=192").recipe(), 1000)()
    weights = ARCHITECTURES["mobilenetv2"].body.load(None)
    network.layers[-1].set_weights([weights["classifier.weight"].T, weights["classifier.bias"]])
    logits = network([network_input(Cutout(bgr), (192, 192), None)[None].astype(np.float32)])[0]
    assert IMAGENET_ORANGE in np.argsort(logits)[-5:]


def test_fine_tuning_changes_the_last_layers_and_no_others(crops):
    from sorter_train.data.dataset import opened_data
    from sorter_train.data.splitting import split
    from sorter_train.learning.feeding import Feed
    from sorter_train.learning.training import train

    recipe = method_named("arecanut:mobilenetv2+tuned_layers=3+epochs=1+side_px=32+patience=null").recipe()
    network = builder(recipe, 2)()
    kernels = [layer.kernel for layer in network.layers if hasattr(layer, "kernel_size")]
    before = [kernel.numpy() for kernel in kernels]
    with opened_data(crops, 56) as data:
        train(lambda: network, Feed(data.store, ["bad", "good"], recipe, None), split(data.examples, 0), 0, bool)
    changed = [not np.array_equal(kernel.numpy(), old) for kernel, old in zip(kernels, before, strict=True)]
    assert changed == [False] * 49 + [True] * 3


def test_another_networks_weights_are_refused(trainer, crops, tmp_path):
    from safetensors.numpy import save_file

    save_file({"conv_stem.weight": np.zeros((32, 3, 3, 3), np.float32)}, tmp_path / "w")
    result = trainer("fit", crops, "--out", tmp_path / "m", "--arch", "resnet50", "--weights", tmp_path / "w")
    assert result.exit_code == 2 and "is not the model.safetensors of timm/resnet50" in result.stderr
