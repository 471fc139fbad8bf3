"""Frames from a video file, at the times that the file gives them."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from sorter.camera.containers import indexed_frames, is_incomplete
from sorter.camera.frame import Frame, silence_opencv
from sorter.camera.times import TIMES_FILE, read_times_s
from sorter.errors import InputError, RunError

USUAL_FPS = 30.0
LENGTH_TOLERANCE_S = 0.25
MOST_DAMAGED_FRAMES = 1000  # looked past, for a sound one
# FFmpeg makes up times at this rate for JPEG or PNG pictures that merely follow each other.
MADE_UP_FPS = 25
_PICTURE_STREAM_STARTS = (b"\xff\xd8", b"\x89PNG", b"--", b"\r\n--")


class Video:
    """`fps` counts only for a raw stream, which has no timestamps."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path = path
        if not path.stat().st_size:
            raise InputError(f"The video {path} is empty.")
        # We say what is wrong in our own words; FFmpeg would add a line for every damaged block.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        silence_opencv()
        self._capture = self._opened()
        readable, self._first = self._capture.read()
        if not readable:
            raise InputError(f"No frame can be read from {path}: it is not a video, or is damaged or cut off.")
        self._origin_ms = self._capture.get(cv2.CAP_PROP_POS_MSEC)
        self.size: tuple[int, int] = (self._first.shape[1], self._first.shape[0])
        self.fps: float = self._capture.get(cv2.CAP_PROP_FPS) or USUAL_FPS
        self.frame_count: int | None = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None
        self._times_s: list[float] = []
        self._is_raw = self._lacks_timestamps()
        if self._is_raw:
            self._time_raw_stream(fps)

    def frames(self) -> Iterator[Frame]:
        # One frame is held back, because the last one before a break is half decoded.
        held, count = Frame(self._first, 0.0), 1
        try:
            while (read := self._capture.read())[0]:
                captured_s = self._time_s(count)
                if captured_s <= held.captured_s:  # some codecs flush their last frames with no time
                    captured_s = held.captured_s + 1 / self.fps
                yield held
                held, count = Frame(read[1], captured_s), count + 1
            if self._is_broken(count, held.captured_s):
                raise RunError(f"The video {self.path} is cut off or damaged at {held.captured_s:.2f} s.")
        finally:
            self._capture.release()
        yield held

    def _opened(self) -> cv2.VideoCapture:
        # Always FFmpeg: OpenCV's readers disagree about the first timestamp.
        return cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)

    def _time_s(self, index: int) -> float:
        if self._is_raw:
            return self._times_s[index] if index < len(self._times_s) else index / self.fps
        return (self._capture.get(cv2.CAP_PROP_POS_MSEC) - self._origin_ms) / 1000

    def _lacks_timestamps(self) -> bool:
        with self.path.open("rb") as file:
            if file.read(4).startswith(_PICTURE_STREAM_STARTS):
                return self.fps == MADE_UP_FPS
        if self.frame_count:
            return False
        capture = self._opened()  # raw H.264 and H.265 give every frame the same time
        times_ms = [capture.get(cv2.CAP_PROP_POS_MSEC) for _ in range(3) if capture.grab()]
        capture.release()
        return len(times_ms) > 1 and len(set(times_ms)) == 1

    def _time_raw_stream(self, fps: float | None) -> None:
        beside = self.path.with_suffix(".pts"), self.path.with_name(TIMES_FILE)
        if times := next(filter(Path.is_file, beside), None):
            packets = self._opened()
            packets.set(cv2.CAP_PROP_FORMAT, -1)  # undecoded
            self.frame_count = sum(iter(packets.grab, False))
            packets.release()
            self._times_s = read_times_s(times, self.frame_count, fps or USUAL_FPS)
            fps = (self.frame_count - 1) / self._times_s[-1] if self.frame_count > 1 else fps
        if fps is None:
            raise InputError(
                f"The video {self.path} has no timestamps. Give its rate as camera.fps in the config, or put its "
                f"times beside it in {beside[0].name}, as `rpicam-vid --save-pts` writes them."
            )
        self.fps = fps

    def _is_broken(self, count: int, last_s: float) -> bool:
        """The stated count is only a ground for suspicion: it takes in frames that a trim hides, and longer sound."""
        if self.path.suffix.lower() == ".gif":  # it states no length
            return is_incomplete(self.path)
        stated = self.frame_count or 0
        if stated and (count >= stated or last_s + LENGTH_TOLERANCE_S >= (stated - 1) / self.fps):
            return False
        if is_incomplete(self.path) or count + LENGTH_TOLERANCE_S * self.fps < indexed_frames(self.path):
            return True
        return any(self._capture.grab() for _ in range(MOST_DAMAGED_FRAMES))
