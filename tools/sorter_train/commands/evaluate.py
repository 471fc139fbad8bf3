"""`sorter-train evaluate` and `compare`: score model files on pictures that none of them learned from."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np

from sorter.cli.terminal import results
from sorter.errors import InputError, suggestion
from sorter.files import check_outputs, write_whole
from sorter.inference.model_file import ModelFile, read_model
from sorter_train.data.dataset import DataSet, Example, opened_data
from sorter_train.data.layouts import Part
from sorter_train.data.splitting import unpacked_fingerprints
from sorter_train.scoring.judging import judged
from sorter_train.scoring.metrics import Figures, figures_of, mcnemar
from sorter_train.scoring.tables import print_tables, tables_of
from sorter_train.scoring.threshold import routings

PICTURE_SIDE_PX = 128  # of mistakes in the report


def run_evaluation(
    folder: Path,
    model_paths: list[Path],
    group_by: str | None,
    good: list[str],
    everything: bool,
    json_file: Path | None,
    html: Path | None,
) -> None:
    check_outputs([json_file, html], [folder, *model_paths])
    models = [read_model(path) for path in model_paths]
    with opened_data(folder, PICTURE_SIDE_PX, group_by) as data:
        data.warn_of_unreadable()
        examples, chosen_as = (data.examples, "all, as asked") if everything else unlearned(data, models)
        truths = [_truth(model, examples) for model in models]
        routes = [routings(model.card.labels, good or model.card.provenance.get("good", [])) for model in models]
        scored = [judged(model, examples, truth) for model, truth in zip(models, truths, strict=True)]
        figures: Figures = {
            "data": str(folder),
            "pictures": len(examples),
            "chosen_as": chosen_as,
            "models": [figures_of(one, route) for one, route in zip(scored, routes, strict=True)],
            "mcnemar": [
                {"first": one.model.name, "second": other.model.name}
                | mcnemar(int((one.right & ~other.right).sum()), int((other.right & ~one.right).sum()))
                for one, other in combinations(scored, 2)
            ],
        }
        results().print(f"{len(examples):,} pictures: {chosen_as}. In brackets: 95% intervals.\n")
        print_tables(tables_of(figures))
        if json_file:
            write_whole(json_file, json.dumps(figures, indent=1).encode())
        if html:
            from sorter_train.scoring.report import html_report

            write_whole(html, html_report(figures, scored, routes, data).encode(errors="replace"))


def unlearned(data: DataSet, models: list[ModelFile]) -> tuple[list[Example], str]:
    """The fairest pictures there are, and what they are in words. Models remember theirs by fingerprint."""

    def groups(key: str) -> set[int]:
        known = set().union(*(unpacked_fingerprints(model.card.provenance.get(key, "")) for model in models))
        return {example.group for example in data.examples if example.fingerprint in known}

    trained, validated = groups("trained_on"), groups("validated_on")
    held_out = [example for example in data.examples if example.group not in trained]
    unseen = [example for example in held_out if example.group not in validated]
    if test := [example for example in unseen if example.entry.part is Part.TEST]:
        return test, "the test part"
    if unseen:
        return unseen, "those never seen in fitting"
    if held_out:
        return held_out, "those held out in fitting; they set the threshold, so new pictures would be a fairer test"
    raise InputError(f"Every picture in {data.root} was trained on. Give new pictures, or pass --all.")


def _truth(model: ModelFile, examples: list[Example]) -> np.ndarray:
    card = model.card
    indices = {label: index for index, label in enumerate(card.labels)}
    # A model taught on one label has another that stands for everything else.
    anything_else = card.likeness.index(None) if card.likeness and None in card.likeness else None
    for label in sorted({example.label for example in examples} - set(indices)):
        if anything_else is None:
            raise InputError(f"The model {model.name} has no label '{label}'. {suggestion(label, card.labels)}")
        indices[label] = anything_else
    return np.array([indices[example.label] for example in examples])
