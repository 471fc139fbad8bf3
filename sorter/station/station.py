"""What outlives any one spell of sorting or calibrating, and the way in for orders from other threads."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from typing import Any, Literal, TypeVar

from sorter.calibration.backup import check_product
from sorter.calibration.shelf import Shelf
from sorter.calibration.teaching import TeachingSet
from sorter.calibration.training import Training
from sorter.calibration.workbench import Workbench
from sorter.config.loading import ConfigFile, load_config
from sorter.config.saving import config_from, save_config, settings_of
from sorter.errors import InputError, SorterError
from sorter.home import Home
from sorter.lots.ledger import Ledger
from sorter.service.watchdog import Watchdog
from sorter.sorting.choice import Choice
from sorter.station.activity import Activity
from sorter.station.shift import Shift

ORDER_PATIENCE_S = 20
WATCHED_FOR_S = 10
UNATTENDED_S = 60
RETRY_AFTER_S = 2.0
IDLE_S = 0.05

Mode = Literal["sorting", "calibrating"]
Result = TypeVar("Result")


class Station:
    def __init__(self, home: Home, can_calibrate: bool = True) -> None:
        self.home, self.can_calibrate = home, can_calibrate
        self.watchdog = Watchdog()
        self.activity = Activity()
        self.teaching, self.shelf = TeachingSet(home / "teaching"), Shelf(home)
        self.training = Training(self.shelf)
        self.ledger: Ledger | None = None
        self.shift: Shift | None = None
        self.bench: Workbench | None = None
        self.problem: str | None = None  # why it cannot sort
        self.next_mode: Mode | None = None  # set to end the present one
        self.stopping = False
        self.viewed_s = -float(WATCHED_FOR_S)
        self.is_touched = False  # someone has given an order since the present mode began
        self._orders: SimpleQueue[tuple[Callable[[], Any], Future]] = SimpleQueue()
        self._changing = threading.Lock()

    @property
    def is_watched(self) -> bool:
        return time.monotonic() < self.viewed_s + WATCHED_FOR_S

    def call(self, order: Callable[[], Result]) -> Result:
        """Carry this out on the loop's thread, between frames."""
        done: Future[Result] = Future()
        self._orders.put((order, done))
        try:
            return done.result(ORDER_PATIENCE_S)
        except TimeoutError as error:
            done.cancel()
            raise InputError("The machine did not answer. Try again.") from error

    def tend(self) -> None:
        while not self._orders.empty():
            order, done = self._orders.get()
            if done.set_running_or_notify_cancel():
                self.is_touched, self.viewed_s = True, time.monotonic()
                try:
                    done.set_result(order())
                except (SorterError, OSError, LookupError) as error:
                    done.set_exception(error)
        if self.shift:
            self.shift.tend()
            if self.stopping or self.next_mode:
                self.shift.run.machine.stop()

    def calibrate(self, bench: Workbench, may_retry: bool) -> None:
        """Until the mode is ended. With nobody there, one that may retry leaves the camera alone and soon ends it."""
        retry_s = time.monotonic() + RETRY_AFTER_S
        self.watchdog.relax(True)
        self.bench = bench
        try:
            while not (self.stopping or self.next_mode):
                if may_retry and not (self.is_watched or self.is_touched):
                    time.sleep(IDLE_S)
                else:
                    bench.turn()
                self.tend()
                if time.monotonic() > self.viewed_s + UNATTENDED_S:
                    bench.make_safe()
                self.watchdog.feed(f"not sorting: {self.problem}".replace("\n", " ") if self.problem else "calibrating")
                is_in_use = self.is_touched or (self.is_watched and bench.view)
                if may_retry and time.monotonic() > retry_s and not is_in_use:
                    self.next_mode = "sorting"
        finally:
            self.bench = None
            bench.close()

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self.stopping = True

    def go_to(self, mode: Mode) -> None:
        self.check_can_calibrate()
        self.next_mode = mode

    def check_can_calibrate(self) -> None:
        if not self.can_calibrate:
            raise InputError(
                "This run writes files or keeps a score, so it cannot be broken off. Use `sorter calibrate`."
            )

    def sorting(self) -> Shift:
        if not (shift := self.shift):
            raise InputError("The machine is not sorting.")
        return shift

    def calibrating(self) -> Workbench:
        if not (bench := self.bench):
            raise InputError("The machine is not being calibrated.")
        return bench

    def switch_product(self, name: str | None) -> None:
        """The config is read afresh, so a product can be added while the machine runs."""
        with self._changing:
            file = self._same_machine(load_config(self.home.config))
            check_product(file, name)
            shift = self.sorting()
            # Loading holds the interpreter, which must not happen while a flap is open.
            self.call(lambda: shift.run.machine.use(shift.choice.config, None))
            choice = shift.choice
            try:
                self.watchdog.relax(True)
                loaded = Choice.load(file, name)
                self.home.change(product=name)
                choice = loaded
            finally:
                self.call(lambda: shift.use(choice))
                self.watchdog.relax(False)

    def set_threshold(self, accept_from: float) -> None:
        with self._changing:
            shift, path = self.sorting(), self.home.config
            name, on_disk = shift.choice.name, load_config(path)
            if on_disk.config.for_product(name).model_dump() != shift.choice.config.model_dump():
                raise InputError(f"{path} has been edited since sorting began. Choose the product again first.")
            settings = settings_of(on_disk.config, path)
            product = settings if name is None else settings["products"][name]
            product["confidence"] = product.get("confidence", {}) | {"accept_from": accept_from}
            save_config(path, config_from(settings, path), self.home / "backups")
            file = load_config(path)
            config = file.config.for_product(name)
            choice = replace(shift.choice, file=file, config=config, judge=shift.choice.judge.with_gate(config))
            self.call(lambda: shift.use(choice))

    def start_lot(self, name: str) -> None:
        self.home.change(lot=name)
        with suppress(InputError):  # the lot stands even while its records wait for the disk
            self.records().errand()
        if shift := self.shift:
            self.call(shift.tick)

    def records(self) -> Ledger:
        if not (ledger := self.ledger):
            raise InputError("This run keeps no records. A replay does with --records.")
        return ledger

    def _same_machine(self, file: ConfigFile) -> ConfigFile:
        running = self.sorting().choice.file.config
        if any(getattr(file.config, key) != getattr(running, key) for key in ("camera", "lanes", "hardware")):
            raise InputError(f"The camera, lanes or wiring in {file.path} have been edited. Restart to take that up.")
        return file
