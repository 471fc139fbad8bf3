"""Every config key, with its bounds and meaning. The reference in the docs is generated from this."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from sorter.errors import InputError, suggestion
from sorter.files import normal_name

REJECT = "reject"
MOST_LANES = 64
CSI_CAMERAS = {Path("csi"): 0, Path("csi:1"): 1}
SIMULATOR = Path("simulator")
NAMED_SOURCES = (*CSI_CAMERAS, SIMULATOR)
PWM_CHANNELS = {12: 0, 13: 1, 18: 2, 19: 3}  # BCM pin to channel of the Pi 5's PWM block


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _named_or_beside_config(path: Path, info: ValidationInfo) -> Path:
    return path if path in NAMED_SOURCES else _beside_config(path, info)


def _from_hex(value: object) -> object:
    return int(value, 16) if isinstance(value, str) and re.fullmatch("0[xX][0-9a-fA-F]+", value) else value


def _host_name(text: str) -> str:
    if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F:]*:[0-9a-fA-F:]*:[0-9a-fA-F]*", text):
        raise ValueError("give only a name or an address, with the port under 'port:'")
    return text


def _name(text: str) -> str:
    if not (name := normal_name(text)):
        raise ValueError("a name cannot be blank")
    return name


def _numbered(value: object) -> object:
    return dict(enumerate(value)) if isinstance(value, list) else value


Name = Annotated[str, Field(max_length=100), AfterValidator(_name)]
FilePath = Annotated[Path, AfterValidator(_beside_config)]
SourcePath = Annotated[Path, AfterValidator(_named_or_beside_config)]
Pixels = Annotated[int, Field(ge=16, le=8192)]
Degrees = Annotated[float, Field(ge=-90, le=90)]
PulseWidth = Annotated[float, Field(ge=300, le=3000)]
Direction = Literal["right", "left", "up", "down"]
InputRange = Literal["0..255", "0..1", "-1..1", "imagenet"]
Output = Literal["logits", "probabilities", "yolov5", "yolov8", "nms-free"]
ClassNumber = Annotated[int, Field(ge=0, le=99_999)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())


class CameraConfig(Section):
    source: SourcePath | None = Field(
        None,
        description="A USB camera such as `/dev/video0`, `csi` (or `csi:1`), a video file, a folder of frames "
        "or `simulator`. `--source` overrides it.",
    )
    size: tuple[Pixels, Pixels] | None = Field(
        None,
        description="Width and height in pixels. If the source's differ, that is an error. "
        "Left out, a camera is asked for 640x480.",
    )
    fps: float = Field(
        30,
        ge=1,
        le=1000,
        description="Frames a second, for a camera, a raw video stream, or a folder of frames with no `times.txt`.",
    )
    mm_per_pixel: float = Field(ge=0.005, le=20, description="The length of belt that one pixel covers.")
    latency_s: float = Field(
        0,
        ge=0,
        le=1,
        description="A frame shows the belt this long before its timestamp. "
        "Left out, a USB camera's timestamps are moved back by 0.03 s.",
    )
    exposure_ms: float = Field(
        5, ge=0.1, le=100, description="A camera's locked exposure. An item smears by this times the belt's speed."
    )
    gain: float | None = Field(
        None, ge=0, le=65_535, description="Locked, in the camera's own units. Left out, it is the camera's default."
    )
    white_balance_k: int = Field(5000, ge=2000, le=10_000, description="Locked: the lamps' colour temperature.")


class ConfidenceConfig(Section):
    discard_below: float = Field(0.35, ge=0, le=1, description="Under this confidence an item is `unknown`.")
    accept_from: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Under this confidence an item is `unsure`. Left out, it is the model's own, or else 0.99.",
    )
    fallback_accept_from: float | None = Field(
        None, gt=0, le=1, description="The same for `fallback_model`, if it should differ."
    )


class ModelDetails(Section):
    labels: Annotated[dict[ClassNumber, Name], BeforeValidator(_numbered)] = Field(
        {}, description="A list in the order of its outputs, or class number to name."
    )
    input: InputRange | None = Field(None, description="How pixel values were scaled in training.")
    output: Output | None = Field(None, description="What it gives.")


class SizeGrade(Section):
    up_to_length_mm: float | None = Field(None, gt=0, description="Left out, any length will do.")
    up_to_width_mm: float | None = Field(None, gt=0, description="Left out, any width will do.")


# The paper's grades, with each boundary in the middle of the millimetre that it leaves open.
PAJURO_SIZES = {
    "small": SizeGrade(up_to_length_mm=35.5, up_to_width_mm=16.5),
    "medium": SizeGrade(up_to_length_mm=49.5, up_to_width_mm=24.5),
    "large": SizeGrade.model_validate({}),
}


class Product(Section):
    """What is sorted, and how it is judged."""

    model: FilePath | None = Field(
        None, description="A `.tflite` classifier or detector, or a `.yaml` colour rule. `--model` overrides it."
    )
    model_details: ModelDetails = Field(
        ModelDetails.model_validate({}), description="For a model from elsewhere: what its file does not say."
    )
    fallback_model: FilePath | None = Field(None, description="A second model, asked about items that are `unsure`.")
    fallback_details: ModelDetails = Field(ModelDetails.model_validate({}), description="As `model_details`, for that.")
    confidence: ConfidenceConfig = Field(ConfidenceConfig.model_validate({}), description="The two-level gate.")
    routes: dict[Name, Name] = Field({}, description="Label, or `label/size`, to bin. Anything else goes to `reject`.")
    sizes: dict[Name, SizeGrade] = Field(
        PAJURO_SIZES,
        min_length=1,
        max_length=32,
        description="Size grades, smallest first. An item gets the first whose limits it is within, and the last has "
        "none. The default is the paper's: `small` to 35.5 by 16.5 mm, `medium` to 49.5 by 24.5 mm, and `large`.",
    )
    allow_unseen_kinds: bool = Field(
        False,
        description="Drive real flaps although a taught kind does not stand out from the belt. "
        "Items of that kind that ride close to a good one then go with it.",
    )
    density_g_cm3: float = Field(
        1.1, gt=0, le=10, description="Reports weigh an item as an ellipsoid of this density, as thick as it is wide."
    )

    def size_of(self, length_mm: float, width_mm: float) -> str:
        for name, grade in self.sizes.items():  # noqa: B007
            if length_mm <= (grade.up_to_length_mm or length_mm) and width_mm <= (grade.up_to_width_mm or width_mm):
                break
        return name


class NamedProduct(Product):
    exposure_ms: float | None = Field(None, ge=0.1, le=100, description="In place of `camera.exposure_ms`.")


class Roi(Section):
    x: int = Field(ge=0, description="Left edge, in pixels.")
    y: int = Field(ge=0, description="Top edge, in pixels.")
    width: Pixels = Field(description="In pixels.")
    height: Pixels = Field(description="In pixels.")


class ServoConfig(Section):
    pin: int = Field(ge=0, le=27, description="BCM number of the signal pin, or a PCA9685's channel.")
    bins: dict[Name, Degrees] = Field(
        min_length=2, max_length=16, description="Bin name to flap angle, -90 to 90 degrees. `reject` is required."
    )
    pulse_us: tuple[PulseWidth, PulseWidth] = Field((500, 2500), description="Pulse widths at -90 and 90 degrees.")
    seconds_per_60_degrees: float = Field(0.1, gt=0, le=2, description="Speed under load. The default is an SG90's.")


class EncoderConfig(Section):
    pin: int = Field(ge=0, le=27, description="BCM number of the pin that its pulses pull to ground.")
    mm_per_pulse: float = Field(ge=0.05, le=20, description="The wheel's circumference over its pulses a turn.")


class LaneConfig(Section):
    name: Name = Field(description="Appears in records and logs.")
    enabled: bool = Field(True, description="If false, the flap stays on `reject` and this lane raises no faults.")
    roi: Roi = Field(description="The part of the picture that shows this belt, at least twice as long as an item.")
    direction: Direction = Field(description="Which way items move in the picture.")
    gate_distance_mm: float = Field(
        ge=0, le=10_000, description="Along the belt, from the region's downstream edge to the gate (the belt's end)."
    )
    fall_s: float = Field(0, ge=0, le=5, description="From the gate to the flap, whatever the belt does meanwhile.")
    flap_length_mm: float = Field(
        0, ge=0, le=1000, description="An item needs the flap for this much more belt travel than its own length."
    )
    timing_margin_s: float = Field(
        0.015, ge=0, le=1, description="The flap is in place this long before an item, and this long after."
    )
    smallest_item_mm: float = Field(
        5, ge=0.5, le=500, description="Anything narrower than about half of this is dust or a scratch, not an item."
    )
    servo: ServoConfig = Field(description="The servo that turns this lane's flap.")
    encoder: EncoderConfig | None = Field(
        None, description="A wheel that measures the belt's travel. Without one, and in a replay, the pictures do."
    )


class HardwareConfig(Section):
    servos: Literal["pwm", "pca9685", "software"] = Field(
        "pwm",
        description="What makes the pulses. `pwm` is the Pi 5's own on pins 12, 13, 18 and 19, and pwm-pio on up to "
        "four others. `software` works on any pin, but jitters.",
    )
    pca9685_address: Annotated[int, BeforeValidator(_from_hex)] = Field(
        0x40, ge=0x40, le=0x7F, description="Its I2C address. `0x40` is read as 64."
    )
    # Pins 0 to 8 are pulled high at power-on, which would run the belt.
    relay_pin: int | None = Field(None, ge=9, le=27, description="High while the belt may run.")
    lamp_pin: int | None = Field(None, ge=0, le=27, description="High while sorting; blinks on a fault.")
    start_pin: int | None = Field(None, ge=0, le=27, description="A normally open button to ground.")
    stop_pin: int | None = Field(None, ge=0, le=27, description="A normally closed button to ground.")

    def uses_pio(self, pin: int) -> bool:
        return self.servos == "pwm" and pin not in PWM_CHANNELS

    @property
    def panel_pins(self) -> dict[str, int]:
        return {key: pin for key, pin in self if key.endswith("_pin") and pin is not None}


class RecordsConfig(Section):
    folder: FilePath | None = Field(None, description="Left out, it is `NAME-data` beside the config `NAME.yaml`.")
    quota_mb: float = Field(
        1000, ge=1, le=1e6, description="Past this the oldest item rows go; pictures get half of it. Totals stay."
    )


class MqttConfig(Section):
    host: Annotated[str, AfterValidator(_host_name)] = Field(description="The broker's name or address.")
    port: int | None = Field(None, ge=1, le=65_535, description="Left out, 8883 with TLS and 1883 without.")
    tls: bool = Field(True, description="Without it, the password and the counts cross the network in the clear.")
    ca_file: FilePath | None = Field(None, description="Signed the broker's certificate. Left out, the system's do.")
    credentials_file: FilePath | None = Field(None, description="Two lines: the user's name, and the password.")
    topic: str | None = Field(
        None, pattern="^[^#+$\x00][^#+\x00]*$", max_length=200, description="Left out, `sorter/` and the host's name."
    )


class Config(Product):
    camera: CameraConfig = Field(description="Where frames come from.")
    hardware: HardwareConfig = Field(HardwareConfig.model_validate({}), description="Wiring. Mock pins ignore it.")
    lanes: list[LaneConfig] = Field(min_length=1, max_length=MOST_LANES, description="One entry for each belt.")
    products: dict[Name, NamedProduct] = Field(
        {},
        max_length=64,
        description="More products, to choose on the page. Each has its own of the keys from `model` to "
        "`density_g_cm3`, and inherits none.",
    )
    records: RecordsConfig = Field(RecordsConfig.model_validate({}), description="Where a live run's items are kept.")
    mqtt: MqttConfig | None = Field(None, description="If given, status, faults and counts are published.")

    def for_product(self, name: str | None) -> "Config":
        """None is the product that the top of the file describes."""
        if name is None:
            return self
        if not (product := self.products.get(name)):
            hint = suggestion(name, self.products) if self.products else "It names none under 'products:'."
            raise InputError(f"The config has no product '{name}'. {hint}")
        camera = self.camera.model_copy(update={"exposure_ms": product.exposure_ms or self.camera.exposure_ms})
        return self.model_copy(update={key: getattr(product, key) for key in Product.model_fields} | {"camera": camera})
