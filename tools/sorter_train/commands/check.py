"""`sorter-train check`: what in a data set would spoil a model, or flatter its score."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from sorter.cli.terminal import results
from sorter.files import check_outputs, write_whole
from sorter_train.data.dataset import DataSet, Example, opened_data
from sorter_train.data.probing import held_out_chances, of_background, of_item

PICTURE_SIDE_PX = 96
WORRYING_IMBALANCE = 3
FEW_PICTURES = 100
WRONG_LABEL_CHANCE = (0.1, 0.3)  # a label is suspect if the forest gives it less: in a hard set, and in an easy one
EASY_ACCURACY = 0.9
TELLING_BACKGROUND = 0.25  # of the way from chance to always right
FILES_PRINTED = 10


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    files: list[str] = field(default_factory=list)


def run_check(folder: Path, group_by: str | None, json_file: Path | None) -> None:
    check_outputs([json_file], [folder])
    with opened_data(folder, PICTURE_SIDE_PX, group_by) as data:
        truth = np.searchsorted(list(data.counts), [example.label for example in data.examples])
        background = _background_score(data, truth)
        findings = [
            *_unreadable(data),
            *_scarcity(data),
            *_copies(data),
            *_wrong_labels(data, truth),
            *_telling_background(data, background),
        ]
    groups = len({example.group for example in data.examples})
    counts = ", ".join(f"{label} ({count:,})" for label, count in data.counts.items())
    lines = [f"{len(data.examples):,} pictures in {groups:,} groups: {counts}."]
    if background is not None:
        lines.append(f"The background alone gets {background:.1%} right; chance is {1 / len(data.counts):.1%}.")
    for finding in findings:
        lines += ["", finding.message, *(f"  {file}" for file in finding.files[:FILES_PRINTED])]
        if len(finding.files) > FILES_PRINTED:
            lines.append(f"  and {len(finding.files) - FILES_PRINTED:,} more; --json lists them all")
    results().print("\n".join(lines if findings else [*lines, "Nothing else to remark."]), soft_wrap=True)
    if json_file:
        figures = {"pictures": data.counts, "groups": groups, "background_only_accuracy": background}
        write_whole(json_file, json.dumps(figures | {"findings": list(map(asdict, findings))}, indent=1).encode())


def _unreadable(data: DataSet) -> Iterator[Finding]:
    if data.unreadable:
        yield Finding(
            "unreadable", f"Unreadable files, which `fit` leaves out: {len(data.unreadable)}.", data.unreadable
        )
    if data.unlabelled:
        files = [str(path.relative_to(data.root)).encode(errors="replace").decode() for path in data.unlabelled]
        yield Finding("unlabelled", f"Pictures with no label or box, which `fit` leaves out: {len(files):,}.", files)


def _scarcity(data: DataSet) -> Iterator[Finding]:
    counts = data.counts
    rarest, commonest = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
    if (ratio := counts[commonest] / counts[rarest]) >= WORRYING_IMBALANCE:
        yield Finding("imbalance", f"Imbalance: '{commonest}' has {ratio:.1f} times the pictures of '{rarest}'.")
    if len(counts) == 1:
        if data.is_one_sound_kind:
            yield Finding("one_label", f"There is one label, so every picture will be taught as a sound '{rarest}'.")
        else:
            yield Finding("one_label", data.one_label_advice)
    if few := [label for label, count in counts.items() if count < FEW_PICTURES]:
        yield Finding("few", f"Under {FEW_PICTURES} pictures, so scores will be rough: {', '.join(few)}.")
    if 0 < (scaled := sum(example.extent_mm is not None for example in data.examples)) < len(data.examples):
        yield Finding("mixed", f"Only {scaled:,} pictures are captured crops, so the model cannot use size as a cue.")


def _copies(data: DataSet) -> Iterator[Finding]:
    by_original, by_group = defaultdict(list), defaultdict(list)
    for example in data.examples:
        by_original[example.original].append(example)
        by_group[example.group].append(example)
    copies = [same for same in by_original.values() if len({one.entry.path for one in same}) > 1]
    kinds = {
        "duplicates_across_labels": (
            "Duplicates under different labels; keep the right one of each",
            [same for same in copies if len({one.label for one in same}) > 1],
        ),
        "duplicates_across_splits": (
            "Duplicates or views of one item in different splits; `fit` moves each set into its earliest split",
            [same for same in by_group.values() if len({one.entry.part for one in same}) > 1],
        ),
        "duplicates": (
            "Duplicates within a label; `fit` keeps each set in one split",
            [same for same in copies if len({(one.label, one.entry.part) for one in same}) == 1],
        ),
    }
    for kind, (message, sets) in kinds.items():
        if sets:
            files = [" = ".join(dict.fromkeys(_name(data, one) for one in same)) for same in sets]
            yield Finding(kind, f"{message}: {len(sets):,}.", files)


def _wrong_labels(data: DataSet, truth: np.ndarray) -> Iterator[Finding]:
    labels = list(data.counts)
    if len(labels) < 2:
        return
    chances = held_out_chances(data, truth, of_item)
    own = chances[np.arange(len(truth)), truth]
    rival = np.nan_to_num(chances).argmax(axis=1)
    # The easier the set, the less it takes for a disagreement to point at the label.
    limit = WRONG_LABEL_CHANCE[bool((rival == truth).mean() >= EASY_ACCURACY)]
    suspects = sorted(np.flatnonzero((rival != truth) & (own < limit)), key=lambda index: own[index])
    if suspects:
        files = [f"{_name(data, data.examples[index])} looks like {labels[rival[index]]}" for index in suspects]
        yield Finding("wrong_labels", f"Likely wrong labels, the likeliest first: {len(files):,}.", files)


def _background_score(data: DataSet, truth: np.ndarray) -> float | None:
    """Accuracy with each label weighing the same."""
    if len(data.counts) < 2:
        return None
    chances = held_out_chances(data, truth, of_background)
    told = ~np.isnan(chances[:, 0])
    if len(np.unique(truth[told])) < len(data.counts):
        return None
    said, truth = chances[told].argmax(axis=1), truth[told]
    return float(np.average(said == truth, weights=1 / np.bincount(truth)[truth]))


def _telling_background(data: DataSet, score: float | None) -> Iterator[Finding]:
    chance = 1 / len(data.counts)
    # A small set can score well by luck.
    luck = 2 * np.sqrt(chance * (1 - chance) / (len(data.counts) * min(data.counts.values())))
    if score is not None and score - chance > max(TELLING_BACKGROUND * (1 - chance), luck):
        harm = "The belt is masked out, but the light may differ too" if data.window_mm else "A model can learn that"
        yield Finding("background", f"The background predicts the label. {harm}: take every label in the same setting.")


def _name(data: DataSet, example: Example) -> str:
    box = example.entry.box
    where = f" at {(box[0] + box[2]) / 2:.2f}, {(box[1] + box[3]) / 2:.2f}" if box else ""
    return f"{example.entry.path.relative_to(data.root)}{where}".encode(errors="replace").decode()
