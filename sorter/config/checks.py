"""Rules that span several keys."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations, pairwise

from sorter.config.schema import REJECT, Config, EncoderConfig, LaneConfig, Product
from sorter.errors import suggestion

KeyPath = tuple[str | int, ...]
Problem = tuple[KeyPath, str]

LEAST_BIN_SPACING_DEGREES = 5
MOST_PIO_PINS = 4
PCA9685_CHANNELS = 16  # the kernel offers a 17th, which drives them all
I2C_PINS = (2, 3)


def contradictions(config: Config) -> Iterator[Problem]:
    yield from _product_problems(config, config.lanes)
    for name, product in config.products.items():
        yield from of_product(name, _product_problems(product, config.lanes))
    for index, lane in enumerate(config.lanes):
        yield from _repeats(index, lane, config.lanes[:index])
        yield from _servo_problems(index, lane)
    yield from _panel_problems(config)
    if config.camera.size:
        yield from frame_problems(config, config.camera.size)


def of_product(name: str | None, problems: Iterable[Problem]) -> Iterator[Problem]:
    return ((where if name is None else ("products", name, *where), message) for where, message in problems)


def frame_problems(config: Config, size: tuple[int, int]) -> Iterator[Problem]:
    width, height = size
    if config.camera.size not in (None, size):
        yield ("camera", "size"), f"the source's frames are {width}x{height}. Correct the size, or leave it out."
    for index, lane in enumerate(config.lanes):
        right, bottom = lane.roi.x + lane.roi.width, lane.roi.y + lane.roi.height
        if right > width or bottom > height:
            yield (
                ("lanes", index, "roi"),
                f"the region of lane '{lane.name}' reaches ({right}, {bottom}), outside the {width}x{height} frame.",
            )


def label_problems(config: Product, labels: list[str]) -> Iterator[Problem]:
    if not config.routes:
        yield ("routes",), f"none is given, so everything would be rejected. The model knows: {', '.join(labels)}."
    for route in config.routes:
        label, _, size = route.rpartition("/")
        if route in labels:
            continue
        if label not in labels:
            yield ("routes", route), f"the model has no label '{label or route}'. {suggestion(label or route, labels)}"
        elif size not in config.sizes:
            yield ("routes", route), f"there is no size '{size}'. {suggestion(size, config.sizes)}"


def wiring_problems(config: Config) -> Iterator[Problem]:
    """Limits of real hardware, which mock pins do not have."""
    pio_pins = 0
    for index, lane in enumerate(config.lanes):
        where, pin = ("lanes", index, "servo", "pin"), lane.servo.pin
        pio_pins += config.hardware.uses_pio(pin)
        if config.hardware.servos == "pca9685" and pin >= PCA9685_CHANNELS:
            yield where, f"a PCA9685's channels are 0 to {PCA9685_CHANNELS - 1}."
        if pio_pins > MOST_PIO_PINS:
            yield where, f"a Pi 5 has PWM on pins 12, 13, 18, 19 and {MOST_PIO_PINS} others. For more, use a PCA9685."


def _product_problems(product: Product, lanes: list[LaneConfig]) -> Iterator[Problem]:
    confidence = product.confidence
    if confidence.accept_from is not None and confidence.accept_from < confidence.discard_below:
        yield ("confidence", "accept_from"), f"is below discard_below ({confidence.discard_below}). Lower that too."
    yield from _size_problems(product)
    for lane in lanes:
        for label, bin_name in product.routes.items():
            if bin_name not in lane.servo.bins and REJECT in lane.servo.bins:
                hint = suggestion(bin_name, lane.servo.bins)
                yield ("routes", label), f"lane '{lane.name}' has no bin '{bin_name}'. {hint}"


def _size_problems(product: Product) -> Iterator[Problem]:
    limits = {name: [limit or math.inf for _, limit in grade] for name, grade in product.sizes.items()}
    for smaller, larger in pairwise(limits):
        if all(later <= earlier for earlier, later in zip(limits[smaller], limits[larger], strict=True)):
            yield ("sizes", larger), f"all that fits it also fits '{smaller}'. List the grades smallest first."
    if min(limits[last := list(limits)[-1]]) < math.inf:
        yield ("sizes", last), f"the last grade takes all that is larger, so give it no limits: '{last}: {{}}'."


def _panel_problems(config: Config) -> Iterator[Problem]:
    if config.hardware.servos == "pca9685":
        users = dict.fromkeys(I2C_PINS, "the PCA9685's I2C bus")
    else:
        users = {lane.servo.pin: f"lane '{lane.name}'" for lane in config.lanes}
    for key, pin in config.hardware.panel_pins.items():
        if users.setdefault(pin, key) != key:
            yield ("hardware", key), f"pin {pin} is already used by {users[pin]}."
    shared: dict[int, EncoderConfig] = {}  # lanes on one belt may share a wheel
    for index, lane in enumerate(config.lanes):
        if (encoder := lane.encoder) and encoder.pin in users:
            yield ("lanes", index, "encoder", "pin"), f"pin {encoder.pin} is already used by {users[encoder.pin]}."
        elif encoder and shared.setdefault(encoder.pin, encoder) != encoder:
            yield ("lanes", index, "encoder"), "another lane gives the wheel on this pin a different mm_per_pulse."


def _repeats(index: int, lane: LaneConfig, earlier: list[LaneConfig]) -> Iterator[Problem]:
    for other in earlier:
        if other.name == lane.name:
            yield ("lanes", index, "name"), f"the lane name '{lane.name}' is repeated. Give each lane its own."
        if other.servo.pin == lane.servo.pin:
            yield (
                ("lanes", index, "servo", "pin"),
                f"lanes '{other.name}' and '{lane.name}' both use pin {lane.servo.pin}.",
            )


def _servo_problems(index: int, lane: LaneConfig) -> Iterator[Problem]:
    where, servo = ("lanes", index, "servo"), lane.servo
    if REJECT not in servo.bins:
        yield (*where, "bins"), f"there is no '{REJECT}' bin, where the flap rests and doubtful items go."
    for one, other in combinations(servo.bins, 2):
        if one.casefold() == other.casefold():
            yield (*where, "bins"), f"'{one}' and '{other}' would be taken for one bin. Rename one."
        if abs(servo.bins[one] - servo.bins[other]) < LEAST_BIN_SPACING_DEGREES:
            yield (*where, "bins"), f"'{one}' and '{other}' are under {LEAST_BIN_SPACING_DEGREES} degrees apart."
    if servo.pulse_us[0] >= servo.pulse_us[1]:
        yield (*where, "pulse_us"), "give the shorter pulse first. To reverse a servo, negate its bins' angles."
