"""`sorter-train detector`, and the weights that it starts from."""

import os
import re
import shutil
import signal

import cv2
import numpy as np
import pytest
from train.drawing import write_crops

from sorter.inference.detector import Detector
from sorter.inference.model_file import read_model
from sorter_train import yolo_library
from sorter_train.detectors.boxed import boxed_data, staged
from sorter_train.detectors.training import Lesson, train

QUICK = ("--arch", "yolov5n", "--size", 96, "--batch", 8)


def test_a_detector_learns_and_the_appliance_finds_its_items(trainer, discs, tmp_path):
    before = sorted(discs.rglob("*"))
    result = trainer("detector", discs, "--out", tmp_path / "m.tflite", *QUICK, "--epochs", 70, "--weights", "none")
    assert result.exit_code == 0 and result.stdout.startswith("Wrote"), result.output
    assert sorted(discs.rglob("*")) == before
    assert float(re.search(r"held-out pictures.* mAP50 ([\d.]+),", result.stdout)[1]) > 0.9

    detector = Detector(read_model(tmp_path / "m.tflite"))
    assert detector.network.size == (96, 64) and 0.5 <= detector.card.accept_from <= 0.99
    picture = np.random.default_rng(1).integers(150, 200, (192, 384, 3), np.uint8)
    cv2.circle(picture, (70, 80), 44, (50, 50, 200), cv2.FILLED)
    cv2.circle(picture, (310, 110), 44, (30, 30, 30), cv2.FILLED)
    boxes = {box.label: box[:4] for box in detector.detect(picture, 0.35)[::-1]}
    assert boxes["good"] == pytest.approx((26, 36, 114, 124), abs=15)
    assert boxes["bad"] == pytest.approx((266, 66, 354, 154), abs=15)


def test_training_starts_from_given_weights_and_ctrl_c_keeps_the_last_epoch(library, weights, discs, tmp_path):
    file = weights("yolov5n")
    network, started_from = yolo_library.starting_network("yolov5n", "yolov5nu", file, "detect")
    given = next(network.model.parameters()).detach().flatten().clone()
    network.add_callback("on_train_epoch_start", lambda run: run.epoch == 1 and os.kill(os.getpid(), signal.SIGINT))
    data_yaml, _ = staged(boxed_data(discs, None, 0), tmp_path, 64)
    last, epochs = train(network, data_yaml, Lesson("yolov5n", file, 5, 64, 16, 7))
    trained = next(library.YOLO(last).model.parameters()).detach().flatten()
    assert (started_from, epochs) == ("yolov5n.pt", 1) and 0.99 < np.corrcoef(given, trained)[0, 1] < 1


def test_published_weights_are_fetched_and_their_absence_is_a_warning(library, weights, mocker):
    fetch = mocker.patch.object(library.utils.downloads, "attempt_download_asset", side_effect=ConnectionError)
    warning = mocker.patch.object(yolo_library, "log").warning
    assert yolo_library.starting_network("yolov5n", "yolov5nu", None, "detect")[1] is None
    assert "Cannot fetch yolov5nu.pt" in warning.call_args[0][0]

    published = weights("yolov5n")
    fetch.side_effect = lambda path: shutil.copy(published, path)
    assert yolo_library.starting_network("yolov5n", "yolov5nu", None, "detect")[1] == "yolov5nu.pt"
    assert fetch.call_args_list[0][0][0].name in library.utils.downloads.GITHUB_ASSETS_NAMES


def test_telemetry_and_self_installing_are_off(library):
    assert not (library.utils.ONLINE or library.utils.AUTOINSTALL or library.settings["sync"])
    assert library.utils.USER_CONFIG_DIR.is_relative_to(yolo_library.home())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--arch", "yolov5"), "Did you mean"),
        (("--size", 100), "multiple of 32"),
        (("--weights", "absent.pt"), "is not a .pt file"),
        (("--weights", "damaged.pt"), "Cannot read the weights"),
        (("--weights", "other.pt"), "is not a yolov5s network"),
        (("--good", "god"), "no label 'god'"),
        (("--out", "absent/m.tflite"), "no folder"),
    ],
)
def test_bad_options_are_refused_before_training(trainer, discs, weights, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "damaged.pt").write_text("not weights")
    if "other.pt" in options:
        shutil.copy(weights("yolov8n"), tmp_path / "other.pt")
    result = trainer("detector", discs, "--out", "m.tflite", "--weights", "none", *options)
    assert result.exit_code == 2 and message in result.stderr and not (tmp_path / "m.tflite").exists()


def test_crops_are_not_boxes(trainer, tmp_path):
    result = trainer("detector", write_crops(tmp_path, {"good": 5}), "--out", tmp_path / "m.tflite")
    assert result.exit_code == 2 and "no YOLO boxes" in result.stderr


def test_a_copied_picture_stays_on_one_side(discs, tmp_path):
    root = shutil.copytree(discs, tmp_path / "twice")
    for path in list(root.glob("*/*")):
        shutil.copy(path, path.with_stem(f"{path.stem}-copy"))
    data = boxed_data(root, None, 0)
    training, validation = ({one.path.stem.split("-")[0] for one in part} for part in (data.training, data.validation))
    assert len(training) > len(validation) > 4 and not training & validation


@pytest.mark.real_data
def test_a_roboflow_export_is_read_as_it_lies(library, real_data, tmp_path):
    data = boxed_data(real_data / "oil-palm-boxes", None, 0)
    data_yaml, _ = staged(data, tmp_path, 64)
    assert data.labels == ["Black FFB", "Red FFB"] and len(data.training) > len(data.validation) > 20
    assert len(list(data_yaml.parent.glob("labels/*/*.txt"))) == len(data.training) + len(data.validation)
