"""Detectors, second models and sizes, from the frame to where each bean lands."""

from collections import Counter
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from sorter.actuation.mock_pins import MockPins
from sorter.clock import VirtualClock
from sorter.config.schema import Config
from sorter.inference.classifier import Scores
from sorter.inference.detector import Box, Detector
from sorter.inference.model_file import ModelCard
from sorter.machine import Machine
from sorter.shipped import ROOT
from sorter.simulator.filming import Film
from sorter.simulator.scenes import BAD, GOOD, Scene
from sorter.simulator.scoring import Referee
from sorter.simulator.world import World
from sorter.sorting.gate import Gate
from sorter.sorting.judge import Judge

CARD = ModelCard(labels=[GOOD, BAD], accept_from=0.8)
SCENE = Scene(seconds=7, seed=5)


class ColourDetector(Detector):
    """Stands in for a YOLO network: boxes what is red, and what is dark."""

    def __init__(self, extra=()):
        self.card, self._extra = CARD, list(extra)

    def detect(self, bgr, least_confidence):
        blue, green, red = (channel.astype(np.int16) for channel in cv2.split(bgr))
        mask = (red > blue + 35) | ((green < 52) & (red >= blue))
        mask = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
        boxes = []
        for x, y, width, height, area in cv2.connectedComponentsWithStats(mask)[2][1:].tolist():
            if area > 120:
                label = GOOD if red[y + height // 2, x + width // 4 : x + width * 3 // 4].mean() > 120 else BAD
                boxes.append(Box(x, y, x + width, y + height, label, 0.9))
        return boxes + self._extra


class Waverer:
    """Never sure, or only of every other item."""

    card = CARD

    def __init__(self, expert=None):
        self._expert, self.calls = expert, 0

    def classify(self, cutout):
        self.calls += 1
        return self._expert.classify(cutout) if self._expert and self.calls % 2 else Scores([0.1, 0.0])


@cache
def filmed(scene):
    world = World(scene)
    return world, list(Film(world).frames())


def judging(model, fallback=None):
    config = SCENE.config()
    return Judge(model, Gate(model.card, config.confidence, config.routes), ROOT, fallback)


def run(judge, scene=SCENE, latency_s=0.0, config=None):
    (world, frames), clock, records = filmed(scene), VirtualClock(), []
    referee = Referee(world)
    pins, listeners = MockPins(clock, [referee.note_pulse]), [referee.note_item, records.append]
    with Machine(config or scene.config(), judge, clock, pins, listeners, latency_s) as machine:
        machine.run(iter(frames))
    return referee.score(), records


def assert_flawless(score):
    assert (score.bad_accepted, score.missed, score.invented) == (0, 0, 0)
    assert score.good_accepted == score.good > 10


@pytest.mark.parametrize(("direction", "latency_s"), [("right", 0), ("up", 0.25), ("left", 0.4), ("down", 0.25)])
def test_the_odometer_carries_a_slow_detectors_boxes_forward(direction, latency_s):
    assert_flawless(run(judging(ColourDetector()), replace(SCENE, direction=direction), latency_s)[0])


def test_a_detector_too_slow_for_the_belt_leaves_items_late_in_reject():
    score, records = run(judging(ColourDetector()), latency_s=2.5)
    assert (score.bad_accepted, score.good_accepted) == (0, 0)
    assert {record.outcome for record in records} == {"late"}


def test_a_box_that_stays_on_the_machine_is_no_item():
    assert_flawless(run(judging(ColourDetector([Box(440, 20, 500, 45, BAD, 0.6)])), latency_s=0.2)[0])


def test_what_only_the_detector_sees_is_counted_and_sorted():
    settings = SCENE.settings()
    settings["lanes"] = [lane | {"smallest_item_mm": 34} for lane in settings["lanes"]]
    config = Config.model_validate(settings)
    assert run(None, config=config)[0].missed > 3
    score = run(judging(ColourDetector()), config=config)[0]
    assert score.bad_accepted == 0 and score.missed < run(None, config=config)[0].missed


@pytest.mark.parametrize("second", ["classifier", "detector"])
def test_a_second_model_settles_what_the_first_is_unsure_of(judge, second):
    fallback = judge if second == "classifier" else judging(ColourDetector())
    assert_flawless(run(judging(Waverer(), fallback), latency_s=0.1)[0])


def test_the_second_model_hears_of_unsure_items_only(judge):
    first, second = Waverer(judge.model), Waverer()
    records = run(judging(first, judging(second)))[1]
    outcomes = Counter(record.outcome for record in records)
    assert second.calls == outcomes["unsure"] == len(records) // 2


def test_a_second_opinion_that_comes_too_late_opens_nothing(judge):
    score, records = run(judging(Waverer(), judge), latency_s=2)
    assert (score.bad_accepted, score.good_accepted) == (0, 0)
    assert {record.outcome for record in records} == {"late"}


def test_a_new_threshold_reaches_the_second_model_too(judge):
    stricter = Config.model_validate(SCENE.settings() | {"confidence": {"accept_from": 0.999}})
    assert judging(Waverer(), judge).with_gate(stricter).fallback.gate.accept_from == 0.999


def test_routes_may_use_size(judge):
    settings = SCENE.settings() | {"routes": {GOOD: "accept", f"{GOOD}/small": "reject", f"{BAD}/large": "accept"}}
    config = Config.model_validate(settings)
    records = run(judge.with_gate(config), config=config)[1]
    assert sum(record.size == record.lane for record in records) > 0.8 * len(records)
    accepted = {(record.label, record.size) for record in records if record.bin == "accept"}
    assert accepted == {(GOOD, "medium"), (GOOD, "large"), (BAD, "large")}


def test_the_colour_rule_sorts_simulated_pajuro():
    score = run(Judge.from_file(ROOT / "config" / "pajuro-colours.yaml", SCENE.config()))[0]
    assert score.bad_accepted == 0 and score.good_accepted >= 0.9 * score.good
