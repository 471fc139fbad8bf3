"""What `fit` and `detector` both do with a finished model: write it, and say what its threshold lets through."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sorter.files import write_whole
from sorter.inference.model_file import ModelFile
from sorter_train.scoring.metrics import Share
from sorter_train.scoring.threshold import Tradeoff

LEAST_USEFUL_YIELD = 0.5


def written(model: ModelFile, out: Path, interrupted: bool) -> Path:
    """Returns where: a half-trained model must not replace a finished one."""
    if interrupted and out.exists():
        out = out.with_stem(f"{out.stem}-interrupted")
    write_whole(out, model.content)
    return out


def threshold_lines(
    model: ModelFile,
    goal_met: bool,
    routings: list[list[int]],
    tradeoff: Callable[[list[int], np.ndarray], Tradeoff],
    remedy: str,
) -> list[str]:
    card, verdict = model.card, "meets" if goal_met else "does not meet"
    lines = [
        f"The model carries accept_from {card.accept_from:g}, which {verdict} the goal: {card.provenance['goal']}."
    ]
    tradeoffs = [tradeoff(good, np.array([card.accept_from])) for good in routings]
    for good, at in zip(routings, tradeoffs, strict=True):
        lines.append(
            f"Accepting {', '.join(card.labels[index] for index in good)}, at a single look: "
            f"yield {Share(at.good_accepted[0], at.good)}, defects passed {Share(at.defects_accepted[0], at.defects)}."
        )
    if min(at.yields[0] for at in tradeoffs) < LEAST_USEFUL_YIELD:
        lines.append(f"That rejects most good items. {remedy}")
    return lines
