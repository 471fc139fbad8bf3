"""Choose the reader for a source."""

from sorter.camera.folder import FrameFolder
from sorter.camera.frame import Source
from sorter.camera.video import Video
from sorter.config.schema import CameraConfig
from sorter.errors import InputError


def open_source(camera: CameraConfig) -> Source:
    path = camera.source
    if path is None:
        raise InputError("No source is given. Set camera.source in the config, or pass --source.")
    if path.is_dir():
        return FrameFolder(path, camera.fps)
    if not path.exists():
        raise InputError(f"The source {path} does not exist. Give a video file or a folder of frames.")
    if not path.is_file():
        raise InputError(f"The source {path} is a device. Give a video file or a folder of frames.")
    return Video(path)
