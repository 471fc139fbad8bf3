"""Keep count of the items in a lane. Whatever this misses stays unexplained, and so in the occupancy map."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Frame
from sorter.vision.background import CLEAR_CONTRAST, Background
from sorter.vision.geometry import Geometry
from sorter.vision.items import Item, Sighting, State
from sorter.vision.measuring import Piece, examine
from sorter.vision.region import Region
from sorter.vision.segmenter import Blob, Look, blobs_of, solid
from sorter.vision.sizes import Sample, UsualSize

SAME_PLACE_SHARE = 0.45  # of the smaller of two boxes
FRAGMENT_SHARE = 0.45  # a piece this much smaller than another in the same place is part of it
SHRUNK_SHARE = 0.75
SHADOW_SHARE = 0.3  # of an item's width
DUST_SHARE, WEDGE_SHARE = 0.1, 0.45  # of the usual item's area: a crumb, and the shadow between items in a heap
# Perspective makes tall items seem a little faster than the belt, so some slip is allowed.
SLIP_CELLS, SLIP_SHARE = 2, 0.08
FOOTPRINT_SHARE = 0.1  # likewise, their outlines change a little on the way
HEAP_SHARE = 0.6  # of the region: a heap cannot wait to be wholly in view
EXAMINE_EVERY_SHARE = 0.05
LOST_SHARE = 0.35  # of the region
SAME_AREA_SHARE = 1.25

_MARGIN = np.ones((3, 3), np.uint8)


class Box(NamedTuple):
    tail_px: float
    top_px: float
    nose_px: float
    bottom_px: float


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
        self.strays = 0  # things in a row that were outlined, and did not ride the belt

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
        self._tracks = [t for t in self._tracks if t.item.tail_px < gone_px and t.item.state is not State.GONE]
        boxes = [self.box_of(blob, travel_px) for blob in look.blobs]
        news, blobs_on = self._follow(look.blobs, boxes, step_px)
        rest = self.unexplained(look, travel_px)
        due = {number for track, number in blobs_on.items() if self._is_due_again(track)}
        if abs(travel_px - self._examined_at_px) >= EXAMINE_EVERY_SHARE * self._region.length_px:
            due |= {number for number, blob in enumerate(look.blobs) if self._is_due(blob, rest)}
        outlined = []
        for number in sorted(due):
            self._examined_at_px = travel_px
            pieces = examine(
                frame, self._region, self._geometry, background, look, look.blobs[number], self._usual.size
            )
            tracks = self._identify(pieces, look.time_s, news)
            outlined += tracks
            if len(pieces) == len(tracks) == 1 and self._is_whole(look.blobs[number]):
                tracks[0].centre, tracks[0].blob_cells = self._centre_of(look.blobs[number])
        return news, self.unexplained(look, travel_px) if outlined else rest

    def foremost_unsettled_px(self, look: Look) -> float | None:
        """The nose, in the view, of what must be seen again before it gets to the end."""
        noses = [track.item.nose_px + self._travel_px for track in self._tracks if track.item.state is State.NEW]
        noses += [self.box_of(blob, 0).nose_px for blob in look.blobs if blob.tail <= 1]
        return max((nose for nose in noses if nose < self._geometry.exit_px - self._region.cell_px), default=None)

    def box_of(self, blob: Blob, travel_px: float) -> Box:
        cell = self._region.cell_px
        tail, top, nose, bottom = self._geometry.box_on_belt(
            blob.tail * cell, blob.top * cell, blob.nose * cell, blob.bottom * cell
        )
        return Box(tail - travel_px, top, nose - travel_px, bottom)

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
        under = {track: _overlapping(track.item, boxes, 0) for track in self._tracks}
        claims = [0] * len(blobs)
        for numbers in under.values():
            for number in numbers:
                claims[number] += 1
        news, blobs_on = [], {}
        exit_px = self._geometry.exit_px - self._travel_px
        for track, numbers in under.items():
            item, was = track.item, track.told
            if not numbers and track.centre:
                near = _overlapping(item, boxes, step_px / 2)
                is_leaving = item.nose_px > exit_px
                numbers = [n for n in near if not claims[n] and (is_leaving or self._is_like(track, blobs[n]))][:1]
            elif (
                numbers
                and item.nose_px < exit_px
                and sum(_shared(item, boxes[n], _own) for n in numbers) < SAME_PLACE_SHARE
            ):
                numbers = [n for n in numbers if claims[n] == 1 and track.centre and self._is_like(track, blobs[n])]
            if numbers:
                track.seen_px += step_px
                number = blobs_on[track] = max(numbers, key=lambda n: _shared(item, boxes[n]))
                is_alone = claims[number] <= 1 and item.nose_px < exit_px and self._is_whole(blobs[number])
                if is_alone and track.centre and self._is_like(track, blobs[number]):
                    self._slide(track, track.centre, blobs[number])
            elif item.nose_px < exit_px or not track.seen_px:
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
        if not track.seen_px or track.slip_px < -0.7 * ridden_px - cell:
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
            track.sample = Sample.of(piece.cutout, piece.area_px2, piece.width_mm / self._region.mm_per_pixel)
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
                if piece.is_mark or self._must_wait(piece):
                    continue
                track = Track(Item(time_s, box[0], box[2], box[1], box[3]), piece, travel_px, travel_px)
                self._tracks.append(track)
            else:
                track = max(here, key=lambda track: track.piece.area_px2)
                others = [other for other in here if other is not track]
                if track.piece.is_clear and piece.area_px2 < SAME_AREA_SHARE * track.piece.area_px2:
                    piece = replace(piece, is_single=True)  # a ragged item may seem to have a neck from one side
                if piece.at_exit and not track.piece.at_entry:
                    self._stretch(track, piece, box, news)
                    outlined.append(track)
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
        if any(other.item.counts and other.piece.area_px2 > FRAGMENT_SHARE * known.area_px2 for other in others):
            return piece.is_clear and not any(other.piece.is_clear for other in others)
        return (
            piece.is_clear
            or known.at_entry
            or (known.area_px2 < FRAGMENT_SHARE * piece.area_px2 and not piece.at_entry)
        )

    def _stretch(self, track: Track, piece: Piece, box: Box, news: list[Sighting]) -> None:
        """A tall item turns a little more of itself to the camera as it leaves, too late for a whole view."""
        item = track.item
        growth_px = max(item.tail_px - box.tail_px, item.top_px - box.top_px, box.bottom_px - item.bottom_px)
        if piece.is_single and growth_px < 2 * SLIP_SHARE * item.length_mm / self._region.mm_per_pixel:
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
        if not items:
            return look.blobs
        points = self._geometry.points_in_lane(np.concatenate([item.footprint for item in items]), travel_px)
        points = (points / self._region.cell_px).astype(np.int32)
        explained, first = np.zeros_like(look.load), 0
        cell_mm = self._region.cell_px * self._region.mm_per_pixel
        for item in items:
            polygon, first = [points[first : first + len(item.footprint)]], first + len(item.footprint)
            cv2.fillPoly(explained, polygon, 255)
            if leeway := int(FOOTPRINT_SHARE * item.width_mm / cell_mm):
                cv2.polylines(explained, polygon, True, 255, 2 * leeway)
        rest = cv2.subtract(look.load, cv2.dilate(explained, _MARGIN))
        parts = blobs_of(solid(rest)) if cv2.hasNonZero(rest) else []
        apart = {blob[:4] for blob in look.blobs}
        return [part for part in parts if part[:4] in apart or not self._is_shadow(part, look, items, travel_px)]

    def _is_shadow(self, part: Blob, look: Look, items: list[Item], travel_px: float) -> bool:
        """Shadows and reflections cling to an item, and change as it passes the lamps."""
        if look.strength(part) > CLEAR_CONTRAST:
            return False
        tail, top, nose, bottom = self.box_of(part, travel_px)
        return any(
            max(item.tail_px - tail, item.top_px - top, nose - item.nose_px, bottom - item.bottom_px)
            < SHADOW_SHARE * item.width_mm / self._region.mm_per_pixel
            for item in items
        )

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


def _overlapping(item: Item, boxes: list[Box], slack_px: float) -> list[int]:
    tail, top, nose, bottom = item.tail_px - slack_px, item.top_px, item.nose_px + slack_px, item.bottom_px
    return [
        number
        for number, box in enumerate(boxes)
        if box[2] > tail
        and box[0] < nose
        and box[3] > top
        and box[1] < bottom
        and (slack_px or _shared(item, box) > 0.2)
    ]


def _is_in_place_of(item: Item, box: Box, piece: Piece) -> bool:
    """In a heap, the boxes of neighbours overlap a good deal."""
    if item.state is State.GONE or _shared(item, box) < SAME_PLACE_SHARE:
        return False
    return (
        piece.is_single
        or _shared(item, box, max) > SAME_PLACE_SHARE
        or _holds(item.footprint, box)
        or _holds(piece.outline - (piece.tail - box.tail_px, 0), item)
    )


def _holds(polygon: np.ndarray, other: Item | Box) -> bool:
    middle = np.array([other.tail_px + other.nose_px, other.top_px + other.bottom_px]) / 2
    return cv2.pointPolygonTest((polygon - middle).astype(np.float32), (0, 0), False) >= 0


def _own(areas: Iterable[float]) -> float:
    return next(iter(areas))


def _shared(item: Item, box: Box, choose: Callable[..., float] = min) -> float:
    """As a share of the smaller, unless `choose` is `max`."""
    along = min(item.nose_px, box.nose_px) - max(item.tail_px, box.tail_px)
    across = min(item.bottom_px, box.bottom_px) - max(item.top_px, box.top_px)
    if along <= 0 or across <= 0:
        return 0.0
    return (
        along * across / choose((each.nose_px - each.tail_px) * (each.bottom_px - each.top_px) for each in (item, box))
    )
