"""How fast a lane can be fed with every item sorted on its own."""

from typing import NamedTuple

from sorter.config.schema import LaneConfig
from sorter.sorting.flap import Flap
from sorter.sorting.planner import SPARE_S
from sorter.vision.region import Region


class Capacity(NamedTuple):
    least_gap_mm: float  # from one item's tail to the next one's nose
    items_per_hour: float  # evenly spaced at that gap


def capacity(lane: LaneConfig, flap: Flap, region: Region, speed_mm_s: float, item_mm: float) -> Capacity:
    """The flap must swing between two items, each of whose ends is known to about half a cell."""
    turning_s = flap.longest_swing_s + 2 * (lane.timing_margin_s + SPARE_S)
    gap_mm = speed_mm_s * turning_s + lane.flap_length_mm + region.cell_px * region.mm_per_pixel
    return Capacity(gap_mm, 3600 * speed_mm_s / (gap_mm + item_mm))
