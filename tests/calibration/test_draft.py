from pathlib import Path

import pytest

from sorter.calibration.draft import Draft
from sorter.calibration.proposing import Proposal
from sorter.config.loading import load_config
from sorter.config.schema import Roi
from sorter.errors import InputError
from sorter.home import Home
from sorter.shipped import PAPER_CONFIG


@pytest.fixture
def home(tmp_path):
    (tmp_path / "sorter.yaml").write_text(PAPER_CONFIG.read_text())
    return Home(tmp_path / "sorter.yaml")


def belt(y, height=80):
    return Proposal(Roi(x=100, y=y, width=400, height=height), "right")


def edit(home, old, new):
    home.config.write_text(home.config.read_text().replace(old, new))


def test_a_found_belt_keeps_its_own_servo_when_a_neighbour_is_idle(home):
    draft = Draft(home)
    assert draft.set_lanes([belt(360), belt(200)]) == ["large", "medium"]
    assert [(lane.roi.y, lane.servo.pin) for lane in draft.config.lanes] == [(10, 12), (200, 13), (360, 18)]
    assert draft.unmeasured_lanes == []


def test_two_belts_in_one_region_get_neither_its_servo(home):
    draft = Draft(home)
    assert draft.set_lanes([belt(10, 60), belt(85, 60)]) == draft.unmeasured_lanes == ["belt1", "belt2"]


def test_guesses_are_remembered_until_they_are_measured(tmp_path):
    draft = Draft(home := Home(tmp_path / "new.yaml"), Path("simulator"))
    draft.note_size((640, 480), 30)
    draft.set_lanes([belt(10), belt(200)])
    draft.measure_gate(0, 100)
    draft.save()
    assert (Draft(home).scale_is_guessed, Draft(home).unmeasured_lanes) == (True, ["belt2"])
    edit(home, "mm_per_pixel: 0.75", "mm_per_pixel: 0.8")
    assert not Draft(home).scale_is_guessed


def test_a_region_past_the_gate_or_another_picture_size_unsettles_what_was_measured(home):
    draft = Draft(home)
    draft.move_lane(0, {"x": 0, "y": 10, "width": 100, "height": 140})
    draft.measure_gate(0, 45)
    assert draft.unmeasured_lanes == []
    draft.move_lane(0, {"x": 0, "y": 10, "width": 215, "height": 140})
    assert draft.unmeasured_lanes == ["small"]
    draft.edit({"camera": {"size": [320, 240]}})
    assert draft.scale_is_guessed and draft.config.lanes[2].roi == Roi(x=60, y=165, width=200, height=70)


def test_a_stand_in_source_does_not_replace_the_camera(home):
    draft = Draft(home, Path("simulator"))
    draft.save()
    assert (draft.camera.source, load_config(home.config).config.camera.source) == (
        Path("simulator"),
        Path("/dev/video0"),
    )


def test_one_mistake_costs_only_its_own_line(home):
    edit(home, "fps: 30", "fps: 29,97")
    edit(home, "# relay_pin", "relay_pin")
    draft = Draft(home)
    assert "line 7" in draft.problem and draft.problem.endswith("leaves out: camera.fps.")
    draft.save()
    config = load_config(home.config).config
    assert (len(config.lanes), config.hardware.relay_pin, config.model.name) == (3, 17, "pajuro-demo.tflite")
    assert "lay a ruler" in home.config.read_text()


@pytest.mark.parametrize(
    "text", ["lanes: 3\ncamera: x\nroutes: [a]\nproducts: 1\nhardware: b", "lanes: [1, {name: []}]", "- a", "\0"]
)
def test_any_wreck_gives_a_walk_that_says_so(home, text):
    home.config.write_text(text)
    assert Draft(home).problem and Draft(home).settings["lanes"] == []


def test_edits_to_the_file_during_the_walk_are_kept_or_refused(home):
    draft = Draft(home)
    draft.measure_gate(0, 77)
    edit(home, "# relay_pin", "relay_pin")
    draft.save()
    config = load_config(home.config).config
    assert (config.hardware.relay_pin, config.lanes[0].gate_distance_mm) == (17, 77)
    draft.measure_gate(0, 78)
    edit(home, "pin: 18", "pin: 19")
    with pytest.raises(InputError, match="both here and in"):
        draft.save()


def test_a_wrong_model_does_not_cost_the_routes(home):
    draft = Draft(home)
    draft.use_model(Path("a.tflite"), ["cat", "dog"])
    draft.use_model(Path("b.tflite"), ["bad_state", "good_state"])
    assert draft.config.routes == {"good_state": "accept"}
