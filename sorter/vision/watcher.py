"""Watch one lane: frames in, sightings and the belt's motion out.

Every frame gets a glance. A full look follows when the glance is a surprise, or the belt has moved on.
"""

from sorter.camera.frame import Frame
from sorter.vision.finding import Blob, Finder
from sorter.vision.following import Track
from sorter.vision.glance import Glance
from sorter.vision.heading import Heading
from sorter.vision.items import Item, ItemRegister, Sighting
from sorter.vision.measuring import examine
from sorter.vision.odometer import Motion
from sorter.vision.region import Region
from sorter.vision.tracking import LOOK_EVERY_SHARE, Tracker

EXAMINE_AGAIN_SHARE = 0.08
LEAST_GLANCED_CELLS = 4
HEAP_SHARE = 0.6
SPECK_SIZES = 2  # times the smallest item
SCENERY_AFTER_S = 0.25
SCENERY_AFTER_CELLS = 6
ENTRY_PATIENCE = 6  # a slow item's nose creeps in, so it gets this many times as long to move
SWAMPED_LENGTHS, SWAMPED_S = 1.5, 0.5


class Watcher:
    def __init__(self, region: Region) -> None:
        self.region = region
        self.finder = Finder(region)
        self._tracker = Tracker(region)
        self._follower, self._odometer = self._tracker.follower, self._tracker.odometer
        self._register = ItemRegister(region)
        self._heading = Heading(region)
        self.fault: str | None = None  # while there is one, nothing is followed
        self._end = region.end_px
        self._glance: Glance | None = None
        self._glance_speed_px_s = self._look_at_s = 0.0
        self._smallest_mm = region.smallest_item_px * region.mm_per_pixel
        self._frame_s = float("-inf")
        self._looked_at_px = self._clear_at_px = self._clear_s = 0.0
        self._seen_to_px = float("inf")  # the place on the belt that was at the region's entry at the last look

    @property
    def motion(self) -> Motion:
        return self._odometer.motion(self.region.mm_per_pixel)

    @property
    def can_be_trusted(self) -> bool:
        return not (self.fault or self._tracker.may_be_aliased)

    def watch(self, frame: Frame, time_s: float, items_under_way: bool) -> list[Sighting] | None:
        """None if the frame holds no news. `time_s` is the moment that it shows."""
        interval_s, self._frame_s = time_s - self._frame_s, time_s
        odometer = self._odometer
        if (
            self._glance
            and time_s < self._look_at_s
            and self._glance.confirms(frame, self._glance_speed_px_s * (time_s - odometer.time_s))
        ):
            return None

        blobs = self.finder.find(frame, time_s)
        self.fault = self.finder.picture_fault or ("wrong_way" if self._heading.is_backward(blobs, time_s) else None)
        if self.fault:
            self._tracker.lose_sight(time_s)
            self._glance = None
            return []
        ended = self._tracker.follow(blobs, frame, time_s, interval_s, items_under_way)
        sightings = self._unseen_stretch(time_s) + self._vanished(ended, blobs, time_s)
        if not odometer.observed:
            self._register.blur(odometer.travel_px - self._looked_at_px)
        self._looked_at_px = odometer.travel_px
        self._relearn_if_swamped(blobs, time_s)
        for track in self._follower.tracks[:]:
            if track.moved_s < time_s and self._is_scenery(track, time_s):
                sightings += self._absorbed(track)
                continue
            for item in track.items:
                item.has_ridden |= track.rides
            if track.items and (track.stray or abs(track.slip_px - track.items[0].slip_px) > self.region.cell_px):
                sightings += self._slipped(track)
            if not track.examined and self._is_due(track):
                sightings += self._examined(track, frame, time_s)
        self._glance = self._next_glance(frame, time_s, items_under_way)
        return sightings

    def look_again(self, item: Item) -> None:
        """Ask for another view of an item, a little further on."""
        item.wants_view = True
        for track in self._follower.tracks:
            track.examined &= item not in track.items

    def _next_glance(self, frame: Frame, time_s: float, items_under_way: bool) -> Glance | None:
        """None if the next frame needs a full look."""
        odometer, tracks = self._odometer, self._follower.tracks
        # Looks fall on common beats, so that lanes share warm caches.
        every_s = self._tracker.look_every_s
        self._look_at_s = (time_s // every_s + 1 + (time_s % every_s > 0.9 * every_s)) * every_s - 1e-3
        if self._tracker.reads_texture or self.finder.background.is_young:
            return None
        if not tracks and not items_under_way:
            self._glance_speed_px_s = 0.0  # with nothing to line up, an arrival shows best without a shift
            return Glance(frame, self.region, 0)
        # A long item may be wholly in view only briefly.
        if not odometer.steady or any(not t.examined and t.blob.nose > LOOK_EVERY_SHARE * self._end for t in tracks):
            return None
        speed_px_s = self._glance_speed_px_s = max(odometer.speed_px_s, 0.0)
        cell = self.region.cell_px
        most_shift_px = 2 * (int(speed_px_s * every_s / 2) + cell)
        if not any(track.blob.tail < self._end - most_shift_px - LEAST_GLANCED_CELLS * cell for track in tracks):
            return None
        glance = Glance(frame, self.region, most_shift_px)
        return glance if glance.would_show_motion(frame) else None

    def _unseen_stretch(self, time_s: float) -> list[Sighting]:
        """Belt that has crossed the whole region between two looks may carry anything."""
        travel_px = self._odometer.travel_px
        exit_px, seen_to_px, self._seen_to_px = self._end - travel_px, self._seen_to_px, -travel_px
        if seen_to_px <= exit_px:
            return []
        # Nothing at all is known of what lay downstream at the start, but that has no end to wait for.
        return [Sighting(Item(time_s, exit_px, min(seen_to_px, exit_px + 1e6), 0, self.region.width_px, counts=False))]

    def _relearn_if_swamped(self, blobs: list[Blob], time_s: float) -> None:
        """No heap fills the lane's length for long: the camera has moved, or the light has changed unevenly."""
        odometer = self._odometer
        if not any(blob.tail == 0 and blob.nose == self._end for blob in blobs):
            self._clear_s, self._clear_at_px = time_s, odometer.travel_px
        elif (
            odometer.travel_px - self._clear_at_px > SWAMPED_LENGTHS * self._end
            if odometer.cruise_px_s
            else time_s - self._clear_s > SWAMPED_S
        ):
            self.finder.relearn()
            self._clear_s, self._clear_at_px = time_s, odometer.travel_px

    def _is_scenery(self, track: Track, time_s: float) -> bool:
        """A husk caught on a guide, or the trace of an item that was in view at the start."""
        odometer, blob = self._odometer, track.blob
        if blob.tail == 0 and blob.nose == self._end:  # it has no ends by which to tell
            return False
        if odometer.observed:
            return odometer.travel_px - track.moved_at_px > SCENERY_AFTER_CELLS * self.region.cell_px
        return not track.rides and time_s - track.moved_s > SCENERY_AFTER_S * (1 if blob.tail else ENTRY_PATIENCE)

    def _absorbed(self, track: Track) -> list[Sighting]:
        self.finder.absorb(track.blob)
        self._follower.tracks.remove(track)
        for item in track.items:
            item.counts &= item.has_ridden and not track.stray  # else it never was an item, or never arrives
        return [Sighting(item) for item in track.items]

    def _slipped(self, track: Track) -> list[Sighting]:
        for item in track.items:
            moved_px, item.slip_px = track.slip_px - item.slip_px, track.slip_px
            item.tail_px += moved_px
            item.nose_px += moved_px
            if track.stray:
                item.stray_rate = max(abs(track.slip_px) / max(track.advance_px, self._end / 4), item.stray_rate or 0)
        return [Sighting(item) for item in track.items]

    def _is_due(self, track: Track) -> bool:
        blob = track.blob
        if blob.nose == self._end:  # the last chance, whatever it is
            return not track.rides or self._odometer.travel_px >= track.examine_from_px
        # One that appears from nowhere waits a look, to show that it moves. A heap cannot wait to be whole.
        in_view = blob.tail > self.region.cell_px or blob.nose > HEAP_SHARE * self._end
        return (track.rides or track.rode_in) and in_view and self._odometer.travel_px >= track.examine_from_px

    def _examined(self, track: Track, frame: Frame, time_s: float) -> list[Sighting]:
        blob, travel_px = track.blob, self._odometer.travel_px
        pieces = examine(frame, self.region, self.finder.background, blob, self._register.usual)
        sightings = self._register.identify(blob, pieces, time_s, travel_px, track.rides)
        track.items = [sighting.item for sighting in sightings if sighting.item.counts]
        for item in track.items:
            item.slip_px = track.slip_px
            item.has_ridden |= track.rides
            track.stray |= item.stray_rate is not None
        track.examined = (track.rides or track.rode_in) and blob.tail > 0 and all(piece.tail > 0 for piece in pieces)
        track.examine_from_px = travel_px + EXAMINE_AGAIN_SHARE * self._end
        return sightings

    def _vanished(self, ended: list[Track], blobs: list[Blob], time_s: float) -> list[Sighting]:
        """Deal with tracks that neither left the region nor joined another blob."""
        sightings, moved_px = list[Sighting](), self._odometer.travel_px - self._looked_at_px
        for track in ended:
            tail, top, nose, bottom = track.blob
            if nose + moved_px >= self._end or any(
                blob.tail < nose + moved_px and blob.nose > tail + moved_px and blob.top < bottom and blob.bottom > top
                for blob in blobs
            ):
                continue
            is_speck = min(bottom - top, nose - tail) < SPECK_SIZES * self.region.smallest_item_px
            for item in track.items:
                item.doubtful = True
                # A glint that comes and goes, or a flash seen once, is guarded but not counted.
                item.counts &= item.has_ridden and not (is_speck and item.width_mm < SPECK_SIZES * self._smallest_mm)
                sightings.append(Sighting(item))
            if track.rides and not track.examined and not track.items and not is_speck:
                place = (tail - self._looked_at_px, nose - self._looked_at_px)
                sightings.append(Sighting(Item(time_s, *place, top, bottom, counts=False)))
        return sightings
