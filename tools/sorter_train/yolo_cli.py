"""The commands of `sorter-train` that concern detectors."""

from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.terminal import reporting_errors
from sorter_train.yolo_library import require_yolo_extra

commands = typer.Typer()


@commands.command()
@reporting_errors
def detector(
    data: Annotated[Path, typer.Argument(help="A folder or zip of YOLO, COCO, VOC or Edge Impulse boxes.")],
    out: Annotated[Path, typer.Option(help="The .tflite model to write.")],
    arch: Annotated[str, typer.Option(help="yolov5s, yolov5n or yolov8n.")] = "yolov5s",
    weights: Annotated[Path | None, typer.Option(help="A .pt file to start from, or none. Default: fetch one.")] = None,
    epochs: Annotated[int, typer.Option(min=1, max=10_000, help="Passes over the data.")] = 100,
    size: Annotated[int, typer.Option(min=64, max=1920, help="The longer side of the input, in pixels.")] = 640,
    batch: Annotated[int, typer.Option(min=2, max=512, help="Pictures in a step.")] = 20,
    good: Annotated[list[str] | None, typer.Option(help="As for fit.")] = None,
    max_defects_passed: Annotated[float | None, typer.Option(help="As for fit.")] = None,
    max_yield_loss: Annotated[float | None, typer.Option(help="As for fit.")] = None,
    group_by: Annotated[str | None, typer.Option(metavar="REGEX", help="As for fit.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 2, help="For the split and the training.")] = 0,
) -> None:
    """Train a YOLO detector and export it as one model file. Ctrl-C keeps the last whole epoch."""
    require_yolo_extra()
    from sorter_train.commands.detector import run_detector
    from sorter_train.detectors.training import Lesson
    from sorter_train.scoring.threshold import Goal

    lesson = Lesson(arch, weights, epochs, size, batch, seed)
    run_detector(data, out, lesson, Goal(max_yield_loss, max_defects_passed), good or [], group_by)


@commands.command()
@reporting_errors
def compare_pours(
    config: Annotated[Path, typer.Option(help="The machine's YAML config.")],
    pour: Annotated[list[str], typer.Option(metavar="LABEL=SOURCE", help="A recording of one kind; repeatable.")],
    model: Annotated[list[Path], typer.Option(help="A classifier or a detector; repeatable.")],
    detector_latency: Annotated[float, typer.Option(min=0, max=60, help="--model-latency for the detectors.")] = 0,
) -> None:
    """Replay pours through `sorter run` with each model, and compare their labels item by item."""
    require_yolo_extra()
    from sorter_train.commands.pours import run_comparison

    run_comparison(config, pour, model, detector_latency)
