import cv2
import numpy as np
import pytest

from sorter.camera.frame import Frame
from sorter.config.schema import LaneConfig
from sorter.vision.finding import Blob, Finder
from sorter.vision.measuring import examine
from sorter.vision.region import Region
from sorter.vision.splitting import Size

ROI = {"x": 0, "y": 0, "width": 400, "height": 140}
SERVO = {"pin": 12, "bins": {"accept": 0, "reject": 45}}


def examined(blob, *ellipses):
    lane = LaneConfig(name="one", roi=ROI, direction="right", gate_distance_mm=100, servo=SERVO)
    region, picture = Region(lane, 1.0), np.full((140, 400, 3), 180, np.uint8)
    finder = Finder(region)
    finder.find(Frame(picture.copy(), 0), 0)
    for middle, radii in ellipses:
        cv2.ellipse(picture, middle, radii, 0, 0, 360, (60, 60, 160), cv2.FILLED)
    return examine(Frame(picture, 0.1), region, finder.background, blob, Size())


@pytest.mark.parametrize("blob", [Blob(180, 64, 188, 76), Blob(208, 64, 220, 76), Blob(192, 60, 208, 68)])
def test_an_item_of_which_only_a_part_stood_out_is_outlined_whole(blob):
    (piece,) = examined(blob, ((200, 70), (20, 10)))
    assert piece.length_mm == pytest.approx(41, abs=2) and piece.width_mm == pytest.approx(21, abs=2)
    assert not piece.doubtful


def test_widening_the_picture_leaves_a_neighbour_to_its_own_blob():
    (piece,) = examined(Blob(208, 64, 220, 76), ((200, 70), (20, 10)), ((240, 70), (12, 8)))
    assert piece.nose < 225


def test_what_runs_on_past_the_widest_picture_is_in_doubt():
    (piece,) = examined(Blob(196, 64, 204, 76), ((200, 70), (150, 10)))
    assert piece.doubtful
