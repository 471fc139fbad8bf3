from itertools import islice

import cv2
import numpy as np
import pytest

from sorter.actuation.mock_pins import MockPins
from sorter.camera.frame import Frame
from sorter.clock import VirtualClock
from sorter.home import Home
from sorter.machine import Machine
from sorter.simulator.filming import Film
from sorter.simulator.scenes import Scene
from sorter.simulator.world import World
from sorter.supervision.drift import forget_baselines
from sorter.supervision.view import ViewKeeper
from sorter.vision.landmarks import SAMPLES, CameraPose
from sorter.vision.region import Region

SCENE = Scene(seconds=5, first_item_s=-2, surface="stained", tilt_degrees=6)


@pytest.fixture(scope="module")
def frames():
    return list(Film(World(SCENE)).frames())


def pose_after(frames, *changes):
    pose = CameraPose([Region(lane, SCENE.mm_per_pixel) for lane in SCENE.config().lanes])
    for frame in islice(frames, 0, 7 * SAMPLES, 7):
        pose.learn(frame)
    for change in changes:
        pose.check(Frame(change(frames[-1].pixels), 5))
    return pose


def slid(right, down=0):
    return lambda pixels: np.roll(pixels, (down, right), axis=(0, 1))


def with_a_hand(pixels):
    return cv2.circle(pixels.copy(), (300, 160), 90, (115, 145, 200), cv2.FILLED)


@pytest.mark.parametrize("change", [slid(0), slid(1, 1), lambda p: p // 2, lambda p: 0 * p, with_a_hand])
def test_light_a_hand_and_a_tremble_are_no_move(frames, change):
    pose = pose_after(frames, change)
    assert not pose.is_lost and max(map(abs, pose.shift_px)) <= 2


@pytest.mark.parametrize("change", [slid(40), slid(-25), slid(0, 30), lambda pixels: cv2.flip(pixels, 1)])
def test_a_knock_is_a_move_until_the_camera_is_put_back(frames, change):
    assert pose_after(frames, change).is_lost and not pose_after(frames, change, slid(0)).is_lost


def test_a_creep_is_followed_but_not_far(frames):
    pose = pose_after(frames, *map(slid, range(0, 25, 6)))
    assert not pose.is_lost and pose.shift_px == pytest.approx((24, 0), abs=2)
    assert pose_after(frames, *map(slid, range(0, 49, 6))).is_lost


def test_the_view_is_kept_from_run_to_run_until_the_next_calibration(frames, tmp_path, mocker):
    home = Home(tmp_path / "sorter.yaml")
    mocker.patch("threading.Thread.start", lambda thread: thread.run())

    def run(count, change=lambda pixels: pixels):
        machine = Machine(SCENE.config(), None, clock := VirtualClock(), MockPins(clock), [])
        keeper = ViewKeeper(home, machine)
        for frame in frames[:count]:
            machine.step(Frame(change(frame.pixels), frame.captured_s))
            keeper.tend()
        return machine.lanes[0]

    learnt = run(len(frames)).watcher.geometry.perspective
    assert learnt.lean > 0.03 and run(1).watcher.geometry.perspective.lean == pytest.approx(learnt.lean, abs=0.015)
    assert run(2).fault is None and run(2, slid(40)).fault == "camera_moved"
    forget_baselines(home)
    assert run(2, slid(40)).fault is None
