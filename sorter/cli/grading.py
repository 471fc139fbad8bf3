"""Commands for still photographs."""

from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.terminal import reporting_errors

commands = typer.Typer()


@commands.command()
@reporting_errors
def classify(
    pictures: Annotated[list[Path], typer.Argument(help="Photographs of one item each, or folders of them.")],
    model: Annotated[Path, typer.Option(help="A .tflite model.")],
    csv: Annotated[Path | None, typer.Option(help="Write the rows to this file, and print only the tally.")] = None,
    accept_from: Annotated[float | None, typer.Option(help="Under this confidence a picture is unsure.")] = None,
    config: Annotated[Path | None, typer.Option(help="Take thresholds and routes from this machine's config.")] = None,
) -> None:
    """Grade still photographs, through the same gate as on the belt."""
    from sorter.cli.classifying import run_classify

    run_classify(pictures, model, csv, accept_from, config)
