"""`sorter-train compare --method`: fit each method on the same splits, and tell a difference from noise."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.stats import t as student

from sorter.errors import InputError
from sorter.files import check_outputs, write_whole
from sorter_train.commands.fit import data_for
from sorter_train.commands.repeating import Scorer, labels_to_tell_apart, run_tables
from sorter_train.data.splitting import random_split
from sorter_train.learning.fitting import Plan, feed_for
from sorter_train.methods import Settings, method_named
from sorter_train.networks.architectures import builder
from sorter_train.recipes import Recipe
from sorter_train.scoring.metrics import Figures
from sorter_train.scoring.tables import SIGNIFICANCE, Rows, print_tables


def contestants(names: list[str], flags: Settings) -> dict[str, Recipe]:
    if len(names) == 1 and "+" not in names[0]:
        names = [f"{names[0]}:{variant}" for variant in method_named(names[0]).variants]
    if len(set(names)) < 2:
        raise InputError("Give --method at least twice, or once for a method that has variants.")
    return {name: method_named(name).recipe(flags) for name in names}


def run_contest(
    folder: Path,
    recipes: dict[str, Recipe],
    seeds: int,
    group_by: str | None,
    order: list[str],
    lighting: str | None,
    json_file: Path | None,
) -> None:
    check_outputs([json_file], [recipe.weights for recipe in recipes.values()])
    plans = {name: Plan(recipe, order=order) for name, recipe in recipes.items()}
    test_share = next(iter(recipes.values())).repeat_test_share
    with data_for(folder, max(recipe.side_px for recipe in recipes.values()), group_by) as data:
        data.warn_of_unreadable()
        labels, scorer = labels_to_tell_apart(data), Scorer(data, lighting)
        splits = [random_split(data.examples, seed, test_share) for seed in range(seeds)]
        for plan in plans.values():  # missing weights or a wrong order must not show only after hours
            feed_for(data, labels, splits[0], plan)
            builder(plan.recipe, len(labels))
        runs = {
            name: [scorer.run(name, one, plan, seed) for seed, one in enumerate(splits)] for name, plan in plans.items()
        }
    pairs = [
        {"first": first, "second": second} | difference(runs[first], runs[second])
        for first, second in combinations(runs, 2)
    ]
    print_tables([*run_tables(runs), ("Differences in macro F1, by the corrected resampled t-test", _rows(pairs))])
    if json_file:
        write_whole(json_file, json.dumps({"data": str(folder), "runs": runs, "differences": pairs}, indent=1).encode())


def difference(first: list[Figures], second: list[Figures]) -> Figures:
    """Splits of one set share pictures, so Nadeau and Bengio's correction widens the plain t-test's error."""
    gains = np.array([other["macro_f1"] - one["macro_f1"] for one, other in zip(first, second, strict=True)])
    tested, trained = (np.mean([run[key] for run in first]) for key in ("pictures", "trained_on"))
    # Runs that happen to agree exactly still prove nothing finer than one picture.
    error = max(gains.std(ddof=1), 1 / tested) * np.sqrt(1 / len(gains) + tested / trained)
    reach = student.isf(SIGNIFICANCE / 2, len(gains) - 1) * error
    return {
        "gain": gains.mean(),
        "interval": [gains.mean() - reach, gains.mean() + reach],
        "p_value": 2 * student.sf(abs(gains.mean()) / error, len(gains) - 1),
    }


def _rows(pairs: list[Figures]) -> Rows:
    rows = [["first", "second", "second gains (95% interval)", "p", "better"]]
    for pair in pairs:
        low, high = pair["interval"]
        better = pair["second" if pair["gain"] > 0 else "first"]
        verdict = better if pair["p_value"] < SIGNIFICANCE else "neither, beyond noise"
        gain = f"{pair['gain']:+.3f} ({low:+.3f} to {high:+.3f})"
        rows.append([pair["first"], pair["second"], gain, f"{pair['p_value']:.2g}", verdict])
    return rows
