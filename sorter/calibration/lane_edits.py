"""Making, matching and moving lanes, as the settings that a config file would hold."""

from collections.abc import Sequence

from sorter.calibration.proposing import LEAST_SIDE_PX, Proposal
from sorter.config.saving import Settings
from sorter.config.schema import PWM_CHANNELS, REJECT
from sorter.errors import InputError

ASSUMED_GATE_MM = 100
PINS = (*PWM_CHANNELS, 5, 6, 16, 26, 20, 21, 24, 25, 4, 7, 8, 9, 10, 11, 14, 15, 17, 22, 23, 27, 0, 1, 2, 3)
SAME_BELT_SHARE = 0.5  # of the narrower of two regions, across the belt

Box = dict[str, int]


def new_lane(settings: Settings, others: list[Settings], roi: Box, direction: str) -> Settings:
    hardware = settings.get("hardware")
    hardware = hardware if isinstance(hardware, dict) else {}
    pins, taken = PINS, [*(lane["servo"]["pin"] for lane in others), *hardware.values()]
    if hardware.get("servos") == "pca9685":
        pins, taken = tuple(range(16)), taken[: len(others)]
    if (pin := next((pin for pin in pins if str(pin) not in map(str, taken)), None)) is None:
        raise InputError("There is no pin left for another lane's servo.")
    names = {lane["name"] for lane in others}
    name = next(name for number in range(1, len(others) + 2) if (name := f"belt{number}") not in names)
    servo = {"pin": pin, "bins": _bins(settings)}
    return {"name": name, "roi": roi, "direction": direction, "gate_distance_mm": ASSUMED_GATE_MM, "servo": servo}


def matched(proposals: list[Proposal], lanes: list[Settings]) -> list[Settings | None]:
    """For each proposal, the lane that watches the same belt. A wrong match would give it a neighbour's flap."""

    def shared(proposal: Proposal, lane: Settings) -> float:
        (start, side), other = (
            ("y", "height") if proposal.direction in ("right", "left") else ("x", "width"),
            lane["roi"],
        )
        own = proposal.roi.model_dump()
        both = min(own[start] + own[side], other[start] + other[side]) - max(own[start], other[start])
        return both / min(own[side], other[side])

    fits = [[lane for lane in lanes if shared(proposal, lane) > SAME_BELT_SHARE] for proposal in proposals]
    return [found[0] if len(found) == 1 and sum(found[0] in other for other in fits) == 1 else None for found in fits]


def move(lane: Settings, roi: Box, direction: str, mm_per_pixel: float) -> bool:
    """The gate stays where it is, so its distance from the region changes. False if that is no longer known."""
    moved_px = _downstream_px(roi, direction) - _downstream_px(lane["roi"], direction)
    distance_mm = lane["gate_distance_mm"] - moved_px * mm_per_pixel
    is_known = direction == lane["direction"] and distance_mm >= 0
    lane |= {"roi": roi, "direction": direction} | ({"gate_distance_mm": round(distance_mm, 1)} if is_known else {})
    return is_known


def scaled(roi: Box, before: Sequence[int], after: Sequence[int]) -> Box:
    box = {}
    for start, side, was, now in zip(("x", "y"), ("width", "height"), before, after, strict=True):
        box[side] = max(roi[side] * now // was, LEAST_SIDE_PX)
        box[start] = min(roi[start] * now // was, now - box[side])
    return box


def _bins(settings: Settings) -> dict[str, int]:
    """One for each that a route names."""
    products = settings.get("products")
    tables = (
        own.get("routes")
        for own in [settings, *(products.values() if isinstance(products, dict) else ())]
        if isinstance(own, dict)
    )
    routed = (str(name) for routes in tables if isinstance(routes, dict) for name in routes.values())
    others = [name for name in dict.fromkeys(["accept", *routed]) if name != REJECT]
    return {name: -index * (90 // len(others)) for index, name in enumerate(others)} | {REJECT: 45}


def _downstream_px(roi: Box, direction: str) -> int:
    edges = {"right": roi["x"] + roi["width"], "left": -roi["x"], "down": roi["y"] + roi["height"], "up": -roi["y"]}
    return edges[direction]
