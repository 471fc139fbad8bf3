"""Frames from a video file, at the times that the file gives them."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from sorter.camera.frame import Frame, silence_opencv
from sorter.errors import InputError, RunError

# Containers without a frame count give the length of their longest track, which may be the sound.
LENGTH_TOLERANCE_S = 0.25
GIF_TRAILER = b";"


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.stat().st_size:
            raise InputError(f"The video {path} is empty.")
        # We say what is wrong in our own words; FFmpeg would add a line for every damaged block.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        silence_opencv()
        # Always FFmpeg: OpenCV's readers disagree about the first timestamp.
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        readable, self._first = self._capture.read()
        if not readable:
            raise InputError(f"No frame can be read from {path}: it is not a video, or is damaged or cut off.")
        self._origin_ms = self._capture.get(cv2.CAP_PROP_POS_MSEC)
        self.size: tuple[int, int] = (self._first.shape[1], self._first.shape[0])
        self.fps: float = self._capture.get(cv2.CAP_PROP_FPS) or 30.0
        self.frame_count: int | None = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None

    def frames(self) -> Iterator[Frame]:
        # One frame is held back, because the last one before a break is half decoded.
        held, count = Frame(self._first, 0.0), 1
        try:
            while (read := self._capture.read())[0]:
                captured_s = (self._capture.get(cv2.CAP_PROP_POS_MSEC) - self._origin_ms) / 1000
                if captured_s <= held.captured_s:  # some codecs flush their last frames with no time
                    captured_s = held.captured_s + 1 / self.fps
                yield held
                held, count = Frame(read[1], captured_s), count + 1
        finally:
            self._capture.release()
        if self._is_cut_off(count, held.captured_s):
            raise RunError(f"The video {self.path} is cut off or damaged at {held.captured_s:.2f} s.")
        yield held

    def _is_cut_off(self, count: int, last_s: float) -> bool:
        if self.path.suffix.lower() == ".gif":  # it states no length, but marks its end
            with self.path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                return file.read() != GIF_TRAILER
        promised = self.frame_count or 0
        return count < promised and last_s + LENGTH_TOLERANCE_S < (promised - 1) / self.fps
