"""A detector's boxes as places on the belt, so that the odometer carries them forward however late they come."""

from collections import deque
from typing import NamedTuple

from sorter.inference.detector import Box
from sorter.sorting.gate import Vote
from sorter.vision.geometry import Geometry
from sorter.vision.items import Item, State

SHARED_SHARE = 0.5  # of the smaller of a box and an item, for the box to bear on the item
FITTING_IOU = 0.3  # and to speak for it
WIDEST_LANES = 2  # a box this many times wider than the lane, or longer than it, is of the machine
STILL_IOU, STILL_SHARE = 0.7, 0.25
MOST_MARKS = 1024
REMEMBERED_LOOKS = 256


class Mark(NamedTuple):
    tail_px: float
    nose_px: float
    top_px: float
    bottom_px: float
    travel_px: float  # the odometer in the frame that showed it
    time_s: float
    label: str
    confidence: float


class Marks:
    """One lane's recent boxes."""

    def __init__(self, geometry: Geometry) -> None:
        self._region, self._geometry = geometry.region, geometry
        self._marks: list[Mark] = []
        self._last: list[Mark] = []
        self._still: set[Mark] = set()
        self._unclaimed: list[Mark] = []
        self._looks_px: deque[float] = deque(maxlen=REMEMBERED_LOOKS)

    def add(self, boxes: list[Box], travel_px: float, time_s: float) -> None:
        """The boxes of one whole frame."""
        region, new = self._region, []
        for box in boxes:
            (tail, nose), (top, bottom) = region.in_lane(box.left, box.top, box.right, box.bottom)
            is_held = 0 <= (tail + nose) / 2 < region.end_px and 0 <= (top + bottom) / 2 < region.width_px
            if is_held and nose - tail < region.length_px and bottom - top < WIDEST_LANES * region.width_px:
                tail, top, nose, bottom = self._geometry.box_on_belt(
                    tail, max(top, 0), nose, min(bottom, region.width_px)
                )
                place = (tail - travel_px, nose - travel_px, top, bottom)
                new.append(Mark(*place, travel_px, time_s, box.label, box.confidence))
        pairs = [(old, now) for old in self._last for now in new if self._stood_still(old, now)]
        # The next item may happen to be just where the last one was, but seldom twice running.
        scenery = {now for old, now in pairs if old in self._still}
        self._last, self._still = new, {mark for pair in pairs for mark in pair}
        self._marks = [*self._marks, *(mark for mark in new if mark not in scenery)][-MOST_MARKS:]
        self._unclaimed = [mark for mark in [*self._unclaimed, *new] if mark not in self._still][-MOST_MARKS:]
        self._looks_px.append(travel_px)

    def forget_before(self, nose_px: float) -> None:
        """Drop what lies wholly downstream of this place."""
        self._marks = [mark for mark in self._marks if mark.tail_px < nose_px]

    def votes(self, item: Item) -> list[Vote]:
        votes = []
        for mark in self._marks:
            if mark.nose_px > item.tail_px and mark.tail_px < item.nose_px:
                of_smaller, iou = _overlap(mark, item)
                if of_smaller >= SHARED_SHARE:
                    votes.append((mark.time_s, mark.label, mark.confidence, iou >= FITTING_IOU))
        return votes

    def has_looked_at(self, item: Item) -> bool:
        middle_px = (item.tail_px + item.nose_px) / 2
        return any(0 <= middle_px + travel_px < self._region.end_px for travel_px in self._looks_px)

    def missed_items(self, known: list[Item], travel_px: float) -> list[Item]:
        """What only the detector saw, once it leaves the region. Seen in one frame, it is guarded but not counted."""
        end_px, items = self._region.end_px - travel_px, list[Item]()
        leaving = [mark for mark in self._unclaimed if mark.nose_px >= end_px]
        self._unclaimed = [mark for mark in self._unclaimed if mark.nose_px < end_px]
        for mark in leaving:
            if any(_overlap(mark, item)[0] >= SHARED_SHARE for item in [*known, *items]):
                continue
            seen_at_px = [other.travel_px for other in self._marks if _overlap(other, mark)[1] > SHARED_SHARE]
            length_px = mark.nose_px - mark.tail_px
            rode = max(seen_at_px, default=0) - min(seen_at_px, default=0) > length_px / 2
            item = Item(mark.time_s, mark.tail_px, mark.nose_px, mark.top_px, mark.bottom_px)
            item.state = State.RIDING if rode else State.DEBRIS
            sides_px = sorted([length_px, mark.bottom_px - mark.top_px])
            item.width_mm, item.length_mm = (side_px * self._region.mm_per_pixel for side_px in sides_px)
            items.append(item)
        return items

    def _stood_still(self, old: Mark, new: Mark) -> bool:
        """Whether it kept its place in the picture while the belt moved."""
        step_px = new.travel_px - old.travel_px
        if step_px <= 2 * self._region.cell_px or abs(new.tail_px + step_px - old.tail_px) > STILL_SHARE * step_px:
            return False
        shifted = new._replace(tail_px=new.tail_px + step_px, nose_px=new.nose_px + step_px)
        return old.label == new.label and _overlap(old, shifted)[1] > STILL_IOU


def _overlap(one: Mark, other: Mark | Item) -> tuple[float, float]:
    """What they share: of the smaller, and of both together."""
    along = min(one.nose_px, other.nose_px) - max(one.tail_px, other.tail_px)
    across = min(one.bottom_px, other.bottom_px) - max(one.top_px, other.top_px)
    if along <= 0 or across <= 0:
        return 0.0, 0.0
    areas = [(box.nose_px - box.tail_px) * (box.bottom_px - box.top_px) for box in (one, other)]
    return along * across / min(areas), along * across / (sum(areas) - along * across)
