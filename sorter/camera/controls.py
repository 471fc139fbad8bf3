"""Lock a USB camera's exposure and colour. OpenCV cannot reach all of these controls, so this asks V4L2 directly."""

import fcntl
import struct
from pathlib import Path

from sorter.config.schema import CameraConfig

# From linux/videodev2.h and linux/v4l2-controls.h.
GET_CONTROL, SET_CONTROL, QUERY_CONTROL = 0xC008561B, 0xC008561C, 0xC0445624
CONTROL = struct.Struct("Ii")  # id, value
QUERY = struct.Struct("I48xi12x")  # id, default value
EXPOSURE_MODE, EXPOSURE_TIME, DYNAMIC_FRAME_RATE = 0x009A0901, 0x009A0902, 0x009A0903
AUTO_WHITE_BALANCE, AUTO_GAIN, GAIN, WHITE_BALANCE = 0x0098090C, 0x00980912, 0x00980913, 0x0098091A
MANUAL_EXPOSURE = 1
EXPOSURE_STEPS_PER_MS = 10
ROUNDING_SHARE = 0.1  # a camera takes the nearest value that it has


def lock_controls(path: Path, config: CameraConfig) -> list[str]:
    """Returns the names of the settings that did not hold."""
    with path.open("rb", buffering=0) as device:
        node = device.fileno()
        gain = _default(node, GAIN) if config.gain is None else round(config.gain)
        # Each automatic mode goes off before its value is set.
        wanted = [
            ("exposure", EXPOSURE_MODE, MANUAL_EXPOSURE),
            ("exposure", EXPOSURE_TIME, round(config.exposure_ms * EXPOSURE_STEPS_PER_MS)),
            ("white balance", AUTO_WHITE_BALANCE, 0),
            ("white balance", WHITE_BALANCE, config.white_balance_k),
        ]
        for name, control in (("frame rate", DYNAMIC_FRAME_RATE), ("gain", AUTO_GAIN)):
            if _default(node, control) is not None:
                wanted.append((name, control, 0))
        if gain is not None:
            wanted.append(("gain", GAIN, gain))
        return sorted({name for name, control, value in wanted if not _holds(node, control, value)})


def _default(node: int, control: int) -> int | None:
    try:
        return QUERY.unpack(fcntl.ioctl(node, QUERY_CONTROL, QUERY.pack(control, 0)))[1]
    except OSError:
        return None


def _holds(node: int, control: int, value: int) -> bool:
    try:
        fcntl.ioctl(node, SET_CONTROL, CONTROL.pack(control, value))
        held = CONTROL.unpack(fcntl.ioctl(node, GET_CONTROL, CONTROL.pack(control, 0)))[1]
    except OSError:
        return False
    return abs(held - value) <= ROUNDING_SHARE * value
