"""Choose the reader for a source."""

import os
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
    if not path.exists():
        raise InputError(f"The source {path} does not exist. Give a video file or a folder of frames.")
    if not path.is_file():
        raise InputError(f"The source {path} is a device. Give a video file or a folder of frames.")
    return Video(path)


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
