import re

import pytest

from sorter.bench import contenders
from sorter.simulator.filming import Film
from sorter.simulator.scenes import Scene
from sorter.simulator.world import World


@pytest.mark.parametrize("options", [[], ["--yuyv", "--lanes", 1]])
def test_the_benchmark_times_all_three_and_each_stage(sorter, options):
    output = sorter("bench", "--scene", "fast", "--seconds", 3, *options).stdout
    for name in (
        "sorter",
        "paper's loop",
        "MOG2",
        "segment",
        "register",
        "track and measure",
        "classify",
        "plan and move",
    ):
        assert re.search(rf"{name} +\d+\.\d{{3}}", output)


def test_each_contender_runs_the_model_as_often_as_it_claims(judge, mocker):
    world = World(Scene(seconds=6))
    frames, beans = list(Film(world).frames()), sum(map(len, world.beans))
    runs = mocker.spy(judge.model.network, "run")
    counts = []
    for contender in (contenders.ours, contenders.mog2, contenders.papers_loop):
        step = contender(world.scene.config(), judge)
        runs.reset_mock()
        for frame in frames:
            step(frame)
        counts.append(runs.call_count)
    assert counts == [beans, pytest.approx(beans, rel=0.25), 3 * len(frames)]
