"""Decide whether the belt may run and each flap may open, from the faults and the operator's orders."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue

import structlog

from sorter.actuation.panel import Panel
from sorter.camera.live import Camera
from sorter.errors import InputError, suggestion
from sorter.machine import Machine
from sorter.sorting.gate import Outcome
from sorter.supervision.faults import Fault, FaultBoard
from sorter.supervision.symptoms import Symptoms

CHECK_EVERY_S = 0.2
# The lane itself rejects through these, and sorts again from the first good frame.
_HELD_BY_LANE = ("too_dark", "washed_out", "wrong_way", "camera_moved", "kind_unseen", "encoder_disagrees")

log = structlog.get_logger()


@dataclass(frozen=True)
class Status:
    faults: tuple[Fault, ...] = ()
    paused: bool = False
    belt_stopped_by: str | None = None  # why the relay is off; only `resume` turns it on
    lanes_off: frozenset[str] = frozenset()
    cleaning: bool = False

    @property
    def stops(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.kind.stops]

    @property
    def state(self) -> str:
        signs = {
            "stopped": self.stops,
            "cleaning": self.cleaning,
            "paused": self.paused,
            "waiting": self.belt_stopped_by,
        }
        return next((state for state, holds in signs.items() if holds), "sorting")

    @property
    def down_for(self) -> str | None:
        """The fault or the state that keeps it from sorting."""
        return self.stops[0].name if self.stops else None if self.state == "sorting" else self.state

    def __str__(self) -> str:
        state = f"waiting for start after {self.belt_stopped_by}" if self.state == "waiting" else self.state
        return "; ".join([state, *dict.fromkeys(fault.name for fault in self.faults)])


class Supervisor:
    """`tend` belongs to the loop's thread. `status` and the orders may be used from any thread, or a signal handler."""

    def __init__(
        self,
        machine: Machine,
        panel: Panel,
        camera: Camera | None = None,
        now_s: Callable[[], float] = time.monotonic,  # not the run's clock, which waits for a first frame
    ) -> None:
        self.board = FaultBoard()
        self.other_signs: list[Callable[[], list[Fault]]] = []
        self._machine, self._panel, self._now_s = machine, panel, now_s
        self.heartbeat: Callable[[str], None] = lambda _: None
        self._symptoms = Symptoms(machine, camera)
        self._orders: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._next_check_s = -math.inf
        self._checks = 0
        self._paused = False
        # A restart may follow a crash or a power cut, with someone's hand in the belt.
        self._belt_stopped_by = "start-up" if panel.has_relay else None
        self._lanes_off = {lane.config.name for lane in machine.lanes if not lane.config.enabled}
        self.status = Status()

    def pause(self) -> None:
        """Stop the belt and reject everything."""
        self._orders.put(self._pause)

    def resume(self) -> None:
        """Sort, and start the belt unless a fault forbids it. Only a person's action may call this."""
        self._orders.put(self._resume)

    def clean(self) -> None:
        """Pause, and count nothing. `resume` then learns the belts anew."""
        self._orders.put(self._clean)

    def carry_on_from(self, before: Status) -> None:
        """What a person stopped stays stopped, when one spell of sorting follows another."""
        self._lanes_off |= before.lanes_off
        if before.paused:
            self.clean() if before.cleaning else self.pause()

    def switch_lane(self, name: str, on: bool) -> None:
        names = [lane.config.name for lane in self._machine.lanes]
        if name not in names:
            raise InputError(f"There is no lane '{name}'. {suggestion(name, names)}")
        self._orders.put(partial(self._lanes_off.discard if on else self._lanes_off.add, name))

    def tend(self) -> None:
        if self._panel.start_was_pressed():
            self.resume()
        if not self._paused and self._panel.stop_is_pressed():
            self.pause()
        now_s = self._now_s()
        if now_s >= self._next_check_s or not self._orders.empty():
            self._next_check_s = now_s + CHECK_EVERY_S
            self._check(now_s)

    def _check(self, now_s: float) -> None:
        while not self._orders.empty():
            self._orders.get()()
        signs = self._symptoms.signs(now_s, not (self._belt_stopped_by or self._paused), self._lanes_off)
        faults = self.board.update([*signs, *(sign for source in self.other_signs for sign in source())], now_s)
        stops = [fault for fault in faults if fault.kind.stops]
        if stops:
            self._stop_belt(stops[0].name)
        self._panel.run_belt(not self._belt_stopped_by)
        for index, lane in enumerate(self._machine.lanes):
            self._machine.hold(index, self._reason_to_hold(lane.config.name, stops))
        self._machine.timer.retry_failed()
        self._show(
            Status(faults, self._paused, self._belt_stopped_by, frozenset(self._lanes_off), self._machine.is_blind)
        )

    def _reason_to_hold(self, lane: str, stops: list[Fault]) -> Outcome | None:
        if any(fault.lane in (None, lane) and fault.name not in _HELD_BY_LANE for fault in stops):
            return Outcome.FAULT
        return Outcome.PAUSED if self._paused or lane in self._lanes_off else None

    def _pause(self) -> None:
        self._paused = True
        self._stop_belt("a pause")

    def _clean(self) -> None:
        self._pause()
        self._machine.relearn()
        self._machine.is_blind = True  # so the first frame after this is the first that the lanes learn from

    def _resume(self) -> None:
        if not self._panel.stop_is_pressed():
            self._machine.is_blind = False
            self._paused, self._belt_stopped_by = False, None  # a fault that stands stops it again, in this check

    def _stop_belt(self, reason: str) -> None:
        if self._panel.has_relay:
            self._belt_stopped_by = self._belt_stopped_by or reason

    def _show(self, status: Status) -> None:
        before, self.status = self.status, status
        if (status.paused, status.belt_stopped_by) != (before.paused, before.belt_stopped_by):
            log.info("state changed", state=str(status))
        self._checks += 1
        if status.stops:
            self._panel.light(self._checks % 2 == 0)
        elif status.paused or status.belt_stopped_by:
            self._panel.light(False)
        else:
            self._panel.light(not status.faults or self._checks % 10 > 1)
        self.heartbeat(str(status))
