"""Weigh the evidence of the belt's motion, from the items on it and from its own texture, and feed the odometer."""

import math

from sorter.camera.frame import Frame, Image
from sorter.vision.finding import Blob
from sorter.vision.following import Follower, Track
from sorter.vision.odometer import Odometer
from sorter.vision.region import Region
from sorter.vision.texture import texture_shift_px, threads

LOOK_EVERY_S = 0.8
LOOK_EVERY_SHARE = 0.4  # of the region's length, in belt travel
EDGE_ERROR_CELLS = 0.35
SHORT_INTERVAL_S = 0.11
ALIKE_WANTED = 12  # blobs in a row that kept their shape, which different items seldom would
JUMP_SHARE, LEAP_SHARE = 0.1, 0.25
MOST_TRUST = 3
TEXTURE_TRIAL_EVERY_S = 5.0
TEXTURE_WITNESSES = 3  # texture is as precise as this many items


class Tracker:
    def __init__(self, region: Region) -> None:
        self.follower = Follower(region)
        self.odometer = Odometer(region.length_px)
        self._region = region
        self._cell, self._end = region.cell_px, region.end_px
        self._threads: Image | None = None
        self._texture_trust = self._trials = 0
        self._trial_at_s = 0.0
        self.may_be_aliased = self._jumped = False
        self._alike = 0
        self._reading_px = 0.0  # texture adds to the last reading, which the filtered odometer may lag

    @property
    def reads_texture(self) -> bool:
        return self._threads is not None

    @property
    def look_every_s(self) -> float:
        """The longest that the belt may go on glances alone."""
        shares = LOOK_EVERY_S * self.odometer.speed_px_s / (LOOK_EVERY_SHARE * self._end)
        return LOOK_EVERY_S / max(math.ceil(shares), 1)

    def follow(
        self, blobs: list[Blob], frame: Frame, time_s: float, interval_s: float, items_under_way: bool
    ) -> list[Track]:
        """Returns the tracks that have ended. `interval_s` is the time since the last frame."""
        odometer, follower, cell = self.odometer, self.follower, self._cell
        before_px, expected_px = odometer.travel_px, odometer.expected_px(time_s)
        shift_px = expected_px - before_px
        if not odometer.observed:
            shift_px = follower.likely_shift_px(blobs, shift_px)
        slack_px = 2 * cell + min(abs(odometer.speed_px_s) * min(interval_s, 1), self._end / 8)
        ended = follower.match(blobs, shift_px, slack_px)

        # Like a wagon wheel on film, an even feed can seem to move at the wrong speed if frames are far apart.
        if interval_s <= SHORT_INTERVAL_S:
            self.may_be_aliased, self._alike = False, ALIKE_WANTED if odometer.steady else self._alike
        elif blobs:
            likeness = follower.likeness()
            self._alike = 0 if likeness < 0 or not odometer.observed else self._alike + likeness
            self.may_be_aliased = self._alike < ALIKE_WANTED

        travel_px, agreeing = None, 0
        longest_step_px = (1 + LEAP_SHARE) * abs(shift_px) + 2 * slack_px if odometer.steady else math.inf
        if readings := follower.witnesses(longest_step_px):
            # Between something at rest and something moving, a stopped belt is the less safe thing to believe.
            stopped = odometer.speed_px_s < 0.2 * odometer.cruise_px_s
            travel_px, agreeing = follower.consensus(readings, max(readings) if stopped else expected_px)
        detail = by_texture_px = None
        if self._threads is not None:
            detail = threads(self._region.brightness(frame), blobs)
            by_texture_px = self._travel_by_texture(self._threads, detail, time_s, travel_px, agreeing)
            if by_texture_px is not None:
                travel_px, agreeing = by_texture_px, TEXTURE_WITNESSES
        if travel_px is None:
            odometer.coast(time_s)
        else:
            odometer.measure(time_s, travel_px, (EDGE_ERROR_CELLS * cell) ** 2 / agreeing, corroborated=agreeing > 1)
        self._reading_px = travel_px if travel_px is not None and by_texture_px is not None else odometer.travel_px
        follower.settle(time_s, odometer.travel_px, odometer.travel_px - before_px)

        if self._wants_texture(time_s, items_under_way):
            self._threads = threads(self._region.brightness(frame), blobs) if detail is None else detail
        else:
            self._threads = None
        return ended

    def lose_sight(self, time_s: float) -> None:
        self.odometer.coast(time_s)
        self.follower.tracks, self._threads = [], None

    def _wants_texture(self, time_s: float, items_under_way: bool) -> bool:
        odometer = self.odometer
        leaving_px = self._end - odometer.speed_px_s * self.look_every_s - 2 * self._cell
        staying = sum([(t.rides or t.rode_in) and t.blob.tail < leaving_px for t in self.follower.tracks])
        if not staying:
            return items_under_way
        if not odometer.steady:  # a surprise may be an item rolling, or a heap changing shape
            return True
        # Try the texture while there are items to check it against: often at first, then now and again.
        if time_s < self._trial_at_s or odometer.speed_px_s <= self._cell:
            return False
        self._trials += 1
        self._trial_at_s = time_s + (TEXTURE_TRIAL_EVERY_S if self._trials > MOST_TRUST else 0)
        return True

    def _travel_by_texture(
        self, before: Image, after: Image, time_s: float, by_items_px: float | None, agreeing: int
    ) -> float | None:
        """Dirt on the lens is texture that never moves, so texture is believed only once items have borne it out."""
        odometer, travel_px, cell = self.odometer, self._reading_px, self._cell
        elapsed_s, fastest_px_s = time_s - odometer.time_s, 1.25 * max(odometer.speed_px_s, odometer.cruise_px_s)
        step_px = odometer.speed_px_s * elapsed_s
        shift_px = texture_shift_px(before, after, step_px, fastest_px_s * elapsed_s)
        if shift_px is None:
            return None
        # Noise now and then matches by chance, so a jump is believed only when the next frame jumps too.
        jumped, self._jumped = self._jumped, abs(shift_px - step_px) > cell / 2 + JUMP_SHARE * abs(step_px)
        if self._jumped and not jumped:
            return None
        by_texture_px = travel_px + shift_px
        if by_items_px is None:
            return by_texture_px if self._texture_trust > 0 else None
        agrees = abs(by_texture_px - by_items_px) <= cell
        if agrees and shift_px > 1:
            self._texture_trust = min(self._texture_trust + 1, MOST_TRUST)
        elif shift_px <= 1 and by_items_px - travel_px > cell:
            self._texture_trust = max(self._texture_trust - 1, -MOST_TRUST)
        return by_texture_px if agreeing < 2 and self._texture_trust > 0 and (agrees or shift_px > 1) else None
