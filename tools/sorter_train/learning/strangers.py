"""Learn what each label's items look like, for the appliance's stranger check."""

import numpy as np

from sorter.inference.likeness import Likeness
from sorter_train.data.dataset import Example

# Added to each label's own spread, so that other light or another belt than in the lesson makes no stranger.
TOLERANCE = np.array([0.12, 0.04, 0.025, 0.2])  # in the order of Looks
LEAST_RADIUS = 4.5  # in standard deviations
COVERED_SHARE = 0.995
RADIUS_ALLOWANCE = 1.1
AREA_ALLOWANCE = 1.6
# Strays in a lesson must not stretch the ellipsoid: it is shaped by this share of the items, the most typical,
CORE_SHARE = 0.85
# and stretched only to those within this many of their standard deviations.
FURTHEST_KIN = 9.0
# Far items that no other label explains are a second variety, not strays, once they are this common.
LEAST_VARIETY_SHARE = 0.03


def likenesses(examples: list[Example], labels: list[str]) -> list[Likeness | None]:
    """None for a label that has only made-up examples."""
    real = {label: [one for one in examples if one.label == label and not one.made_up] for label in labels}
    real = {label: own for label, own in real.items() if own}
    kin = {label: _kin(own) for label, own in real.items()}
    narrow = {label: _likeness(own, kin[label]) for label, own in real.items()}
    found = dict(narrow)
    for label, own in real.items() if len(real) > 1 else ():  # one label alone cannot tell a variety from a defect
        others = [likeness for other, likeness in narrow.items() if other != label]
        variety = ~kin[label]
        for index in np.flatnonzero(variety):
            variety[index] = not any(other.covers(own[index].looks, None) for other in others)
        if variety.mean() >= LEAST_VARIETY_SHARE:
            found[label] = _likeness(own, kin[label] | variety)
    return [found.get(label) for label in labels]


def _kin(examples: list[Example]) -> np.ndarray:
    looks = np.array([example.looks for example in examples])
    distances = np.linalg.norm((looks - np.median(looks, axis=0)) / TOLERANCE, axis=1)
    for _ in range(5):
        distances = _ellipsoid(looks[distances <= np.quantile(distances, CORE_SHARE)], looks)[2]
    return distances <= FURTHEST_KIN


def _likeness(examples: list[Example], members: np.ndarray) -> Likeness:
    looks = np.array([example.looks for example in examples])[members]
    centre, whitening, distances = _ellipsoid(looks, looks)
    radius = max(LEAST_RADIUS, RADIUS_ALLOWANCE * float(np.quantile(distances, COVERED_SHARE)))
    return Likeness(
        centre=centre.round(5).tolist(), axes=(whitening / radius).round(5).tolist(), area_range_mm2=_areas(examples)
    )


def _ellipsoid(members: np.ndarray, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The members' centre and whitening matrix, and how far from them each of `looks` lies."""
    centre = members.mean(axis=0)
    covariance = (members - centre).T @ (members - centre) / len(members) + np.diag(TOLERANCE**2)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    return centre, whitening, np.linalg.norm((looks - centre) @ whitening.T, axis=1)


def _areas(examples: list[Example]) -> tuple[float, float] | None:
    areas = [example.area_mm2 for example in examples if example.area_mm2]
    if len(areas) < len(examples):
        return None
    least, most = np.quantile(areas, [1 - COVERED_SHARE, COVERED_SHARE]).tolist()
    return round(least / AREA_ALLOWANCE, 2), round(most * AREA_ALLOWANCE, 2)
