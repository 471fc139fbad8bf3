"""`sorter-train fit`: fit, write the model and say how good it is."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from sorter.cli.terminal import results
from sorter.errors import InputError
from sorter.files import check_outputs
from sorter_train.commands.announcing import threshold_lines, written
from sorter_train.commands.hsv_ranges import hsv_table
from sorter_train.commands.repeating import Scorer, run_tables, splits_for
from sorter_train.data.dataset import DataSet, opened_data
from sorter_train.learning.fitting import Fitted, Plan, fit
from sorter_train.scoring.metrics import Share
from sorter_train.scoring.tables import print_tables

# Stored pictures keep this much more detail than the network takes, so that turning them costs no sharpness.
STORED_DETAIL = 1.75


def data_for(folder: Path, side_px: int, group_by: str | None) -> AbstractContextManager[DataSet]:
    return opened_data(folder, round(STORED_DETAIL * side_px), group_by)


def run_fit(folder: Path, out: Path, plan: Plan, group_by: str | None, lighting: str | None) -> None:
    recipe = plan.recipe
    check_outputs([out], [folder, recipe.weights, Path(plan.teacher.name) if plan.teacher else None])
    if lighting and not (recipe.folds or recipe.repeats):
        raise InputError("--lighting breaks down the scores of --folds or --repeats. Give one of them.")
    with data_for(folder, recipe.side_px, group_by) as data:
        check_outputs([out], [example.entry.path for example in data.examples if example.entry.path.name == out.name])
        data.warn_of_unreadable()
        splits, scorer = splits_for(data, recipe, plan.seed), Scorer(data, lighting)
        fitted = fit(data, plan)
        out = written(fitted.model, out, fitted.interrupted)
        results().print("\n".join(_account(out, fitted)), soft_wrap=True)
        if recipe.hsv_ranges:
            print_tables([hsv_table(data)])
        if splits and not fitted.interrupted:
            runs = [scorer.run(recipe.arch, parts, plan, plan.seed + number) for number, parts in enumerate(splits)]
            kind = "folds" if recipe.folds else "random splits"
            results().print(f"Fitted again on {len(runs)} {kind}, and scored on what each held out.\n")
            print_tables(run_tables({recipe.arch: runs}))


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
    if line := fitted.line:
        order = ", ".join(card.labels[index] for index in np.argsort(line.ranks))
        lines.append(
            f"Rank = {line.slope:.2f} x red/green {line.intercept:+.2f} (R squared {line.r_squared:.2f}), "
            f"counting from 0: {order}."
        )
    held_out = len(parts.validation)
    lines.append(
        f"On {held_out:,} held out: {Share(round(facts['validation_accuracy'] * held_out), held_out)} right. "
        f"Before calibration: {facts['exported_accuracy']:.1%} as exported, {facts['float_accuracy']:.1%} as trained."
    )
    if fitted.test:
        lines.append(f"On {len(parts.test):,} test pictures: {Share.of(fitted.test.right)} right.")
    if doubted := held_out - len(validation.examples):
        lines.append(f"{doubted} held-out labels seem wrong, and are left out below. Try `sorter-train check`.")
    remedy = "Add pictures, try --arch mobilenetv2-short, or set --max-yield-loss."
    return lines + threshold_lines(fitted.model, fitted.goal_met, fitted.routings, validation.tradeoff, remedy)
