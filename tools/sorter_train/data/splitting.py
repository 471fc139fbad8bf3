"""Stratified splits that keep each group on one side."""

import base64
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from sorter.errors import InputError
from sorter_train.data.dataset import FINGERPRINT_BYTES, Example
from sorter_train.data.layouts import Part

LEAST_PER_LABEL = 5
VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    training: list[Example]
    validation: list[Example]  # sets confidence and the threshold
    test: list[Example]  # decides nothing


def split(examples: list[Example], seed: int, test_share: float = 0.0) -> Split:
    """Keeps the layout's own parts, except that a group which spans several goes to the earliest of them."""
    order = list(Part)
    rank: dict[int, int] = {}
    for example in examples:
        own = order.index(example.entry.part or Part.TRAINING)
        rank[example.group] = min(own, rank.get(example.group, own))
    training, validation, test = ([one for one in examples if rank[one.group] == index] for index in range(3))
    return _completed(training, validation, test, seed, test_share)


def fold_splits(examples: list[Example], folds: int, seed: int) -> list[Split]:
    """Each fold is the test part in turn, whatever the layout's parts. Validation comes out of the other folds."""
    numbers = fold_numbers(examples, folds, seed).tolist()
    parts = [[one for one, own in zip(examples, numbers, strict=True) if own == fold] for fold in range(folds)]
    for label in sorted(_labels(examples)):
        if not all(label in _labels(part) for part in parts):
            raise InputError(f"'{label}' has too few pictures, or groups of them, for {folds} folds.")
    rests = ([one for other in parts if other is not part for one in other] for part in parts)
    return [_completed(rest, [], part, seed) for rest, part in zip(rests, parts, strict=True)]


def random_split(examples: list[Example], seed: int, test_share: float) -> Split:
    """Draws all three parts, whatever the layout's own."""
    return _completed(examples, [], [], seed, test_share)


def _completed(
    training: list[Example], validation: list[Example], test: list[Example], seed: int, test_share: float = 0.0
) -> Split:
    labels = _labels(training + validation + test)
    counts = Counter(example.label for example in training + validation)
    for label in sorted(labels):
        if counts[label] < LEAST_PER_LABEL:
            raise InputError(f"'{label}' has {counts[label]} pictures to learn from; it needs {LEAST_PER_LABEL}.")
    if test_share and not test:
        training, test = set_aside(training, test_share, seed)
    if not _labels(training) == _labels(validation) == labels:
        training, validation = set_aside(training + validation, VALIDATION_SHARE, seed)
    for label in sorted(labels - (_labels(training) & _labels(validation))):
        raise InputError(
            f"The pictures of '{label}' are copies of too few originals, or too few groups, to hold some out. "
            "Add other pictures, or make --group-by finer."
        )
    return Split(training, validation, test)


def set_aside(examples: list[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """The rest, and whole groups that come near to `share` of each label while leaving some of each."""
    groups = _shuffled_groups(examples, seed)
    totals = Counter(example.label for example in examples)
    taken: Counter[str] = Counter()
    aside = set()
    for must_fit in (True, False):  # a label whose groups are all too large still gets one
        for group, counts in groups.items():
            if group in aside or any(taken[label] + count == totals[label] for label, count in counts.items()):
                continue
            fits = all(taken[label] + count / 2 <= share * totals[label] for label, count in counts.items())
            if fits if must_fit else any(not taken[label] for label in counts):
                aside.add(group)
                taken += counts
    return [one for one in examples if one.group not in aside], [one for one in examples if one.group in aside]


def fold_numbers(examples: list[Example], folds: int, seed: int) -> np.ndarray:
    """For cross-validation: each group goes to the fold that has least of its labels."""
    held: list[Counter[str]] = [Counter() for _ in range(folds)]
    fold_of = {}
    for group, counts in _shuffled_groups(examples, seed).items():
        loads = [sum(fold[label] * count for label, count in counts.items()) for fold in held]
        fold_of[group] = loads.index(min(loads))
        held[fold_of[group]] += counts
    return np.array([fold_of[example.group] for example in examples])


def packed_fingerprints(examples: list[Example]) -> str:
    return base64.b64encode(b"".join(sorted({example.fingerprint for example in examples}))).decode()


def unpacked_fingerprints(text: str) -> set[bytes]:
    content = base64.b64decode(text)
    return {content[start : start + FINGERPRINT_BYTES] for start in range(0, len(content), FINGERPRINT_BYTES)}


def _shuffled_groups(examples: list[Example], seed: int) -> dict[int, Counter[str]]:
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for example in examples:
        counts[example.group][example.label] += 1
    return {group: counts[group] for group in np.random.default_rng(seed).permutation(sorted(counts)).tolist()}


def _labels(examples: list[Example]) -> set[str]:
    return {example.label for example in examples}
