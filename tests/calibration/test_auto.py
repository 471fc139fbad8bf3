import csv

import pytest
import yaml

from sorter.config.loading import load_config
from sorter.shipped import DEMO_MODEL, PAPER_CONFIG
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


@pytest.mark.real_data
@pytest.mark.parametrize(("clip", "direction", "items"), [("produce.gif", "left", 4), ("bolt.gif", "right", 1)])
def test_on_real_footage(sorter, real_data, tmp_path, clip, direction, items):
    sorter(
        "calibrate", "--auto", "--source", real_data / "belt-videos" / clip, "--config", config := tmp_path / "new.yaml"
    )
    assert [lane.direction for lane in load_config(config).config.lanes] == [direction]
    assert counted(sorter, config) == items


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
