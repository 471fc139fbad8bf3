"""Choose the reader for a source."""

import os
import re
from collections.abc import Generator
from functools import partial
from pathlib import Path
from threading import Timer

from sorter.camera.csi import CsiDevice
from sorter.camera.folder import FrameFolder
from sorter.camera.frame import Frame, Source
from sorter.camera.live import Camera
from sorter.camera.usb import UsbDevice, stable_name
from sorter.camera.video import Video
from sorter.config.schema import CSI_CAMERAS, SIMULATOR, CameraConfig
from sorter.errors import InputError
from sorter.simulator.endless import SimulatedBelts

CAMERA_NAMES = ("/dev/video", "/dev/v4l/")
V4L_MAJOR = 81
_URL_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:", re.IGNORECASE)


def open_source(camera: CameraConfig) -> Source:
    path = camera.source
    if path is None:
        raise InputError("No source is given. Set camera.source in the config, or pass --source.")
    if path == SIMULATOR:
        return SimulatedBelts()
    if path in CSI_CAMERAS:
        return Camera(partial(CsiDevice, CSI_CAMERAS[path]), camera)
    if _is_usb_camera(path):
        return Camera(partial(UsbDevice, stable_name(path)), camera)
    if path.is_dir():
        return FrameFolder(path, camera.fps)
    check_exists(path)
    if not path.is_file():
        raise InputError(f"The source {path} is a device. Give a video file or a folder of frames.")
    return Video(path, camera.fps if "fps" in camera.model_fields_set else None)


def check_exists(source: Path) -> None:
    if source.exists():
        return
    # Only the scheme is repeated, because a camera's address often holds its password.
    if scheme := next(filter(_URL_SCHEME.fullmatch, source.parts), None):
        raise InputError(
            f"The source is a URL ({scheme}//), and network streams are not read: their delay would mistime the "
            "flaps. Use a USB or CSI camera, or save the video as a file and give that."
        )
    raise InputError(f"The source {source} does not exist. Give a video file or a folder of frames.")


def _is_usb_camera(path: Path) -> bool:
    return str(path).startswith(CAMERA_NAMES) or (path.is_char_device() and os.major(path.stat().st_rdev) == V4L_MAJOR)


def opening_frames(source: Source, seconds: float) -> Generator[Frame, None, None]:
    # A camera that sends nothing would be waited for without end.
    patience = Timer(2 * seconds, source.close if isinstance(source, Camera) else lambda: None)
    patience.daemon = True
    patience.start()
    try:
        for frame in source.frames():
            yield frame
            if frame.captured_s >= seconds:
                return
    finally:
        patience.cancel()
