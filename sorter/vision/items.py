"""Keep count of the items in a lane, each a fixed place on the belt, however blobs join and part around it."""

from collections import deque
from dataclasses import dataclass
from operator import attrgetter

from sorter.vision.crop import Cutout
from sorter.vision.finding import Blob
from sorter.vision.measuring import Piece
from sorter.vision.region import Region
from sorter.vision.splitting import Size

# A piece this much smaller than another in the same place is a fragment of it, not a neighbour.
FRAGMENT_SHARE = 0.45
# And one this much smaller, close by, is a crumb or a scrap of its shadow. Neither is counted; both are guarded.
CRUMB_SHARE, BESIDE_SHARE = 0.1, 0.25
CHANGED_SHARE = 0.25
DUST_SHARE = 0.1  # of the usual item's area
HEAP_MARGIN_WIDTHS = 1.0
BLUR_SHARE = 0.25
USUAL_OVER_ITEMS = 15
TRUSTED_ALONE_SIZES = 4  # times the smallest item
MOST_HEAPS = 64


@dataclass(slots=True, eq=False)
class Item:
    """`tail_px` and `nose_px` are places on the belt: lane pixels less the odometer."""

    seen_s: float
    tail_px: float
    nose_px: float
    top_px: int
    bottom_px: int
    area_px2: float = 0.0
    length_mm: float = 0.0
    width_mm: float = 0.0
    blur_px: float = 0.0  # how far from its place it may be found again
    slip_px: float = 0.0  # how much of its track's slip its place includes
    stray_rate: float | None = None  # its motion against the belt, as a share of the belt's
    has_ridden: bool = False  # seen to move downstream
    seen_whole: bool = False
    wants_view: bool = True
    doubtful: bool = False  # not seen whole and alone, so no view of it can be trusted
    counts: bool = True  # false for what must be kept out of the good bin, but is no item
    reported: bool = False

    @property
    def is_beyond_doubt(self) -> bool:
        return self.counts and not self.doubtful and self.stray_rate is None


@dataclass(frozen=True, slots=True)
class Sighting:
    """News of an item: it is new, has moved on the belt, or has been seen again."""

    item: Item
    cutout: Cutout | None = None


class ItemRegister:
    def __init__(self, region: Region) -> None:
        self._items: list[Item] = []
        self._counted: list[tuple[float, int, float, int]] = []  # boxes on the belt
        self._end, self._mm_per_pixel = region.end_px, region.mm_per_pixel
        self._smallest_px = region.smallest_item_px
        self._sizes: deque[Size] = deque(maxlen=USUAL_OVER_ITEMS)
        self.usual = Size()  # of recent items seen whole and apart

    def identify(self, blob: Blob, pieces: list[Piece], time_s: float, travel_px: float, rides: bool) -> list[Sighting]:
        """Match the pieces of one blob with the items known to be there, and take on those that are new."""
        self._items = [item for item in self._items if item.tail_px + travel_px < 1.25 * self._end]
        self._counted = [box for box in self._counted[-MOST_HEAPS:] if box[0] + travel_px < self._end]
        # A piece of a heap cannot be told from its neighbours until they are in view too.
        heap_from_px = 0 if blob.tail else HEAP_MARGIN_WIDTHS * self.usual.width
        found: set[Item] = set()
        sightings = []
        for piece in sorted(pieces, key=lambda piece: -piece.area_px2):
            whole = piece.tail > 0 and piece.nose < self._end
            here = sorted(self._sharing_place(piece, travel_px), key=lambda item: -item.area_px2)
            free = [item for item in here if item not in found]
            if free and not (whole and piece.area_px2 < FRAGMENT_SHARE * free[0].area_px2):
                item = free[0]
                for swallowed in free[1:] if whole else ():
                    item.doubtful = swallowed.doubtful = True
                    swallowed.counts &= piece.doubtful or swallowed.area_px2 > FRAGMENT_SHARE * item.area_px2
                    found.add(swallowed)
                    sightings.append(Sighting(swallowed))
            elif self._must_wait(piece, here, heap_from_px):
                continue
            else:
                item = Item(time_s, piece.tail - travel_px, piece.nose - travel_px, piece.top, piece.bottom)
                if not (whole or rides) or self._is_fragment(item, piece, here):
                    item.counts = False
                    sightings.append(Sighting(item))
                    continue
                self._items.append(item)
                sightings += self._disowned_crumbs(item, piece.area_px2)
            found.add(item)
            sightings.append(self._updated(item, piece, whole, travel_px))
            tail, nose = piece.tail - travel_px, piece.nose - travel_px
            if max(item.tail_px - tail, nose - item.nose_px) > CHANGED_SHARE * (item.nose_px - item.tail_px):
                # Something has joined it, and must be guarded too.
                sightings.append(Sighting(Item(time_s, tail, nose, piece.top, piece.bottom, counts=False)))
        if any(piece.doubtful for piece in pieces) and found:
            from_px = blob.tail or heap_from_px + self.usual.width / 3
            self._counted.append((from_px - travel_px, blob.top, blob.nose - travel_px, blob.bottom))
        return sightings

    def _must_wait(self, piece: Piece, here: list[Item], heap_from_px: float) -> bool:
        """Whether it is still coming into view, or is a bit of something known that is leaving."""
        if piece.nose >= self._end:
            return bool(here)
        unclear = piece.doubtful or piece.area_px2 < FRAGMENT_SHARE * self.usual.area
        return piece.tail == 0 or (unclear and (piece.tail + piece.nose) / 2 < heap_from_px)

    def _is_fragment(self, new: Item, piece: Piece, here: list[Item]) -> bool:
        if here and piece.area_px2 < FRAGMENT_SHARE * here[0].area_px2:
            return True
        if piece.area_px2 < DUST_SHARE * self.usual.area:
            return True
        # A heap is split a little differently each time, so each part of it is counted only once.
        along, across = (new.tail_px + new.nose_px) / 2, (new.top_px + new.bottom_px) / 2
        if any(tail < along < nose and top < across < bottom for tail, top, nose, bottom in self._counted):
            return True
        return any(piece.area_px2 < CRUMB_SHARE * item.area_px2 and _is_beside(new, item) for item in self._items)

    def _disowned_crumbs(self, new: Item, area_px2: float) -> list[Sighting]:
        """Bits of a large item that came into view before the whole of it did."""
        crumbs = [
            item
            for item in self._items
            if item is not new and item.area_px2 < CRUMB_SHARE * area_px2 and _is_beside(item, new)
        ]
        for crumb in crumbs:
            crumb.counts = False
            self._items.remove(crumb)
        return [Sighting(crumb) for crumb in crumbs]

    def blur(self, unseen_px: float) -> None:
        """The belt has gone about this far with nothing to measure it by."""
        for item in self._items:
            item.blur_px += BLUR_SHARE * unseen_px

    def _sharing_place(self, piece: Piece, travel_px: float) -> list[Item]:
        tail, nose = piece.tail - travel_px, piece.nose - travel_px
        sharing = []
        for item in self._items:
            along = min(nose, item.nose_px + item.blur_px) - max(tail, item.tail_px - item.blur_px)
            if along > 0 and (across := min(piece.bottom, item.bottom_px) - max(piece.top, item.top_px)) > 0:
                piece_box = (nose - tail) * (piece.bottom - piece.top)
                item_box = (item.nose_px - item.tail_px) * (item.bottom_px - item.top_px)
                if along * across > 0.45 * min(piece_box, item_box):
                    sharing.append(item)
        return sharing

    def _updated(self, item: Item, piece: Piece, whole: bool, travel_px: float) -> Sighting:
        tail, nose = piece.tail - travel_px, piece.nose - travel_px
        if whole and (item.stray_rate is not None or item.blur_px):
            item.blur_px = 0.0
            item.tail_px, item.nose_px, item.top_px, item.bottom_px = tail, nose, piece.top, piece.bottom
        elif not item.seen_whole:
            item.tail_px, item.nose_px = min(item.tail_px, tail), max(item.nose_px, nose)
        if item.seen_whole and whole:
            item.doubtful |= abs(piece.area_px2 - item.area_px2) > CHANGED_SHARE * item.area_px2
        if not item.seen_whole and (whole or piece.area_px2 > item.area_px2):
            item.area_px2, item.length_mm, item.width_mm = piece.area_px2, piece.length_mm, piece.width_mm
        if not whole:
            return Sighting(item)
        cutout = piece.cutout if item.wants_view else None
        item.doubtful |= piece.doubtful
        if not item.seen_whole and not piece.doubtful:
            self._learn_size(Size(piece.width_mm / self._mm_per_pixel, piece.area_px2))
        item.seen_whole, item.wants_view = True, False
        return Sighting(item, cutout)

    def _learn_size(self, size: Size) -> None:
        """Were a speck taken for the usual item, every real one would be split as a heap."""
        if size.width >= self._smallest_px:
            self._sizes.append(size)
        if len(self._sizes) > 1 or size.width > TRUSTED_ALONE_SIZES * self._smallest_px:
            self.usual = sorted(self._sizes, key=attrgetter("area"))[len(self._sizes) * 2 // 3]


def _is_beside(small: Item, large: Item) -> bool:
    reach_px = BESIDE_SHARE * min(large.nose_px - large.tail_px, large.bottom_px - large.top_px)
    return (
        small.nose_px > large.tail_px - reach_px
        and small.tail_px < large.nose_px + reach_px
        and small.bottom_px > large.top_px - reach_px
        and small.top_px < large.bottom_px + reach_px
    )
