"""`sorter run` and `sorter capture` on recordings, as a user calls them."""

import csv
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

from sorter.camera.video import Video
from sorter.shipped import DEMO_MODEL

PARKED = {("12", "2000"), ("13", "2000"), ("18", "2000")}


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def assert_parked_then_released(trace):
    last = {row["pin"]: row["pulse_us"] for row in trace if row["pulse_us"] != "0"}
    assert set(last.items()) == PARKED
    assert [row["pulse_us"] for row in trace[-3:]] == ["0"] * 3


@pytest.fixture
def site(film, tmp_path):
    folder = shutil.copytree(film, tmp_path / "cooperativa año 1")
    shutil.copy(DEMO_MODEL, folder / "model.tflite")
    return folder


@pytest.fixture
def arguments(site):
    files = {"config": "sorter.yaml", "model": "model.tflite", "items": "items.csv", "servo-trace": "servos.csv"}
    return ["run", *(part for option, name in files.items() for part in (f"--{option}", str(site / name)))]


def edit(site, old, new):
    text = (site / "sorter.yaml").read_text(encoding="utf-8")
    assert old in text
    (site / "sorter.yaml").write_text(text.replace(old, new), encoding="utf-8")


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


def test_a_replay_gives_the_same_files_every_time(sorter, site, arguments):
    files = []
    for _ in range(2):
        result = sorter(*arguments)
        files.append([(site / name).read_bytes() for name in ("items.csv", "servos.csv")])
    items, trace = rows(site / "items.csv"), rows(site / "servos.csv")
    assert result.exit_code == 0 and files[0] == files[1]
    assert {(row["label"], row["outcome"], row["bin"]) for row in items} == {
        ("good_state", "sorted", "accept"),
        ("bad_state", "sorted", "reject"),
    }
    assert next(line.split()[1] for line in result.stdout.splitlines() if line.split()[:1] == ["all"]) == str(
        len(items)
    )
    assert {(row["pin"], row["pulse_us"]) for row in trace if float(row["time_s"]) == 0} == PARKED
    assert_parked_then_released(trace)


BAD_INPUTS = {
    "belt.avi does not exist": lambda site: (site / "belt.avi").unlink(),
    "belt.avi is empty": lambda site: cut(site / "belt.avi", 0),
    "it is not a video": lambda site: (site / "belt.avi").write_text("notes"),
    "model.tflite: No such file": lambda site: (site / "model.tflite").unlink(),
    "cut off": lambda site: cut(site / "model.tflite", 0.5),
    "frames are 640x480": lambda site: edit(site, "[640, 480]", "[1280, 720]"),
    "outside the 640x480 frame": lambda site: (edit(site, "size: [640, 480]", "size:"), edit(site, "x: 115", "x: 415")),
    "no label 'god_state'. Did you mean 'good_state'": lambda site: edit(site, "good_state", "god_state"),
    "Did you mean 'direction'": lambda site: edit(site, "direction", "directon"),
}


@pytest.mark.parametrize("message", BAD_INPUTS)
def test_bad_input_gets_one_message_and_touches_nothing(sorter, site, arguments, message):
    BAD_INPUTS[message](site)
    (site / "items.csv").write_text("yesterday's")
    result = sorter(*arguments)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2 and message in line
    assert not (site / "servos.csv").exists() and (site / "items.csv").read_text() == "yesterday's"


@pytest.mark.parametrize(
    ("option", "name"), [("--annotate", "belt.avi"), ("--items", "servos.csv"), ("--items", "x/y")]
)
def test_an_output_that_would_destroy_a_file_or_cannot_be_written_is_refused(
    sorter, site, film, arguments, option, name
):
    result = sorter(*arguments, option, site / name)
    assert result.exit_code == 2 and "Cannot write" in result.stderr
    assert (site / "belt.avi").read_bytes() == (film / "belt.avi").read_bytes()


def test_a_cut_off_video_plays_to_the_break_and_parks(sorter, site, arguments):
    cut(site / "belt.avi", 0.6)
    result = sorter(*arguments)
    assert result.exit_code == 1 and "cut off or damaged at 3." in result.stderr
    assert {row["outcome"] for row in rows(site / "items.csv")} == {"sorted", "unfinished"}
    assert_parked_then_released(rows(site / "servos.csv"))


def test_a_flap_too_near_shows_as_late_with_advice(sorter, site, arguments):
    settings = yaml.safe_load((site / "sorter.yaml").read_text())
    for lane in settings["lanes"]:
        lane["gate_distance_mm"], lane["roi"]["width"], lane["servo"]["seconds_per_60_degrees"] = 0, 160, 0.45
    (site / "sorter.yaml").write_text(yaml.safe_dump(settings))
    result = sorter(*arguments)
    good = [row for row in rows(site / "items.csv") if row["label"] == "good_state"]
    assert "late" in {row["outcome"] for row in good} and {row["bin"] for row in good} == {"reject"}
    assert "late: the flap could not turn in time" in result.stdout and "slow the belt" in result.stdout


def test_names_stay_text_in_the_table_and_the_spreadsheet(sorter, site, arguments):
    edit(site, "name: small", "name: '=año[/b]'")
    assert "=año[/b]" in sorter(*arguments).stdout
    assert "'=año[/b]" in {row["lane"] for row in rows(site / "items.csv")}


def test_the_annotated_video_marks_the_items(sorter, site, arguments):
    assert sorter(*arguments, "--annotate", site / "seen.mp4").exit_code == 0
    frames = [frame.pixels.astype(int) for frame in Video(site / "seen.mp4").frames()]
    green = [(pixels[..., 1] - pixels[..., 2] > 100).sum() for pixels in (frames[5], frames[90])]
    assert len(frames) == 180 and green[0] == 0 and green[1] > 200


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_parks_the_flaps_and_finishes_the_files(site, arguments, number):
    command = [sys.executable, "-m", "sorter.cli", *arguments, "--realtime"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "sorting" in process.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2.5)
        process.send_signal(number)
        summary, _ = process.communicate(timeout=30)
    assert process.returncode == 0 and "an hour" in summary
    assert "unfinished" in {row["outcome"] for row in rows(site / "items.csv")}
    assert_parked_then_released(rows(site / "servos.csv"))


def test_capture_adds_one_crop_for_each_item_to_what_is_there(sorter, site, arguments):
    sorter(*arguments)
    for pours in (1, 2):
        result = sorter("capture", "--config", site / "sorter.yaml", "--label", "café", "--out", site / "crops")
        assert result.exit_code == 0
        assert len(list((site / "crops" / "café").iterdir())) == pours * len(rows(site / "items.csv"))


@pytest.mark.parametrize("label", ["../up", "", "a/b", ".."])
def test_a_label_cannot_lead_out_of_the_folder(sorter, site, label):
    result = sorter("capture", "--config", site / "sorter.yaml", "--label", label, "--out", site / "crops")
    assert result.exit_code == 2 and not (site / "crops").exists()
