import cv2
import numpy as np
import pytest

from sorter.camera.frame import Frame
from sorter.simulator.scenes import Scene
from sorter.vision.region import Region

UPRIGHT = cv2.resize(np.random.default_rng(0).integers(60, 200, (12, 16, 3), dtype=np.uint8), (640, 480))


def seen(direction):
    scene = Scene(direction=direction)
    region = Region(scene.config().lanes[1], scene.mm_per_pixel)
    return region, Frame(np.ascontiguousarray(np.rot90(UPRIGHT, scene.quarter_turns)), 0)


def views(region, frame):
    return region.cells(frame), region.patch(frame, 11, 7, 60, 38)


@pytest.mark.parametrize("direction", ["left", "up", "down"])
def test_a_lane_looks_the_same_whichever_way_it_runs(direction):
    (region, frame), (upright, upright_frame) = seen(direction), seen("right")
    for turned, straight in zip(views(region, frame), views(upright, upright_frame), strict=True):
        assert np.array_equal(turned, straight)


@pytest.mark.parametrize("direction", ["right", "left", "up", "down"])
def test_raw_yuyv_gives_the_colours_of_the_converted_frame(direction):
    region, frame = seen(direction)
    raw = Frame(cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2YUV_YUYV), 0)
    for from_raw, converted in zip(views(region, raw), views(region, Frame(raw.whole_bgr(), 0)), strict=True):
        assert cv2.absdiff(from_raw, converted).max() <= 6  # cells are made of whole pairs
