"""A USB camera, through OpenCV's V4L2 reader."""

import io
import os
import time
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.device import DEFAULT_SIZE, RATE_TOLERANCE, READ_TIMEOUT_S
from sorter.camera.frame import Image, silence_opencv
from sorter.config.schema import CameraConfig
from sorter.errors import InputError

STABLE_NAMES = Path("/dev/v4l")
FORMATS = ("YUYV", "MJPG")  # raw frames cost nothing to decode
# A JPEG that lost its middle still decodes, but a fixed scene's pictures are all about one size.
LEAST_JPEG_SHARE = 0.8
JPEG_END = b"\xff\xd9"


def stable_name(path: Path) -> Path:
    """A camera that is plugged in again may get another number, but keeps its udev name."""
    links = sorted(STABLE_NAMES.glob("by-*/*")) if not path.is_symlink() else []
    return next((link for link in links if link.resolve() == path), path)


class UsbDevice:
    usual_latency_s = 0.03  # the kernel stamps a frame as it starts to arrive, about a frame after its exposure

    def __init__(self, path: Path, config: CameraConfig) -> None:
        if not path.exists():
            raise InputError(f"The camera {path} does not exist. Plug it in, or look in {STABLE_NAMES}/by-id/.")
        if not os.access(path, os.R_OK | os.W_OK):
            raise InputError(f"Permission denied for the camera {path}. Add this user to the group 'video'.")
        os.environ["OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT"] = str(READ_TIMEOUT_S)
        silence_opencv()
        self.size = config.size or DEFAULT_SIZE
        self._path, self._jpeg_bytes = path, 0
        self._capture = cv2.VideoCapture(str(path), cv2.CAP_V4L2)
        try:
            if not self._capture.isOpened():
                raise InputError(
                    f"The camera {path} is in use, or is not a node that gives pictures. "
                    "If the service has it, run 'sudo systemctl stop sorter'."
                )
            self._format = self._negotiate(path, config.fps)
            self._capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
            self._capture.grab()  # starting the stream resets the controls of some cameras
            self.expose(config)
        except (InputError, OSError):
            self.close()
            raise
        self.mode = f"{path}, {_described(self._format, self.size, config.fps)}"

    def read(self) -> tuple[Image | None, float]:
        asked_s = time.monotonic()
        if not self._capture.grab():
            if time.monotonic() - asked_s > READ_TIMEOUT_S / 2:
                raise TimeoutError
            raise OSError("it stopped answering")
        stamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        data = self._capture.retrieve()[1]
        if data is None:
            return None, stamp_s
        return self._from_yuyv(data) if self._format == "YUYV" else self._from_jpeg(data.tobytes()), stamp_s

    def expose(self, config: CameraConfig) -> None:
        from sorter.camera.controls import lock_controls  # needs fcntl, and replays also run where there is none

        self.unlocked = lock_controls(self._path, config)

    def close(self) -> None:
        self._capture.release()

    def _negotiate(self, path: Path, fps: float) -> str:
        """A driver says yes to any mode and substitutes its nearest, so each is read back."""
        capture, offers = self._capture, []
        keys = (cv2.CAP_PROP_FOURCC, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS)
        for wanted in FORMATS:
            for key, value in zip(keys, (cv2.VideoWriter.fourcc(*wanted), *self.size, fps), strict=True):
                capture.set(key, value)
            code, width, height, rate = (capture.get(key) for key in keys)
            given, size = (int(code) % 2**32).to_bytes(4, "little").decode("latin-1"), (int(width), int(height))
            if given == wanted and size == self.size and abs(rate - fps) <= RATE_TOLERANCE * fps:
                return wanted
            offers.append(_described(given, size, rate))
        raise InputError(
            f"The camera {path} cannot give {_described(' or '.join(FORMATS), self.size, fps)}. It offers "
            f"{' or '.join(dict.fromkeys(offers))}. Set camera.size and camera.fps to a mode that it has."
        )

    def _from_yuyv(self, data: Image) -> Image | None:
        """OpenCV 5 hides that a frame is short, and ends it with an older one. There the kernel must drop it."""
        width, height = self.size
        return data.reshape(height, width, 2) if data.size == 2 * width * height else None

    def _from_jpeg(self, jpeg: bytes) -> Image | None:
        import PIL.Image

        before, self._jpeg_bytes = self._jpeg_bytes, len(jpeg)
        if len(jpeg) < LEAST_JPEG_SHARE * before or JPEG_END not in jpeg:
            return None
        try:
            # Pillow, because OpenCV prints a line for each of the stray bytes that a C270 puts in every frame.
            picture = PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"])
            if picture.size != self.size:
                return None
            return cv2.cvtColor(np.asarray(picture.convert("RGB")), cv2.COLOR_RGB2BGR)
        except (OSError, PIL.Image.DecompressionBombError):
            return None


def _described(pixel_format: str, size: tuple[int, int], fps: float) -> str:
    return f"{pixel_format} {size[0]}x{size[1]} at {fps:.4g} fps"
