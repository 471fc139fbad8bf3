"""Warn when a machine is no longer as it was calibrated. The first sorting after a calibration sets the baseline."""

import hashlib
import shutil
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from statistics import median

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError

from sorter.camera.frame import Frame, Image
from sorter.config.schema import REJECT, Config
from sorter.errors import InputError
from sorter.home import Home
from sorter.lane import ItemRecord
from sorter.sorting.gate import Outcome
from sorter.supervision.faults import Fault
from sorter.vision.meters import blur_px, grey_of, light

LOOK_EVERY_S = 3.0
LOOKS = 8
SIDE_PX = 160
LIGHT_SHARE = 0.25
BLUR_RATIO, LEAST_BLUR_RISE_PX = 1.5, 0.7
REACH_PX = 8
BETTER_FIT = 0.7  # a shifted picture must fit this much better than an unshifted one
LEAST_LIKENESS = 0.5
RECENT_ITEMS, LEAST_ITEMS = 400, 100
LANE_EXCESS, UNSURE_RISE = 0.25, 0.1


class Baseline(BaseModel):
    format: int = 1
    level: float | None = None
    blur_px: float | None = None
    picture: list[list[int]] = []
    unsure_shares: dict[str, float] = {}  # by model and threshold


def forget_baselines(home: Home) -> None:
    shutil.rmtree(home / "baselines", ignore_errors=True)


class Drift:
    """`count` and `signs` belong to the loop. The looking is done on a thread, from the latest frame."""

    def __init__(self, home: Home, config: Config, judged_by: str) -> None:
        self.signs: list[Fault] = []
        self._home, self._lanes, self._judged_by = home, [lane for lane in config.lanes if lane.enabled], judged_by
        view = config.camera.model_dump_json(exclude={"source"}) + str([lane.roi for lane in self._lanes])
        self._name = f"baselines/{hashlib.sha256(view.encode()).hexdigest()[:12]}.json"
        self._baseline = Baseline()
        with suppress(OSError, ValidationError):
            self._baseline = Baseline.model_validate_json((home / self._name).read_bytes())
        self._looks: deque[tuple[float, float | None, Image]] = deque(maxlen=LOOKS)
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
        zoom = SIDE_PX / max(grey.shape)
        small = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        self._looks.append((light(grey, self._lanes).level, blur_px(grey), small))
        before = self._baseline.model_copy(deep=True)
        self.signs = [*self._of_picture(1 / zoom), *self._of_items()]
        if self._baseline != before:
            with suppress(InputError, OSError):  # the records' fault already says that the disk has failed
                self._home.write(self._name, self._baseline.model_dump_json().encode())

    def _of_picture(self, pixels_each: float) -> list[Fault]:
        if len(self._looks) < LOOKS:
            return []
        levels, blurs, pictures = zip(*self._looks, strict=True)
        blur = median(known) if (known := [blur for blur in blurs if blur is not None]) else None
        level, picture, baseline = median(levels), np.median(pictures, axis=0), self._baseline
        if baseline.level is None or np.shape(baseline.picture) != picture.shape:
            baseline.level, baseline.blur_px, baseline.picture = level, blur, picture.astype(int).tolist()
        signs = []
        if abs(change := (level + 1) / (baseline.level + 1) - 1) > LIGHT_SHARE:
            signs.append(Fault("light_drift", detail=f"{change:+.0%}"))
        was_px = baseline.blur_px
        if was_px is not None and (blur is None or blur > max(BLUR_RATIO * was_px, was_px + LEAST_BLUR_RISE_PX)):
            signs.append(Fault("focus_drift"))
        if moved_px := _moved_px(np.array(baseline.picture), picture):
            signs.append(Fault("camera_moved", detail=f"{moved_px * pixels_each:.0f} px or more"))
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


def _moved_px(before: Image, after: Image) -> int:
    """A shift along plain rails does not show, so the smallest shift that fits counts."""
    if min(before.shape) <= 4 * REACH_PX:
        return 0
    middle = before[REACH_PX:-REACH_PX, REACH_PX:-REACH_PX].astype(np.float32)
    misfits = 1.001 - cv2.matchTemplate(after.astype(np.float32), middle, cv2.TM_CCOEFF_NORMED)
    unmoved = misfits[REACH_PX, REACH_PX]
    if misfits.min() > BETTER_FIT * unmoved:
        return REACH_PX * bool(unmoved > LEAST_LIKENESS)
    fitting = np.argwhere(misfits <= misfits.min() + 0.1 * (unmoved - misfits.min()))
    return int(abs(fitting - REACH_PX).max(axis=1).min())
