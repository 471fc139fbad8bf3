"""Watch one lane: frames in; the belt's motion, news of items, and what else occupies the belt out."""

import math
from typing import NamedTuple

import cv2

from sorter.camera.frame import Frame
from sorter.vision.background import CLEAR_CONTRAST
from sorter.vision.boxes import holds_middle
from sorter.vision.geometry import Geometry
from sorter.vision.items import Sighting, State
from sorter.vision.occupancy import Occupancy, Stretch
from sorter.vision.odometer import Motion
from sorter.vision.region import Region
from sorter.vision.segmenter import Blob, Look, Segmenter
from sorter.vision.tracking import Tracker
from sorter.vision.travel import Encoder, EncoderTravel, PictureTravel, Travel

# A steady belt is looked at this often, in seconds and as a share of the region; less so once its geometry is known.
STRIDE, SETTLED_STRIDE = (0.27, 0.225), (0.8, 0.45)
ALERT_LOOK_EVERY_S, IDLE_LOOK_EVERY_S = 0.025, 0.09
SLOWED_SHARE = 0.7  # of its usual speed
BLIND_AFTER_S, LOST_AFTER_S = 0.25, 0.6  # with no usable frame
WARN_AFTER_S = 1.0
GAP_FRAMES, WARY_LOOKS, MISTIMED_S = 3.5, 2, 0.03
WARY_S = 30.0  # after a repeated or a lost frame
HIDDEN_SHARE = 0.8  # of the region
MOST_STRAYS = 5


class Report(NamedTuple):
    sightings: list[Sighting]
    departed: list[Stretch]  # occupied belt that has left the region since the last report
    ahead: list[Stretch] | None  # and that has not, in place of what was last said; None if there was no look


class Watcher:
    def __init__(self, region: Region, encoder: Encoder | None = None) -> None:
        self.region = region
        self.geometry = Geometry(region)
        self.segmenter = Segmenter(region)
        self.tracker = Tracker(region, self.geometry)
        self.occupancy = Occupancy(region.cell_px / 2)
        self._travel: Travel = (
            EncoderTravel(region, self.geometry, encoder) if encoder else PictureTravel(region, self.geometry)
        )
        self.motion = Motion(0.0, 0.0, 0.0, 0.0, observed=False)
        self.travel_px = 0.0  # at the last look
        self.fault: str | None = None  # while there is one, nothing is accepted
        self.warning: str | None = None  # why it may be miscounting, or accepting little
        self.is_cruising = False
        self._is_loaded, self._mapped_at_px = False, 0.0
        self._interval_s, self._wary_looks, self._mistimed_s = 1 / 30, 0, -math.inf
        self._clear_s = self._followed_s = 0.0
        self._previous: Frame | None = None
        self._looked_s = self._gone_s = self._uneven_s = self._look_at_s = self._fresh_s = -math.inf

    def watch(self, frame: Frame, time_s: float, stale_after_s: float = math.inf) -> Report | None:
        """None if the frame holds no news. `time_s` is the moment that it shows.

        `stale_after_s` brings the next look forward.
        """
        previous, self._previous = self._previous, frame
        if previous is None:
            self.geometry.fit_picture(frame.pixels.shape[1], frame.pixels.shape[0])
        elif self._is_gap(frame.captured_s - previous.captured_s, time_s):
            self._look_at_s, self._wary_looks = time_s, WARY_LOOKS
        if time_s < min(self._look_at_s, self._looked_s + stale_after_s):
            self._fresh_s = time_s
            return None
        speed_mm_s, cruise_mm_s = self.motion.speed_mm_s, self.motion.cruise_mm_s
        if previous and not (speed_mm_s < cruise_mm_s / 2 > 0) and self.segmenter.is_repeat(frame, previous):
            self._previous = Frame(previous.pixels, frame.captured_s)  # so that a slow change adds up
            # Any picture of a plain belt may seem a repeat once it is compressed, as may one that has never moved.
            if not (cruise_mm_s and self.segmenter.shows_load(frame)):
                self._fresh_s = time_s
                return self._blind(time_s) if time_s > self._looked_s + BLIND_AFTER_S else None
            self._uneven_s = time_s
            if time_s < self._fresh_s + BLIND_AFTER_S:
                return None
            if time_s < self._fresh_s + LOST_AFTER_S:
                self.warning = "frames_repeated"
                return self._blind(time_s)
            self._travel.suspect_standstill()
            # It may have stopped dead after all. Counting goes on as if it had, and what is under way is rejected.
            frame, self._mistimed_s, self._fresh_s = (
                Frame(frame.pixels, frame.captured_s, is_fresh=True),
                time_s,
                time_s,
            )
        interval_s, self._fresh_s = time_s - self._fresh_s, time_s
        look = self.segmenter.look(frame, time_s)
        travel_px = self._read_travel(look, interval_s if previous else 0.0) if look else None
        mistimed = "frames_mistimed" if time_s < self._mistimed_s + WARN_AFTER_S / 2 else None
        self.fault = self.segmenter.picture_fault or self._travel.fault or mistimed
        if look is None or travel_px is None:
            return self._blind(time_s)
        self.travel_px, self._looked_s = travel_px, time_s
        was_observed, self.motion = self.motion.observed, self._travel.odometer.motion(time_s, self.region.mm_per_pixel)
        # Items are followed by an assumed travel only if there is a usual speed, and a second look has not done better.
        is_backward = self.fault == "wrong_way" or travel_px < self._mapped_at_px - self.region.cell_px
        if is_backward or not (self.motion.observed or (self._travel.odometer.has_cruised and not was_observed)):
            sightings, unexplained = list[Sighting](), self.tracker.unexplained(look, travel_px)
            self.tracker.riding = set()
        else:
            sightings, unexplained = self.tracker.update(frame, look, self.segmenter.background, travel_px)
        occupied = self._map(look, sightings, unexplained)
        self.segmenter.learn(look, travel_px, self.tracker.riding)
        self.is_cruising = self.motion.observed and self._travel.odometer.is_steady
        self._is_loaded, self.warning = bool(look.blobs), self._diagnose(look)
        self._look_at_s = time_s + self._look_every_s(look)
        return Report(sightings, occupied, self.occupancy.ahead())

    def _is_gap(self, interval_s: float, time_s: float) -> bool:
        usual_s, self._interval_s = self._interval_s, self._interval_s + (interval_s - self._interval_s) / 8
        if interval_s > 1.7 * usual_s and self.is_cruising:
            self._uneven_s = time_s
        return interval_s > GAP_FRAMES * usual_s and self.is_cruising

    def _read_travel(self, look: Look, frame_interval_s: float) -> float | None:
        """Frames may be lost in a gap, or their clock may have jumped. Only the belt can tell which."""
        odometer, is_wary = self._travel.odometer, self._wary_looks > 0
        expected_px, leeway_px = odometer.expected_px(look.time_s), odometer.leeway_px(look.time_s)
        slack_px = leeway_px + max(2 * self.region.cell_px, MISTIMED_S * odometer.pace_px_s)
        self._wary_looks -= is_wary
        travel_px = self._travel.read(look, frame_interval_s, is_wary)
        if is_wary and look.blobs and (odometer.time_s < look.time_s or abs((travel_px or 0) - expected_px) > slack_px):
            self._mistimed_s = look.time_s
        return travel_px

    def _blind(self, time_s: float) -> Report:
        self.motion = self._travel.odometer.motion(time_s, self.region.mm_per_pixel)
        self.is_cruising, self._followed_s = False, time_s
        is_lost = time_s > self._looked_s + LOST_AFTER_S
        return Report([], self.occupancy.lose_sight() if is_lost else [], None)

    def _diagnose(self, look: Look) -> str | None:
        time_s = look.time_s
        if cv2.countNonZero(look.load) < HIDDEN_SHARE * look.load.size:
            self._clear_s = time_s
        if self.motion.observed or not (look.blobs and self._is_loaded):
            self._followed_s = time_s
        if time_s > self._clear_s + WARN_AFTER_S:
            return "belt_hidden"
        is_unfollowed = time_s > self._followed_s + WARN_AFTER_S and self.segmenter.has_changed
        return "motion_unclear" if is_unfollowed or self.tracker.strays >= MOST_STRAYS else None

    def _map(self, look: Look, sightings: list[Sighting], unexplained: list[Blob]) -> list[Stretch]:
        geometry, cell = self.geometry, self.region.cell_px
        view = Stretch(geometry.entry_px - self.travel_px, geometry.exit_px - self.travel_px)
        clear, faint, departed = list[Stretch](), list[Stretch](), list[Stretch]()
        outlined = [sighting.item for sighting in sightings if sighting.cutout]
        for item in outlined:
            self.occupancy.explain(Stretch(item.tail_px - 2 * cell, item.nose_px + 2 * cell))
        # What was taken off the map as an item goes back on it, unless it has become part of another.
        for item in (sighting.item for sighting in sightings if sighting.item.state is State.GONE):
            if not any(other.state is not State.GONE and holds_middle(other.footprint, item) for other in outlined):
                clear.append(Stretch(item.tail_px, item.nose_px))
                self._gone_s = look.time_s
                departed += [Stretch(max(item.tail_px, view.nose_px), item.nose_px)] * (item.nose_px > view.nose_px)
        # Where looks are few, one glimpse may be all that a faint thing gets.
        is_sparse = self.travel_px - self._mapped_at_px > 1.3 * STRIDE[1] * self.region.length_px
        self._mapped_at_px = self.travel_px
        for blob in unexplained:
            box = geometry.place_of(blob, self.travel_px)
            is_clear = is_sparse or look.strength(blob) > CLEAR_CONTRAST
            (clear if is_clear else faint).append(Stretch(box.tail_px, box.nose_px))
        return departed + self.occupancy.update(view, clear, faint)

    def _look_every_s(self, look: Look) -> float:
        odometer = self._travel.odometer
        if self.segmenter.is_young or self._wary_looks or (look.blobs and not self.is_cruising):
            return ALERT_LOOK_EVERY_S
        geometry = self.geometry
        is_settled = (geometry.settled or not look.blobs) and odometer.is_calm and self.tracker.is_tidy
        every_s, share = SETTLED_STRIDE if is_settled and look.time_s > self._uneven_s + WARY_S else STRIDE
        step_px = share * (geometry.exit_px - geometry.entry_px)
        if (nose_px := self.tracker.foremost_unsettled_px(look)) is not None:
            step_px = min(step_px, max(0.9 * (geometry.exit_px - nose_px), step_px / 5))
        # What did not ride the belt may have stuck there.
        is_suspect = look.time_s < self._gone_s + LOST_AFTER_S or self.segmenter.suspects_scenery(self.travel_px)
        if is_suspect or not self.is_cruising:
            every_s = IDLE_LOOK_EVERY_S
        if odometer.speed_px_s < SLOWED_SHARE * odometer.cruise_px_s:  # it may set off at any moment
            every_s = 2 * ALERT_LOOK_EVERY_S
        # The look falls on the first frame after that, so half a frame sooner is aimed at.
        return min(step_px / max(odometer.pace_px_s, 1.0), every_s) - ALERT_LOOK_EVERY_S / 2
