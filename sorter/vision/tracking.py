"""Keep count of the items in a lane. Whatever this misses stays unexplained, and so in the occupancy map."""

from collections import Counter
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sorter.camera.frame import Frame
from sorter.vision.background import Background
from sorter.vision.boxes import area, holds_middle, overlaps, shared_area, within_reach
from sorter.vision.footprints import unexplained
from sorter.vision.geometry import Box, Geometry
from sorter.vision.items import Item, Sighting, State
from sorter.vision.measuring import Piece, examine
from sorter.vision.region import Region
from sorter.vision.segmenter import Blob, Look
from sorter.vision.sizes import Sample, UsualSize

SAME_PLACE_SHARE = 0.45  # of the smaller of two boxes
FRAGMENT_SHARE = 0.45  # a piece this much smaller than another in the same place is part of it
SHRUNK_SHARE = 0.75
DUST_SHARE, WEDGE_SHARE = 0.1, 0.45  # of the usual item's area: a crumb, and the shadow between items in a heap
# Perspective makes tall items seem a little faster than the belt, so some slip is allowed.
SLIP_CELLS, SLIP_SHARE = 2, 0.08
HEAP_SHARE = 0.6  # of the region: a heap cannot wait to be wholly in view
EXAMINE_EVERY_SHARE = 0.05
LOST_SHARE = 0.35  # of the region
SAME_AREA_SHARE = 1.25


@dataclass(slots=True, eq=False)
class Track:
    """The evidence for an item, while it is in view."""

    item: Item
    piece: Piece
    outlined_at_px: float  # the odometer then
    first_at_px: float
    centre: tuple[float, float] | None = None  # of its blob, on the belt
    blob_cells: float = 0.0
    slip_px: float = 0.0
    seen_px: float = 0.0  # belt travel for which it was where it should be
    missed_px: float = 0.0
    wants_view: bool = False
    told: tuple[State, float] = (State.NEW, 0.0)  # its state and place, when there was last news of it
    sample: Sample | None = None  # what it has told of the usual size


class Tracker:
    def __init__(self, region: Region, geometry: Geometry) -> None:
        self._region, self._geometry = region, geometry
        self._tracks: list[Track] = []
        self._travel_px, self._to_belt = 0.0, geometry.to_belt
        self._examined_at_px = -np.inf
        self._usual = UsualSize()
        self.riding: set[int] = set()  # the last look's blobs that hold an item which rides the belt
        self.strays = 0  # things in a row that were outlined, and did not ride the belt

    @property
    def is_tidy(self) -> bool:
        """Every item in view is whole and alone, and rides the belt."""
        return all(track.piece.is_clear and not track.item.slip_share for track in self._tracks)

    def look_again(self, item: Item) -> None:
        """Ask for another view of an item, a little further on."""
        for track in self._tracks:
            track.wants_view |= track.item is item

    def update(
        self, frame: Frame, look: Look, background: Background, travel_px: float
    ) -> tuple[list[Sighting], list[Blob]]:
        """Returns the news, and the load that no item accounts for."""
        self._follow_geometry()
        step_px, self._travel_px = abs(travel_px - self._travel_px), travel_px
        gone_px = self._geometry.exit_px - travel_px + SLIP_SHARE * self._region.length_px
        self._tracks = [
            t
            for t in self._tracks
            if t.item.state is State.NEW or (t.item.tail_px < gone_px and t.item.state is not State.GONE)
        ]
        boxes = [self._geometry.place_of(blob, travel_px) for blob in look.blobs]
        news, blobs_on = self._follow(look.blobs, boxes, step_px)
        may_examine = abs(travel_px - self._examined_at_px) >= EXAMINE_EVERY_SHARE * self._region.length_px
        # First what is plainly new or asked for, and then whatever still has something unexplained about it.
        claimed = set(blobs_on.values())
        self.riding = {number for track, number in blobs_on.items() if track.item.state is State.RIDING}
        due = {number for track, number in blobs_on.items() if self._is_due_again(track)}
        if may_examine:
            due |= {n for n, blob in enumerate(look.blobs) if n not in claimed and self._is_due(blob, [blob])}
        self._examine(due, frame, look, background, news)
        rest = self.unexplained(look, travel_px)
        if (
            rest
            and may_examine
            and self._examine(
                {n for n in claimed - due if self._is_due(look.blobs[n], rest)}, frame, look, background, news
            )
        ):
            rest = self.unexplained(look, travel_px)
        return news, rest

    def _examine(
        self, numbers: set[int], frame: Frame, look: Look, background: Background, news: list[Sighting]
    ) -> bool:
        """Returns whether that brought any news."""
        known = len(news)
        for blob in (look.blobs[number] for number in sorted(numbers)):
            self._examined_at_px = self._travel_px
            pieces = examine(frame, self._region, self._geometry, background, look, blob, self._usual.size)
            tracks = self._identify(pieces, look.time_s, news)
            if len(pieces) == len(tracks) == 1 and self._is_whole(blob):
                tracks[0].centre, tracks[0].blob_cells = self._centre_of(blob)
        return len(news) > known

    def foremost_unsettled_px(self, look: Look) -> float | None:
        """The nose, in the view, of what must be seen again before it gets to the end."""
        noses = [track.item.nose_px + self._travel_px for track in self._tracks if track.item.state is State.NEW]
        noses += [self._geometry.place_of(blob, 0).nose_px for blob in look.blobs if blob.tail <= 1]
        return max((nose for nose in noses if nose < self._geometry.exit_px - self._region.cell_px), default=None)

    def _follow_geometry(self) -> None:
        """When the mapping is corrected, each item keeps the place in the picture where it was last seen."""
        before, self._to_belt = self._to_belt, self._geometry.to_belt
        if before is self._to_belt:
            return
        change, here = self._to_belt @ np.linalg.inv(before), np.array([self._travel_px, 0])
        for track in self._tracks:
            item = track.item
            along, across = (item.tail_px + item.nose_px) / 2, (item.top_px + item.bottom_px) / 2
            sides = [(item.tail_px, across), (along, item.top_px), (item.nose_px, across), (along, item.bottom_px)]
            points = np.concatenate([np.array([*sides, track.centre or sides[0]])[:, None], item.footprint])
            points = cv2.perspectiveTransform(points + here, change) - here
            (item.tail_px, _), (_, item.top_px), (item.nose_px, _), (_, item.bottom_px), centre = points[:5, 0].tolist()
            item.footprint, track.centre = points[5:], track.centre and (centre[0], centre[1])

    def _follow(self, blobs: list[Blob], boxes: list[Box], step_px: float) -> tuple[list[Sighting], dict[Track, int]]:
        """Look for each item where the belt has carried it, and failing that, close by."""
        under = {track: overlaps(track.item, boxes) for track in self._tracks}
        claims = Counter(number for shares in under.values() for number in shares)
        news, blobs_on = [], {}
        exit_px = self._geometry.exit_px - self._travel_px
        for track, shares in under.items():
            item, was, numbers = track.item, track.told, list(shares)
            is_leaving = item.nose_px > exit_px
            if not numbers and track.centre:
                near = [number for number in within_reach(item, boxes, step_px / 2) if not claims[number]]
                numbers = [number for number in near if is_leaving or self._is_like(track, blobs[number])]
            elif not is_leaving and sum(shares.values()) < SAME_PLACE_SHARE:
                numbers = [n for n in numbers if claims[n] == 1 and track.centre and self._is_like(track, blobs[n])]
            if numbers:
                track.seen_px += step_px
                number = blobs_on[track] = max(numbers, key=lambda number: shares.get(number, 0))
                is_alone = claims[number] <= 1 and not is_leaving and self._is_whole(blobs[number])
                if is_alone and track.centre and self._is_like(track, blobs[number]):
                    self._slide(track, track.centre, blobs[number])
            elif not is_leaving or not track.seen_px:
                track.missed_px += step_px
            self._settle(track)
            if was[0] is not item.state or abs(was[1] - item.tail_px) > 0.5:
                track.told = (item.state, item.tail_px)
                news.append(Sighting(item))
        return news, blobs_on

    def _slide(self, track: Track, was: tuple[float, float], blob: Blob) -> None:
        """Move an item to where its blob is."""
        centre, track.blob_cells = self._centre_of(blob)
        item, along, across = track.item, centre[0] - was[0], centre[1] - was[1]
        if max(abs(along), abs(across)) < self._region.cell_px / 2:
            return
        item.tail_px, item.nose_px = item.tail_px + along, item.nose_px + along
        item.top_px, item.bottom_px = item.top_px + across, item.bottom_px + across
        item.footprint = item.footprint + np.array([along, across])
        track.centre, track.slip_px = centre, track.slip_px + along

    def _settle(self, track: Track) -> None:
        """The one place where an item's state is decided."""
        item, cell = track.item, self._region.cell_px
        ridden_px = abs(self._travel_px - track.first_at_px)
        if item.state is State.GONE or ridden_px < 2 * cell:
            return
        least_share = DUST_SHARE if track.piece.is_single else WEDGE_SHARE
        if (
            item.state is State.NEW
            and not track.seen_px
            and item.tail_px + self._travel_px > self._geometry.exit_px - 2 * cell
        ):
            item.state = State.UNCLEAR if track.piece.is_clear else State.GONE  # it left before a second look
            track.seen_px, track.missed_px = cell, cell / 2
        elif not track.seen_px or track.slip_px < -0.7 * ridden_px - cell:
            item.state, self.strays = State.GONE, self.strays + 1
        elif (
            track.missed_px > min(track.seen_px, LOST_SHARE * self._region.length_px)
            or track.piece.area_px2 < least_share * self._usual.size.area
        ):
            item.state = State.DEBRIS
        elif (
            item.slip_share or abs(track.slip_px) > SLIP_CELLS * cell + (SLIP_SHARE + self._geometry.doubt) * ridden_px
        ):
            item.state = State.ROLLING
            item.slip_share = max(abs(track.slip_px) / max(ridden_px, self._region.length_px / 4), item.slip_share)
        elif not track.piece.is_clear or track.missed_px > track.seen_px / 3:
            item.state = State.UNCLEAR
        else:
            item.state = State.RIDING
        piece = track.piece
        if item.counts and not item.slip_share:
            self.strays = 0
        if item.counts and piece.is_single and not (track.sample or piece.at_exit):
            track.sample = Sample(piece.area_px2, piece.width_mm / self._region.mm_per_pixel, piece.colour)
            self._usual.add(track.sample)
        elif track.sample and not item.counts:
            self._usual.retract(track.sample)
            track.sample = None

    def _identify(self, pieces: list[Piece], time_s: float, news: list[Sighting]) -> list[Track]:
        """Match the pieces of one blob with the items known to be there, and take on those that are new."""
        travel_px, outlined = self._travel_px, list[Track]()
        for piece in sorted(pieces, key=lambda piece: -piece.area_px2):
            box = Box(piece.tail - travel_px, piece.top, piece.nose - travel_px, piece.bottom)
            here = [t for t in self._tracks if _is_in_place_of(t.item, box, piece)]
            if any(track in outlined for track in here):
                continue
            if not here:
                if piece.is_mark or self._must_wait(piece) or self._is_fragment(piece, box):
                    continue
                track = Track(Item(time_s, box[0], box[2], box[1], box[3]), piece, travel_px, travel_px)
                self._tracks.append(track)
            else:
                track = max(here, key=lambda track: track.piece.area_px2)
                others = [other for other in here if other is not track]
                if track.piece.is_clear and piece.area_px2 < SAME_AREA_SHARE * track.piece.area_px2:
                    piece = replace(piece, is_single=True)  # a ragged item may seem to have a neck from one side
                elif (
                    track.piece.is_clear and SAME_AREA_SHARE**2 < piece.area_px2 / track.piece.area_px2 < 1 / DUST_SHARE
                ):
                    piece = replace(piece, is_single=False)  # something has joined it
                is_leaving = piece.at_exit or track.item.nose_px + travel_px > self._geometry.exit_px
                if is_leaving and not track.piece.at_entry:
                    self._stretch(track, piece, box, news)
                    continue
                if not self._is_better(piece, track, others):
                    continue
                for other in others:
                    other.item.state = State.GONE
                    news.append(Sighting(other.item))
            self._outline(track, piece, box)
            outlined.append(track)
            news.append(Sighting(track.item, None if piece.at_entry or piece.at_exit else piece.cutout))
        return outlined

    def _is_better(self, piece: Piece, track: Track, others: list[Track]) -> bool:
        """Whether this piece should stand for an item, and for the others in its place."""
        known = track.piece
        if piece.is_mark or (piece.area_px2 < SHRUNK_SHARE * known.area_px2 and not known.at_entry):
            return False
        if any(other.piece.area_px2 > FRAGMENT_SHARE * known.area_px2 for other in others):
            return piece.is_clear and not any(each.piece.is_single for each in (track, *others))
        return (
            piece.is_clear
            or known.at_entry
            or (known.area_px2 < FRAGMENT_SHARE * piece.area_px2 and not piece.at_entry)
        )

    def _stretch(self, track: Track, piece: Piece, box: Box, news: list[Sighting]) -> None:
        """A tall item turns a little more of itself to the camera as it leaves, too late for a whole view."""
        item = track.item
        growth_px = max(item.tail_px - box.tail_px, item.top_px - box.top_px, box.bottom_px - item.bottom_px)
        if piece.is_single and 0 < growth_px < 2 * SLIP_SHARE * item.length_mm / self._region.mm_per_pixel:
            item.tail_px, item.footprint = min(item.tail_px, box.tail_px), self._joined(item, piece)
            news.append(Sighting(item))

    def _joined(self, item: Item, piece: Piece) -> np.ndarray:
        here = np.array([self._travel_px, 0])
        return cv2.convexHull(np.concatenate([piece.outline, item.footprint + here], dtype=np.float32)) - here

    def _outline(self, track: Track, piece: Piece, box: Box) -> None:
        item, footprint = track.item, piece.outline - np.array([self._travel_px, 0])
        if piece.at_exit and len(item.footprint):  # too long for the region, so it is known by parts
            footprint, box = self._joined(item, piece), box._replace(nose_px=max(box.nose_px, item.nose_px))
        item.tail_px, item.top_px, item.nose_px, item.bottom_px = box
        item.footprint = footprint
        item.length_mm, item.width_mm = piece.length_mm, piece.width_mm
        track.piece, track.outlined_at_px, track.wants_view, track.centre = piece, self._travel_px, False, None
        self._settle(track)
        track.told = (item.state, item.tail_px)

    def unexplained(self, look: Look, travel_px: float) -> list[Blob]:
        items = [track.item for track in self._tracks if track.item.state is not State.GONE]
        return unexplained(look, items, self._geometry, travel_px)

    def _is_due(self, blob: Blob, rest: list[Blob]) -> bool:
        if blob.tail > 1:
            from_column = 0.0
        elif blob.nose > HEAP_SHARE * self._region.columns:
            from_column = HEAP_SHARE / 2 * self._region.columns
        else:
            return False
        return any(
            max(blob.tail, from_column) < part.nose <= blob.nose and blob.top <= part.top < blob.bottom for part in rest
        )

    def _is_due_again(self, track: Track) -> bool:
        moved_px = self._travel_px - track.outlined_at_px
        return track.wants_view and moved_px >= EXAMINE_EVERY_SHARE * self._region.length_px

    def _is_fragment(self, piece: Piece, box: Box) -> bool:
        return any(
            piece.area_px2 < FRAGMENT_SHARE * track.piece.area_px2 and track.item.counts and overlaps(track.item, [box])
            for track in self._tracks
        )

    def _must_wait(self, piece: Piece) -> bool:
        """Whether it is still coming into view. A piece of a heap cannot be told apart until its neighbours are in."""
        if piece.at_exit:
            return False
        entry_px = self._geometry.entry_px
        return piece.at_entry or (
            not piece.is_single and (piece.tail + piece.nose) / 2 < entry_px + self._usual.size.width
        )

    def _is_whole(self, blob: Blob) -> bool:
        return blob.tail > 0 and blob.nose < self._region.columns

    def _is_like(self, track: Track, blob: Blob) -> bool:
        return 0.7 < _cells_in(blob) / track.blob_cells < 1.4

    def _centre_of(self, blob: Blob) -> tuple[tuple[float, float], float]:
        moments, cell = cv2.moments(blob.outline), self._region.cell_px
        along, across = (moments[name] / moments["m00"] + 0.5 for name in ("m10", "m01"))
        along, across = self._geometry.on_belt(along * cell, across * cell)
        return (along - self._travel_px, across), _cells_in(blob)


def _cells_in(blob: Blob) -> float:
    return cv2.contourArea(blob.outline) + blob.nose - blob.tail + blob.bottom - blob.top


def _is_in_place_of(item: Item, box: Box, piece: Piece) -> bool:
    shared = shared_area(item, box)
    if item.state is State.GONE or shared < SAME_PLACE_SHARE * min(area(item), area(box)):
        return False
    # In a heap, the boxes of neighbours overlap a good deal.
    return (
        piece.is_single
        or shared > SAME_PLACE_SHARE * max(area(item), area(box))
        or holds_middle(item.footprint, box)
        or holds_middle(piece.outline - (piece.tail - box.tail_px, 0), item)
    )
