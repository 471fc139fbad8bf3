import csv

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inference.tiny_models import red_or_blue

from sorter.inference.tray import tray_in
from sorter.shipped import ROOT

RED, BLUE, DARK = (60, 70, 190), (200, 60, 30), (10, 11, 22)


def photographed(items, ground=(200, 200, 200), table=False, seed=0):
    """With shadows, noise and light that falls off. An item is its x, y, angle and colour."""
    picture = np.full((480, 640, 3), ground, np.float32)
    for x, y, angle, _ in items:
        cv2.ellipse(picture, ((x + 4, y + 4), (44, 28), angle), np.multiply(ground, 0.88).tolist(), cv2.FILLED)
    for x, y, angle, colour in items:
        cv2.ellipse(picture, ((x, y), (44, 28), angle), colour, cv2.FILLED)
    if table:
        cv2.rectangle(picture, (0, 0), (639, 479), (30, 60, 90), 30)
    y, x = np.mgrid[-1:1:480j, -1:1:640j]
    light = 1 - 0.12 * (x * x + y * y) + 0.05 * x
    noise = np.random.default_rng(seed).normal(0, 2, picture.shape)
    return (picture * light[..., None] + noise).clip(0, 255).astype(np.uint8)


@settings(max_examples=20)
@given(
    st.dictionaries(st.tuples(st.integers(1, 8), st.integers(1, 6)), st.integers(0, 179), min_size=2),
    st.sampled_from([(200, 200, 200), (245, 245, 245), (160, 110, 60), (110, 130, 110)]),
    st.booleans(),
)
def test_each_item_is_found_once_where_it_lies(angles, ground, table):
    items = [(70 * x, 70 * y, angle, (RED, DARK)[angle % 2]) for (x, y), angle in angles.items()]
    tray = tray_in(photographed(items, ground, table))
    assert all(item.is_whole for item in tray.items)
    found = sorted(tuple(np.round(np.divide(item.middle, 7)).astype(int)) for item in tray.items)
    assert found == sorted((10 * x, 10 * y) for x, y in angles)


def test_a_touching_pair_is_parted_and_one_that_runs_off_is_not_whole():
    places = [(100, 100), (300, 100), (200, 300), (242, 300), (635, 400)]
    tray = tray_in(photographed([(x, y, 0, RED) for x, y in places]))
    assert [item.is_whole for item in tray.items] == [True, True, True, True, False]


def test_one_item_with_crumbs_or_on_a_busy_ground_is_no_tray():
    one = photographed([(300, 200, 0, RED)])
    for x in (100, 200, 500):
        cv2.circle(one, (x, 400), 4, DARK, cv2.FILLED)
    busy = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8), (640, 480))
    assert tray_in(one) is None and tray_in(busy) is None


@pytest.mark.parametrize("kind", ["rule", "network"])
def test_classify_grades_each_item_on_a_tray(sorter, tmp_path, kind):
    if kind == "rule":
        options, labels = ["--model", ROOT / "config" / "pajuro-colours.yaml"], {RED: "good_state", DARK: "bad_state"}
    else:
        model = red_or_blue(0, 1).save(tmp_path / "m.tflite", **{"labels.txt": "red\nother"})
        options, labels = ["--model", model, "--input", "0..1", "--accept-from", 0.6], {RED: "red", BLUE: "other"}
    colours = [list(labels)[index] for index in (0, 1, 1, 0, 0)]
    items = [(100 * n + 100, 60 * n + 80, 30 * n, colour) for n, colour in enumerate(colours)]
    cv2.imwrite(str(tmp_path / "tray.png"), cv2.resize(photographed(items, (128, 135, 135)), None, fx=2, fy=2))
    assert sorter("classify", tmp_path / "tray.png", *options, "--csv", tmp_path / "a.csv").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["item"], row["label"], row["outcome"]) for row in rows] == [
        (str(number), labels[colour], "sorted") for number, colour in enumerate(colours, 1)
    ]
    places = [(640 * float(row["x_share"]), 480 * float(row["y_share"])) for row in rows]
    assert np.allclose(places, [item[:2] for item in items], atol=3)
