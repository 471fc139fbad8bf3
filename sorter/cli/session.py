"""One spell of sorting, from claiming the pins to the closing table."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from sorter.actuation.mock_pins import PulseListener
from sorter.actuation.wiring import encoders, wiring
from sorter.camera.frame import Source
from sorter.camera.live import Camera
from sorter.cli.signals import obeying_signals
from sorter.cli.summary import print_summary
from sorter.cli.terminal import progress_bar
from sorter.clock import RealClock, VirtualClock
from sorter.config.checks import frame_problems, wiring_problems
from sorter.config.loading import ConfigFile
from sorter.config.schema import NAMED_SOURCES, Config
from sorter.files import check_outputs
from sorter.machine import Machine
from sorter.records.overlay import annotated
from sorter.records.tables import ItemsFile, ServoTrace
from sorter.records.tally import Tally
from sorter.records.video_file import VideoFile, check_video_name
from sorter.sorting.judge import Judge
from sorter.sources import open_source
from sorter.supervision.run import Run
from sorter.supervision.supervisor import Supervisor
from sorter.vision.travel import Encoder

log = structlog.get_logger()

# Joins a run before its first frame. What it returns is held until the flaps are parked.
Guest = Callable[[Run], AbstractContextManager | None]


@dataclass(frozen=True)
class Outputs:
    items: Path | None = None
    servo_trace: Path | None = None
    annotate: Path | None = None

    def __bool__(self) -> bool:
        return bool(self.items or self.servo_trace or self.annotate)

    def check(self, *inputs: Path | None) -> None:
        check_video_name(self.annotate)
        check_outputs((self.items, self.servo_trace, self.annotate), inputs)


@dataclass(frozen=True)
class Session:
    config: Config
    judge: Judge | None
    source: Source
    hardware: bool = False
    realtime: bool = False
    outputs: Outputs = field(default_factory=Outputs)
    model_latency_s: float = 0.0
    simulated_encoders: Sequence[Encoder | None] = ()

    def sort(self, *guests: Guest, pulse_listeners: Sequence[PulseListener] = ()) -> None:
        """Run the machine to the end of the source, or until it is stopped, and print what it did."""
        source, outputs, tally, pulse_listeners = self.source, self.outputs, Tally(), [*pulse_listeners]
        camera = source if isinstance(source, Camera) else None
        clock = camera.clock if camera else RealClock() if self.realtime or self.hardware else VirtualClock()
        with ExitStack() as stack:
            if camera:
                stack.callback(camera.release)
            # Claimed before any file is opened, since this is the last thing that can be refused.
            pins, panel = stack.enter_context(wiring(self.config, self.hardware, clock, pulse_listeners))
            wheels = stack.enter_context(encoders(self.config, clock)) if self.hardware else self.simulated_encoders
            video = outputs.annotate and stack.enter_context(VideoFile(outputs.annotate, source.size, source.fps))
            listeners = [stack.enter_context(ItemsFile(outputs.items))] if outputs.items else []
            if outputs.servo_trace:
                pulse_listeners.append(stack.enter_context(ServoTrace(outputs.servo_trace)))
            last_of_all = stack.enter_context(ExitStack())
            machine = Machine(
                self.config, self.judge, clock, pins, [tally.count_item, *listeners], self.model_latency_s, wheels
            )
            run = Run(machine, Supervisor(machine, panel, camera), source, tally)
            last_of_all.enter_context(obeying_signals(run.stop, run.supervisor))
            if self.judge:
                last_of_all.callback(print_summary, tally, machine, camera)
            stack.enter_context(machine)
            if camera:
                log.info("camera ready", mode=camera.device.mode)
                stack.callback(camera.close)
            stack.callback(panel.run_belt, False)  # before the flaps are parked, which takes a while
            machine.observers.append(tally.count_frame)
            if video:
                machine.observers.append(lambda frame, _: video.write(annotated(frame, machine), frame.captured_s))
            for stay in filter(None, (guest(run) for guest in guests)):
                last_of_all.enter_context(stay)
            stack.callback(run.ending)
            progress = stack.enter_context(progress_bar())
            task = progress.add_task("frames", total=source.frame_count)
            if not progress.disable:
                machine.observers.append(lambda *_: progress.advance(task))
            machine.run(source.frames(), run.tend)


def checked_source(file: ConfigFile, source_path: Path | None, config: Config | None = None) -> Source:
    """`config` is the file's own, for one of its products."""
    camera = (config or file.config).camera
    source = open_source(camera.model_copy(update={"source": source_path}) if source_path else camera)
    with ExitStack() as on_refusal:
        if isinstance(source, Camera):
            on_refusal.callback(source.release)
        file.refuse(frame_problems(file.config, source.size))
        on_refusal.pop_all()
    return source


def source_file(config: Config, source_path: Path | None) -> Path | None:
    path = source_path or config.camera.source
    return None if path in NAMED_SOURCES else path


def uses_hardware(file: ConfigFile, source: Source, gpio: str | None) -> bool:
    """A camera never falls back to mock pins: that would look like sorting, and sort nothing."""
    hardware = gpio == "hardware" if gpio else isinstance(source, Camera)
    if hardware:
        file.refuse(wiring_problems(file.config))
    return hardware
