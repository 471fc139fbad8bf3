"""`sorter-train compare-pours`. A detector needs frames and a classifier crops, so they meet on the belt itself."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.cli.terminal import progress_bar
from sorter.config.loading import load_config
from sorter.errors import InputError, RunError, suggestion
from sorter.files import normal_name
from sorter.inference.model_file import read_model
from sorter.sorting.gate import Outcome
from sorter_train.scoring.metrics import Share, mcnemar
from sorter_train.scoring.tables import print_tables

SAME_ITEM_SHARE = 0.4  # of the usual time between a lane's items
NO_LABEL = ""


class Row(NamedTuple):
    lane: str
    gate_s: float
    label: str


def run_comparison(config: Path, pours: list[str], models: list[Path], detector_latency_s: float) -> None:
    details = load_config(config).config.model_details
    cards = [read_model(path, details).card for path in models]
    sources = [_parsed(pour) for pour in pours]
    for path, card in zip(models, cards, strict=True):
        for label in sorted({label for label, _ in sources} - set(card.labels)):
            raise InputError(f"The model {path} has no label '{label}'. {suggestion(label, card.labels)}")
    latencies_s = [detector_latency_s * card.is_detector for card in cards]
    items: list[list[str]] = []
    with progress_bar() as progress:
        for label, source in progress.track(sources, description="replaying"):
            runs = [_replayed(config, source, *model) for model in zip(models, latencies_s, strict=True)]
            items += [[label, *said] for said in paired(runs)]
    if not items:
        raise InputError("No item was seen in these pours. Check each lane's roi and direction.")
    truth, *said = np.array(items).T
    _print(truth, list(zip(map(str, models), said, strict=True)))


def paired(runs: list[list[Row]]) -> Iterator[list[str]]:
    """For each item that any run saw, what each run called it."""
    for lane in sorted({row.lane for run in runs for row in run}):
        in_lane = [sorted(row for row in run if row.lane == lane) for run in runs]
        gaps_s = np.diff([row.gate_s for row in max(in_lane, key=len)])
        reach_s = SAME_ITEM_SHARE * np.median(gaps_s) if len(gaps_s) else np.inf
        first_s, said = 0.0, dict[int, str]()
        for row, number in sorted((row, number) for number, run in enumerate(in_lane) for row in run):
            if said and (number in said or row.gate_s > first_s + reach_s):
                yield [said.pop(index, NO_LABEL) for index in range(len(runs))]
            first_s, said[number] = first_s if said else row.gate_s, row.label
        yield [said.get(index, NO_LABEL) for index in range(len(runs))]


def _parsed(pour: str) -> tuple[str, Path]:
    label, _, source = pour.partition("=")
    if not (source and (Path(source).is_file() or Path(source).is_dir())):
        raise InputError(f"--pour '{pour}' is not a label and a recording, such as good_state=good.avi.")
    return normal_name(label), Path(source)


def _replayed(config: Path, source: Path, model: Path, latency_s: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        items = Path(folder, "items.csv")
        options = {"config": config, "source": source, "model": model, "model-latency": latency_s, "items": items}
        command = [sys.executable, "-m", "sorter.cli", "run", *(f"--{key}={value}" for key, value in options.items())]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode:
            cause = run.stderr.rpartition("Error: ")[2].strip()
            raise (InputError if run.returncode == InputError.exit_code else RunError)(cause)
        with items.open(newline="", encoding="utf-8-sig") as file:
            return [
                Row(row["lane"], float(row["gate_s"]), NO_LABEL if row["outcome"] == Outcome.UNKNOWN else row["label"])
                for row in csv.DictReader(file)
                if row["gate_s"]
            ]


def _print(truth: np.ndarray, answers: list[tuple[str, np.ndarray]]) -> None:
    shares = [["model", "label", "precision", "recall"]]
    for (name, said), label in product(answers, np.unique(truth).tolist()):
        right = said == truth
        shares.append([name, label, str(Share.of(right[said == label])), str(Share.of(right[truth == label]))])
    print_tables([(f"{len(truth):,} items. One that a model missed or called unknown lowers its recall.", shares)])
    for (one, its), (other, others) in combinations([(name, said == truth) for name, said in answers], 2):
        test = mcnemar(int((its & ~others).sum()), int((others & ~its).sum()))
        print(
            f"McNemar: only {one} right on {test['only_first_right']}, only {other} on {test['only_second_right']}; "
            f"chi squared {test['chi_squared']:.2f}, p {test['p_value']:.2g}."
        )
