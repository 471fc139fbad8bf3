"""Pass a known number of items, and learn why the finder counted another."""

from statistics import median

from sorter.config.schema import Config
from sorter.lane import ItemRecord
from sorter.vision.meters import Light

DARK_BELT, BRIGHT_BELT = 50, 235
UNCLEAR_SHARE = 0.2
SMALL_ITEM_SIZES = 1.6  # times the smallest item


def causes(passed: int, records: list[ItemRecord], belt: Light, config: Config) -> list[str]:
    """The likeliest first. The page has a sentence for each."""
    unclear = sum(not record.is_clear for record in records) > UNCLEAR_SHARE * max(len(records), 1)
    if len(records) >= passed:
        return ["too_many"] * (len(records) > passed) + ["unclear"] * unclear
    smallest_mm = max(lane.smallest_item_mm for lane in config.lanes)
    signs = {
        "dark_belt": belt.level < DARK_BELT,
        "bright_belt": belt.level > BRIGHT_BELT,
        "unclear": unclear,
        "small": bool(records) and median(record.width_mm for record in records) < SMALL_ITEM_SIZES * smallest_mm,
        "none_rode": not records,
    }
    return [name for name, shows in signs.items() if shows] + ["like_belt"] * (not signs["dark_belt"])
