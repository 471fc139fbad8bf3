"""The parts of a machine that is sorting, for whatever joins it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sorter.camera.frame import Source
from sorter.machine import Machine
from sorter.records.tally import Tally
from sorter.supervision.supervisor import Supervisor

Hooks = list[Callable[[], None]]


@dataclass(frozen=True)
class Run:
    machine: Machine
    supervisor: Supervisor
    source: Source
    tally: Tally
    on_tend: Hooks = field(default_factory=list)  # between frames on the real clock, and while there are none
    on_stop: Hooks = field(default_factory=list)  # in a signal handler
    on_ending: Hooks = field(default_factory=list)  # after the last frame, before the flaps are parked

    def tend(self) -> None:
        _call(self.on_tend)
        self.supervisor.tend()

    def stop(self) -> None:
        self.machine.stop()
        _call(self.on_stop)

    def ending(self) -> None:
        _call(self.on_ending)


def _call(hooks: Hooks) -> None:
    for hook in hooks:
        hook()
