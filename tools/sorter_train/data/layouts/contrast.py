"""How much the look of pictures depends on their outer folder, and how much on their inner one."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from sorter.errors import InputError
from sorter.inference.likeness import looks_of
from sorter.records.crops import read_crop

MOST_SAMPLED = 240
SIDE_PX = 64
BY_CHANCE = 0.001  # a contrast that is likelier than this by chance counts as none


def contrasts(levels: dict[Path, tuple[str, str]]) -> tuple[float, float]:
    """For each level, the largest share of variance that it alone explains in any measure of looks; 0 for none."""
    paths, looks, folders = list(levels), [], []
    for index in np.random.default_rng(0).permutation(len(paths))[:MOST_SAMPLED]:
        with suppress(InputError):  # reported when the set is read
            looks.append(looks_of(read_crop(paths[index], SIDE_PX)[0]))
            folders.append(levels[paths[index]])
    if not looks:
        return 0, 0
    outer, inner = (np.equal.outer(names, np.unique(names)) for names in np.array(folders).T)
    if (inner.T @ outer).sum(axis=1).max() == 1:  # each inner folder lies in one outer, and would explain it away
        inner = np.ones((len(looks), 1), bool)
    return _contrast(np.array(looks), outer, inner), _contrast(np.array(looks), inner, outer)


def _contrast(looks: np.ndarray, level: np.ndarray, other: np.ndarray) -> float:
    """An analysis of variance, with the other level allowed for."""
    from scipy.stats import f

    def unexplained(design: np.ndarray) -> tuple[np.ndarray, int]:
        means, _, rank, _ = np.linalg.lstsq(design.astype(float), looks, rcond=None)
        return ((looks - design @ means) ** 2).sum(axis=0) + 1e-9, int(rank)

    (without, fewer), (left, rank) = unexplained(other), unexplained(np.hstack([other, level]))
    if not fewer < rank < len(looks):
        return 0
    ratios = (without - left) / (rank - fewer) / (left / (len(looks) - rank))
    is_real = f.sf(ratios, rank - fewer, len(looks) - rank) < BY_CHANCE
    return float(((without - left) / (looks.var(axis=0) * len(looks) + 1e-9) * is_real).max())
