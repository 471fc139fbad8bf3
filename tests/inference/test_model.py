import io
import json
import zipfile

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.errors import InputError
from sorter.inference.classifier import Classifier
from sorter.inference.likeness import looks_of
from sorter.inference.model_file import CARD_NAME, read_model, unpacked
from sorter.shipped import DEMO_MODEL
from sorter.vision.crop import BACKDROP, Cutout, network_input

Colours = st.tuples(*[st.integers(0, 255)] * 3)


def oval(colour, belt=(0, 0, 0), length_px=60, mm_per_pixel=0.7):
    side = length_px + 8
    mask = cv2.ellipse(np.zeros((side, side), np.uint8), ((side / 2,) * 2, (length_px, length_px / 2), 0), 255, -1)
    shading = np.linspace(0.8, 1, side)[:, None, None]
    return Cutout(np.where(mask[..., None], shading * colour, belt).astype(np.uint8), mask, mm_per_pixel)


def with_card(**changes):
    model = read_model(DEMO_MODEL)
    file = io.BytesIO(model.content[: model.content.rindex(b"PK\x03\x04")])
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(CARD_NAME, json.dumps(model.card.model_dump() | changes))
    return file.getvalue()


@given(Colours, Colours, st.integers(10, 300))
def test_the_belt_never_reaches_the_network_or_the_stranger_check(colour, belt, length_px):
    one, other = oval(colour, belt, length_px), oval(colour, (0, 0, 0), length_px)
    assert np.array_equal(network_input(one, (96, 96), 60), network_input(other, (96, 96), 60))
    assert looks_of(one) == looks_of(other)


@given(st.integers(30, 600))
def test_an_item_looks_the_same_through_any_camera(length_px):
    cutout = oval((50, 60, 190), length_px=length_px, mm_per_pixel=30 / length_px)
    covered = (network_input(cutout, (96, 96), 60) != BACKDROP).any(axis=(0, 2))
    assert covered.sum() == pytest.approx(48, abs=2)
    assert looks_of(cutout) == pytest.approx(looks_of(oval((50, 60, 190))), abs=0.06)


@given(st.integers(1, 900), st.integers(1, 900))
def test_a_photograph_of_any_shape_can_be_judged(judge, height, width):
    scores = judge.model.classify(Cutout(np.full((height, width, 3), 90, np.uint8)))
    assert np.isfinite(scores.logits).all() and not scores.familiar


def test_the_demo_model_is_the_papers_network_and_knows_strangers(judge):
    classifier = judge.model
    assert (classifier.card.provenance["arch"], classifier.card.provenance["precision"]) == ("pajuro", "int8")
    colours = {"ripe": (60, 68, 195), "stone": (95, 95, 95), "leaf": (40, 140, 60), "maize": (40, 170, 220)}
    assert [name for name, colour in colours.items() if classifier.classify(oval(colour)).familiar] == ["ripe"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "empty"),
        (lambda: b"labels: [a, b]", "not a .tflite"),
        (lambda: DEMO_MODEL.read_bytes()[:5000], "cut off"),
        (lambda: with_card(format=99), "Update sorter"),
        (lambda: with_card(temperature=0), "temperature"),
        (lambda: with_card(offsets=[0]), "one entry for each label"),
        (lambda: with_card(labels=["a", "a"]), "repeated"),
        (lambda: with_card(labels=["a", "b", "c"], offsets=None, likeness=None), "2 outputs for 3 labels"),
    ],
)
def test_a_broken_model_is_named_with_the_cause(content, message):
    with pytest.raises(InputError, match=f"m.tflite.*{message}"):
        Classifier(unpacked("m.tflite", content()))
