"""`sorter run`, `capture` and `record`: check everything first, and only then touch a pin or a file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from sorter.calibration.pour import Pour
from sorter.camera.live import Camera
from sorter.camera.recorder import Recorder, check_room
from sorter.cli.session import Outputs, Session, checked_source, source_file, uses_hardware
from sorter.cli.terminal import results
from sorter.config.checks import Problem
from sorter.config.loading import ConfigFile, load_config
from sorter.config.schema import Config
from sorter.errors import InputError
from sorter.home import Home, State
from sorter.simulator.endless import SimulatedBelts
from sorter.sorting.choice import Choice
from sorter.supervision.run import Run

log = structlog.get_logger()


@dataclass(frozen=True)
class RunOptions:
    config: Path
    source: Path | None = None
    model: Path | None = None
    gpio: str | None = None
    realtime: bool = False
    outputs: Outputs = field(default_factory=Outputs)
    model_latency_s: float = 0.0
    product: str | None = None
    page: bool | None = None
    listen: str | None = None
    records: bool | None = None
    service: bool = False

    def prepared(self) -> tuple[Session, Choice]:
        file = load_config(self.config)
        state = Home(self.config).state()
        name = self.product or state.product
        if name and name not in file.config.products and not self.product:
            raise InputError(
                f"The product last chosen, '{name}', is no longer in {file.path}. "
                "Put it back, or save once in `sorter calibrate` to return to the main one."
            )
        choice = Choice.load(file, name, self.model)
        self.outputs.check(self.config, choice.judge.path, source_file(file.config, self.source))
        source = checked_source(file, self.source, choice.config)
        try:
            hardware = uses_hardware(file, source, self.gpio)
            _check_calibration(file, state, choice.config, hardware)
        except InputError:
            if isinstance(source, Camera):
                source.release()
            raise
        realtime = self.realtime or self.service or bool(self.page) or isinstance(source, SimulatedBelts)
        judge = choice.judge
        log.info("sorting", model=str(judge.path), accept_from=judge.gate.accept_from, lanes=len(file.config.lanes))
        return Session(choice.config, judge, source, hardware, realtime, self.outputs, self.model_latency_s), choice


def _check_calibration(file: ConfigFile, state: State, config: Config, hardware: bool) -> None:
    file.refuse(_guesses(state, file.config) if hardware else ())
    if state.unseen_kinds and not config.allow_unseen_kinds:
        problem = (
            f"A pour of {', '.join(map(repr, state.unseen_kinds))} counted next to nothing, or only faint items. That "
            "kind may not stand out from the belt, and could ride into the good bin unseen. Use a belt of another "
            "colour and pour it again, or set 'allow_unseen_kinds: true'."
        )
        if hardware:
            raise InputError(problem)
        log.warning(problem)


def _guesses(state: State, config: Config) -> Iterator[Problem]:
    """A replay may try them, but a real flap would open at the wrong time."""
    advice = "this is still the guess that `sorter calibrate` made. Measure it, and enter it here or on the page."
    scale, lanes = state.guesses_in(config)
    yield from [(("camera", "mm_per_pixel"), advice)] * scale
    yield from ((("lanes", n, "gate_distance_mm"), advice) for n, lane in enumerate(config.lanes) if lane.name in lanes)


def run_sorter(options: RunOptions) -> None:
    first = None if options.service else options.prepared()
    is_live = first is None or isinstance(first[0].source, Camera | SimulatedBelts)
    page, records = (is_live if asked is None else asked for asked in (options.page, options.records))
    if first and not (is_live or page or records):
        first[0].sort()
        return
    from sorter.cli.serving import Service

    Service(options, page, records).serve(first)


def run_capture(config: Path, source_path: Path | None, label: str, out: Path, gpio: str | None, boxes: bool) -> None:
    from sorter.records.boxes import BoxWriter
    from sorter.records.crops import CropWriter, label_folder

    folder = label_folder(out, label)
    file = load_config(config)
    source = checked_source(file, source_path)
    session = Session(file.config, None, source, uses_hardware(file, source, gpio))
    writer = BoxWriter(out, folder.name) if boxes else CropWriter(folder)
    pours: list[Pour] = []

    def join(run: Run) -> None:
        writer.join(run.machine)
        pours.append(Pour(run.machine))

    try:
        session.sort(join)
    finally:
        results().print(writer.summary(), soft_wrap=True)
    pour = pours[0]
    if pour.was_seen is not None:
        Home(config).note_pour(folder.name, pour.was_seen)
    if not writer.saved:
        raise InputError(f"No item was captured. {pour.why_so_few()}")
    if pour.was_seen is False:
        log.warning(f"This kind is not seen well, so no real flap will be driven. {pour.why_so_few()}")


def run_record(
    config_path: Path, source_path: Path | None, gpio: str | None, out: Path, seconds: float, outputs: Outputs
) -> None:
    file = load_config(config_path)
    config = file.config
    judge = Choice.load(file, None).judge if config.model else None
    source = checked_source(file, source_path)
    hardware = uses_hardware(file, source, gpio)
    if judge:
        _check_calibration(file, Home(config_path).state(), config, hardware)
    outputs.check(config_path, config.model, source_file(config, source_path))
    check_room(out, source.size, seconds * source.fps)

    def join(run: Run) -> None:
        run.machine.observers += [recorder, lambda frame, _: run.stop() if frame.captured_s >= seconds else None]

    with Recorder(out, source.size, patient=not (hardware or isinstance(source, Camera))) as recorder:
        Session(config, judge, source, hardware, outputs=outputs).sort(join)
    lost = f" The disk was too slow for {recorder.lost} more, so a replay may differ." if recorder.lost else ""
    results().print(f"Saved {recorder.saved} frames in {out}.{lost}", soft_wrap=True)
