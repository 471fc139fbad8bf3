"""`sorter demo` and `sorter simulate`."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from sorter.cli.running import RunOptions
from sorter.cli.session import Guest, Session
from sorter.cli.terminal import progress_bar, results
from sorter.config.checks import label_problems
from sorter.config.loading import load_config
from sorter.errors import InputError, suggestion
from sorter.records.video_file import VideoFile
from sorter.shipped import DEMO_MODEL
from sorter.simulator.filming import Film
from sorter.simulator.scenes import BAD, GOOD, Scene, named_scene
from sorter.simulator.scoring import Referee
from sorter.simulator.wheels import wheels
from sorter.simulator.world import World
from sorter.sorting.choice import Choice
from sorter.sorting.judge import Judge


def run_demo(scene: Scene, options: RunOptions) -> None:
    """`options.config` is not read: the scene has its own."""
    world, model = _world(scene), options.model or DEMO_MODEL
    referee = Referee(world)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "sorter.yaml"
        path.write_text(yaml.safe_dump(scene.settings() | {"model": str(model.absolute())}), encoding="utf-8")
        file = load_config(path)
        judge = Judge.from_file(model, file.config)
        for _, problem in label_problems(file.config, judge.labels):
            raise InputError(f"The demo sorts '{GOOD}' beans, but {problem}")
        options.outputs.check(model)
        session = Session(
            file.config,
            judge,
            Film(world),
            False,
            options.realtime,
            options.outputs,
            options.model_latency_s,
            wheels(world),
        )
        guests: list[Guest] = [lambda run: run.machine.listeners.append(referee.note_item)]
        with ExitStack() as stack:
            if options.realtime:
                from sorter.cli.serving import Service

                service = Service(replace(options, config=path), page=True, records=True, can_calibrate=False)
                stack.enter_context(service.open())
                service.connect(file.config)
                guests.append(lambda run: service.shift(run, Choice(file, None, file.config, judge)))
            session.sort(*guests, pulse_listeners=[referee.note_pulse])
    results().print(f"\nSimulated score, from the servo pulses alone:\n{referee.score()}")
    if options.model is None:
        results().print("The demo model was taught on drawings. It has never seen a real bean.")


def save_film(folder: Path, name: str, seconds: float, seed: int, only: str | None) -> None:
    scene = named_scene(name, seconds=seconds, seed=seed)
    if only not in (None, GOOD, BAD):
        raise InputError(f"The simulator draws no '{only}'. {suggestion(str(only), (GOOD, BAD))}")
    if only:
        scene = replace(scene, bad_share=float(only == BAD))
    film = Film(_world(scene))
    video_path, config_path = folder / "belt.avi", folder / "sorter.yaml"
    for path in (video_path, config_path):
        if path.exists():
            raise InputError(f"{path} already exists. Delete it, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with VideoFile(video_path, film.size, film.fps) as video, progress_bar() as progress:
        for frame in progress.track(film.frames(), film.frame_count, description="frames"):
            video.write(frame.pixels, frame.captured_s)
    settings = scene.settings()
    settings["model"] = str(DEMO_MODEL)
    settings["camera"]["source"] = video_path.name
    config_path.write_text(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None), encoding="utf-8")
    results().print(f"Wrote {video_path} and {config_path}.", soft_wrap=True)


def _world(scene: Scene) -> World:
    world = World(scene)
    if not any(world.beans) and math.isfinite(scene.first_item_s):
        raise InputError(f"No bean would reach its flap in {scene.seconds:g} s. Give more --seconds.")
    return world
