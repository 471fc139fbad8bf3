import errno
import sys
import time
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from live.fake_camera import belt_frames

from sorter.camera import controls, live
from sorter.camera.frame import Frame
from sorter.camera.recorder import Recorder
from sorter.config.loading import load_config
from sorter.config.schema import CameraConfig
from sorter.errors import InputError, RunError
from sorter.shipped import PAPER_CONFIG
from sorter.sources import open_source


def opened(source, **settings):
    return open_source(CameraConfig(source=source, mm_per_pixel=1, **settings))


def first(source, count):
    with closing(source.frames()) as frames:
        return list(islice(frames, count))


@pytest.mark.parametrize("is_opencv_5", [False, True])
def test_raw_frames_come_through_untouched_with_the_kernels_times(camera, is_opencv_5):
    camera.is_opencv_5 = is_opencv_5
    source = opened(camera.node)
    frames = first(source, 3)
    assert "by-id/usb-046d_0825_1-video-index0, YUYV 640x480 at 30 fps" in source.device.mode
    assert all(any(np.array_equal(frame.pixels, sent) for sent in belt_frames()[:12]) for frame in frames)
    assert frames[0].captured_s == 0 and camera.handle is None


@pytest.mark.parametrize(("settings", "latency_s"), [({}, 0.03), ({"latency_s": 0.05}, 0)])
def test_the_clock_starts_when_the_frame_was_taken_not_when_it_was_read(camera, settings, latency_s):
    camera.age_s = 0.1
    source = opened(camera.node, **settings)
    frame = first(source, 1)[0]
    assert source.clock.now_s() - frame.captured_s >= 0.1 + latency_s


def test_a_mode_that_the_camera_only_pretends_to_take_is_refused(camera):
    with pytest.raises(InputError, match=r"give YUYV or MJPG 1080x720 at 30 fps\. It offers YUYV 960x720 at 10"):
        opened(camera.node, size=(1080, 720))
    assert camera.handle is None


def test_controls_are_locked_after_the_stream_starts(camera):
    assert opened(camera.node, exposure_ms=4, white_balance_k=5500).device.unlocked == []
    assert camera.controls == {
        controls.EXPOSURE_MODE: 1,
        controls.EXPOSURE_TIME: 40,
        controls.DYNAMIC_FRAME_RATE: 0,
        controls.AUTO_WHITE_BALANCE: 0,
        controls.WHITE_BALANCE: 5500,
        controls.GAIN: 64,
    }


def test_frames_from_before_the_lock_are_dropped_after_a_reconnection(camera):
    source = opened(camera.node)
    with closing(source.frames()) as frames:
        next(frames)
        camera.unplug()
        camera.plug_in(1)
        camera.control_s = 0.005
        age_s = -next(frames).captured_s + source.clock.now_s() - source.device.usual_latency_s
        assert time.monotonic() - age_s > camera.controlled_s


def test_settings_that_do_not_hold_are_named(camera):
    del camera.controls[controls.WHITE_BALANCE]
    assert opened(camera.node, gain=900).device.unlocked == ["gain", "white balance"]


def test_a_missing_or_busy_camera_is_named(camera):
    opened(camera.node)
    with pytest.raises(InputError, match="is in use"):
        opened(camera.node)
    with pytest.raises(InputError, match=r"video7 does not exist\. Plug it in"):
        opened(camera.node.with_name("video7"))


def test_short_raw_frames_are_dropped_and_counted(camera):
    source = opened(camera.node)
    camera.script += [belt_frames()[0][:300], belt_frames()[0][:0]]
    assert first(source, 1)[0].pixels.shape == (480, 640, 2) and source.damaged == 2


def test_damaged_jpegs_are_dropped_and_padded_ones_are_kept_in_silence(camera, capfd):
    def jpeg(index):
        picture = cv2.resize(Frame(belt_frames()[index], 0).whole_bgr(), (1280, 720))
        return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_RST_INTERVAL, 80])[1].tobytes()

    source = opened(camera.node, size=(1280, 720))
    whole, third = jpeg(50), len(jpeg(50)) // 3
    padded = jpeg(51).replace(b"\xff\xd3", b"\x01\x02\x03\xff\xd3")
    sent = [whole, whole[:third] + whole[2 * third :], jpeg(52), whole[:-2000], b"", b"x" * 9 + b"\xff\xd9", padded]
    camera.script += [np.frombuffer(data, np.uint8) for data in sent]
    device = source.device
    kept = [pixels for pixels, _ in (device.read() for _ in sent)]
    assert [pixels is not None for pixels in kept] == [True, False, True, False, False, False, True]
    assert cv2.absdiff(kept[-1], cv2.imdecode(np.frombuffer(jpeg(51), np.uint8), 1)).mean() < 1
    assert "MJPG" in device.mode and not capfd.readouterr().err


def test_black_frames_are_not_taken_for_a_frozen_camera(camera):
    source = opened(camera.node)
    camera.script += [np.full((480, 640, 2), (16, 128), np.uint8)] * 10
    assert not first(source, 3)[-1].pixels[..., 0].max() > 16 and source.repeated == 0


def test_a_driver_that_hangs_ends_the_run_so_that_systemd_can_restart_it(camera, monkeypatch):
    source = opened(camera.node)
    monkeypatch.setattr(live, "HUNG_AFTER_S", 0)
    with pytest.raises(RunError, match="has not answered"):
        source.trouble()


def test_a_full_disk_leaves_a_recording_that_replays(tmp_path, mocker):
    save = np.save

    def fill_up(file, pixels):
        save(file, pixels)
        if file.stem.endswith("2"):
            raise OSError(28, "No space left on device")

    mocker.patch("numpy.save", fill_up)
    with pytest.raises(RunError, match=r"Only 2 frames.*No space"), Recorder(tmp_path, (640, 480), True) as recorder:
        for index in range(5):
            recorder(Frame(belt_frames()[index], index / 7), 0)
    assert [frame.captured_s for frame in opened(tmp_path).frames()] == [0, 1 / 7]


@pytest.mark.parametrize("array", [np.zeros((16, 16, 3)), np.zeros((16, 17, 2), np.uint8), np.array([{}]), None])
def test_an_array_that_is_no_frame_is_refused(tmp_path, array):
    (tmp_path / "0.npy").touch() if array is None else np.save(tmp_path / "0.npy", array)
    with pytest.raises(InputError, match="damaged or not a picture"):
        opened(tmp_path)


class Picamera2:
    """What we use of picamera2 0.3.38, with its rules."""

    ids = ("/base/axi/pcie@120000/rp1/i2c@88000/imx296@1a", "/base/axi/pcie@120000/rp1/usb@200000-1:1.0-046d:0825")
    is_held, leaked_pipes = False, 0

    @classmethod
    def global_camera_info(cls):
        return [{"Id": name} for name in cls.ids]

    def __init__(self, number):
        if number >= len(self.ids) or Picamera2.is_held:
            Picamera2.leaked_pipes += 1
            raise RuntimeError("Camera __init__ sequence did not complete.")
        Picamera2.is_held = True
        self.lent = self.jobs = self.frames = 0
        self.camera_controls = dict.fromkeys(["ExposureTime", "AnalogueGain", "AwbEnable"])
        self.camera_controls["FrameDurationLimits"] = (33333, 120000, 33333)  # until it is configured

    def create_video_configuration(self, main, controls):
        return {"main": main, "controls": controls}

    def configure(self, configuration):
        if unknown := configuration["controls"].keys() - self.camera_controls:
            raise RuntimeError(f"Control {unknown} is not advertised by libcamera")
        self.camera_configuration = lambda: configuration
        self.camera_controls["FrameDurationLimits"] = (16562, 15534444, 33333)

    def start(self):
        pass

    def capture_request(self, wait):
        assert wait is not True and not self.lent
        self.frames += 1
        if self.frames > 2:  # its cable has come loose
            self.jobs += 1
            raise TimeoutError
        time.sleep(1 / 30)
        self.lent, self.stamp_ns = 1, time.monotonic_ns()
        return SimpleNamespace(
            get_metadata=lambda: {"SensorTimestamp": self.stamp_ns, "ExposureTime": 4000},
            make_array=lambda _: np.full((480, 640, 3), self.frames, np.uint8),
            release=lambda: setattr(self, "lent", 0),
        )

    def cancel_all_and_flush(self):
        self.jobs = 0

    def close(self):
        assert not self.jobs
        Picamera2.is_held = False


@pytest.fixture
def picamera2(monkeypatch):
    Picamera2.is_held, Picamera2.leaked_pipes = False, 0
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))


def test_a_csi_camera_is_locked_and_timed_at_mid_exposure(picamera2, tmp_path):
    (path := tmp_path / "sorter.yaml").write_text(PAPER_CONFIG.read_text().replace("/dev/video0", "csi"))
    device = open_source(load_config(path).config.camera).device
    assert device._camera.camera_configuration() == {
        "main": {"format": "RGB888", "size": (640, 480)},
        "controls": {"FrameDurationLimits": (33333, 33333), "ExposureTime": 5000, "AnalogueGain": 1},
    }
    assert device.unlocked == ["white balance"]
    assert device.read()[1] == pytest.approx(device._camera.stamp_ns / 1e9 - 0.002, abs=1e-6)


def test_a_csi_camera_that_falls_silent_is_opened_anew(picamera2):
    source = opened("csi")
    device = source.device
    assert len(first(source, 3)) == 3 and source.device is not device


@pytest.mark.parametrize("ids", [Picamera2.ids, Picamera2.ids[:1]], ids=["a webcam has its number", "nothing has"])
def test_a_missing_csi_camera_can_be_looked_for_without_end(picamera2, monkeypatch, ids):
    monkeypatch.setattr(Picamera2, "ids", ids)
    with pytest.raises(InputError, match="CSI camera 1 is missing"):
        opened("csi:1")
    assert not Picamera2.leaked_pipes


def test_a_rate_beyond_the_csi_sensors_mode_is_refused(picamera2):
    with pytest.raises(InputError, match=r"at most 60\.38 fps"):
        opened("csi", fps=90)
    opened("csi", fps=60)
    with pytest.raises(InputError, match="is in use"):
        opened("csi")


def test_a_csi_camera_with_no_memory_for_buffers_is_let_go(picamera2, mocker):
    mocker.patch.object(Picamera2, "configure", side_effect=OSError(errno.ENOMEM, "Cannot allocate memory"))
    with pytest.raises(InputError, match="Cannot allocate memory"):
        opened("csi")
    assert not Picamera2.is_held


def test_the_real_reason_why_picamera2_fails_to_import_is_shown(tmp_path, monkeypatch):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"numpy\.dtype size changed.*install\.sh"):
        opened("csi")
