"""A ribbon-cable camera, through picamera2."""

from types import ModuleType

from sorter.camera.device import DEFAULT_SIZE, READ_TIMEOUT_S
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


class CsiDevice:
    usual_latency_s = 0.0  # `read` takes off the exposure, which is known

    def __init__(self, number: int, config: CameraConfig) -> None:
        try:
            self._camera = import_picamera2().Picamera2(number)
        except (RuntimeError, IndexError) as error:
            raise InputError(
                f"CSI camera {number} is missing or in use: {error}. Check its cable with the Pi switched off."
            ) from error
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
            self._camera.start()
        except RuntimeError as error:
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
