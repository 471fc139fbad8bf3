"""Warn when a machine is no longer as it was calibrated. The first sorting after a calibration sets the baseline."""

import hashlib
import shutil
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from statistics import median

from pydantic import BaseModel, ConfigDict, ValidationError

from sorter.camera.frame import Frame
from sorter.config.schema import REJECT, Config
from sorter.errors import InputError
from sorter.home import Home
from sorter.lane import ItemRecord
from sorter.sorting.gate import Outcome
from sorter.supervision.faults import Fault
from sorter.vision.meters import blur_px, grey_of, light

LOOK_EVERY_S = 3.0
LOOKS = 8
LIGHT_SHARE = 0.25
BLUR_RATIO, LEAST_BLUR_RISE_PX = 1.5, 0.7
RECENT_ITEMS, LEAST_ITEMS = 400, 100
LANE_EXCESS, UNSURE_RISE = 0.25, 0.1


class Baseline(BaseModel):
    model_config = ConfigDict(extra="allow")  # so that what another release wrote is kept

    format: int = 1
    level: float | None = None
    blur_px: float | None = None
    unsure_shares: dict[str, float] = {}  # by model and threshold


def baseline_name(what: str) -> str:
    return f"baselines/{hashlib.sha256(what.encode()).hexdigest()[:12]}.json"


def forget_baselines(home: Home) -> None:
    shutil.rmtree(home / "baselines", ignore_errors=True)


class Drift:
    """`count` and `signs` belong to the loop. The looking is done on a thread, from the latest frame."""

    def __init__(self, home: Home, config: Config, judged_by: str) -> None:
        self.signs: list[Fault] = []
        self._home, self._lanes, self._judged_by = home, [lane for lane in config.lanes if lane.enabled], judged_by
        view = config.camera.model_dump_json(exclude={"source"}) + str([lane.roi for lane in self._lanes])
        self._name = baseline_name(view)
        self._baseline = Baseline()
        with suppress(OSError, ValidationError):
            self._baseline = Baseline.model_validate_json((home / self._name).read_bytes())
        self._looks: deque[tuple[float, float | None]] = deque(maxlen=LOOKS)
        self._rejected = {lane.name: deque[bool](maxlen=RECENT_ITEMS) for lane in self._lanes}
        self._unsure: deque[bool] = deque(maxlen=RECENT_ITEMS)
        self._closing = threading.Event()

    def watch(self, latest: Callable[[], Frame | None]) -> None:
        """`latest` gives None while the machine is not sorting."""

        def keep_looking() -> None:
            while not self._closing.wait(LOOK_EVERY_S):
                if frame := latest():
                    self.look(frame)

        threading.Thread(target=keep_looking, name="drift", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def count(self, record: ItemRecord) -> None:
        if record.outcome not in (Outcome.PAUSED, Outcome.FAULT) and record.lane in self._rejected:
            self._rejected[record.lane].append(record.bin == REJECT)
            self._unsure.append(record.outcome in (Outcome.UNSURE, Outcome.UNKNOWN))

    def look(self, frame: Frame) -> None:
        grey = grey_of(frame)
        self._looks.append((light(grey, self._lanes).level, blur_px(grey)))
        before = self._baseline.model_copy(deep=True)
        self.signs = [*self._of_picture(), *self._of_items()]
        if self._baseline != before:
            with suppress(InputError, OSError):  # the records' fault already says that the disk has failed
                self._home.write(self._name, self._baseline.model_dump_json().encode())

    def _of_picture(self) -> list[Fault]:
        if len(self._looks) < LOOKS:
            return []
        levels, blurs = zip(*self._looks, strict=True)
        blur = median(known) if (known := [blur for blur in blurs if blur is not None]) else None
        level, baseline = median(levels), self._baseline
        if baseline.level is None:
            baseline.level, baseline.blur_px = level, blur
        signs = []
        if abs(change := (level + 1) / (baseline.level + 1) - 1) > LIGHT_SHARE:
            signs.append(Fault("light_drift", detail=f"{change:+.0%}"))
        was_px = baseline.blur_px
        if was_px is not None and (blur is None or blur > max(BLUR_RATIO * was_px, was_px + LEAST_BLUR_RISE_PX)):
            signs.append(Fault("focus_drift"))
        return signs

    def _of_items(self) -> list[Fault]:
        recent = {name: rejected.copy() for name, rejected in self._rejected.items()}
        shares = {name: sum(flags) / len(flags) for name, flags in recent.items() if len(flags) >= LEAST_ITEMS}
        signs = [
            Fault("lane_rejecting", name, f"{share:.0%}, others {median(others):.0%}")
            for name, share in shares.items()
            if (others := [shares[other] for other in shares if other != name]) and share > median(others) + LANE_EXCESS
        ]
        if len(unsure := self._unsure.copy()) == RECENT_ITEMS:
            share = sum(unsure) / RECENT_ITEMS
            if share > (was := self._baseline.unsure_shares.setdefault(self._judged_by, share)) + UNSURE_RISE:
                signs.append(Fault("unsure_rising", detail=f"{share:.0%}, was {was:.0%}"))
        return signs
