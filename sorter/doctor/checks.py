"""Each check returns what it found, or raises InputError with the cause and its fix."""

import platform
from contextlib import closing
from importlib.metadata import distributions

import cv2
import numpy as np

from sorter.actuation import wiring
from sorter.actuation.hardware_pins import HardwarePins
from sorter.actuation.lines import Lines
from sorter.actuation.panel import Panel
from sorter.camera.frame import Source
from sorter.camera.live import Camera
from sorter.clock import RealClock
from sorter.config.schema import Config
from sorter.doctor.rehearsal import Rehearsal, model_time_s
from sorter.errors import InputError
from sorter.inference.detector import Detector
from sorter.lane import Lane
from sorter.sorting.judge import Judge
from sorter.sorting.jury import SLOWEST_ON_LOOP_S
from sorter.supervision.faults import KINDS, Fault
from sorter.supervision.health import Health
from sorter.supervision.symptoms import LEAST_RATE_SHARE

ASSUMED_SPEED_MM_S, ASSUMED_ITEM_MM = 100.0, 25.0
LONGEST_ROUND_S = 0.5
MOST_BUSY_SHARE = 0.8
# Each of these unpacks over the files of opencv-python-headless.
RIVAL_OPENCVS = {"opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless"}


def libraries() -> str:
    folder = cv2.__path__[0].removesuffix("cv2")
    installed = {package.name for package in distributions(path=[folder])}
    if "opencv-python-headless" in installed and (rivals := sorted(installed & RIVAL_OPENCVS)):
        raise InputError(
            f"{' and '.join(rivals)} and opencv-python-headless share one folder. "
            "Uninstall them all with pip, then install only opencv-python-headless."
        )
    return f"Python {platform.python_version()}, NumPy {np.__version__}, OpenCV {cv2.__version__}"


def servos(config: Config) -> str:
    """Finds each channel, with its routing and permissions, and that nothing else drives it."""
    if config.hardware.servos == "software":  # claiming a line would take it from the PWM block
        Lines().close()
        return "lgpio is ready; software pulses jitter, so use hardware PWM for real work"
    pins = [lane.servo.pin for lane in config.lanes]
    HardwarePins(config.hardware, pins, RealClock()).close()
    return f"{config.hardware.servos} on {', '.join(map(str, pins))}: free and writable"


def panel(config: Config) -> str:
    if not config.hardware.panel_pins:
        return "no relay, so a fault cannot stop the belt"
    with closing(Panel(config.hardware)) as lines:
        if lines.stop_is_pressed():
            raise InputError(
                "The stop button reads as pressed. It must be normally closed, between its pin and ground."
            )
    return ", ".join(f"{key} {pin}" for key, pin in config.hardware.panel_pins.items())


def power() -> str:
    health = Health()
    _refuse(health.signs())
    return "supply and temperature are good" if health.has_sensors else "not a Pi, so there is no sensor to read"


def picture(source: Source, rehearsal: Rehearsal) -> str:
    faults = []
    if isinstance(source, Camera):
        if not rehearsal.tally.frames:
            faults.append(Fault("camera_frozen" if source.repeated else "camera_stalled"))
        elif rehearsal.fps < LEAST_RATE_SHARE * source.fps:
            faults.append(Fault("camera_slow", detail=f"{rehearsal.fps:.0f} of {source.fps:.0f} fps"))
        if source.device.unlocked:
            faults.append(Fault("camera_unlocked", detail=", ".join(source.device.unlocked)))
    for lane in rehearsal.lanes:
        if name := lane.fault or lane.watcher.warning:
            faults.append(Fault(name, detail=f"lane '{lane.config.name}'"))
    _refuse(faults)
    mode = source.device.mode if isinstance(source, Camera) else "a recording"
    return f"{mode}; {rehearsal.fps:.1f} fps measured, and every lane is lit"


def kinds(config: Config, rehearsal: Rehearsal, poured_unseen: list[str]) -> str:
    unseen = [f"'{label}' on lane '{lane.config.name}'" for lane in rehearsal.lanes for label in lane.unseen_kinds]
    unseen += [f"'{label}', which was hardly seen when it was poured" for label in poured_unseen]
    if unseen and not config.allow_unseen_kinds:
        raise InputError(
            f"These do not stand out from the belt, so no real flap will be driven: {'; '.join(unseen)}. "
            f"{KINDS['kind_unseen'].remedy} To sort regardless, set 'allow_unseen_kinds: true'."
        )
    return f"allowed though unseen: {'; '.join(unseen)}" if unseen else "no taught kind is known to match the belt"


def encoders(config: Config) -> str:
    with wiring.encoders(config, RealClock()):
        return ", ".join(f"pin {lane.encoder.pin}" for lane in config.lanes if lane.encoder) + ": free"


def timing(judge: Judge, source: Source, rehearsal: Rehearsal) -> str:
    """The worst frame brings a new item on every lane."""
    model_s = model_time_s(judge)
    if (detects := isinstance(judge.model, Detector)) or model_s > SLOWEST_ON_LOOP_S:
        round_s = model_s * (1 if detects else len(rehearsal.lanes))
        found = f"the model runs off the loop, and takes {1000 * round_s:.0f} ms to see every lane"
        if round_s > LONGEST_ROUND_S:
            raise InputError(f"Too slow: {found}. Use a smaller model.")
        return found
    busy_ms = 1000 * (rehearsal.tally.frame_time_s(0.5) + len(rehearsal.lanes) * model_s)
    found = f"a frame with a new item on every lane takes about {busy_ms:.1f} of its {1000 / source.fps:.1f} ms"
    if busy_ms > MOST_BUSY_SHARE * 1000 / source.fps:
        raise InputError(f"Too slow: {found}. Use a smaller model or picture, or a lower camera.fps.")
    return found


def feed(lane: Lane, rehearsal: Rehearsal, given_mm_s: float | None, given_mm: float | None) -> str:
    speed_mm_s, speed_from = _best(given_mm_s, lane.watcher.motion.cruise_mm_s, ASSUMED_SPEED_MM_S)
    item_mm, item_from = _best(given_mm, rehearsal.item_mm(lane), ASSUMED_ITEM_MM)
    if (safe_mm := lane.safe_gate_distance_mm(speed_mm_s)) > lane.config.gate_distance_mm:
        raise InputError(
            f"At {speed_mm_s:.0f} mm/s ({speed_from}) the flap may be late: gate_distance_mm must be {safe_mm:.0f} or "
            "more. Move the region upstream or the flap downstream, or slow the belt."
        )
    gap_mm, per_hour = lane.capacity(speed_mm_s, item_mm)
    return (
        f"at most {per_hour:,.0f} items an hour, with gaps of at least {gap_mm:.0f} mm, "
        f"at {speed_mm_s:.0f} mm/s ({speed_from}) with {item_mm:.0f} mm items ({item_from})"
    )


def _best(given: float | None, measured: float | None, assumed: float) -> tuple[float, str]:
    return (given, "given") if given else (measured, "measured") if measured and measured > 1 else (assumed, "assumed")


def _refuse(faults: list[Fault]) -> None:
    if faults:
        details = (f"{f.title}{f' ({f.detail})' if f.detail else ''}. {f.kind.remedy}" for f in faults)
        raise InputError(" ".join(details))
