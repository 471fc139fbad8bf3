import csv

import cv2
import pytest
import yaml

from sorter.config.loading import load_config
from sorter.shipped import DEMO_MODEL, PAPER_CONFIG
from sorter.simulator.filming import Film
from sorter.simulator.scenes import named_scene
from sorter.simulator.world import World


def counted(sorter, config):
    assert (
        sorter("run", "--config", config, "--model", DEMO_MODEL, "--items", config.with_suffix(".csv")).exit_code == 0
    )
    return len(list(csv.DictReader(config.with_suffix(".csv").read_text().splitlines())))


@pytest.mark.parametrize("name", ["worn", "blue", "surge", "chute"])
def test_it_finds_each_lane_and_its_regions_count_every_item(sorter, tmp_path, name):
    scene = named_scene(name, seconds=7, seed=3)
    sorter("simulate", tmp_path, "--scene", name, "--seconds", 7, "--seed", 3)
    result = sorter(
        "calibrate", "--auto", "--source", tmp_path / "belt.avi", "--config", config := tmp_path / "new.yaml"
    )
    assert result.exit_code == 0 and "mm_per_pixel" in result.stdout and "a guess" in result.stdout
    assert [lane.direction for lane in load_config(config).config.lanes] == [scene.direction] * 3
    assert counted(sorter, config) == sum(map(len, World(scene).beans))


# How many items there are, by how many a count may be off, and an item's length along the belt in pixels.
CLIPS = {
    "bolt": (1, 0, 40),
    "eggs": (38, 6, 90),  # the count of a heap swings from 32 to 42 with where the region ends
    "fittings": (20, 2, 80),
    "lego-grey": (1, 0, 90),
    "lego-pair": (2, 0, 230),
    "nuts": (2, 0, 25),
    "plugs": (4, 1, 260),
    "produce": (4, 0, 150),
    "rice": (24, 4, 300),
}


@pytest.mark.real_data
@pytest.mark.parametrize("clip", CLIPS)
def test_a_real_belt_is_one_lane_whose_region_counts_its_items(sorter, real_data, tmp_path, clip):
    items, leeway, item_px = CLIPS[clip]
    known = load_config(real_data / "belt-videos" / f"{clip}.yaml").config
    sorter("calibrate", "--auto", "--source", known.camera.source, "--config", config := tmp_path / "new.yaml")
    (lane,), (drawn,) = load_config(config).config.lanes, known.lanes
    assert lane.direction == drawn.direction
    start, side, length = ("x", "width", "height") if lane.direction in ("up", "down") else ("y", "height", "width")
    own, other = lane.roi.model_dump(), drawn.roi.model_dump()
    near, far = sorted([own[start], other[start]]), sorted([own[start] + own[side], other[start] + other[side]])
    assert (far[0] - near[1]) / (far[1] - near[0]) > 0.75  # both span the same strip
    assert own[length] >= 2 * item_px
    assert abs(counted(sorter, config) - items) <= leeway


def test_a_config_with_only_a_rate_times_a_raw_stream_and_keeps_that_rate(sorter, tmp_path):
    frames = Film(World(named_scene("plain", seconds=5))).frames()
    (stream := tmp_path / "belt.mjpeg").write_bytes(b"".join(cv2.imencode(".jpg", f.pixels)[1] for f in frames))
    command = ("calibrate", "--auto", "--source", stream, "--config", config := tmp_path / "new.yaml")
    assert "camera.fps" in sorter(*command).stderr
    config.write_text("camera: {fps: 40}\n")
    result = sorter(*command)
    assert result.exit_code == 0 and "a guess" in result.stdout, result.stderr
    written = load_config(config).config
    assert (written.camera.fps, len(written.lanes), written.routes) == (40, 3, {"good_state": "accept"})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("camera: {fps: 0}", "camera.fps"),
        ("camera: {fsp: 30}", "'fsp'"),
        ("camera: 30", "camera"),
        ("routes: 5", "routes"),
    ],
)
def test_a_mistake_in_a_config_with_no_lanes_is_not_written_over(sorter, film, tmp_path, text, named):
    (config := tmp_path / "new.yaml").write_text(text)
    result = sorter("calibrate", "--auto", "--source", film / "belt.avi", "--config", config)
    assert result.exit_code == 2 and named in result.stderr and config.read_text() == text


@pytest.mark.parametrize(
    ("source", "said"), [("gone.avi", "Give a video file"), ("rtsp://me:secret@camera.invalid/belt", "network streams")]
)
def test_the_page_is_not_started_for_a_source_that_is_not_there(sorter, tmp_path, source, said):
    result = sorter("calibrate", "--source", source, "--config", tmp_path / "new.yaml")
    assert result.exit_code == 2 and said in " ".join(result.stderr.split()) and "secret" not in result.output


def test_an_existing_config_keeps_its_comments_and_its_gates_stay_put(sorter, film, tmp_path):
    (config := tmp_path / "sorter.yaml").write_text(PAPER_CONFIG.read_text())
    assert sorter("calibrate", "--auto", "--source", film / "belt.avi", "--config", config).exit_code == 0
    assert "lay a ruler on the belt" in config.read_text()
    for lane in load_config(config).config.lanes:
        assert (lane.roi.x + lane.roi.width) * 0.75 + lane.gate_distance_mm == pytest.approx(520 * 0.75 + 120, abs=0.1)


def test_nothing_is_written_for_empty_belts_or_over_a_broken_config(sorter, film, tmp_path):
    sorter("simulate", tmp_path, "--scene", "empty", "--seconds", 2)
    result = sorter("calibrate", "--auto", "--source", tmp_path / "belt.avi", "--config", tmp_path / "new.yaml")
    assert result.exit_code == 2 and "Nothing rode" in result.stderr and not (tmp_path / "new.yaml").exists()
    (tmp_path / "new.yaml").write_text(theirs := yaml.safe_dump({"services": {}}))
    assert (
        sorter("calibrate", "--auto", "--source", film / "belt.avi", "--config", tmp_path / "new.yaml").exit_code == 2
    )
    assert (tmp_path / "new.yaml").read_text() == theirs
