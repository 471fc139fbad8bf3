"""A C270 as OpenCV's V4L2 reader and uvcvideo present it, with their habits."""

import errno
import functools
import time
from collections import deque
from dataclasses import replace
from itertools import cycle

import cv2

from sorter import sources
from sorter.camera import controls, usb
from sorter.simulator.filming import Film
from sorter.simulator.scenes import Scene
from sorter.simulator.world import World

SCENE = Scene(seconds=5, gate_distance_mm=60, speed_mm_s=400, first_item_s=0.1, timing_margin_s=0.015)
MODES = {
    "YUYV": {(640, 480): 30, (960, 720): 10, (1280, 720): 7.5},
    "MJPG": dict.fromkeys([(640, 480), (1280, 720)], 30),
}
NEEDS_MANUAL = {
    controls.EXPOSURE_TIME: (controls.EXPOSURE_MODE, 1),
    controls.WHITE_BALANCE: (controls.AUTO_WHITE_BALANCE, 0),
}
POWER_ON = {
    controls.EXPOSURE_MODE: 3,
    controls.EXPOSURE_TIME: 166,
    controls.DYNAMIC_FRAME_RATE: 1,
    controls.AUTO_WHITE_BALANCE: 1,
    controls.WHITE_BALANCE: 4000,
    controls.GAIN: 64,
}


@functools.cache
def belt_frames():
    """In YUYV. The first lane carries only good beans, the second only bad, and the third both."""
    world = World(SCENE)
    for lane, bad_share in enumerate((0, 1)):
        world.beans[lane] = World(replace(SCENE, bad_share=bad_share)).beans[lane]
    return [cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2YUV_YUYV) for frame in Film(world).frames()]


class FakeCamera:
    def __init__(self, folder, monkeypatch):
        self._folder = folder / "dev"
        self._link = self._folder / "v4l/by-id/usb-046d_0825_1-video-index0"
        self._link.parent.mkdir(parents=True)
        self.handle = None
        self.stalled = self.frozen = False
        self.is_opencv_5 = False
        self.control_s = 0.0  # each is a USB transfer, and frames queue up meanwhile
        self.fps, self.age_s = 30, 0.002
        self.script = deque()  # raw buffers to send before the film
        self.plug_in(0)
        monkeypatch.setattr(sources, "CAMERA_NAMES", (str(self._folder),))
        monkeypatch.setattr(usb, "STABLE_NAMES", self._folder / "v4l")
        monkeypatch.setattr(usb, "READ_TIMEOUT_S", 0.2)
        real = cv2.VideoCapture
        monkeypatch.setattr(
            cv2, "VideoCapture", lambda at, api: _Capture(self) if api == cv2.CAP_V4L2 else real(at, api)
        )
        monkeypatch.setattr(controls.fcntl, "ioctl", self._ioctl)
        monkeypatch.setenv("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "10")

    def plug_in(self, number):
        self.controls = {**POWER_ON, controls.GAIN: 200}
        self.film = cycle(belt_frames())
        self.node = self._folder / f"video{number}"
        self.node.touch()
        self._link.symlink_to(self.node)

    def unplug(self):
        self._link.unlink()
        self.node.unlink()
        self.handle = None

    def _ioctl(self, _, request, argument):
        control, value = controls.CONTROL.unpack(argument[:8])
        if self.control_s:
            time.sleep(self.control_s)
            self.controlled_s = time.monotonic()
        if control not in self.controls:
            raise OSError(errno.EINVAL, "no such control")
        if request == controls.QUERY_CONTROL:
            return controls.QUERY.pack(control, POWER_ON[control])
        if request == controls.SET_CONTROL:
            if control in NEEDS_MANUAL and self.controls[NEEDS_MANUAL[control][0]] != NEEDS_MANUAL[control][1]:
                raise OSError(errno.EACCES, "inactive control")
            self.controls[control] = min(value, 255) if control == controls.GAIN else value
        return controls.CONTROL.pack(control, self.controls[control])


class _Capture:
    def __init__(self, camera):
        self._camera, self._opened = camera, camera.handle is None
        camera.handle = camera.handle or self
        self._asked = {cv2.CAP_PROP_CONVERT_RGB: 1}
        self._stamp_s, self._buffer = 0.0, None

    def isOpened(self):
        return self._opened  # stays true after an unplug

    def set(self, key, value):
        self._asked[key] = value
        return True  # even for a mode that it lacks

    def get(self, key):
        code = self._asked[cv2.CAP_PROP_FOURCC]
        modes = MODES[code.to_bytes(4, "little").decode()]
        width, height = self._asked[cv2.CAP_PROP_FRAME_WIDTH], self._asked[cv2.CAP_PROP_FRAME_HEIGHT]
        size = min(modes, key=lambda size: abs(size[0] - width) + abs(size[1] - height))
        return {
            cv2.CAP_PROP_FOURCC: float(code),
            cv2.CAP_PROP_FRAME_WIDTH: size[0],
            cv2.CAP_PROP_FRAME_HEIGHT: size[1],
            cv2.CAP_PROP_FPS: min(modes[size], self._asked[cv2.CAP_PROP_FPS]),
            cv2.CAP_PROP_POS_MSEC: 1000 * self._stamp_s,
        }[key]

    def grab(self):
        camera = self._camera
        if camera.handle is not self:
            return False
        if camera.stalled:
            time.sleep(usb.READ_TIMEOUT_S)
            return False
        if not self._stamp_s:  # the stream starts
            camera.controls[controls.EXPOSURE_MODE] = 3
        due_s = self._stamp_s + camera.age_s + 1 / camera.fps
        due_s = max(due_s, time.monotonic()) if due_s < time.monotonic() - 4 / camera.fps else due_s
        time.sleep(max(due_s - time.monotonic(), 0))
        self._stamp_s = due_s - camera.age_s
        if not camera.frozen or self._buffer is None:
            self._buffer = camera.script.popleft() if camera.script else next(camera.film)
            for _ in range(round(30 / camera.fps) - 1):
                next(camera.film)
        return True

    def retrieve(self):
        assert not self._asked[cv2.CAP_PROP_CONVERT_RGB]
        if self._camera.is_opencv_5 and self._buffer.ndim == 3:  # the whole buffer, however little of it was filled
            whole = belt_frames()[0].copy()
            whole[: len(self._buffer)] = self._buffer
            return True, whole
        return True, self._buffer.reshape(1, -1).copy() if self._buffer.size else None

    def release(self):
        if self._camera.handle is self:
            self._camera.handle = None
