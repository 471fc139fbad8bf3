"""What the USB and CSI drivers have in common."""

from typing import Protocol

from sorter.camera.frame import Image
from sorter.config.schema import CameraConfig

DEFAULT_SIZE = (640, 480)
READ_TIMEOUT_S = 1
RATE_TOLERANCE = 0.05


class Device(Protocol):
    """One connection to a camera. Making one raises InputError if that cannot be done as the config asks."""

    size: tuple[int, int]
    mode: str  # for people
    unlocked: list[str]  # settings that the camera would not hold
    usual_latency_s: float

    def read(self) -> tuple[Image | None, float]:
        """The pixels, or None if damaged, and their time on the monotonic clock.

        Raises TimeoutError if the camera is silent, and another OSError if it is gone.
        """

    def expose(self, config: CameraConfig) -> None: ...

    def close(self) -> None: ...
