"""How well a lot was really sorted, from a hand count of a sample out of each bin."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from sorter.config.schema import REJECT

Z_95 = 1.959964
FORMULAS = {
    "accept purity": "good items in the other bins / all items in the other bins",
    "defect removal": "defects in reject / all defects",
    "yield loss": "good items in reject / all good items",
}
METHOD = (
    "A bin's defects are its commanded count times the defective share of its sample. Each share has Wilson's 95% "
    "interval, and a figure's interval takes the worst and the best ends of those together, so it errs wide."
)


class Sample(NamedTuple):
    sampled: int
    defective: int

    def shares(self) -> tuple[float, float, float]:
        """Defective: as counted, at least, and at most."""
        size, share, weight = self.sampled, self.defective / self.sampled, Z_95**2 / self.sampled
        middle = (share + weight / 2) / (1 + weight)
        reach = math.sqrt(weight * share * (1 - share) + weight * Z_95**2 / size / 4) / (1 + weight)
        return share, min(max(middle - reach, 0), share), max(min(middle + reach, 1), share)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def audited(counts: Mapping[str, int], samples: Mapping[str, Sample]) -> dict[str, Estimate]:
    """Only the figures for which every bin that they depend on has been sampled."""
    accepted = [name for name, count in counts.items() if count and name != REJECT]
    if not accepted or any(name not in samples for name in accepted):
        return {}
    kept, rejected = sum(counts[name] for name in accepted), counts.get(REJECT, 0)
    passed, fewest, most = (sum(counts[name] * samples[name].shares()[end] for name in accepted) for end in range(3))
    figures = {"accept purity": Estimate(1 - passed / kept, 1 - most / kept, 1 - fewest / kept)}
    if rejected and REJECT not in samples:
        return figures
    caught, least, best = (rejected * share for share in samples[REJECT].shares()) if rejected else (0, 0, 0)
    if caught + passed:
        figures["defect removal"] = Estimate(_share(caught, passed), _share(least, most), _share(best, fewest))
    if rejected - caught + kept - passed:
        ends = ((caught, passed), (best, fewest), (least, most))
        figures["yield loss"] = Estimate(*(_share(rejected - bad, kept - missed) for bad, missed in ends))
    return figures


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part else 0.0
