import cv2
import numpy as np
import pytest
from PIL import Image

from sorter.camera.folder import FrameFolder
from sorter.camera.video import Video
from sorter.errors import InputError, RunError
from sorter.records.video_file import VideoFile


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


@pytest.mark.parametrize(
    ("times", "message"),
    [("0\n1", "2 times for 3 frames"), ("0\n1\n1", "line 3: 1 is not later"), ("0\n0,5\n1", "line 2: '0,5' is not")],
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
