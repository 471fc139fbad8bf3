"""The one writer of the records. The loop only queues; a thread writes twice a second, and survives any disk."""

import math
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, Full, Queue
from typing import NamedTuple

import structlog

from sorter.config.schema import REJECT
from sorter.errors import InputError
from sorter.files import held_lock, made_folder
from sorter.home import UNNAMED_LOT, Home
from sorter.lane import ItemRecord
from sorter.lots import database, storing
from sorter.lots.storing import Period, Setup
from sorter.records.thumbnails import thumbnail_jpeg
from sorter.supervision.faults import Fault

WRITE_EVERY_S = 0.4
PERIOD_S = 300
CLOCK_JUMP_S = 10
MOST_QUEUED = 5000
# While the disk fails, totals are always kept, and rows and pictures up to these limits.
MOST_UNWRITTEN_ROWS, MOST_UNWRITTEN_PICTURES = 20_000, 1000

log = structlog.get_logger()


class Tick(NamedTuple):
    run_s: float
    wall_s: float
    down_for: str | None = None
    moves: tuple[tuple[int, str, int], ...] = ()  # pin, lane, and moves since the last tick


class Errand(NamedTuple):
    act: Callable[[sqlite3.Connection], object]
    done: Future


class Ledger:
    """A `patient` one makes a replay wait for the disk, and so loses nothing. A live one never blocks."""

    def __init__(self, home: Home, folder: Path, quota_bytes: float, patient: bool = False) -> None:
        self.path, self.lot, self.lost = folder / database.FILE_NAME, UNNAMED_LOT, 0
        self.failure: str | None = None
        self.set_aside: Path | None = None
        self._home, self._quota_bytes, self._patient = home, quota_bytes, patient
        self._queue: Queue[Setup | Tick | ItemRecord | Errand] = Queue(MOST_QUEUED)
        self._wake, self._closing = threading.Event(), False
        self._database: sqlite3.Connection | None = None
        self._held = ExitStack()
        self._setup: Setup | None = None
        self._tick: Tick | None = None
        self._period: Period | None = None
        self._unwritten: list[Period] = []
        self._rows = 0
        self._moves: Counter[tuple[int, str]] = Counter()
        self._read_lot()
        self._thread = threading.Thread(target=self._keep, name="records", daemon=True)
        self._thread.start()

    def note(self, event: Setup | Tick | ItemRecord) -> None:
        """A run starts with its setup and a tick."""
        if isinstance(event, ItemRecord):
            event = event.kept(with_picture=event.bin == REJECT)
        try:
            self._queue.put_nowait(event)
        except Full:
            self._wake.set()
            if self._patient:
                self._queue.put(event)
            else:
                self.lost += isinstance(event, ItemRecord)

    def errand(self, act: Callable[[sqlite3.Connection], object] = lambda _: None) -> None:
        """Run this on the one connection, after all that has been noted. Not for the loop's thread."""
        errand = Errand(act, Future())
        try:
            self._queue.put(errand, timeout=10)
            self._wake.set()
            errand.done.result(timeout=20)
        except (Full, TimeoutError) as error:
            raise InputError("The disk with the records does not answer.") from error

    def signs(self) -> list[Fault]:
        lost = f"; {self.lost} item rows lost so far" if self.lost else ""
        failed = [Fault("records_failed", detail=f"{self.failure}{lost}")] if self.failure else []
        return failed + ([Fault("records_damaged", detail=str(self.set_aside))] if self.set_aside else [])

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(None if self._patient else 10)
        if self.failure:
            log.error("the last records could not be written", cause=self.failure)

    def _keep(self) -> None:
        closing = False
        while not closing:
            self._wake.wait(WRITE_EVERY_S)
            self._wake.clear()
            closing, errands = self._closing, list[Errand]()
            with suppress(Empty):
                for _ in range(MOST_QUEUED):
                    self._take(self._queue.get_nowait(), errands)
            self._read_lot()
            if not self._write(errands) and self.set_aside:  # what was waiting can go straight into the new file
                self._write([errand for errand in errands if not errand.done.done()])
        self._disconnect()

    def _read_lot(self) -> None:
        """From the file, since another process may have started one."""
        with suppress(InputError, OSError):
            self.lot = self._home.state().lot

    def _take(self, event: Setup | Tick | ItemRecord | Errand, errands: list[Errand]) -> None:
        if isinstance(event, Errand):
            errands.append(event)
        elif isinstance(event, Setup):
            self._setup, self._period, self._tick = event, None, None
        elif isinstance(event, Tick):
            self._ticked(event)
        elif self._period:
            self._count(self._period, event)

    def _ticked(self, tick: Tick) -> None:
        period, before, self._tick = self._period, self._tick or tick, tick
        for pin, lane, moves in tick.moves:
            self._moves[pin, lane] += moves
        if period:
            period.seconds = tick.run_s - period.from_s
            if tick.down_for:
                period.downtime_s[tick.down_for] += tick.run_s - before.run_s
            self._mark_unwritten(period)
            has_jumped = abs(tick.wall_s - period.started - period.seconds) > CLOCK_JUMP_S
            if period.seconds < PERIOD_S and period.lot == self.lot and not has_jumped:
                return
        if self._setup:
            self._period = Period(self.lot, self._setup, tick.wall_s, tick.run_s)

    def _count(self, period: Period, record: ItemRecord) -> None:
        # Weighed as an ellipsoid as thick as it is wide.
        grams = period.setup.density_g_cm3 * math.pi / 6 * record.length_mm * record.width_mm**2 / 1000
        sums = period.totals[record.lane, record.label, record.size, record.bin, str(record.outcome)]
        sums[0] += 1
        sums[1] += grams
        period.lengths[int(record.length_mm)] += 1
        self._mark_unwritten(period)
        if self._rows >= MOST_UNWRITTEN_ROWS:
            self.lost += 1
            return
        self._rows += 1
        keeps_picture = record.cutout and (self._rows < MOST_UNWRITTEN_PICTURES or not self.failure)
        row = (period.seconds, record.lane, record.item, record.seen_s, record.gate_s, record.label)
        confidence = record.confidence if math.isfinite(record.confidence) else 0.0
        rest = (confidence, str(record.outcome), record.bin, record.length_mm, record.width_mm, record.size, grams)
        period.items.append(((*row, *rest), thumbnail_jpeg(record.cutout) if record.cutout and keeps_picture else None))

    def _mark_unwritten(self, period: Period) -> None:
        if not self._unwritten or self._unwritten[-1] is not period:
            self._unwritten.append(period)

    def _write(self, errands: list[Errand]) -> bool:
        if not (self._unwritten or errands or self.failure):
            return True
        try:
            connection = self._database or self._connect()
            connection.execute("BEGIN IMMEDIATE")
            for period in self._unwritten:
                storing.write_period(connection, period)
            storing.write_moves(connection, self._moves)
            for errand in errands:
                errand.act(connection)
            storing.prune(connection, self._quota_bytes)
            connection.execute("COMMIT")
        except (sqlite3.Error, OSError, InputError) as error:
            self._failed(error, errands)
            return False
        for period in self._unwritten:
            period.forget_written()
        self._unwritten, self._rows, self._moves, self.failure = [], 0, Counter(), None
        for errand in errands:
            errand.done.set_result(None)
        return True

    def _failed(self, error: Exception, errands: list[Errand]) -> None:
        self.failure = str(error)
        if database.is_damage(error):
            with suppress(OSError):  # before closing, which would fold the journal into the damaged file
                self.set_aside = database.set_aside(self.path)
        self._disconnect()
        for errand in errands:
            errand.done.set_exception(InputError(f"The records cannot be written: {error}"))

    def _connect(self) -> sqlite3.Connection:
        self._held.enter_context(held_lock(made_folder(self.path.parent) / "records.lock", "keeping these records"))
        self._database = database.open_to_write(self.path)
        self._held.callback(self._database.close)
        return self._database

    def _disconnect(self) -> None:
        self._database = None
        with suppress(sqlite3.Error, OSError):
            self._held.close()
