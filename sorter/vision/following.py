"""Follow blobs from look to look, and read the belt's travel off them."""

from dataclasses import dataclass, field

from sorter.vision.finding import Blob
from sorter.vision.region import Region

RIDES_AFTER_CELLS = 2
AGREEING_CELLS = 1.25
RESHAPED_CELLS, RESHAPED_SHARE = 2.5, 0.1
# Perspective makes tall items seem a little faster than the belt, so some slip is allowed.
STRAY_CELLS, STRAY_SHARE = 2, 0.08
ANCHOR_GIVE = 0.2
WITNESS_SHARE = 0.4  # of the widest blob; anything narrower that is not an item may be flickering noise


@dataclass(slots=True, eq=False)
class Track:
    blob: Blob
    # Where its ends lie on the belt, averaged; None while that end is out of view.
    tail_anchor: float | None
    nose_anchor: float | None
    moved_s: float
    moved_at_px: float  # the odometer then
    advance_px: float = 0.0
    slip_px: float = 0.0
    rode_in: bool = False  # it first appeared on the stretch of belt that had just come into view
    rides: bool = False  # it has been seen to move downstream
    stray: bool = False
    examined: bool = False
    examine_from_px: float = float("-inf")
    items: list = field(default_factory=list)


class Follower:
    def __init__(self, region: Region) -> None:
        self.tracks: list[Track] = []
        self._cell = region.cell_px
        self._end = region.end_px
        self._matched: list[tuple[Track, Blob]] = []
        self._arrived: list[Blob] = []

    def likely_shift_px(self, blobs: list[Blob], expected_px: float) -> float:
        """With the speed unknown: the forward shift that most of what has moved agrees on."""
        moved = [track.blob for track in self.tracks if track.blob not in blobs]
        shifts = []
        for before in moved:
            for after in blobs:
                overlap = min(before.bottom, after.bottom) - max(before.top, after.top)
                if overlap > 0:
                    ends = self._end_shifts(before, after)
                    shifts += [(shift, overlap) for shift in ends if 0 <= shift <= self._end / 2]
        if not shifts:
            return expected_px

        def support(candidate_px: float) -> tuple[float, float]:
            agreeing = sum(weight for shift, weight in shifts if abs(shift - candidate_px) <= self._cell)
            return agreeing * (1 - abs(candidate_px - expected_px) / self._end), -candidate_px

        return max({shift for shift, _ in shifts}, key=support)

    def match(self, blobs: list[Blob], shift_px: float, slack_px: float) -> list[Track]:
        """Pair tracks with blobs, best fit first. Returns the tracks that have ended."""
        fits, end = [], self._end
        for number, track in enumerate(self.tracks):
            tail, top, nose, bottom = track.blob
            tail_px, nose_px = tail + shift_px, min(nose + shift_px, end)
            low, high = tail_px - slack_px, nose_px + slack_px
            for index, (new_tail, new_top, new_nose, new_bottom) in enumerate(blobs):
                if new_nose > low and new_tail < high and new_top < bottom and new_bottom > top:
                    along = abs(new_nose - nose_px) + (abs(new_tail - tail_px) if tail else 0)
                    fits.append((along + abs(new_top - top) + abs(new_bottom - bottom), number, index))
        fits.sort()
        free_tracks, free_blobs = dict(enumerate(self.tracks)), dict(enumerate(blobs))
        self._matched = [
            (free_tracks.pop(number), free_blobs.pop(index))
            for _, number, index in fits
            if number in free_tracks and index in free_blobs
        ]
        self._arrived = list(free_blobs.values())
        return list(free_tracks.values())

    def witnesses(self, longest_step_px: float) -> list[float]:
        """The odometer reading that each trustworthy track implies."""
        readings, doubtful, end = list[float](), list[float](), self._end
        least_px = WITNESS_SHARE * max(
            [blob.bottom - blob.top for _, blob in self._matched if blob.tail or blob.nose < end], default=0
        )
        for track, blob in self._matched:
            # Coming into view, a blob that joins the one ahead seems only to have leapt forward.
            has_leapt = not track.blob.tail and blob.nose - track.blob.nose > longest_step_px
            if has_leapt or self._is_reshaped(track.blob, blob):
                track.tail_anchor = track.nose_anchor = None
                track.examined = False
                continue
            if not track.rides:
                track.advance_px += min(self._end_shifts(track.blob, blob), default=0)
                track.rides = track.advance_px >= RIDES_AFTER_CELLS * self._cell
                if not track.rides:
                    continue
            by_tail = blob.tail - track.tail_anchor if track.tail_anchor is not None and blob.tail else None
            by_nose = blob.nose - track.nose_anchor if track.nose_anchor is not None and blob.nose < end else None
            reading = by_nose if by_tail is None else by_tail if by_nose is None else (by_tail + by_nose) / 2
            if reading is not None:
                (
                    doubtful if track.stray or (blob.bottom - blob.top < least_px and not track.items) else readings
                ).append(reading)
        return readings or doubtful

    def likeness(self) -> int:
        """How many blobs, wholly in view twice, kept their shape and side of the lane; -1 if an item did not."""
        alike = 0
        for track, (tail, top, nose, bottom) in self._matched:
            before = track.blob
            if tail and before.tail and max(nose, before.nose) < self._end:
                changes = (nose - tail - before.nose + before.tail, top - before.top, bottom - before.bottom)
                if max(map(abs, changes)) <= self._cell:
                    alike += 1
                elif track.items:
                    return -1
        return alike

    def consensus(self, readings: list[float], tie_break_px: float) -> tuple[float, int]:
        """The mean of the readings near their median, and how many those are."""
        readings.sort()
        middle = len(readings) // 2
        median = readings[middle]
        if len(readings) % 2 == 0 and abs(readings[middle - 1] - tie_break_px) < abs(median - tie_break_px):
            median = readings[middle - 1]
        agreeing = [reading for reading in readings if abs(reading - median) <= AGREEING_CELLS * self._cell]
        return sum(agreeing) / len(agreeing), len(agreeing)

    def settle(self, time_s: float, travel_px: float, step_px: float) -> None:
        """Bring the tracks up to date, now that the belt's travel is known."""
        end, cell = self._end, self._cell
        self.tracks = []
        for track, blob in self._matched:
            tail = blob.tail - travel_px if blob.tail else None
            nose = blob.nose - travel_px if blob.nose < end else None
            if track.rides and tail is not None and nose is not None:
                if track.tail_anchor is not None and track.nose_anchor is not None:
                    tail_off, nose_off = tail - track.tail_anchor, nose - track.nose_anchor
                    give = 1.0 if track.stray else ANCHOR_GIVE
                    tail, nose = track.tail_anchor + give * tail_off, track.nose_anchor + give * nose_off
                    # Only what both ends share is slip; the rest is a change of outline.
                    offset = min(tail_off, nose_off, key=abs) if tail_off * nose_off > 0 else 0.0
                    track.advance_px += step_px
                    track.stray |= abs(track.slip_px + offset) > STRAY_CELLS * cell + STRAY_SHARE * track.advance_px
                    track.slip_px += give * offset
            elif track.rides and not track.stray:
                tail = _averaged(track.tail_anchor, tail)
                nose = _averaged(track.nose_anchor, nose)
            if blob.tail != track.blob.tail or blob.nose != track.blob.nose:
                track.moved_s, track.moved_at_px = time_s, travel_px
            track.blob, track.tail_anchor, track.nose_anchor = blob, tail, nose
            self.tracks.append(track)
        for blob in self._arrived:
            tail = blob.tail - travel_px if blob.tail else None
            nose = blob.nose - travel_px if blob.nose < end else None
            self.tracks.append(Track(blob, tail, nose, time_s, travel_px, rode_in=blob.tail < step_px))

    def _end_shifts(self, before: Blob, after: Blob) -> list[int]:
        """How far each end that is in view both times has moved."""
        shifts = [after.tail - before.tail] if before.tail and after.tail else []
        if before.nose < self._end and after.nose < self._end:
            shifts.append(after.nose - before.nose)
        return shifts

    def _is_reshaped(self, before: Blob, after: Blob) -> bool:
        """Whether it has joined or left another blob, or turned."""
        tail, top, nose, bottom = before
        new_tail, new_top, new_nose, new_bottom = after
        growth = (new_nose - new_tail) - (nose - tail)
        widening = (new_bottom - new_top) - (bottom - top)
        leeway = RESHAPED_CELLS * self._cell
        if not tail:  # coming into view it grows anyway, but not much faster across the belt than along it
            return widening > leeway + 4 * max(new_nose - nose, 0) or new_nose < nose - leeway
        if new_nose < self._end:
            growth, widening = abs(growth), abs(widening)
        return (
            not new_tail
            or growth > leeway + RESHAPED_SHARE * (nose - tail)
            or widening > leeway + RESHAPED_SHARE * (bottom - top)
        )


def _averaged(anchor: float | None, seen: float | None) -> float | None:
    return seen if anchor is None or seen is None else anchor + ANCHOR_GIVE * (seen - anchor)
