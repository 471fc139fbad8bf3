"""The `sorter-train` command. TensorFlow takes seconds to import, so that waits until the input has been checked."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.terminal import command_line, reporting_errors
from sorter.errors import InputError
from sorter_train import yolo_cli

app = command_line("Train, check and compare models for the sorter.")
app.add_typer(yolo_cli.commands)

DataArgument = Annotated[
    Path,
    typer.Argument(help="A folder or zip: a folder for each label, a CSV of labels, COCO, VOC, YOLO or Edge Impulse."),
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
_METHOD_HELP = (
    "default, pajuro, half-mixing, physics-informed, class-weights, arecanut or a .yaml file. "
    "NAME:VARIANT picks a variant; + adds another method or KEY=VALUE."
)
_ARCH_HELP = "compact (the default), mobilenetv2-short (the most accurate), pajuro, or one in docs/methods.md."
ArchOption = Annotated[str | None, typer.Option(help=_ARCH_HELP)]
EpochsOption = Annotated[int | None, typer.Option(help="Passes over the data.")]
SizeOption = Annotated[int | None, typer.Option(help="The side of the input, in pixels.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting in docs/methods.md; repeatable.")
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, help="The same data and seed give the same result.")]
OrderOption = Annotated[
    str | None, typer.Option(metavar="A,B,C", help="The labels from unripe to ripe, for the physics loss.")
]
LightingOption = Annotated[
    str | None, typer.Option(metavar="REGEX", help="Also give scores for each match of this in the files' names.")
]


@app.command()
@reporting_errors
def fit(
    data: DataArgument,
    out: Annotated[Path, typer.Option(help="The .tflite model to write.")],
    arch: ArchOption = None,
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
    epochs: EpochsOption = None,
    size: SizeOption = None,
    batch: Annotated[int | None, typer.Option(help="Pictures in a step.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The optimizer's highest rate.")] = None,
    seed: SeedOption = 0,
    method: Annotated[str, typer.Option(help=_METHOD_HELP)] = "default",
    augment: Annotated[str | None, typer.Option(help="As `sorter-train augmentations` shows them.")] = None,
    folds: Annotated[int | None, typer.Option(help="Also cross-validate, on this many folds.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Also score on this many random splits.")] = None,
    order: OrderOption = None,
    lighting: LightingOption = None,
    settings: SetOption = None,
) -> None:
    """Train a network and export it as one model file. Ctrl-C keeps the best model so far."""
    _require_train_extra()
    from sorter.inference.model_file import read_model
    from sorter_train.commands.fit import run_fit
    from sorter_train.learning.fitting import Plan
    from sorter_train.methods import method_named, overrides
    from sorter_train.scoring.threshold import Goal

    flags = overrides(settings, arch=arch, epochs=epochs, side_px=size, batch=batch, learning_rate=learning_rate)
    flags |= overrides(None, weights=weights, augment=augment, folds=folds, repeats=repeats)
    recipe, goal = method_named(method).recipe(flags), Goal(max_yield_loss, max_defects_passed)
    plan = Plan(recipe, seed, goal, good or [], test_share, read_model(teacher) if teacher else None, _listed(order))
    run_fit(data, out, plan, group_by, lighting)


@app.command()
@reporting_errors
def check(data: DataArgument, group_by: GroupOption = None, json_file: JsonOption = None) -> None:
    """Look for what would spoil a model: imbalance, broken files, copies, wrong labels, a telling background."""
    _require_train_extra()
    from sorter_train.commands.check import run_check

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
    from sorter_train.commands.evaluate import run_evaluation

    run_evaluation(data, [model], group_by, good or [], everything, json_file, html)


@app.command()
@reporting_errors
def compare(
    data: DataArgument,
    model: Annotated[list[Path] | None, typer.Option(help="A .tflite model; give two or more.")] = None,
    group_by: GroupOption = None,
    good: GoodOption = None,
    everything: AllOption = False,
    json_file: JsonOption = None,
    html: HtmlOption = None,
    method: Annotated[
        list[str] | None,
        typer.Option(help=f"Fit and compare methods instead; one alone compares its variants. {_METHOD_HELP}"),
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=2, max=100, help="Splits for each method. Default: 3.")] = None,
    arch: ArchOption = None,
    epochs: EpochsOption = None,
    size: SizeOption = None,
    order: OrderOption = None,
    lighting: LightingOption = None,
    settings: SetOption = None,
) -> None:
    """Score several models or methods on the same pictures, and say whether they differ by more than chance."""
    _require_train_extra()
    from sorter_train.commands.contest import contestants, run_contest
    from sorter_train.commands.evaluate import run_evaluation
    from sorter_train.methods import overrides

    flags = overrides(settings, arch=arch, epochs=epochs, side_px=size)
    if method:
        if model or good or everything or html:
            raise InputError("--model, --good, --all and --html are for comparing model files, not methods.")
        run_contest(data, contestants(method, flags), seeds or 3, group_by, _listed(order), lighting, json_file)
    elif flags or seeds or order or lighting:
        raise InputError("Seeds and training options are for comparing methods. Give --method instead of --model.")
    elif not model or len(model) < 2:
        raise InputError("Give --model at least twice, or --method, or use `sorter-train evaluate`.")
    else:
        run_evaluation(data, model, group_by, good or [], everything, json_file, html)


@app.command()
@reporting_errors
def tune(
    data: DataArgument,
    out: Annotated[Path, typer.Option(help="The .yaml method to write, for `fit --method`.")],
    method: Annotated[str, typer.Option(help=_METHOD_HELP)] = "default",
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="In all, with those already stored.")] = 25,
    storage: Annotated[
        str | None, typer.Option(metavar="URL", help="A database, which computers can share. Default: beside --out.")
    ] = None,
    study: Annotated[str, typer.Option(help="The search's name in the database.")] = "sorter",
    group_by: GroupOption = None,
    arch: ArchOption = None,
    epochs: EpochsOption = None,
    size: SizeOption = None,
    seed: SeedOption = 0,
    order: OrderOption = None,
    settings: SetOption = None,
) -> None:
    """Search for a method's best settings. Run it again to go on where it stopped."""
    _require_train_extra()
    from sorter_train.commands.tune import Tuning, run_tune
    from sorter_train.methods import method_named, overrides

    flags = overrides(settings, arch=arch, epochs=epochs, side_px=size)
    run_tune(data, out, Tuning(method_named(method), flags, trials, storage, study, seed, _listed(order)), group_by)


@app.command()
@reporting_errors
def augmentations(
    data: DataArgument, out: Annotated[Path, typer.Option(help="The .png picture to write.")], seed: SeedOption = 0
) -> None:
    """Draw a contact sheet: the same few pictures under each augmentation."""
    _require_train_extra()
    from sorter_train.commands.contact_sheet import write_contact_sheet

    write_contact_sheet(data, out, seed)


def _listed(text: str | None) -> list[str]:
    return text.split(",") if text else []


def _require_train_extra() -> None:
    if not all(find_spec(name) for name in ("tensorflow", "sklearn", "matplotlib", "optuna")):
        raise InputError('This needs the train extra. In the project\'s folder, run: pip install ".[train]"')
