"""The `sorter` command. Each command imports what it needs when it runs, so that `--help` answers at once."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli import grading
from sorter.cli.terminal import command_line, reporting_errors
from sorter.errors import InputError

app = command_line("Sort beans, nuts and fruit on conveyor belts.")
app.add_typer(grading.commands)


class Gpio(StrEnum):
    MOCK = "mock"
    HARDWARE = "hardware"


ConfigOption = Annotated[Path, typer.Option(help="The machine's YAML config.")]
SourceOption = Annotated[Path | None, typer.Option(help="A camera, video or folder, in place of camera.source.")]
GpioOption = Annotated[Gpio | None, typer.Option(help="A camera defaults to hardware, a recording to mock pins.")]
ModelOption = Annotated[Path | None, typer.Option(help="A .tflite model.")]
RealtimeOption = Annotated[bool, typer.Option("--realtime", help="Play at the camera's pace, on the real clock.")]
ItemsOption = Annotated[Path | None, typer.Option(help="Write one CSV row for each item.")]
TraceOption = Annotated[Path | None, typer.Option(help="Write each servo pulse width to this CSV file.")]
AnnotateOption = Annotated[Path | None, typer.Option(help="Write a video of regions, items, verdicts and flaps.")]
SceneOption = Annotated[str, typer.Option(help="A simulated scene; an unknown name lists them all.")]
SecondsOption = Annotated[float, typer.Option(min=1, max=86_400, help="How long the simulated belts run.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Another seed gives other items.")]


@app.command()
@reporting_errors
def demo(
    scene: SceneOption = "paper",
    seconds: SecondsOption = 30,
    seed: SeedOption = 0,
    model: ModelOption = None,
    realtime: RealtimeOption = False,
    items: ItemsOption = None,
    servo_trace: TraceOption = None,
    annotate: AnnotateOption = None,
) -> None:
    """Sort simulated beans with the shipped model, and score the result."""
    from sorter.cli.running import Outputs
    from sorter.cli.simulating import run_demo

    run_demo(scene, seconds, seed, model, realtime, Outputs(items, servo_trace, annotate))


@app.command()
@reporting_errors
def run(
    config: ConfigOption,
    source: SourceOption = None,
    model: ModelOption = None,
    gpio: GpioOption = None,
    realtime: RealtimeOption = False,
    items: ItemsOption = None,
    servo_trace: TraceOption = None,
    annotate: AnnotateOption = None,
    model_latency: Annotated[float, typer.Option(min=0, max=60, help="Imitate a model this slow, in seconds.")] = 0,
) -> None:
    """Sort. A recording plays as fast as it can, on its own timestamps."""
    from sorter.cli.running import Outputs, run_sorter

    run_sorter(config, source, model, gpio, realtime, Outputs(items, servo_trace, annotate), model_latency)


@app.command()
@reporting_errors
def capture(
    config: ConfigOption,
    label: Annotated[str, typer.Option(help="What is being poured, such as good_state.")],
    out: Annotated[Path, typer.Option(help="Crops are added to OUT/LABEL/.")],
    source: SourceOption = None,
    gpio: GpioOption = None,
    boxes: Annotated[bool, typer.Option("--boxes", help="Add whole frames to a YOLO data set in OUT instead.")] = False,
) -> None:
    """Teach: pour one kind through, and keep a crop of each item. Flaps stay on reject."""
    from sorter.cli.running import run_capture

    run_capture(config, source, label, out, gpio, boxes)


@app.command()
@reporting_errors
def record(
    config: ConfigOption,
    out: Annotated[Path, typer.Option(help="A new folder for the frames and their times.")],
    seconds: Annotated[float, typer.Option(min=0.1, max=86_400, help="How long to record.")] = 30,
    source: SourceOption = None,
    gpio: GpioOption = None,
    items: ItemsOption = None,
) -> None:
    """Save raw footage to replay with --source. It sorts meanwhile, if the config names a model."""
    from sorter.cli.running import Outputs, run_record

    run_record(config, source, gpio, out, seconds, Outputs(items))


@app.command()
@reporting_errors
def doctor(
    config: ConfigOption,
    source: SourceOption = None,
    model: ModelOption = None,
    speed_mm_s: Annotated[float | None, typer.Option(min=1, max=10_000, help="In place of the belt's as seen.")] = None,
    item_mm: Annotated[float | None, typer.Option(min=1, max=1000, help="In place of items' length as seen.")] = None,
) -> None:
    """Check the whole installation, and state the highest safe feed rate. Nothing moves."""
    from sorter.cli.doctoring import run_doctor

    run_doctor(config, source, model, speed_mm_s, item_mm)


@app.command()
@reporting_errors
def park(config: ConfigOption) -> None:
    """Switch the belt's relay off, turn every flap to reject, and stop the pulses."""
    from sorter.actuation.parking import park
    from sorter.config.checks import wiring_problems
    from sorter.config.loading import load_config

    file = load_config(config)
    file.refuse(wiring_problems(file.config))
    park(file.config)
    print("Parked.")


@app.command()
@reporting_errors
def install_service(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the steps, and change nothing.")] = False,
) -> None:
    """Set up the service's user, config, PWM overlay and unit. Run it again after changing pins."""
    from sorter.service.installing import install

    install(Path("/"), dry_run)


@app.command()
@reporting_errors
def simulate(
    folder: Annotated[Path, typer.Argument(help="Gets belt.avi and sorter.yaml.")],
    scene: SceneOption = "paper",
    seconds: SecondsOption = 30,
    seed: SeedOption = 0,
    only: Annotated[str | None, typer.Option(help="Pour only good_state or only bad_state, as in a lesson.")] = None,
) -> None:
    """Film simulated belts, to try `capture` and `run` with no machine."""
    from sorter.cli.simulating import save_film

    save_film(folder, scene, seconds, seed, only)


@app.command()
@reporting_errors
def bench(
    scene: SceneOption = "paper",
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How much film to time.")] = 20,
    seed: SeedOption = 0,
    lanes: Annotated[int, typer.Option(min=1, max=16, help="Simulated belts.")] = 3,
    height: Annotated[int, typer.Option(min=120, max=2160, help="Of the simulated picture: 480, 720, 1080.")] = 480,
    config: Annotated[Path | None, typer.Option(help="Time this config's own recording, not a simulated one.")] = None,
    source: SourceOption = None,
    model: ModelOption = None,
    yuyv: Annotated[bool, typer.Option("--yuyv", help="Raw frames, as a USB camera sends them, not MJPEG.")] = False,
) -> None:
    """Time a frame, beside the paper's loop and OpenCV's MOG2 with the same model."""
    from sorter.cli.benchmarking import recorded_film, run_bench, simulated_film

    if source and not config:
        raise InputError("--source needs a --config that says where its lanes are.")
    film = recorded_film(config, source) if config else simulated_film(scene, seconds, seed, lanes, height)
    run_bench(*film, seconds, model, yuyv)
