import pytest
from vision.belts import picture, region

from sorter.camera.frame import Frame
from sorter.vision.geometry import Geometry
from sorter.vision.measuring import examine
from sorter.vision.segmenter import Blob, Segmenter
from sorter.vision.splitting import Size


def examined(cells, *ovals):
    lane = region()
    segmenter, frame = Segmenter(lane), Frame(picture(1, *ovals), 0.1)
    segmenter.look(Frame(picture(0), 0), 0)
    look = segmenter.look(frame, 0.1)
    blob = Blob(*(edge // lane.cell_px for edge in cells), None) if cells else look.blobs[0]
    return examine(frame, lane, Geometry(lane), segmenter.background, look, blob, Size())


@pytest.mark.parametrize("part", [(180, 64, 188, 76), (208, 64, 220, 76), (192, 60, 208, 68)])
def test_an_item_of_which_only_a_part_was_given_is_outlined_whole(part):
    (piece,) = examined(part, ((200, 70), (20, 10)))
    assert piece.length_mm == pytest.approx(41, abs=2) and piece.width_mm == pytest.approx(21, abs=2)
    assert piece.is_clear


def test_widening_the_picture_leaves_a_neighbour_to_its_own_blob():
    (piece,) = examined((208, 64, 220, 76), ((200, 70), (20, 10)), ((240, 70), (12, 8)))
    assert piece.nose < 225


@pytest.mark.parametrize(("middle", "flaw"), [((5, 70), "at_entry"), ((395, 70), "at_exit"), ((200, 1), "overhangs")])
def test_what_runs_out_of_the_region_is_not_clear(middle, flaw):
    (piece,) = examined(None, (middle, (20, 10)))
    assert getattr(piece, flaw) and not piece.is_clear


def test_a_small_faint_thing_is_a_mark():
    (piece,) = examined(None, ((200, 70), (7, 6), (120, 120, 120)))
    assert piece.is_mark
