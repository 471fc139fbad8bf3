"""Write pictures to a video file at their own times."""

from pathlib import Path

import cv2

from sorter.camera.frame import Image
from sorter.errors import InputError

_CODECS = {".avi": "MJPG", ".mp4": "mp4v", ".mkv": "mp4v", ".mov": "mp4v"}
LONGEST_GAP_S = 10


def check_video_name(path: Path | None) -> None:
    if path and path.suffix.lower() not in _CODECS:
        raise InputError(f"Cannot write the video {path}: its name must end in one of {', '.join(_CODECS)}.")


class VideoFile:
    def __init__(self, path: Path, size: tuple[int, int], fps: float) -> None:
        check_video_name(path)
        codec = cv2.VideoWriter.fourcc(*_CODECS[path.suffix.lower()])
        self._fps = round(min(max(fps, 1), 120), 2)
        self._writer = cv2.VideoWriter(str(path.absolute()), cv2.CAP_FFMPEG, codec, self._fps, size)
        if not self._writer.isOpened():
            raise InputError(f"Cannot write the video {path}.")
        self._slots = 0

    def write(self, picture: Image, time_s: float) -> None:
        """The file has a fixed rate, so a picture is repeated where frames were lost."""
        slots = round(time_s * self._fps) + 1
        for _ in range(min(slots - self._slots, round(LONGEST_GAP_S * self._fps))):
            self._writer.write(picture)
        self._slots = max(slots, self._slots)

    def __enter__(self) -> "VideoFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.release()
