import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sorter.vision.splitting import Size, split

SHADE = np.zeros((200, 500), np.uint8)
ovals = st.tuples(st.integers(20, 36), st.integers(11, 18))


def outline_of(*row, overlap_px=2):
    mask, x = SHADE.copy(), 10
    for half_length, half_width in row:
        cv2.ellipse(mask, (x + half_length, 100), (half_length, half_width), 0, 0, 360, 255, cv2.FILLED)
        x += 2 * half_length - overlap_px
    (outline,) = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return outline


@given(st.lists(ovals, min_size=1, max_size=5))
def test_a_row_of_touching_ovals_parts_into_its_members(row):
    parts, certain = split(outline_of(*row), SHADE, 2, Size())
    lengths = [cv2.boundingRect(part)[2] for part in sorted(parts, key=cv2.boundingRect)]
    assert certain and len(parts) == len(row)
    assert np.abs(np.subtract(lengths, [2 * half_length for half_length, _ in row])).max() <= 12


def test_a_peanut_in_its_shell_is_one_item():
    assert len(split(outline_of((26, 20), (26, 20), overlap_px=20), SHADE, 2, Size(40, 2800))[0]) == 1


def test_a_stalk_is_part_of_its_fruit():
    assert len(split(outline_of((35, 35), (30, 6)), SHADE, 2, Size())[0]) == 1
