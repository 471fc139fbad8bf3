"""A ribbon-cable camera, through picamera2."""

from types import ModuleType
from typing import Any

from sorter.camera.device import DEFAULT_SIZE, RATE_TOLERANCE, READ_TIMEOUT_S
from sorter.camera.frame import Image
from sorter.config.schema import CameraConfig
from sorter.errors import InputError

DEFAULT_GAIN = 1.0


def import_picamera2() -> ModuleType:
    try:
        import picamera2
    except (ImportError, ValueError) as error:  # the latter from a module built for another NumPy
        raise InputError(
            f"A CSI camera needs picamera2, which cannot be imported: {error}. Run 'sudo apt install "
            "python3-picamera2', then install.sh again, which keeps NumPy at the system's version."
        ) from error
    return picamera2


def _opened(number: int) -> Any:
    """Look before opening: picamera2 numbers USB cameras too, and each open that fails leaks a file descriptor."""
    picamera2 = import_picamera2().Picamera2
    try:
        if number < sum("/usb" not in camera["Id"] for camera in picamera2.global_camera_info()):
            return picamera2(number)
    except RuntimeError as error:
        raise InputError(f"CSI camera {number} is in use, or cannot be opened: {error}") from error
    raise InputError(f"CSI camera {number} is missing. Check its cable with the Pi switched off.")


class CsiDevice:
    usual_latency_s = 0.0  # `read` takes off the exposure, which is known

    def __init__(self, number: int, config: CameraConfig) -> None:
        self._camera = _opened(number)
        period_us = round(1e6 / config.fps)
        settings: dict[str, dict[str, object]] = {
            "frame rate": {"FrameDurationLimits": (period_us, period_us)},
            "exposure": {"ExposureTime": round(1000 * config.exposure_ms), "AnalogueGain": config.gain or DEFAULT_GAIN},
            "white balance": {"AwbEnable": False, "ColourTemperature": config.white_balance_k},
        }
        offered = self._camera.camera_controls
        self.unlocked = [name for name, controls in settings.items() if not controls.keys() <= offered.keys()]
        controls = {
            key: value for name in settings if name not in self.unlocked for key, value in settings[name].items()
        }
        try:
            stream = {"format": "RGB888", "size": config.size or DEFAULT_SIZE}  # its arrays are B, G, R
            self._camera.configure(self._camera.create_video_configuration(stream, controls=controls))
            # Known only now that a sensor mode is chosen. libcamera would take the nearest rate and say nothing.
            most_fps = 1e6 / self._camera.camera_controls["FrameDurationLimits"][0]
            if most_fps < (1 - RATE_TOLERANCE) * config.fps:
                raise InputError(f"at this size it gives at most {most_fps:.4g} fps")
            self._camera.start()
        except (InputError, RuntimeError, OSError) as error:  # the last when there is no memory for its buffers
            self.close()
            raise InputError(f"CSI camera {number} cannot start: {error}. Check camera.size and fps.") from error
        width, height = self._camera.camera_configuration()["main"]["size"]
        self.size = (width, height)
        self.mode = f"CSI camera {number}, {width}x{height} at {config.fps:.4g} fps"

    def read(self) -> tuple[Image | None, float]:
        request = self._camera.capture_request(wait=READ_TIMEOUT_S)
        try:
            metadata = request.get_metadata()
            # The stamp marks the start of readout, which is the end of the exposure.
            return request.make_array("main"), metadata["SensorTimestamp"] / 1e9 - metadata["ExposureTime"] / 2e6
        finally:
            request.release()

    def expose(self, config: CameraConfig) -> None:
        if "exposure" not in self.unlocked:
            self._camera.set_controls({"ExposureTime": round(1000 * config.exposure_ms)})

    def close(self) -> None:
        self._camera.cancel_all_and_flush()  # a capture that timed out would block the close
        self._camera.close()
