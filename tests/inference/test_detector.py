import csv
import json

import numpy as np
import pytest
import yaml
from inference.tiny_models import fixed_output

from sorter.camera.video import Video
from sorter.config.schema import ModelDetails
from sorter.errors import InputError
from sorter.inference.detector import Detector
from sorter.inference.model_file import read_model

CELLS = 84  # at 64 pixels
NAMES = {"0": "good", "1": "bad"}
# Middle, size and class scores: an item, a fainter box on the same item, another item, and noise.
FOUND = np.array(
    [
        (0.5, 0.5, 0.25, 0.125, 0.9, 0),
        (0.51, 0.5, 0.25, 0.125, 0.7, 0),
        (0.25, 0.375, 0.125, 0.125, 0, 0.6),
        (0.8, 0.6, 0.1, 0.1, 0.2, 0),
    ]
)


def padded(rows, count):
    return np.vstack([rows, np.zeros((count - len(rows), rows.shape[1]))])


def nms_free(scale):
    corners = np.hstack([FOUND[:, :2] - FOUND[:, 2:4] / 2, FOUND[:, :2] + FOUND[:, 2:4] / 2]) * scale
    return padded(np.column_stack([corners, FOUND[:, 4:].max(1), FOUND[:, 4:].argmax(1)])[[0, 2, 3]], 20)


def detector(tmp_path, graph, metadata=None, **details):
    inside = (
        {"metadata.json": json.dumps({"task": "detect", "names": NAMES} | metadata)} if metadata is not None else {}
    )
    return Detector(read_model(graph.save(tmp_path / "m.tflite", **inside), ModelDetails(labels=NAMES, **details)))


@pytest.mark.parametrize(
    ("values", "options", "metadata", "details"),
    [
        (padded(FOUND, CELLS).T, {}, {}, {}),
        (padded(FOUND, CELLS).T, {"channels_first": True}, None, {}),
        (padded(FOUND, CELLS).T, {"quantization": (1 / 255, -128)}, {}, {}),
        (padded(FOUND, CELLS), {}, None, {"output": "yolov8"}),
        (padded(np.insert(FOUND, 4, 1, axis=1), 3 * CELLS), {}, None, {}),
        (nms_free(1), {}, {"end2end": True}, {}),
        (nms_free(64), {"channels_first": True}, None, {"output": "nms-free"}),
    ],
)
def test_every_layout_gives_the_same_boxes(tmp_path, values, options, metadata, details):
    found = detector(tmp_path, fixed_output(values, **options), metadata, **details).detect(
        np.zeros((320, 640, 3), np.uint8), 0.35
    )
    assert [box.label for box in found] == ["good", "bad"]
    assert np.array([box[:4] for box in found]) == pytest.approx(
        np.array([(240, 120, 400, 200), (120, 40, 200, 120)]), abs=3
    )
    assert [box.confidence for box in found] == pytest.approx([0.9, 0.6], abs=0.01)


def test_a_faint_box_far_beyond_the_picture_does_not_turn_shares_into_pixels(tmp_path):
    values = padded(np.vstack([FOUND, (0.9, 0.5, 4, 4, 0.01, 0)]), CELLS).T
    surest = detector(tmp_path, fixed_output(values), {}).detect(np.zeros((320, 640, 3), np.uint8), 0.001)[0]
    assert surest[:4] == pytest.approx((240, 120, 400, 200), abs=3)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda: fixed_output(nms_free(1)), "layout of its output.*nms-free"),
        (lambda: fixed_output(padded(FOUND, 3 * CELLS)), "layout of its output"),
        (lambda: fixed_output(padded(FOUND, CELLS).T, quantization=(1.13, -128)), "steps of 1.13"),
    ],
)
def test_an_ambiguous_or_useless_output_is_refused(tmp_path, graph, message):
    with pytest.raises(InputError, match=message):
        detector(tmp_path, graph())


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "frame", "label", "confidence", "middle"),
    [
        ("yolov5n-int8", 17, "47", 0.70, (247, 173)),
        ("yolov5n-int8", 98, "49", 0.73, (146, 168)),
        ("yolov8n_int8", 98, "orange", 0.82, (144, 172)),
        ("yolov8n_full_integer_quant", 98, "orange", 0.75, (144, 172)),
    ],
)
def test_real_files_find_the_fruit(real_data, name, frame, label, confidence, middle):
    picture = list(Video(real_data / "belt-videos" / "produce.gif").frames())[frame].pixels
    boxes = Detector(read_model(real_data / "models" / f"{name}.tflite")).detect(picture, 0.35)
    box = next(box for box in boxes if box.label == label)
    assert box.confidence == pytest.approx(confidence, abs=0.02)
    assert ((box.left + box.right) / 2, (box.top + box.bottom) / 2) == pytest.approx(middle, abs=3)


@pytest.mark.real_data
def test_a_real_detector_sorts_real_fruit(real_data, sorter, tmp_path):
    settings = yaml.safe_load((real_data / "belt-videos" / "produce.yaml").read_text())
    settings["camera"]["source"] = str(real_data / "belt-videos" / "produce.gif")
    settings |= {"routes": {"apple": "accept", "orange": "accept"}, "confidence": {"accept_from": 0.5}}
    settings["model_details"] = {"labels": {47: "apple", 49: "orange"}}
    (tmp_path / "sorter.yaml").write_text(yaml.safe_dump(settings))
    options = ("--model", real_data / "models" / "yolov5n-int8.tflite", "--items", tmp_path / "items.csv")
    assert sorter("run", "--config", tmp_path / "sorter.yaml", *options).exit_code == 0
    rows = list(csv.DictReader((tmp_path / "items.csv").read_text().splitlines()))
    assert [row["bin"] for row in rows] == ["accept", "reject", "reject", "reject"]
    # The film ends before the orange reaches the flap.
    assert [(row["label"], row["outcome"]) for row in rows[::3]] == [("apple", "sorted"), ("orange", "unfinished")]
