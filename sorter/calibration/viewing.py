"""The picture during calibration: from a camera, the simulator, or a recording played over and over."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from sorter.camera.frame import Frame, Image
from sorter.camera.live import Camera
from sorter.camera.pacing import LatestFrames
from sorter.clock import RealClock
from sorter.config.schema import CameraConfig
from sorter.errors import RunError
from sorter.sources import open_source
from sorter.vision.meters import row_levels

FLICKER_FRAMES = 12


class View:
    def __init__(self, camera: CameraConfig) -> None:
        self.camera = camera
        self.source = open_source(camera)
        self.clock = self.source.clock if isinstance(self.source, Camera) else RealClock()
        self.latest: Frame | None = None
        self.rows: deque[Image] = deque(maxlen=FLICKER_FRAMES)
        self.rewinds = 0
        self._frames = LatestFrames(self._over_and_over(), self.clock)

    @property
    def is_live(self) -> bool:
        return isinstance(self.source, Camera)

    def suits(self, camera: CameraConfig) -> bool:
        """Whether it can go on under these settings."""
        keys = {"source"} | (
            {"size", "fps", "latency_s", "exposure_ms", "gain", "white_balance_k"} if self.is_live else set()
        )
        own = self.camera.model_copy(update={"size": self.source.size})
        return camera.model_dump(include=keys) == own.model_dump(include=keys)

    def take(self, timeout_s: float) -> Frame | None:
        try:
            frame = self._frames.take(timeout_s)
        except StopIteration as error:
            raise RunError("The source has no frames.") from error
        if frame:
            self.latest = frame
            self.rows.append(row_levels(frame))
        return frame

    def close(self) -> None:
        if isinstance(self.source, Camera):
            self.source.close()
        self._frames.close()

    def _over_and_over(self) -> Iterator[Frame]:
        source, start_s = self.source, 0.0
        if isinstance(source, Camera):
            yield from source.frames()
            return
        while True:
            frame = None
            with suppress(RunError):  # a film that is cut off still shows the belts
                for frame in source.frames():
                    yield Frame(frame.pixels, start_s + frame.captured_s)
            if frame is None:
                return
            start_s += frame.captured_s + 1 / source.fps
            source = open_source(self.camera)
            self.rewinds += 1
