import numpy as np
import pytest
from vision.belts import HEIGHT, WIDTH, picture, region

from sorter.camera.frame import Frame
from sorter.vision.segmenter import Segmenter

OVAL = ((200, 70), (20, 10))


def blobs_after(pictures, step_px=10):
    segmenter = Segmenter(region())
    for number, pixels in enumerate(pictures):
        look = segmenter.look(Frame(pixels, number / 10), number / 10)
        segmenter.learn(look, step_px * number)
    return [blob[:4] for blob in look.blobs]


def bare(count=12, **how):
    return [picture(number, **how) for number in range(count)]


def test_uneven_light_is_part_of_the_bare_belt():
    light = np.linspace(0.35, 1.2, WIDTH)[None, :, None] * np.linspace(0.7, 1, HEIGHT)[:, None, None]
    assert blobs_after(bare(light=light)) == []
    assert len(blobs_after([*bare(light=light), picture(0, OVAL, light=light)])) == 1


@pytest.mark.parametrize("light", [0.5, 1.35])
def test_a_leap_in_exposure_hides_nothing_and_shows_nothing(light):
    assert blobs_after([*bare(), picture(0, OVAL, light=light)]) == blobs_after([*bare(), picture(0, OVAL)])


def test_a_sheet_that_covers_the_lane_is_not_taken_for_the_belt():
    sheets = [picture(number, ((0, 70), (100 * number, 900), (90, 90, 90))) for number in range(1, 6)]
    ((tail, _, nose, _),) = blobs_after([*bare(), *sheets], step_px=0)
    assert (tail, nose) == (0, region().columns)


def test_an_item_in_the_first_frame_leaves_no_ghost():
    assert blobs_after([picture(0, OVAL), picture(1)]) == []


def test_what_stays_put_is_scenery_only_while_the_belt_moves():
    stuck = [*bare(), *(picture(number, OVAL) for number in range(12))]
    assert blobs_after(stuck) == [] and len(blobs_after(stuck, step_px=0)) == 1


@pytest.mark.parametrize(("radii", "level", "found"), [((25, 20), 205, 1), ((6, 5), 205, 0), ((25, 20), 155, 0)])
def test_a_pale_thing_stands_out_if_it_is_broad_and_no_stain(radii, level, found):
    assert len(blobs_after([*bare(), picture(0, ((200, 70), radii, (level,) * 3))])) == found


def test_only_a_frame_of_a_recording_can_be_a_repeat():
    segmenter, first = Segmenter(region()), Frame(picture(0, OVAL), 0)
    segmenter.look(first, 0)
    assert segmenter.is_repeat(Frame(first.pixels, 1), first)
    assert not segmenter.is_repeat(Frame(first.pixels, 1, is_fresh=True), first)
    assert not segmenter.is_repeat(Frame(picture(1, OVAL), 1), first)
