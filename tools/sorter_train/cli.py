"""The `sorter-train` command. TensorFlow takes seconds to import, so that waits until the input has been checked."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.terminal import command_line, reporting_errors
from sorter.errors import InputError

app = command_line("Train, check and compare models for the sorter.")

DataArgument = Annotated[
    Path, typer.Argument(help="A folder for each label, alone or under train/valid/test; or a YOLO data set.")
]
GroupOption = Annotated[
    str | None,
    typer.Option(metavar="REGEX", help="Pictures whose file names give the same match stay in one split."),
]
GoodOption = Annotated[
    list[str] | None, typer.Option(help="A label that is routed to accept; repeatable. Default: good or good_*.")
]
JsonOption = Annotated[Path | None, typer.Option("--json", help="Write every figure to this JSON file.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", "--report", help="Write a self-contained HTML report.")]
AllOption = Annotated[bool, typer.Option("--all", help="Score every picture, even those that were trained on.")]


@app.command()
@reporting_errors
def fit(
    data: DataArgument,
    out: Annotated[Path, typer.Option(help="The .tflite model to write.")],
    arch: Annotated[str, typer.Option(help="compact, pajuro, mobilenetv2 or efficientnetv2-b0.")] = "compact",
    group_by: GroupOption = None,
    good: GoodOption = None,
    max_defects_passed: Annotated[
        float | None, typer.Option(help="Goal for accept_from: the share of defects accepted. Default: 0.05.")
    ] = None,
    max_yield_loss: Annotated[
        float | None, typer.Option(help="Goal for accept_from: the share of good items rejected.")
    ] = None,
    test_share: Annotated[float, typer.Option(min=0, max=0.5, help="Set this share aside as a test part.")] = 0,
    teacher: Annotated[Path | None, typer.Option(help="Distil: also learn from this model's answers.")] = None,
    weights: Annotated[Path | None, typer.Option(help="A pretrained network's model.safetensors, if offline.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, max=10_000, help="Passes over the data.")] = None,
    size: Annotated[int | None, typer.Option(min=32, max=512, help="The side of the input, in pixels.")] = None,
    batch: Annotated[int | None, typer.Option(min=2, max=512, help="Pictures in a step.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Adam's highest rate.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same data and seed give the same model.")] = 0,
) -> None:
    """Train a network and export it as one model file. Ctrl-C keeps the best model so far."""
    _require_train_extra()
    from sorter.inference.model_file import read_model
    from sorter_train.fit_command import chosen_recipe, run_fit
    from sorter_train.fitting import Plan
    from sorter_train.threshold import Goal

    recipe = chosen_recipe(arch, epochs, size, batch, learning_rate, weights)
    goal = Goal(max_yield_loss, max_defects_passed)
    plan = Plan(recipe, seed, goal, good or [], test_share, read_model(teacher) if teacher else None)
    run_fit(data, out, plan, group_by)


@app.command()
@reporting_errors
def check(data: DataArgument, group_by: GroupOption = None, json_file: JsonOption = None) -> None:
    """Look for what would spoil a model: imbalance, broken files, copies, wrong labels, a telling background."""
    _require_train_extra()
    from sorter_train.checking import run_check

    run_check(data, group_by, json_file)


@app.command()
@reporting_errors
def evaluate(
    data: DataArgument,
    model: Annotated[Path, typer.Option(help="A .tflite model.")],
    group_by: GroupOption = None,
    good: GoodOption = None,
    everything: AllOption = False,
    json_file: JsonOption = None,
    html: HtmlOption = None,
) -> None:
    """Score a model file, through the appliance's own code, on pictures that it was not trained on."""
    _require_train_extra()
    from sorter_train.evaluating import run_evaluation

    run_evaluation(data, [model], group_by, good or [], everything, json_file, html)


@app.command()
@reporting_errors
def compare(
    data: DataArgument,
    model: Annotated[list[Path], typer.Option(help="A .tflite model; give two or more.")],
    group_by: GroupOption = None,
    good: GoodOption = None,
    everything: AllOption = False,
    json_file: JsonOption = None,
    html: HtmlOption = None,
) -> None:
    """Score several models on the same pictures, and say whether they differ by more than chance."""
    _require_train_extra()
    from sorter_train.evaluating import run_evaluation

    if len(model) < 2:
        raise InputError("Give --model at least twice, or use `sorter-train evaluate`.")
    run_evaluation(data, model, group_by, good or [], everything, json_file, html)


def _require_train_extra() -> None:
    if not all(find_spec(name) for name in ("tensorflow", "sklearn", "matplotlib")):
        raise InputError('This needs the train extra. In the project\'s folder, run: pip install ".[train]"')
