"""Run time: seconds from the first frame."""

import time


class VirtualClock:
    """Stands wherever the replay has put it."""

    def __init__(self) -> None:
        self.time_s = 0.0

    def now_s(self) -> float:
        return self.time_s


class RealClock:
    """Reads zero until it is started, so that setting up takes no run time."""

    def __init__(self) -> None:
        self._origin_s: float | None = None

    def start(self, monotonic_s: float) -> None:
        """The first call counts: a camera, which knows when its first frame was taken, gets in ahead of the loop."""
        if self._origin_s is None:
            self._origin_s = monotonic_s

    def now_s(self) -> float:
        return 0.0 if self._origin_s is None else time.monotonic() - self._origin_s


Clock = VirtualClock | RealClock
