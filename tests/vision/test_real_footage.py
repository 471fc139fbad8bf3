import csv

import cv2
import pytest

from sorter.camera.frame import Frame
from sorter.config.loading import load_config
from sorter.lane import Lane
from sorter.shipped import DEMO_MODEL
from sorter.sources import open_source

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize(("clip", "count", "leeway"), [("produce", 4, 0), ("bolt", 1, 0), ("eggs", 38, 4)])
def test_real_clips_are_counted_and_nothing_in_them_passes_for_a_bean(sorter, real_data, tmp_path, clip, count, leeway):
    config = real_data / "belt-videos" / f"{clip}.yaml"
    assert sorter("run", "--config", config, "--model", DEMO_MODEL, "--items", tmp_path / "items.csv").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "items.csv").read_text().splitlines()))
    assert abs(len(rows) - count) <= leeway
    assert {row["bin"] for row in rows} == {"reject"}


CHANGES = {
    "dim": lambda frames: [Frame(cv2.convertScaleAbs(f.pixels, alpha=0.55), f.captured_s) for f in frames],
    "bright": lambda frames: [Frame(cv2.convertScaleAbs(f.pixels, alpha=1.3), f.captured_s) for f in frames],
    "half rate": lambda frames: frames[::2],
    "slow belt": lambda frames: [Frame(f.pixels, 4 * f.captured_s) for f in frames],
    "item in view at the start": lambda frames: frames[9:],
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("clip", "count"), [("produce", 4), ("bolt", 1)])
def test_the_count_survives_other_light_and_pace(real_data, clip, count, change):
    config, records = load_config(real_data / "belt-videos" / f"{clip}.yaml").config, []
    lane = Lane(config.lanes[0], config, records.append)
    for frame in CHANGES[change](list(open_source(config.camera).frames())):
        lane.judge(lane.watch(frame), frame)
    lane.finish(frame.captured_s)
    assert len(records) == count
