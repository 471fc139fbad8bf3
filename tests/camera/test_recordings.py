import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sorter.camera.folder import FrameFolder
from sorter.camera.times import read_times_s
from sorter.camera.video import Video
from sorter.config.schema import CameraConfig
from sorter.errors import InputError, RunError
from sorter.records.video_file import VideoFile
from sorter.sources import open_source


def grey(level):
    return np.full((32, 48, 3), level, np.uint8)


@pytest.fixture
def folder(tmp_path):
    for number in (1, 2, 10):
        cv2.imwrite(str(tmp_path / f"frame{number}.png"), grey(number))
    (tmp_path / "._frame1.png").write_bytes(b"left by macOS")
    (tmp_path / "Thumbs.db").write_bytes(b"left by Windows")
    return tmp_path


def test_a_folder_plays_in_number_order_at_the_configured_rate(folder):
    played = [(frame.pixels[0, 0, 0], frame.captured_s) for frame in FrameFolder(folder, 10).frames()]
    assert played == [(1, 0), (2, 0.1), (10, 0.2)]


def test_times_count_from_the_first_frame(folder):
    (folder / "times.txt").write_bytes(b"\xef\xbb\xbf100\r\n100.5 \r\n102\r\n\r\n")
    assert [frame.captured_s for frame in FrameFolder(folder, 10).frames()] == [0, 0.5, 2]


@given(st.floats(2, 240), st.sampled_from([1, 1e3, 1e6, 1e9]), st.floats(0, 1e5), st.floats(0.5, 2))
def test_times_in_any_unit_come_out_in_seconds(tmp_path_factory, fps, per_second, start_s, error):
    times_s = np.array([0, 1, 2, 5, 6]) / fps
    path = tmp_path_factory.getbasetemp() / "times.txt"
    np.savetxt(path, (start_s + times_s) * per_second, "%.6f")
    assert read_times_s(path, 5, fps * error) == pytest.approx(times_s, abs=1e-5)


def test_rpicams_header_means_milliseconds_whatever_the_config_says(folder):
    (folder / "times.txt").write_text("# timecode format v2\n0.000\n1.000\n2.000\n")
    assert [frame.captured_s for frame in FrameFolder(folder, 1).frames()] == [0, 0.001, 0.002]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ("0\n8\n16", "8 apart.*timecode format v2"),
        ("0\n1", "2 times for 3 frames"),
        ("0\n1\n1", "line 3: 1 is not later"),
        ("0\n0,5\n1", "line 2: '0,5' is not"),
    ],
)
def test_unusable_times_are_refused(folder, times, message):
    (folder / "times.txt").write_text(times)
    with pytest.raises(InputError, match=message):
        FrameFolder(folder, 10)


def test_a_damaged_frame_ends_the_run_by_name(folder):
    (folder / "frame2.png").write_bytes(b"")
    with pytest.raises(RunError, match=r"frame2\.png is damaged"):
        list(FrameFolder(folder, 10).frames())


def test_a_video_is_timed_by_its_timestamps_and_not_its_rate(tmp_path):
    first, *rest = (Image.fromarray(grey(level)) for level in (0, 80, 160, 240))
    first.save(tmp_path / "uneven.gif", save_all=True, append_images=rest, duration=[50, 300, 100, 50])
    assert [frame.captured_s for frame in Video(tmp_path / "uneven.gif").frames()] == pytest.approx(
        [0, 0.05, 0.35, 0.45]
    )


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mkv"])
def test_a_written_video_keeps_its_length_across_lost_frames(tmp_path, name):
    with VideoFile(tmp_path / name, (48, 32), 10) as video:
        for time_s in (0, 0.1, 0.5, 0.6):
            video.write(grey(100), time_s)
    assert [frame.captured_s for frame in Video(tmp_path / name).frames()] == pytest.approx(np.arange(7) / 10)


FILM = ("-f", "lavfi", "-i", "testsrc2=size=96x64:rate=30:duration=2")
LONGER_SOUND = ("-f", "lavfi", "-i", "sine=duration=3:sample_rate=44100")


def encoded(path, *arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments), path], check=True, stdin=subprocess.DEVNULL)
    return path


def times_of(path, **camera):
    return [frame.captured_s for frame in open_source(CameraConfig(source=path, mm_per_pixel=1, **camera)).frames()]


@pytest.mark.parametrize("kind", ["h264", "hevc", "mjpeg", "mpjpeg"])
def test_a_raw_stream_takes_its_times_or_the_configs_rate_or_asks(tmp_path, kind):
    path = encoded(tmp_path / "belt.bin", *FILM, "-f", kind)
    assert times_of(path, fps=40) == pytest.approx(np.arange(60) / 40)
    with pytest.raises(InputError, match=r"no timestamps.*camera\.fps"):
        times_of(path)
    times_ms = 20 * np.arange(60) + np.arange(60) % 2
    np.savetxt(tmp_path / "belt.pts", times_ms, "%.3f", header="timecode format v2")
    assert times_of(path) == times_of(path, fps=30) == pytest.approx(times_ms / 1000)


@pytest.mark.parametrize("codec", ["mjpeg", "h264"])
def test_a_file_with_timestamps_but_no_length_keeps_its_own_times(tmp_path, codec):
    path = encoded(tmp_path / "a.mkv", *FILM, "-r", 25, "-c:v", codec, "-live", 1)
    assert times_of(path, fps=60)[:40] == pytest.approx(np.arange(40) / 25)


@pytest.mark.parametrize(
    ("name", "options", "states_its_length"),
    [
        ("a.mp4", ("-movflags", "+faststart"), True),
        ("a.mp4", ("-movflags", "frag_keyframe+empty_moov"), True),
        ("a.mkv", (), True),
        ("a.avi", (), True),
        ("a.flv", (), True),
        ("a.ts", (), False),
        ("a.wmv", (), False),
    ],
)
def test_longer_sound_is_no_damage_but_a_cut_is(tmp_path, name, options, states_its_length):
    path = encoded(tmp_path / name, *FILM, *LONGER_SOUND, *options)
    assert len(times_of(path)) == 60
    whole = path.read_bytes()
    half = whole[: len(whole) // 2]
    for broken in (half, half.ljust(len(whole), b"\0")) if states_its_length else ():
        path.write_bytes(broken)
        with pytest.raises(RunError, match="cut off or damaged"):
            times_of(path)


def test_a_video_that_was_trimmed_without_encoding_plays_to_its_end(tmp_path):
    whole = encoded(tmp_path / "whole.mp4", *FILM)
    trimmed = encoded(tmp_path / "trimmed.mp4", "-ss", 0.5, "-i", whole, "-c", "copy")
    assert times_of(trimmed) == pytest.approx(np.arange(45) / 30)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_damage_in_the_middle_is_reported(tmp_path, name):
    content = bytearray((path := encoded(tmp_path / name, *FILM)).read_bytes())
    fifth = len(content) // 5
    content[2 * fifth : 3 * fifth] = np.random.default_rng(0).bytes(fifth)
    path.write_bytes(content)
    with pytest.raises(RunError, match="cut off or damaged"):
        times_of(path)


@pytest.mark.parametrize("source", ["rtsp://user:secret@camera.invalid/1", "/etc/sorter/https://films.invalid/a.mp4"])
def test_a_url_is_refused_as_one_without_its_password(source):
    with pytest.raises(InputError, match="is a URL") as refusal:
        times_of(Path(source))
    assert "secret" not in str(refusal.value)
