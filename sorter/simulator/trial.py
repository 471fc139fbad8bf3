"""Sort a scene on virtual time, with no files and no output."""

from collections.abc import Iterator

from sorter.actuation.mock_pins import MockPins
from sorter.camera.frame import Frame
from sorter.clock import VirtualClock
from sorter.machine import Machine
from sorter.simulator.filming import Film
from sorter.simulator.scoring import Referee, Score
from sorter.simulator.wheels import wheels
from sorter.simulator.world import World
from sorter.sorting.judge import Judge


def trial(world: World, judge: Judge, frames: Iterator[Frame] | None = None) -> Score:
    """`frames` stands in for the world's own film, to try one that has been tampered with."""
    clock, referee = VirtualClock(), Referee(world)
    pins = MockPins(clock, [referee.note_pulse])
    with Machine(world.scene.config(), judge, clock, pins, [referee.note_item], encoders=wheels(world)) as machine:
        machine.run(frames or Film(world).frames())
    score = referee.score()
    score.troubles = {trouble for _, trouble in machine.troubles}
    return score
