"""Every fault that has a name, and the board that shows which are active."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import structlog

log = structlog.get_logger()


class Kind(NamedTuple):
    stops: bool  # flaps to reject and relay off; otherwise it is a warning, and sorting goes on
    cause: str
    remedy: str
    lingers_s: float = 0  # it stays on the board this long after its last sign, so that a brief one is seen


KINDS = {
    "camera_lost": Kind(True, "the camera is unplugged or cannot be opened", "Plug it in again, and check its cable."),
    "camera_stalled": Kind(True, "the camera sends no usable frames", "Use a shorter cable, and no unpowered hub."),
    "camera_frozen": Kind(True, "the camera repeats one picture", "Unplug it and plug it in again."),
    "too_dark": Kind(True, "the lane's picture is black", "Check the lamps and the lens, or raise camera.exposure_ms."),
    "washed_out": Kind(True, "the lane's picture is white", "Keep sunlight out, or lower camera.exposure_ms."),
    "wrong_way": Kind(True, "items ride against the lane's direction", "Correct the lane's direction, or the motor's."),
    "camera_moved": Kind(True, "the camera has moved since calibration", "Put it back, or recalibrate the lanes."),
    "kind_unseen": Kind(
        True, "a taught kind does not stand out from the belt", "Use a belt of another colour, or more light."
    ),
    "encoder_disagrees": Kind(
        True, "the encoder and the picture disagree", "Check its wheel, its cable and mm_per_pulse."
    ),
    "lane_jammed": Kind(True, "this lane stands still while others move", "Open the hard stop, then clear the lane."),
    "servo_failed": Kind(True, "a servo's pulse could not be set", "Check the PWM wiring; run sorter doctor.", 1),
    "flap_failed": Kind(True, "a flap failed its test", "Mend it, and test the flaps again on the page."),
    "belt_stopped": Kind(False, "the items on this lane stand still", "Check the motor, the hard stop and the belt."),
    "frames_far_apart": Kind(
        False,
        "frames are too far apart to follow the belt",
        "Use a faster camera, a slower belt or a longer region.",
        5,
    ),
    "frames_mistimed": Kind(
        False,
        "the belt is not where the frames' times say",
        "Check the recording's timestamps, or the camera's cable.",
        5,
    ),
    "frames_repeated": Kind(
        False, "the recording freezes while the belt runs", "Record again, with fewer other programs running.", 5
    ),
    "motion_unclear": Kind(
        False, "what is in view does not ride the belt", "Check the lane's direction and roi, and shade off glare.", 5
    ),
    "belt_hidden": Kind(False, "hardly any bare belt shows", "Feed less, and check the lane's roi and the light.", 5),
    "kind_faint": Kind(
        False,
        "a taught kind does not stand out from the belt, so it may pass unseen",
        "Use a belt of another colour, or more light.",
    ),
    "loop_behind": Kind(
        False, "old frames are being dropped", "Stop other programs, or use a smaller picture or model.", 10
    ),
    "camera_slow": Kind(
        False, "the camera sends fewer frames than camera.fps", "Add light, and lower camera.exposure_ms.", 5
    ),
    "frames_damaged": Kind(False, "damaged frames are being dropped", "Keep the camera's cable clear of motors.", 10),
    "camera_unlocked": Kind(
        False, "the camera would not hold a setting", "Keep exposure_ms, gain and white_balance_k within its ranges."
    ),
    "under_voltage": Kind(
        False, "the Pi's supply has dipped", "Use the 27 W supply, and power the servos from their own.", 60
    ),
    "overheating": Kind(False, "the Pi is hot enough to slow down", "Fit the Active Cooler, and clear its dust.", 10),
    "records_failed": Kind(
        False, "the records cannot be written", "Free some space, and check permissions and the card.", 2
    ),
    "records_damaged": Kind(False, "a damaged database was set aside", "Copy that file to recover it; check the card."),
    "light_drift": Kind(False, "the light has changed since calibration", "Clean the lamps and belts, or recalibrate."),
    "focus_drift": Kind(False, "the picture is softer than at calibration", "Wipe the lens, and check its focus."),
    "lane_rejecting": Kind(False, "this lane rejects far more than the others", "Check its feed, belt and light."),
    "unsure_rising": Kind(
        False, "more items are unsure than at calibration", "Teach the latest ones, and train again."
    ),
}


@dataclass(frozen=True)
class Fault:
    name: str
    lane: str | None = None
    detail: str = ""
    since_s: float = 0.0

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def title(self) -> str:
        return f"{self.name.replace('_', ' ')}: {self.kind.cause}"


class FaultBoard:
    """Logs each fault once as it comes and once as it goes, and tells its listeners whether it is now active."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[Fault, bool], None]] = []
        self._active: dict[tuple[str, str | None], tuple[Fault, float]] = {}  # with the time of its last sign

    def update(self, signs: Iterable[Fault], now_s: float) -> tuple[Fault, ...]:
        before, self._active = self._active, {}
        for sign in signs:
            known = before.pop((sign.name, sign.lane), None)
            fault = replace(sign, since_s=known[0].since_s if known else now_s)
            self._active[sign.name, sign.lane] = (fault, now_s)
            if not known:
                self._announce(fault, True)
        for key, (fault, seen_s) in before.items():
            if now_s < seen_s + fault.kind.lingers_s:
                self._active[key] = (fault, seen_s)
            else:
                self._announce(fault, False)
        return tuple(fault for fault, _ in self._active.values())

    def _announce(self, fault: Fault, active: bool) -> None:
        facts = {key: value for key, value in (("fault", fault.name), ("lane", fault.lane)) if value}
        if active:
            facts |= {"detail": fault.detail} if fault.detail else {}
            (log.error if fault.kind.stops else log.warning)(fault.title, **facts, remedy=fault.kind.remedy)
        else:
            log.info("fault cleared", **facts)
        for listener in self.listeners:
            listener(fault, active)
