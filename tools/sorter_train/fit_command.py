"""`sorter-train fit`: check the options, fit, write the model and say how good it is."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sorter.cli.terminal import results
from sorter.errors import InputError
from sorter.files import check_outputs, write_whole
from sorter_train.dataset import opened_data
from sorter_train.fitting import Fitted, Plan, fit
from sorter_train.metrics import Share
from sorter_train.pretrained import Backbone
from sorter_train.recipes import Recipe, recipe_named

# Stored pictures keep this much more detail than the network takes, so that turning them costs no sharpness.
STORED_DETAIL = 1.75


def chosen_recipe(
    arch: str,
    epochs: int | None,
    size: int | None,
    batch: int | None,
    learning_rate: float | None,
    weights: Path | None,
) -> Recipe:
    recipe = recipe_named(arch)
    if weights and not isinstance(recipe.network, Backbone):
        raise InputError(f"--weights is for a pretrained --arch; '{arch}' is trained from scratch.")
    if learning_rate is not None and not 0 < learning_rate <= 1:
        raise InputError(f"--learning-rate is above 0 and at most 1; it is {learning_rate:g}.")
    return replace(
        recipe,
        epoch_bounds=(epochs, epochs) if epochs else recipe.epoch_bounds,
        side_px=size or recipe.side_px,
        batch=batch or recipe.batch,
        learning_rate=learning_rate or recipe.learning_rate,
        weights=weights,
    )


def run_fit(folder: Path, out: Path, plan: Plan, group_by: str | None) -> None:
    inputs = [plan.recipe.weights, Path(plan.teacher.name) if plan.teacher else None]
    check_outputs([out], inputs)
    with opened_data(folder, round(STORED_DETAIL * plan.recipe.side_px), group_by) as data:
        check_outputs([out], [example.entry.path for example in data.examples if example.entry.path.name == out.name])
        data.warn_of_unreadable()
        fitted = fit(data, plan)
    if fitted.interrupted and out.exists():  # a half-trained model must not replace a finished one
        out = out.with_stem(f"{out.stem}-interrupted")
    write_whole(out, fitted.model.content)
    results().print("\n".join(_account(out, fitted)), soft_wrap=True)


def _account(out: Path, fitted: Fitted) -> list[str]:
    card, parts, validation = fitted.model.card, fitted.split, fitted.validation
    facts = card.provenance
    counts = ", ".join(f"{label} ({count:,})" for label, count in facts["pictures"].items())
    lines = [
        f"Wrote {out}: {facts['arch']}, {facts['precision']}, {len(fitted.model.content) / 1000:,.0f} kB, "
        f"{validation.latency_ms:.2f} ms an item on this computer. Labels: {counts}."
    ]
    if fitted.interrupted:
        lines.append(f"Interrupted: this is the best model so far, from epoch {facts['epochs']}.")
    if fitted.export_refusals:
        lines.append(f"{' '.join(fitted.export_refusals)} So it was exported as {facts['precision']}.")
    if len(facts["pictures"]) == 1:
        lines.append("With one label, whatever differs from it is unknown. The defects counted below are made up.")
    held_out = len(parts.validation)
    lines.append(
        f"On {held_out:,} held out: {Share(round(facts['validation_accuracy'] * held_out), held_out)} right. "
        f"Before calibration: {facts['exported_accuracy']:.1%} as exported, {facts['float_accuracy']:.1%} as trained."
    )
    if fitted.test:
        lines.append(f"On {len(parts.test):,} test pictures: {Share.of(fitted.test.right)} right.")
    if doubted := held_out - len(validation.examples):
        lines.append(f"{doubted} held-out labels seem wrong, and are left out below. Try `sorter-train check`.")
    verdict = "meets" if fitted.goal_met else "does not meet"
    lines.append(
        f"The model carries accept_from {validation.accept_from:g}, which {verdict} the goal: {facts['goal']}."
    )
    tradeoffs = [validation.tradeoff(good, np.array([validation.accept_from])) for good in fitted.routings]
    for good, at in zip(fitted.routings, tradeoffs, strict=True):
        lines.append(
            f"Accepting {', '.join(card.labels[index] for index in good)}: "
            f"yield {Share(at.good_accepted[0], at.good)}, "
            f"defects passed {Share(at.defects_accepted[0], at.defects)}."
        )
    if min(at.yields[0] for at in tradeoffs) < 0.5:
        lines.append("That rejects most good items. Add pictures, try --arch mobilenetv2, or set --max-yield-loss.")
    return lines
