"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sorter.errors import InputError
from sorter.shipped import usual_config


class Gpio(StrEnum):
    MOCK = "mock"
    HARDWARE = "hardware"


ConfigOption = Annotated[Path, typer.Option(help="The machine's YAML config.")]
UsualConfigOption = Annotated[
    Path | None, typer.Option(help="The machine's config. Default: ./sorter.yaml, or else the service's.")
]
SourceOption = Annotated[
    Path | None, typer.Option(help="A camera, video, folder or 'simulator', in place of camera.source.")
]
GpioOption = Annotated[Gpio | None, typer.Option(help="A camera defaults to hardware, a recording to mock pins.")]
ModelOption = Annotated[Path | None, typer.Option(help="A .tflite model, or a .yaml colour rule.")]
LatencyOption = Annotated[float, typer.Option(min=0, max=60, help="Imitate a model this slow, in seconds.")]
ListenOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS:PORT",
        envvar="SORTER_LISTEN",
        help="Where to serve the page. Default: 127.0.0.1:8080. Off loopback, as 0.0.0.0:8080, it needs a token.",
    ),
]
ItemsOption = Annotated[Path | None, typer.Option(help="Write one CSV row for each item.")]
TraceOption = Annotated[Path | None, typer.Option(help="Write each servo pulse width to this CSV file.")]
AnnotateOption = Annotated[Path | None, typer.Option(help="Write a video of regions, items, verdicts and flaps.")]
SceneOption = Annotated[str, typer.Option(help="A simulated scene; an unknown name lists them all.")]
SecondsOption = Annotated[float, typer.Option(min=1, max=86_400, help="How long the simulated belts run.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Another seed gives other items.")]


def existing_config(given: Path | None) -> Path:
    if given is None and not usual_config().exists():
        raise InputError(f"There is no {usual_config()} here. Name the machine's config with --config.")
    return given or usual_config()
