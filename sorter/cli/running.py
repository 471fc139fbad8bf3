"""`sorter run` and `sorter capture`: check everything first, and only then touch a pin or a file."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog

from sorter.actuation.mock_pins import MockPins, PulseListener
from sorter.camera.frame import Source
from sorter.camera.opening import open_source
from sorter.cli.summary import print_summary
from sorter.cli.terminal import progress_bar, results
from sorter.clock import RealClock, VirtualClock
from sorter.config.checks import frame_problems, label_problems
from sorter.config.loading import ConfigFile, load_config
from sorter.config.schema import Config
from sorter.errors import InputError
from sorter.files import check_outputs
from sorter.lane import ItemRecord, Judge
from sorter.machine import Machine, Observer
from sorter.records.overlay import annotated
from sorter.records.tables import ItemsFile, ServoTrace
from sorter.records.tally import Tally
from sorter.records.video_file import VideoFile, check_video_name

log = structlog.get_logger()


@dataclass(frozen=True)
class Outputs:
    items: Path | None = None
    servo_trace: Path | None = None
    annotate: Path | None = None

    def check(self, *inputs: Path | None) -> None:
        check_video_name(self.annotate)
        check_outputs((self.items, self.servo_trace, self.annotate), inputs)


def run_sorter(
    config_path: Path,
    source_path: Path | None,
    model_path: Path | None,
    gpio: str | None,
    realtime: bool,
    outputs: Outputs,
) -> None:
    if gpio == "hardware":
        raise InputError("This version drives mock pins only. Leave out --gpio, or pass --gpio mock.")
    file = load_config(config_path)
    config = file.config
    model_path = model_path or config.model
    if model_path is None:
        raise InputError(f"No model is given. Set 'model:' in {config_path}, or pass --model.")
    judge = Judge.from_file(model_path, config)
    file.refuse(label_problems(config, judge.classifier.card.labels))
    source = checked_source(file, source_path)
    outputs.check(config_path, model_path, source_path or config.camera.source)
    log.info("sorting", model=str(model_path), accept_from=judge.gate.accept_from, lanes=len(config.lanes))
    sort(config, judge, source, realtime, outputs)


def run_capture(config_path: Path, source_path: Path | None, label: str, out: Path) -> None:
    from sorter.records.crops import CropWriter, label_folder

    folder = label_folder(out, label)
    file = load_config(config_path)
    source = checked_source(file, source_path)
    crops = CropWriter(folder)
    try:
        sort(file.config, None, source, False, Outputs(), [crops])
    finally:
        left_out = f" Left out {crops.skipped} not seen whole and apart." if crops.skipped else ""
        results().print(f"Added {crops.saved} crops to {folder}.{left_out}", soft_wrap=True)
    if not crops.saved:
        raise InputError("No item was captured. Check each lane's roi and direction, and that items stand out.")


def sort(
    config: Config,
    judge: Judge | None,
    source: Source,
    realtime: bool,
    outputs: Outputs,
    item_listeners: Sequence[Callable[[ItemRecord], None]] = (),
    pulse_listeners: Sequence[PulseListener] = (),
) -> None:
    """Run the machine to the end of the source, or until a signal, and print what it did."""
    clock, tally = RealClock() if realtime else VirtualClock(), Tally()
    item_listeners, pulse_listeners = [tally.count_item, *item_listeners], [*pulse_listeners]
    observers: list[Observer] = [tally.count_frame]
    machine: Machine
    with ExitStack() as stack:
        if outputs.annotate:
            video = stack.enter_context(VideoFile(outputs.annotate, source.size, source.fps))
            observers.append(lambda frame, _: video.write(annotated(frame, machine), frame.captured_s))
        if outputs.items:
            item_listeners.append(stack.enter_context(ItemsFile(outputs.items)))
        if outputs.servo_trace:
            pulse_listeners.append(stack.enter_context(ServoTrace(outputs.servo_trace)))
        machine = Machine(config, judge, clock, MockPins(clock, pulse_listeners), item_listeners)
        stack.enter_context(_stopping_on_signals(machine))
        if judge:
            stack.callback(print_summary, tally, machine)
        stack.enter_context(machine)
        progress = stack.enter_context(progress_bar())
        task = progress.add_task("frames", total=source.frame_count)
        if not progress.disable:
            observers.append(lambda *_: progress.advance(task))
        machine.run(source.frames(), observers)


def checked_source(file: ConfigFile, source_path: Path | None) -> Source:
    camera = file.config.camera
    source = open_source(camera.model_copy(update={"source": source_path}) if source_path else camera)
    file.refuse(frame_problems(file.config, source.size))
    return source


@contextmanager
def _stopping_on_signals(machine: Machine) -> Iterator[None]:
    signals = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: machine.stop()) for number in signals]
    try:
        yield
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
