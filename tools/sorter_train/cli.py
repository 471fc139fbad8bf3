"""The `sorter-train` command. TensorFlow takes seconds to import, so that waits until the input has been checked."""

from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.terminal import command_line, reporting_errors

app = command_line("Train models for the sorter.")


@app.command()
@reporting_errors
def fit(
    data: Annotated[Path, typer.Argument(help="A folder with one folder of pictures for each label.")],
    out: Annotated[Path, typer.Option(help="The .tflite model to write.")],
    arch: Annotated[str, typer.Option(help="The network.")] = "pajuro",
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the data.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same data and seed give the same model.")] = 0,
) -> None:
    """Train a network and export it as one int8 model file."""
    from sorter_train.fitting import fit_and_report

    fit_and_report(data, out, arch, epochs, seed)
