"""A live camera: only sound, new frames come out, and a lost connection is made again for as long as it takes."""

import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

from sorter.camera.device import Device
from sorter.camera.frame import Frame, Image
from sorter.clock import RealClock
from sorter.config.schema import CameraConfig
from sorter.errors import InputError, RunError

RECONNECT_EVERY_S = 0.25
BLIND_AFTER_S = 0.5
USELESS_FOR_S = 2.0  # of frozen or damaged frames, before the camera is opened anew
HUNG_AFTER_S = 20.0
LARGEST_AGE_S = 1.0  # a timestamp further than this from now is stale, or is on another clock
FLAT_LEVELS = 8


class Camera:
    """`frames` runs on the capture thread. The rest may be used from any."""

    frame_count = None

    def __init__(self, connect: Callable[[CameraConfig], Device], config: CameraConfig) -> None:
        self._connect, self._config = connect, config
        self.device = connect(config)
        self._exposed, self._is_read = config, False
        self.size, self.fps = self.device.size, config.fps
        self.clock = RealClock()
        self.delivered = self.damaged = self.repeated = 0
        self._latency_s = 0.0 if "latency_s" in config.model_fields_set else self.device.usual_latency_s
        self._closing = threading.Event()
        self._trouble = ("camera_stalled", "")
        self._delivered_s = self._active_s = self._stamp_s = time.monotonic()
        self._last: Image | None = None

    def trouble(self) -> tuple[str, str] | None:
        """The name and detail of the fault, if frames have stopped."""
        now_s = time.monotonic()
        if now_s > self._active_s + HUNG_AFTER_S:
            raise RunError(f"The camera's driver has not answered for {HUNG_AFTER_S:.0f} s. Check its cable.")
        return self._trouble if now_s > self._delivered_s + max(BLIND_AFTER_S, 3 / self.fps) else None

    def frames(self) -> Iterator[Frame]:
        # What has queued up since the camera was opened is from before the flaps were parked.
        self._delivered_s = self._active_s = self._stamp_s = time.monotonic()
        self._is_read, origin_s = True, None
        while True:
            try:
                for pixels, stamp_s in self._sound_frames():
                    if origin_s is None:
                        origin_s = stamp_s
                        self.clock.start(origin_s - self._latency_s)
                    yield Frame(pixels, stamp_s - origin_s, is_fresh=True)
            except TimeoutError:
                self._trouble = ("camera_stalled", "")
            except OSError as error:
                self._trouble = ("camera_lost", str(error))
            finally:
                self.device.close()  # first, or the camera would come back under another number
            if not self._reconnected():
                return

    def expose(self, config: CameraConfig) -> None:
        """Change the exposure, from the next frame that is read."""
        self._config = config

    def close(self) -> None:
        """Make `frames` end."""
        self._closing.set()

    def release(self) -> None:
        """Let go of a camera whose frames were never asked for."""
        if not self._is_read:
            self.device.close()

    def _sound_frames(self) -> Iterator[tuple[Image, float]]:
        connected_s = time.monotonic()
        while not self._closing.is_set() and self._active_s < max(connected_s, self._delivered_s) + USELESS_FOR_S:
            if self._exposed is not self._config:
                self._exposed = self._config
                self.device.expose(self._exposed)
            pixels, stamp_s = self.device.read()
            self._active_s = now_s = time.monotonic()
            if pixels is None or abs(now_s - stamp_s) > LARGEST_AGE_S:
                self.damaged += 1
                self._trouble = ("camera_stalled", "its frames are damaged, or their timestamps are wrong")
            elif self._is_repeat(pixels):
                self.repeated += 1
                self._trouble = ("camera_frozen", "")
            elif stamp_s > self._stamp_s:
                self._last, self._stamp_s, self._delivered_s = pixels, stamp_s, now_s
                self._trouble = ("camera_stalled", "")
                self.delivered += 1
                yield pixels, stamp_s

    def _is_repeat(self, pixels: Image) -> bool:
        """A sensor's noise changes every picture but a black or a white one. A repeat would pass for a stopped belt."""
        middle = len(pixels) // 2
        if self._last is None or pixels[middle].tobytes() != self._last[middle].tobytes():
            return False
        return np.array_equal(pixels, self._last) and bool(np.ptp(pixels[::4, ::4, 0]) > FLAT_LEVELS)

    def _reconnected(self) -> bool:
        while not self._closing.wait(RECONNECT_EVERY_S):
            self._active_s = time.monotonic()
            try:
                self.device = self._connect(self._config)
            except (InputError, OSError) as error:
                self._trouble = ("camera_lost", str(error))
                continue
            if self.device.size == self.size:
                self._stamp_s = time.monotonic()  # what has queued up is from before the exposure was locked
                return True
            self.device.close()
            self._trouble = ("camera_lost", "it came back with another picture size")
        return False
