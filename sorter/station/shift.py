"""One spell of sorting, as the station sees it: its records, its drift, and changes of product while it runs."""

import hashlib
import math
import time

from sorter.camera.frame import Frame
from sorter.camera.live import Camera
from sorter.clock import RealClock
from sorter.home import Home
from sorter.lane import ItemRecord
from sorter.lots.ledger import Ledger, Tick
from sorter.lots.storing import Setup
from sorter.sorting.choice import Choice
from sorter.station.activity import Activity
from sorter.supervision.drift import Drift
from sorter.supervision.faults import Fault
from sorter.supervision.run import Run
from sorter.supervision.view import ViewKeeper

TICK_EVERY_S = 0.2


class Shift:
    def __init__(self, run: Run, choice: Choice, home: Home, activity: Activity, ledger: Ledger | None) -> None:
        self.run = run
        self.latest: Frame | None = None
        self._home, self._activity, self._ledger = home, activity, ledger
        self._started = time.time()
        self._ticked_s = -math.inf
        self._moves = [0] * len(run.machine.lanes)
        self._drift: Drift | None = None
        self._view = ViewKeeper(home, run.machine) if isinstance(run.source, Camera) else None
        self._lot = ledger and ledger.lot
        self.flap_has_failed = home.state().flap_has_failed
        run.machine.listeners.append(self._count)
        run.machine.observers.append(self._see)
        run.supervisor.other_signs.append(self._signs)
        self._take_up(choice)

    def use(self, choice: Choice) -> None:
        """On the loop's thread."""
        if choice.judge.model is not self.choice.judge.model:
            self._activity.forget_items()
        self.run.machine.use(choice.config, choice.judge)
        if isinstance(self.run.source, Camera) and choice.config.camera != self.choice.config.camera:
            self.run.source.expose(choice.config.camera)
            self.run.machine.relearn()
        self.tick()
        self._take_up(choice)

    def tend(self) -> None:
        if self.run.machine.clock.now_s() >= self._ticked_s + TICK_EVERY_S:
            self.tick()

    def close(self) -> None:
        self.tick()
        if self._drift:
            self._drift.close()

    def _take_up(self, choice: Choice) -> None:
        self.choice = choice
        if self._drift:
            self._drift.close()
        if self._ledger:
            config_sha256, model_sha256 = hashlib.sha256(choice.file.content).hexdigest(), choice.judge.sha256
            self._ledger.note(Setup(choice.name or "", config_sha256, model_sha256, choice.config.density_g_cm3))
            self.tick()
            if isinstance(self.run.machine.clock, RealClock):
                self._drift = Drift(self._home, choice.config, f"{model_sha256} {choice.judge.gate.accept_from}")
                self._drift.watch(lambda: None if self.run.supervisor.status.down_for else self.latest)

    def _see(self, frame: Frame, _took_s: float) -> None:
        self.latest = frame
        self.tend()

    def _count(self, record: ItemRecord) -> None:
        self._activity.count(record)
        if self._ledger:
            self._ledger.note(record)
        if self._drift:
            self._drift.count(record)

    def _signs(self) -> list[Fault]:
        failed = [Fault("flap_failed")] * self.flap_has_failed
        return [*failed, *(self._ledger.signs() if self._ledger else ()), *(self._drift.signs if self._drift else ())]

    def tick(self) -> None:
        machine = self.run.machine
        self._ticked_s = run_s = machine.clock.now_s()
        self._activity.advance(run_s)
        if self._view:
            self._view.tend()
        if not self._ledger:
            return
        if self._lot != self._ledger.lot:
            self._lot = self._ledger.lot
            self._activity.start_lot()
        before, self._moves = self._moves, [servo.moves for servo in machine.timer.servos]
        moves = tuple(
            (lane.config.servo.pin, lane.config.name, now - then)
            for lane, then, now in zip(machine.lanes, before, self._moves, strict=True)
            if now > then
        )
        wall_s = time.time() if isinstance(machine.clock, RealClock) else self._started + run_s
        self._ledger.note(Tick(run_s, wall_s, self.run.supervisor.status.down_for, moves))
