"""Where the belt stood in each look: from the pictures, or from an encoder. Either feeds the lane's odometer."""

import math
from collections import deque
from typing import NamedTuple, Protocol

from sorter.vision.geometry import SETTLED_DOUBT, Geometry
from sorter.vision.odometer import Odometer
from sorter.vision.region import Region
from sorter.vision.registration import MOST_SHIFT_SHARE, Detail, Shift, shift_between
from sorter.vision.segmenter import Look

READING_ERROR_CELLS = 0.12
# A reference is this far behind, so that a stopped belt still shows a shift, and errors do not add up frame by frame.
BASELINE_CELLS = 5
SLOW_BASELINE_S = 0.5  # while the speed is unknown
FASTEST_SHARE = 1.7  # of its usual speed; what goes faster was thrown
BELIEVED_AFTER_S = 0.6
RAREST_LESSON = 25  # readings
SHORT_INTERVAL_S, UNALIASED_READINGS = 0.11, 6
SAFE_STEP_SHARE, BACKWARD_SHARE = 0.25, 0.1  # of the region
ENCODER_SLIP_SHARE = 0.35


class Encoder(Protocol):
    step_mm: float

    def travel_mm(self, time_s: float) -> float: ...


class Travel(Protocol):
    odometer: Odometer
    fault: str | None  # why its readings cannot be trusted

    def read(self, look: Look, frame_interval_s: float, is_wary: bool = False) -> float | None:
        """The belt's travel in this look, assumed if need be. None if the picture is not of the time that it claims.

        `is_wary` says that the frame's time is in doubt, so that no shift is more expected than another.
        """

    def suspect_standstill(self) -> None:
        """The belt may still be where it was last seen."""


class Reference(NamedTuple):
    detail: Detail
    travel_px: float


class PictureTravel:
    def __init__(self, region: Region, geometry: Geometry) -> None:
        self._cell, self._geometry = region.cell_px, geometry
        self.odometer = Odometer(READING_ERROR_CELLS * region.cell_px, region.length_px)
        self._measured: deque[Reference] = deque(maxlen=4)
        self._assumed: deque[Reference] = deque()
        self._reading_px = 0.0
        self._disbelieved_s = math.inf
        self._readings, self._is_standing = 0, False
        self._furthest_px = 0.0
        self._unaliased, self._had_weave = 0, False
        self.fault: str | None = None

    def read(self, look: Look, frame_interval_s: float, is_wary: bool = False) -> float | None:
        odometer, time_s, detail = self.odometer, look.time_s, Detail(look, self._geometry)
        expected_px = odometer.expected_px(time_s)
        has_weave = False
        for reference, is_measured in self._references(expected_px):
            shift = shift_between(
                reference.detail,
                detail,
                self._geometry.column_px,
                expected_px - reference.travel_px,
                math.inf if is_wary else odometer.leeway_px(time_s),
            )
            if shift is None:
                continue
            if not detail.blobs and not self._had_weave:  # noise matches by chance now and then, but not twice running
                has_weave = True
                continue
            since = (
                (odometer.time_s, self._reading_px) if is_measured else (reference.detail.time_s, reference.travel_px)
            )
            step_px, elapsed_s = reference.travel_px + shift.px - since[1], time_s - since[0]
            if not self._is_credible(step_px, elapsed_s, look.is_fresh):
                self._disbelieved_s = min(self._disbelieved_s, time_s)
                if time_s < self._disbelieved_s + BELIEVED_AFTER_S:
                    if abs(step_px) < self._cell:
                        self._is_standing = True
                        return None
                    continue
                if abs(step_px) >= self._cell:
                    if is_measured:  # so old a picture has more likely matched another item
                        continue
                    odometer.forget_speed()
            if not is_measured:
                odometer.resume(reference.detail.time_s, reference.travel_px)
                self._measured = deque([reference], self._measured.maxlen)
            self._had_weave = shift.by_weave or (self._had_weave and detail.blobs > 0)
            self._take(reference, detail, shift)
            self._diagnose(shift, frame_interval_s)
            return self._reading_px
        self._had_weave, self._is_standing = has_weave, False
        if detail.blobs and frame_interval_s > SHORT_INTERVAL_S:
            self._diagnose(None, frame_interval_s)
        while self._assumed and self._assumed[0].detail.time_s < time_s - SLOW_BASELINE_S and len(self._assumed) > 1:
            self._assumed.popleft()
        if detail.blobs and self._assumed and not self._assumed[-1].detail.blobs:
            self._assumed.clear()
        self._assumed.append(Reference(detail, expected_px))
        return expected_px

    def suspect_standstill(self) -> None:
        self._is_standing = True

    def _references(self, expected_px: float) -> list[tuple[Reference, bool]]:
        """The best first. While a measured one is still in view, a spell with no reading costs nothing."""
        geometry = self._geometry
        if self._is_standing:  # it may be standing where it was last seen
            expected_px = self._reading_px
        behind = [each for each in self._measured if abs(expected_px - each.travel_px) >= BASELINE_CELLS * self._cell]
        reach_px = MOST_SHIFT_SHARE * (geometry.exit_px - geometry.entry_px)
        nearest = behind[:-3:-1] or list(self._measured)[:1]  # a belt that stops may be too near the last
        references = [(each, True) for each in nearest if abs(expected_px - each.travel_px) < reach_px]
        if self._assumed:
            references += [(self._assumed[-1], False), (self._assumed[0], False)][: len(self._assumed)]
        return references

    def _is_credible(self, step_px: float, elapsed_s: float, is_fresh: bool) -> bool:
        """A belt has inertia: it does not leap or run backwards. In a recording, a dead stop is a repeated frame."""
        odometer = self.odometer
        if abs(step_px) < self._cell / 4 and odometer.speed_px_s > odometer.cruise_px_s / 2:
            return is_fresh or odometer.speed_px_s * elapsed_s < self._cell
        slack_px = 1.5 * self._cell + 3 * odometer.jitter_px
        return (
            not odometer.has_cruised or -slack_px < step_px < FASTEST_SHARE * odometer.pace_px_s * elapsed_s + slack_px
        )

    def _take(self, reference: Reference, detail: Detail, shift: Shift) -> None:
        geometry = self._geometry
        self._readings += 1
        self._reading_px, self._disbelieved_s = reference.travel_px + shift.px, math.inf
        self._assumed.clear()
        self._is_standing = False
        self.odometer.measure(detail.time_s, self._reading_px, shift.by_weave or detail.blobs > 1)
        if abs(self._reading_px - self._measured[-1].travel_px) >= BASELINE_CELLS / 2 * self._cell:
            self._measured.append(Reference(detail, self._reading_px))
            # Lessons grow rarer as there is less left to learn.
            is_due = (
                self._readings >= min((SETTLED_DOUBT / geometry.doubt) ** 2 * 2, RAREST_LESSON) or not geometry.settled
            )
            if is_due and shift.px > 0 and detail.blobs and reference.detail.blobs:
                self._readings = 0
                geometry.learn(reference.detail.load, detail.load, shift.px)

    def _diagnose(self, shift: Shift | None, frame_interval_s: float) -> None:
        odometer, length_px = self.odometer, self._geometry.exit_px - self._geometry.entry_px
        # Like a wagon wheel on film, an even feed can seem to move at the wrong speed if frames are far apart.
        if frame_interval_s <= SHORT_INTERVAL_S or (shift and shift.by_weave):
            self._unaliased = UNALIASED_READINGS
        elif shift and odometer.jitter_px < self._cell / 2:
            self._unaliased += 1
        elif (
            self._unaliased < UNALIASED_READINGS or odometer.pace_px_s * frame_interval_s > SAFE_STEP_SHARE * length_px
        ):
            self._unaliased = 0
        if odometer.speed_px_s > 0:
            self._furthest_px = self._reading_px
        if self._unaliased < UNALIASED_READINGS:
            self.fault = "frames_far_apart"
        else:
            self.fault = "wrong_way" if self._reading_px < self._furthest_px - BACKWARD_SHARE * length_px else None


class EncoderTravel:
    """The pictures are still registered: they teach the geometry, and show up an encoder that slips or is dead."""

    def __init__(self, region: Region, geometry: Geometry, encoder: Encoder) -> None:
        self._pictures = PictureTravel(region, geometry)
        self._region, self._encoder = region, encoder
        error_px = max(encoder.step_mm / region.mm_per_pixel / 12**0.5, READING_ERROR_CELLS * region.cell_px)
        self.odometer = Odometer(error_px, region.length_px)
        self.fault: str | None = None
        self._slack_px = 2 * (region.cell_px + encoder.step_mm / region.mm_per_pixel)
        self._has_disagreed = False
        self._origin_mm: float | None = None
        self._agreed_px: tuple[float, float] | None = None  # the two readings, when they were last compared

    def read(self, look: Look, frame_interval_s: float, is_wary: bool = False) -> float | None:
        travel_mm, pictures = self._encoder.travel_mm(look.time_s), self._pictures
        if self._origin_mm is None:
            self._origin_mm = travel_mm
            self.odometer.resume(look.time_s - 1e-3, 0.0)
        travel_px = (travel_mm - self._origin_mm) / self._region.mm_per_pixel
        self.odometer.measure(look.time_s, travel_px, corroborated=True)
        seen_px = pictures.read(look, frame_interval_s, is_wary)
        if seen_px is None:
            return None
        if pictures.odometer.time_s < look.time_s or pictures.fault == "frames_far_apart":
            self._agreed_px = None
        else:
            self._compare(travel_px, seen_px)
        return travel_px

    def suspect_standstill(self) -> None:
        self._pictures.suspect_standstill()

    def _compare(self, travel_px: float, seen_px: float) -> None:
        before_px = self._agreed_px = self._agreed_px or (travel_px, seen_px)
        counted_px, shown_px = travel_px - before_px[0], seen_px - before_px[1]
        if abs(counted_px - shown_px) > self._slack_px + ENCODER_SLIP_SHARE * abs(shown_px):
            # Once may be the pictures' mistake.
            if self._has_disagreed:
                self.fault = self._pictures.fault or "encoder_disagrees"
            self._has_disagreed, self._agreed_px = True, (travel_px, seen_px)
        elif abs(shown_px) > self._region.length_px / 2:
            self.fault, self._agreed_px, self._has_disagreed = self._pictures.fault, None, False
