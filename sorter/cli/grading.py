"""Commands for still photographs."""

from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.options import ListenOption
from sorter.cli.terminal import reporting_errors
from sorter.errors import InputError

commands = typer.Typer()


@commands.command()
@reporting_errors
def classify(
    model: Annotated[Path, typer.Option(help="A .tflite model, or a .yaml colour rule.")],
    pictures: Annotated[list[Path] | None, typer.Argument(help="Photographs of items or trays, or folders.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Serve a page that grades photographs from a phone.")] = False,
    listen: ListenOption = None,
    csv: Annotated[Path | None, typer.Option(help="Write the rows to this file, and print only the tally.")] = None,
    accept_from: Annotated[float | None, typer.Option(help="Under this confidence a picture is unsure.")] = None,
    config: Annotated[Path | None, typer.Option(help="Take thresholds and routes from this machine's config.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="For a model from elsewhere: each class, in order.")] = None,
    input: Annotated[str | None, typer.Option(help="Its pixel values: 0..255, 0..1, -1..1 or imagenet.")] = None,
    output: Annotated[str | None, typer.Option(help="logits, probabilities, yolov5, yolov8 or nms-free.")] = None,
) -> None:
    """Grade still photographs, through the same gate as on the belt."""
    from sorter.cli.classifying import chosen_judge, run_classify, serve_grader

    if serve == bool(pictures) or (serve and csv):
        raise InputError("Give either photographs, with or without --csv, or --serve.")
    judge = chosen_judge(model, accept_from, config, {"labels": label, "input": input, "output": output})
    run_classify(pictures, judge, csv, config) if pictures else serve_grader(judge, listen)
