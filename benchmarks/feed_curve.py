"""Print yield against feed rate, for simulated random feed: `python benchmarks/feed_curve.py`."""

from statistics import mean

from sorter.shipped import DEMO_MODEL
from sorter.simulator.beans import GRADES_MM
from sorter.simulator.scenes import Scene
from sorter.simulator.trial import trial
from sorter.simulator.world import World
from sorter.sorting.judge import Judge

RATES_PER_HOUR = (2700, 5400, 10_800, 21_400)
BAD_SHARES = (0.1, 0.4)
SPEED_MM_S = 800
BEANS_EACH = 450
PAJURO_G, COFFEE_G = 15, 0.15


def row(rate_per_hour: int, bad_share: float) -> str:
    gap_s = 3600 / rate_per_hour - mean(mean(lengths) for lengths, _ in GRADES_MM) / SPEED_MM_S
    seconds = BEANS_EACH / Scene.lanes * 3600 / rate_per_hour
    scene = Scene(seconds, speed_mm_s=SPEED_MM_S, gap_s=(gap_s, gap_s), random_feed=True, bad_share=bad_share)
    score = trial(World(scene), Judge.from_file(DEMO_MODEL, scene.config()))
    beans = len(score.fates)
    cells = (
        f"{rate_per_hour:,}",
        f"{bad_share:.0%}",
        f"{score.good_accepted / score.good:.0%}",
        f"{score.bad_accepted} of {beans - score.good}",
        f"{score.flap_moves / beans:.2f}",
        f"{rate_per_hour * PAJURO_G / 1000:.0f}",
        f"{rate_per_hour * COFFEE_G / 1000:.1f}",
    )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Items/h | Bad | Good accepted | Bad accepted | Flap moves an item | Pajuro kg/h | Coffee kg/h |")
    print("|---:" * 7 + "|")
    for bad_share in BAD_SHARES:
        for rate in RATES_PER_HOUR:
            print(row(rate, bad_share), flush=True)
