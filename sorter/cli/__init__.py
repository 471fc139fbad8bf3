"""The `sorter` command. Each command imports what it needs when it runs, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli import grading, lots
from sorter.cli.options import (
    AnnotateOption,
    ConfigOption,
    GpioOption,
    ItemsOption,
    LatencyOption,
    ListenOption,
    ModelOption,
    SceneOption,
    SecondsOption,
    SeedOption,
    SourceOption,
    TraceOption,
    UsualConfigOption,
    existing_config,
)
from sorter.cli.terminal import command_line, print_link, reporting_errors
from sorter.errors import InputError
from sorter.shipped import usual_config

app = command_line("Sort beans, nuts and fruit on conveyor belts.")
app.add_typer(grading.commands)
app.add_typer(lots.commands)


@app.command()
@reporting_errors
def demo(
    scene: SceneOption = "paper",
    seconds: SecondsOption = 30,
    seed: SeedOption = 0,
    model: ModelOption = None,
    realtime: Annotated[
        bool | None,
        typer.Option("--realtime/--fast", help="At the belts' pace, with the page. Default: in a terminal."),
    ] = None,
    items: ItemsOption = None,
    servo_trace: TraceOption = None,
    annotate: AnnotateOption = None,
    model_latency: LatencyOption = 0,
    listen: ListenOption = None,
) -> None:
    """Sort simulated beans with the shipped model, and score the result."""
    from sorter.cli.running import RunOptions
    from sorter.cli.session import Outputs
    from sorter.cli.simulating import run_demo
    from sorter.simulator.scenes import named_scene

    realtime = sys.stdout.isatty() if realtime is None else realtime
    options = RunOptions(
        Path(), None, model, None, realtime, Outputs(items, servo_trace, annotate), model_latency, listen=listen
    )
    run_demo(named_scene(scene, seconds=seconds, seed=seed), options)


@app.command()
@reporting_errors
def run(
    config: ConfigOption,
    source: SourceOption = None,
    model: ModelOption = None,
    gpio: GpioOption = None,
    realtime: Annotated[bool, typer.Option("--realtime", help="Play at the camera's pace, on the real clock.")] = False,
    items: ItemsOption = None,
    servo_trace: TraceOption = None,
    annotate: AnnotateOption = None,
    model_latency: LatencyOption = 0,
    product: Annotated[str | None, typer.Option(help="One of the config's. Default: the last chosen.")] = None,
    page: Annotated[bool | None, typer.Option(help="Serve the page. Default: with a camera.")] = None,
    listen: ListenOption = None,
    records: Annotated[bool | None, typer.Option(help="Keep records. Default: with a camera.")] = None,
    service: Annotated[bool, typer.Option("--service", help="If it cannot sort, serve the calibration walk.")] = False,
) -> None:
    """Sort. A recording plays as fast as it can, on its own timestamps."""
    from sorter.cli.running import RunOptions, run_sorter
    from sorter.cli.session import Outputs

    outputs = Outputs(items, servo_trace, annotate)
    run_sorter(
        RunOptions(
            config, source, model, gpio, realtime, outputs, model_latency, product, page, listen, records, service
        )
    )


@app.command()
@reporting_errors
def calibrate(
    config: UsualConfigOption = None,
    source: SourceOption = None,
    auto: Annotated[bool, typer.Option("--auto", help="Only find the lanes, with no browser, and save them.")] = False,
    gpio: GpioOption = None,
    listen: ListenOption = None,
) -> None:
    """Set a machine up in a browser: picture, lanes, scale, servos, timing and teaching. It needs no config yet."""
    from sorter.cli.calibrating import run_auto, run_calibrate
    from sorter.cli.running import RunOptions

    if auto:
        run_auto(config or usual_config(), source)
    else:
        run_calibrate(RunOptions(config or usual_config(), source, gpio=gpio, page=True, listen=listen))


@app.command()
@reporting_errors
def link(config: UsualConfigOption = None) -> None:
    """Print the link and QR code of a running sorter's page, and the token for its metrics."""
    from sorter.address import running_page
    from sorter.home import Home, metrics_token

    home = Home(config or usual_config())
    if not (links := running_page(home)):
        raise InputError(f"No sorter is serving a page with the config {home.config}.")
    print_link(links)
    if "token=" in links[0]:
        print(f"The metrics token is {metrics_token(home.token())}")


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
    from sorter.cli.running import run_record
    from sorter.cli.session import Outputs

    run_record(config, source, gpio, out, seconds, Outputs(items))


@app.command()
@reporting_errors
def doctor(
    config: UsualConfigOption = None,
    source: SourceOption = None,
    model: ModelOption = None,
    speed_mm_s: Annotated[float | None, typer.Option(min=1, max=10_000, help="In place of the belt's as seen.")] = None,
    item_mm: Annotated[float | None, typer.Option(min=1, max=1000, help="In place of items' length as seen.")] = None,
) -> None:
    """Check the whole installation, and state the highest safe feed rate. Nothing moves."""
    from sorter.cli.doctoring import run_doctor

    run_doctor(existing_config(config), source, model, speed_mm_s, item_mm)


@app.command()
@reporting_errors
def park(config: UsualConfigOption = None) -> None:
    """Switch the belt's relay off, turn every flap to reject, and stop the pulses."""
    from sorter.actuation.parking import park
    from sorter.config.checks import wiring_problems
    from sorter.config.loading import load_config

    file = load_config(existing_config(config))
    file.refuse(wiring_problems(file.config))
    park(file.config)
    print("Parked.")


@app.command()
@reporting_errors
def install_service(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the steps, and change nothing.")] = False,
    phones: Annotated[
        bool | None, typer.Option(help="Let phones on this network open the page, with a token. Default: ask once.")
    ] = None,
) -> None:
    """Set up the service's user, config, PWM overlay and unit. Run it again after changing pins."""
    from sorter.service.installing import LISTEN_FILE, install

    if phones is None and not dry_run and not Path("/", LISTEN_FILE).exists() and sys.stdin.isatty():
        phones = typer.confirm("Let phones on this network open the page, with a link that is printed here?")
    if links := install(Path("/"), dry_run, phones):
        print_link(links)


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
