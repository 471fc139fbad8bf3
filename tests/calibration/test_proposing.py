"""What tells one belt from two, and from things that are no belt, on drawn films."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest

from sorter.calibration.proposing import Proposer
from sorter.camera.frame import Frame
from sorter.simulator.filming import Film
from sorter.simulator.scenes import named_scene
from sorter.simulator.world import World

WIDTH, HEIGHT, FRAMES, FPS = 320, 240, 120, 30
FRAME_GREY, BELT_GREY, SKIN = 70, 170, (110, 140, 200)
WIDE, TWO = [(40, 200)], [(30, 114), (126, 210)]


@dataclass(frozen=True)
class File:
    """Items, one behind another."""

    y: int
    step_px: float = 5
    pitch_px: int = 130
    start_px: int = 0
    half_size: tuple[int, int] = (14, 9)
    bgr: tuple[int, int, int] = (40, 50, 150)

    def __call__(self, picture, index):
        first = (self.start_px + self.step_px * index) % self.pitch_px - self.pitch_px
        for x in np.arange(first, WIDTH + self.pitch_px, self.pitch_px):
            cv2.ellipse(picture, (round(x), self.y), self.half_size, 0, 0, 360, self.bgr, cv2.FILLED)


def lanes_of(frames):
    proposer = Proposer()
    for frame in frames:
        proposer.see(frame)
    return proposer.lanes()


def lanes(belts, *painters):
    """Each belt is its top and bottom. A painter alters a picture in place, given its number."""
    rng, frames = np.random.default_rng(0), []
    noise = rng.normal(0, 2, (HEIGHT + 16, WIDTH, 3)).astype(np.int8)
    for index in range(FRAMES):
        picture = np.full((HEIGHT, WIDTH, 3), FRAME_GREY, np.uint8)
        for top, bottom in belts:
            picture[top:bottom] = BELT_GREY
        for paint in painters:
            paint(picture, index)
        frames.append(Frame(cv2.add(picture, noise[rng.integers(16) :][:HEIGHT], dtype=cv2.CV_8U), index / FPS))
    return lanes_of(frames)


def assert_on_belt(lane, belt, *files, leeway_px=0):
    roi, direction = lane
    assert belt[0] - leeway_px <= roi.y and roi.y + roi.height <= belt[1] + leeway_px
    for file in files:
        assert direction == ("right" if file.step_px > 0 else "left")
        assert roi.y <= file.y - file.half_size[1] and file.y + file.half_size[1] <= roi.y + roi.height
        assert roi.width >= 4 * file.half_size[0]


def holes(picture, index):
    for x in range(5 * index % 16 - 16, WIDTH, 16):
        cv2.rectangle(picture, (x, 114), (x + 10, 126), (20, 20, 20), cv2.FILLED)


def shadow(picture, _):
    picture[120:] = picture[120:] * 0.8


def one_lamp(picture, _):
    picture[:] = picture * np.linspace(1.2, 0.4, HEIGHT)[:, None, None]


def glare(picture, index):
    """It swells and fades where it is."""
    cv2.ellipse(picture, (200, 20), (round(70 + 65 * np.sin(index / 9)), 12), 0, 0, 360, (255,) * 3, cv2.FILLED)


def flicker(picture, index):
    rows = 1 + 0.3 * np.sin(np.arange(HEIGHT) / 20 + index / 3)
    picture[:] = picture * rows[:, None, None]


def text(picture, index):
    cv2.putText(picture, f"{index * 7919 % 1000} items {index}", (10, 230), 0, 0.7, (255, 255, 255), 2)


def reaching_hand(picture, index):
    if 30 <= index < 80:
        reach_px = round(190 * np.sin(np.pi * (index - 30) / 50))
        cv2.line(picture, (150, -20), (160, reach_px), SKIN, 36)


def passing_hand(picture, index):
    cv2.line(picture, (7 * index - 200, HEIGHT + 20), (7 * index - 200, 228), SKIN, 30)


def drift(picture, index):
    shift = np.float32([[1, 0, 12 * index / FRAMES], [0, 1, 4 * np.sin(index / 25)]])
    for x in range(20, WIDTH, 60):  # bolts, which make the drift show along the belt too
        cv2.circle(picture, (x, 12), 5, (230, 230, 230), cv2.FILLED)
    picture[:] = cv2.warpAffine(picture, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)


def blackout(picture, index):
    picture *= not 50 <= index < 65


DISTRACTIONS = [glare, flicker, text, reaching_hand, drift, blackout]


@pytest.mark.parametrize("surface", [(), (holes,), (shadow,), (one_lamp,)], ids=["plain", "holes", "shadow", "lamp"])
def test_two_files_on_one_wide_belt_are_one_lane(surface):
    files = File(70), File(170, start_px=50)
    (lane,) = lanes(WIDE, *files, *surface)
    assert_on_belt(lane, WIDE[0], *files)


def test_a_rail_parts_two_files_even_if_they_keep_step():
    files = File(72), File(168)
    for lane, belt, file in zip(lanes(TWO, *files), TWO, files, strict=True):
        assert_on_belt(lane, belt, file)


def test_a_rail_that_slants_parts_them_too():
    def turn(picture, _):
        turned = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 5, 1)
        picture[:] = cv2.warpAffine(picture, turned, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)

    upper, lower = (lane.roi for lane in lanes(TWO, File(72), File(168), turn))
    assert upper.y < 60 and 84 < upper.y + upper.height <= 120 <= lower.y < 156 and lower.y + lower.height > 180


@pytest.mark.parametrize("step_px", [-5, 8])
def test_belts_with_no_rail_between_are_told_apart_by_direction_or_speed(step_px):
    files = File(90), File(150, step_px)
    upper, lower = lanes(WIDE, *files)
    assert_on_belt(upper, (40, 120), files[0], leeway_px=2)
    assert_on_belt(lower, (120, 200), files[1], leeway_px=2)


def test_one_item_that_rolls_ahead_is_no_second_belt():
    files = File(70), File(170, step_px=8, pitch_px=1500, start_px=-200)
    (lane,) = lanes(WIDE, *files)
    assert_on_belt(lane, WIDE[0], *files)


@pytest.mark.parametrize("distraction", [*DISTRACTIONS, passing_hand])
def test_a_distraction_adds_no_lane_and_joins_none(distraction):
    files = File(72), File(168, start_px=40)
    for lane, belt, file in zip(lanes(TWO, *files, distraction), TWO, files, strict=True):
        assert_on_belt(lane, belt, file, leeway_px=4 * (distraction is drift))


@pytest.mark.parametrize("distraction", [*DISTRACTIONS, passing_hand])
def test_a_distraction_adds_no_lane_beside_a_single_item(distraction):
    (lane,) = lanes(WIDE, item := File(120, pitch_px=1000, start_px=-100), distraction)
    assert_on_belt(lane, WIDE[0], item, leeway_px=4 * (distraction is drift))


@pytest.mark.parametrize("distraction", DISTRACTIONS)
def test_a_distraction_alone_is_no_lane(distraction):
    assert lanes(TWO, distraction) == []


def test_a_reflection_in_the_side_wall_is_no_lane():
    (lane,) = lanes(WIDE, file := File(65), replace(file, y=18, bgr=(45, 55, 85)))
    assert_on_belt(lane, WIDE[0], file)


def test_paler_items_on_the_next_belt_are_no_reflection():
    files = File(72), File(168, start_px=30, bgr=(110, 120, 170))
    for lane, belt, file in zip(lanes(TWO, *files), TWO, files, strict=True):
        assert_on_belt(lane, belt, file)


def test_an_item_that_stands_before_a_wall_is_not_cut_in_two():
    def skirting(picture, _):
        picture[115:125] = 0

    (lane,) = lanes([(0, HEIGHT)], file := File(120, half_size=(18, 30)), skirting)
    assert_on_belt(lane, (0, HEIGHT), file)


def test_a_long_item_gets_a_region_twice_its_length():
    (lane,) = lanes(WIDE, file := File(120, pitch_px=400, half_size=(65, 30)))
    assert_on_belt(lane, WIDE[0], file)


def test_a_region_stops_short_of_the_belts_end():
    def end(picture, _):
        picture[:, :90] = FRAME_GREY

    (lane,) = lanes(WIDE, end, file := File(120, step_px=-5))
    assert_on_belt(lane, WIDE[0], file)
    assert lane.roi.x >= 90


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_few_still_frames_give_nothing(count):
    assert lanes_of(Frame(np.zeros((16, 16, 3), np.uint8), index / FPS) for index in range(count)) == []


@pytest.mark.parametrize("name", ["paper", "fast", "flood", "speeds", "ribbed", "dark", "abreast", "bands-100"])
def test_the_simulators_three_belts_are_three_lanes(name):
    scene = named_scene(name, seconds=6 if name in ("paper", "speeds") else 3, first_item_s=0.1)
    for (roi, direction), own in zip(lanes_of(Film(World(scene)).frames()), scene.config().lanes, strict=True):
        assert direction == own.direction
        assert own.roi.y - 3 <= roi.y < own.roi.y + 45
        assert own.roi.y + own.roi.height - 45 < roi.y + roi.height <= own.roi.y + own.roi.height + 3
