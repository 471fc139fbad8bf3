"""`sorter bench`."""

import platform
from collections import defaultdict
from dataclasses import replace
from itertools import product, takewhile
from pathlib import Path
from statistics import median

import cv2
from rich import box
from rich.table import Table

from sorter.bench import contenders
from sorter.bench.timing import Reel
from sorter.camera.frame import Source
from sorter.cli.session import checked_source
from sorter.cli.terminal import progress_bar, results
from sorter.config.loading import load_config
from sorter.config.schema import Config
from sorter.errors import InputError
from sorter.shipped import DEMO_MODEL
from sorter.simulator.filming import Film
from sorter.simulator.scenes import named_scene
from sorter.simulator.world import World
from sorter.sorting.judge import Judge

ROUNDS = 3
LEAST_LANE_PX = 40


def simulated_film(name: str, seconds: float, seed: int, lanes: int, height: int) -> tuple[Config, Source]:
    """The same belts, filmed at another resolution; with more than three lanes, from further away."""
    scene = named_scene(name, seconds=seconds, seed=seed, lanes=lanes)
    width = scene.size[0] if height == scene.size[1] else height * 16 // 9 // 2 * 2
    if height / lanes < LEAST_LANE_PX:
        raise InputError(f"{lanes} lanes need a --height of at least {LEAST_LANE_PX * lanes}.")
    zoom_out = scene.size[1] / height * max(lanes / 3, 1)
    scene = replace(scene, size=(width, height), mm_per_pixel=scene.mm_per_pixel * zoom_out)
    return scene.config(), Film(World(scene))


def recorded_film(config_path: Path, source_path: Path | None) -> tuple[Config, Source]:
    file = load_config(config_path)
    return file.config, checked_source(file, source_path)


def run_bench(config: Config, source: Source, seconds: float, model: Path | None, yuyv: bool) -> None:
    if yuyv and source.size[0] % 2:
        raise InputError(f"--yuyv needs frames of even width, and these are {source.size[0]} wide.")
    cv2.setNumThreads(0)
    model = model or config.model or DEMO_MODEL
    judge = Judge.from_file(model, config)
    rivals = contenders.of(judge)
    with progress_bar() as progress:
        frames = takewhile(lambda frame: frame.captured_s < seconds, source.frames())
        reel = Reel(progress.track(frames, round(seconds * source.fps), description="filming"), yuyv)
        measures = {"sorting": reel.sorting_ms} | ({} if yuyv else {"with decoding": reel.whole_ms})
        costs_ms: dict[tuple[str, str], list[float]] = defaultdict(list)
        # In turns, so that a busy spell on the computer falls on all alike.
        for _, measure, name in progress.track([*product(range(ROUNDS), measures, rivals)], description="timing"):
            costs_ms[measure, name].append(measures[measure](rivals[name](config, judge)))
        stages_ms = reel.sorting_ms_by_stage(contenders.ours(config, judge))

    table = Table("ms a frame", box=box.SIMPLE_HEAD)
    for measure in measures:
        table.add_column(measure, justify="right")
        table.add_column("times ours", justify="right")
    for name in rivals:
        pairs = [(median(costs_ms[measure, name]), median(costs_ms[measure, "sorter"])) for measure in measures]
        table.add_row(
            name, *(cell for own_ms, ours_ms in pairs for cell in (f"{own_ms:.3f}", f"{own_ms / ours_ms:.1f}"))
        )
    console = results()
    console.print(
        f"CPU time on one {platform.machine()} core, median of {ROUNDS} rounds: {len(reel)} "
        f"{'YUYV' if yuyv else 'MJPEG'} frames of {source.size[0]}x{source.size[1]}, "
        f"{len(config.lanes)} lanes, {model.name}."
    )
    console.print(table)
    console.print(
        "sorter by stage, ms a frame: " + ", ".join(f"{stage} {ms:.3f}" for stage, ms in stages_ms.items() if ms)
    )
