"""The size and colour of a lane's usual item, by which heaps are parted and crumbs are told from items."""

from collections import deque
from typing import NamedTuple

from sorter.vision.splitting import Size

REMEMBERED_ITEMS, SETTLED_ITEMS = 15, 4
ALIKE_SHARE = 0.6  # of each other's area


class Sample(NamedTuple):
    area_px2: float
    width_px: float
    colour: tuple[float, ...]


class UsualSize:
    """The largest size that several items share, so that neither specks nor one hand can set it."""

    def __init__(self) -> None:
        self._samples: deque[Sample] = deque(maxlen=REMEMBERED_ITEMS)
        self._changes = 0
        self.size = Size()

    def add(self, sample: Sample) -> None:
        self._samples.append(sample)
        self._changes += 1
        if not self.size.is_settled or self._changes % SETTLED_ITEMS == 0:
            self._update()

    def retract(self, sample: Sample) -> None:
        if sample in self._samples:
            self._samples.remove(sample)
            self._update()

    def _update(self) -> None:
        samples = sorted(self._samples, reverse=True)
        groups = ([each for each in samples[n:] if each[0] > ALIKE_SHARE * top[0]] for n, top in enumerate(samples))
        shared = next((group for group in groups if len(group) >= SETTLED_ITEMS), None)
        if not (group := shared or samples[:1]):
            self.size = Size()
            return
        usual, channels = group[len(group) // 2], zip(*(sample.colour for sample in samples), strict=True)
        self.size = Size(usual.width_px, usual.area_px2, [(min(each), max(each)) for each in channels], bool(shared))
