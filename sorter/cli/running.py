"""`sorter run`, `capture` and `record`: check everything first, and only then touch a pin or a file."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import structlog

from sorter.actuation.mock_pins import PulseListener
from sorter.actuation.wiring import wiring
from sorter.camera.frame import Source
from sorter.camera.live import Camera
from sorter.camera.opening import open_source
from sorter.camera.recorder import Recorder, check_room
from sorter.cli.signals import obeying_signals
from sorter.cli.summary import print_summary
from sorter.cli.terminal import progress_bar, results
from sorter.clock import RealClock, VirtualClock
from sorter.config.checks import frame_problems, label_problems, wiring_problems
from sorter.config.loading import ConfigFile, load_config
from sorter.config.schema import Config
from sorter.errors import InputError
from sorter.files import check_outputs
from sorter.lane import ItemRecord
from sorter.machine import Machine, Observer
from sorter.records.overlay import annotated
from sorter.records.tables import ItemsFile, ServoTrace
from sorter.records.tally import Tally
from sorter.records.video_file import VideoFile, check_video_name
from sorter.service.watchdog import Watchdog
from sorter.sorting.judge import Judge
from sorter.supervision.supervisor import Supervisor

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
    model_latency_s: float = 0.0,
) -> None:
    file = load_config(config_path)
    config = file.config
    model_path = model_path or config.model
    judge = checked_judge(file, model_path)
    source = checked_source(file, source_path)
    hardware = _uses_hardware(file, source, gpio)
    outputs.check(config_path, model_path, source_path or config.camera.source)
    log.info("sorting", model=str(model_path), accept_from=judge.gate.accept_from, lanes=len(config.lanes))
    sort(config, judge, source, realtime, outputs, hardware=hardware, model_latency_s=model_latency_s)


def run_capture(
    config_path: Path, source_path: Path | None, label: str, out: Path, gpio: str | None, boxes: bool
) -> None:
    from sorter.records.boxes import BoxWriter
    from sorter.records.crops import CropWriter, label_folder

    folder = label_folder(out, label)
    file = load_config(config_path)
    source = checked_source(file, source_path)
    hardware = _uses_hardware(file, source, gpio)
    writer = BoxWriter(out, folder.name) if boxes else CropWriter(folder)
    try:
        if isinstance(writer, BoxWriter):
            sort(file.config, None, source, False, Outputs(), hardware=hardware, attach=writer.watching)
        else:
            sort(file.config, None, source, False, Outputs(), [writer], hardware=hardware)
    finally:
        results().print(writer.summary(), soft_wrap=True)
    if not writer.saved:
        raise InputError("No item was captured. Check each lane's roi and direction, and that items stand out.")


def run_record(
    config_path: Path, source_path: Path | None, gpio: str | None, out: Path, seconds: float, outputs: Outputs
) -> None:
    file = load_config(config_path)
    config = file.config
    judge = checked_judge(file, config.model) if config.model else None
    source = checked_source(file, source_path)
    hardware = _uses_hardware(file, source, gpio)
    outputs.check(config_path, config.model, source_path or config.camera.source)
    check_room(out, source.size, seconds * source.fps)
    with Recorder(out, source.size, patient=not (hardware or isinstance(source, Camera))) as recorder:
        sort(config, judge, source, False, outputs, hardware=hardware, observers=[recorder], seconds=seconds)
    lost = f" The disk was too slow for {recorder.lost} more, so a replay may differ." if recorder.lost else ""
    results().print(f"Saved {recorder.saved} frames in {out}.{lost}", soft_wrap=True)


def sort(
    config: Config,
    judge: Judge | None,
    source: Source,
    realtime: bool,
    outputs: Outputs,
    item_listeners: Sequence[Callable[[ItemRecord], None]] = (),
    pulse_listeners: Sequence[PulseListener] = (),
    *,
    hardware: bool = False,
    observers: Sequence[Observer] = (),
    attach: Callable[[Machine], Observer] | None = None,
    seconds: float | None = None,
    model_latency_s: float = 0.0,
) -> None:
    """Run the machine to the end of the source, or until a signal, and print what it did."""
    camera = source if isinstance(source, Camera) else None
    clock = camera.clock if camera else RealClock() if realtime or hardware else VirtualClock()
    tally = Tally()
    item_listeners, pulse_listeners = [tally.count_item, *item_listeners], [*pulse_listeners]
    observers = [tally.count_frame, *observers]
    machine: Machine
    with ExitStack() as stack:
        # Claimed before any file is opened, since this is the last thing that can be refused.
        pins, panel = stack.enter_context(wiring(config, hardware, clock, pulse_listeners))
        if outputs.annotate:
            video = stack.enter_context(VideoFile(outputs.annotate, source.size, source.fps))
            observers.append(lambda frame, _: video.write(annotated(frame, machine), frame.captured_s))
        if outputs.items:
            item_listeners.append(stack.enter_context(ItemsFile(outputs.items)))
        if outputs.servo_trace:
            pulse_listeners.append(stack.enter_context(ServoTrace(outputs.servo_trace)))
        if seconds:
            observers.append(lambda frame, _: machine.stop() if frame.captured_s >= seconds else None)
        machine = Machine(config, judge, clock, pins, item_listeners, model_latency_s)
        observers += [attach(machine)] if attach else []
        watchdog = Watchdog()
        supervisor = Supervisor(machine, panel, camera, watchdog.feed)
        stack.enter_context(obeying_signals(machine, supervisor if camera or hardware else None))
        if judge:
            stack.callback(print_summary, tally, machine, camera)
        stack.enter_context(machine)
        if camera:
            log.info("camera ready", mode=camera.device.mode)
            stack.callback(camera.close)
        stack.callback(panel.run_belt, False)  # before the flaps are parked, which takes a while
        stack.callback(watchdog.close)
        progress = stack.enter_context(progress_bar())
        task = progress.add_task("frames", total=source.frame_count)
        if not progress.disable:
            observers.append(lambda *_: progress.advance(task))
        machine.run(source.frames(), observers, supervisor.tend)


def checked_judge(file: ConfigFile, model_path: Path | None) -> Judge:
    if model_path is None:
        raise InputError(f"No model is given. Set 'model:' in {file.path}, or pass --model.")
    judge = Judge.from_file(model_path, file.config)
    file.refuse(label_problems(file.config, judge.labels))
    return judge


def checked_source(file: ConfigFile, source_path: Path | None) -> Source:
    camera = file.config.camera
    source = open_source(camera.model_copy(update={"source": source_path}) if source_path else camera)
    file.refuse(frame_problems(file.config, source.size))
    return source


def _uses_hardware(file: ConfigFile, source: Source, gpio: str | None) -> bool:
    """A camera never falls back to mock pins: that would look like sorting, and sort nothing."""
    hardware = gpio == "hardware" if gpio else isinstance(source, Camera)
    if hardware:
        file.refuse(wiring_problems(file.config))
    return hardware
