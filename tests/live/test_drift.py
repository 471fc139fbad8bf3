from itertools import islice

import cv2
import pytest
from lots.records import record

from sorter.camera.frame import Frame
from sorter.home import Home
from sorter.simulator.filming import Film
from sorter.simulator.scenes import Scene
from sorter.simulator.world import World
from sorter.supervision.drift import LOOKS, RECENT_ITEMS, Drift, forget_baselines

SCENE = Scene(seconds=7, first_item_s=-2, surface="stained")


@pytest.fixture(scope="module")
def pictures():
    return [frame.pixels for frame in islice(Film(World(SCENE)).frames(), 0, 2 * LOOKS * 11, 11)]


def signs_after(home, pictures, records=()):
    drift = Drift(home, SCENE.config(), "model")
    for item in records:
        drift.count(item)
    for picture in pictures:
        drift.look(Frame(picture, 0))
    return [(sign.name, sign.lane) if sign.lane else sign.name for sign in drift.signs]


@pytest.mark.parametrize(
    ("change", "signs"),
    [
        (lambda picture: picture, []),
        (lambda picture: cv2.convertScaleAbs(picture, alpha=0.88), []),
        (lambda picture: cv2.convertScaleAbs(picture, alpha=0.6), ["light_drift"]),
        (lambda picture: cv2.GaussianBlur(picture, (0, 0), 2.5), ["focus_drift"]),
    ],
)
def test_a_later_run_is_held_against_the_first_after_calibration(tmp_path, pictures, change, signs):
    home, later = Home(tmp_path / "sorter.yaml"), [change(picture) for picture in pictures[LOOKS:]]
    assert signs_after(home, pictures[:LOOKS]) == []
    assert signs_after(home, later) == signs
    forget_baselines(home)
    assert signs_after(home, later) == []


def test_an_odd_lane_and_a_rising_unsure_share(tmp_path, pictures):
    home, lanes = Home(tmp_path / "sorter.yaml"), ("small", "medium", "large")

    def feed(rejected_of_ten, outcome="sorted"):
        fates = [
            (lane, number % 10 < rejected)
            for number in range(RECENT_ITEMS)
            for lane, rejected in zip(lanes, rejected_of_ten, strict=True)
        ]
        return [record(lane=lane, bin="reject", outcome=outcome) if lost else record(lane=lane) for lane, lost in fates]

    assert signs_after(home, pictures[:1], feed((2, 3, 4))) == []
    assert signs_after(home, pictures[:1], feed((2, 7, 3))) == [("lane_rejecting", "medium")]
    assert signs_after(home, pictures[:1], feed((2, 2, 2), "unsure")) == ["unsure_rising"]
