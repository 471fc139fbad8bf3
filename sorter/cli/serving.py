"""Keep a station going: sort, calibrate when asked to or when it cannot sort, and serve the page throughout."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from sorter.address import parse_address
from sorter.calibration.draft import Draft
from sorter.calibration.readings import offered_sources
from sorter.calibration.workbench import Workbench
from sorter.cli.running import RunOptions
from sorter.cli.session import Session
from sorter.cli.signals import obeying_signals
from sorter.cli.terminal import print_link
from sorter.clock import new_threads_ahead_of_other_programs
from sorter.config.loading import load_config
from sorter.config.schema import Config, RecordsConfig
from sorter.errors import InputError, RunError
from sorter.files import write_whole
from sorter.heap import share_one_heap
from sorter.home import Home
from sorter.lots.ledger import Ledger
from sorter.sorting.choice import Choice
from sorter.station.shift import Shift
from sorter.station.station import Mode, Station
from sorter.supervision.run import Run
from sorter.supervision.supervisor import Status
from sorter.web.server import Page

if TYPE_CHECKING:
    from sorter.monitoring.mqtt import Publisher

FIRST_FRAME_S = 3.0  # the page waits this long for sorting to start, so as not to slow that

log = structlog.get_logger()


class Service:
    def __init__(self, options: RunOptions, page: bool, records: bool, can_calibrate: bool = True) -> None:
        self._options, self._records = options, records
        self._address = parse_address(options.listen) if page else None
        self.station = Station(Home(options.config), can_calibrate and not options.outputs)
        self._mqtt: Publisher | None = None
        self._page: Page | None = None
        self._draft: Draft | None = None
        self._before = Status()  # how the last spell of sorting ended
        self._records_config: RecordsConfig | None = None

    def serve(self, first: tuple[Session, Choice] | None = None, mode: Mode = "sorting") -> None:
        station, is_walk = self.station, mode == "calibrating"
        with self.open(needs_page=is_walk):
            next_mode: Mode | None = mode
            while next_mode and not station.stopping:
                station.next_mode, station.is_touched = None, False
                if next_mode == "calibrating":
                    self._calibrate(may_retry=bool(station.problem) and self._options.service)
                else:
                    try:
                        self._sort(*first or self._options.prepared())
                    except InputError as error:
                        if not (self._options.service or is_walk):
                            raise
                        if not (station.problem or "").startswith(str(error)):
                            log.error("cannot sort; the page stays up", cause=str(error))
                        station.problem, station.next_mode = str(error), "calibrating"
                first, next_mode, is_walk = None, station.next_mode, True
        if station.ledger and station.ledger.failure and not self._address:
            raise RunError(f"The records could not be written: {station.ledger.failure}")

    @contextmanager
    def open(self, needs_page: bool = False) -> Iterator[None]:
        station = self.station
        share_one_heap()
        with ExitStack() as stack:
            stack.enter_context(obeying_signals(station.stop))
            stack.enter_context(new_threads_ahead_of_other_programs())
            stack.callback(self._close)
            if self._address:
                page = self._page = Page(self._address, station.home, station, 0 if needs_page else FIRST_FRAME_S)
                stack.callback(page.close)
                if page.failure and needs_page:
                    raise InputError(page.failure)
                if page.failure:
                    log.warning("no page for now; sorting goes on", cause=page.failure)
                else:  # a journal is read by more people than may move the servos
                    print_link(page.links(with_token=not self._options.service))
            yield

    @contextmanager
    def shift(self, run: Run, choice: Choice) -> Iterator[None]:
        station, watchdog = self.station, self.station.watchdog
        run.supervisor.heartbeat = watchdog.feed
        run.on_tend.append(station.tend)
        if page := self._page:
            run.machine.observers.append(lambda *_: page.go_ahead.set())
        run.on_stop.append(station.stop)
        run.on_ending.append(lambda: watchdog.close() if station.stopping else watchdog.relax(True))
        watchdog.relax(False)
        run.supervisor.carry_on_from(self._before)
        self._draft = None
        with closing(Shift(run, choice, station.home, station.activity, station.ledger)) as shift:
            station.shift, station.problem = shift, None
            try:
                yield
            finally:
                station.shift, self._before = None, run.supervisor.status

    def _sort(self, session: Session, choice: Choice) -> None:
        self.connect(choice.config, patient=not (session.realtime or session.hardware or self._address))
        _note_wiring(choice.config)
        session.sort(lambda run: self.shift(run, choice))

    def _calibrate(self, may_retry: bool) -> None:
        station, draft = self.station, self._draft or Draft(self.station.home, self._options.source)
        if not draft.camera.source:
            draft.use_source(Path(offered_sources()[0]))
        station.problem = draft.problem or station.problem
        with suppress(InputError):
            self.connect(load_config(self._options.config).config)
        if self._page:
            self._page.go_ahead.set()
        station.calibrate(Workbench(draft, self._options.gpio, _note_wiring), may_retry)
        # If sorting cannot start, the walk goes on where it was.
        self._draft = draft if station.is_touched or self._draft else None
        if self._options.source and not draft.source:  # another camera may have been chosen on the page
            self._options = replace(self._options, source=draft.camera.source)

    def connect(self, config: Config, patient: bool = False) -> None:
        """Records and MQTT go on from one spell to the next, unless their settings have changed."""
        station = self.station
        if self._mqtt and self._mqtt.config != config.mqtt:
            self._mqtt.close()
            self._mqtt = None
        if config.mqtt and not self._mqtt and not patient:
            from sorter.monitoring.mqtt import Publisher

            self._mqtt = Publisher(config.mqtt, station)
        if self._records and config.records != self._records_config:
            if station.ledger:
                station.ledger.close()
            self._records_config, folder = config.records, config.records.folder or station.home.folder
            station.ledger = Ledger(station.home, folder, 1e6 * config.records.quota_mb, patient)

    def _close(self) -> None:
        self.station.watchdog.close()
        self.station.training.stop()
        if self.station.ledger:
            self.station.ledger.close()
        if self._mqtt:
            self._mqtt.close()


def _note_wiring(config: Config) -> None:
    """After a crash, systemd parks by the wiring that was in use, whatever the config file says by then."""
    if folder := os.environ.get("RUNTIME_DIRECTORY"):
        wiring = config.model_dump_json(include={"camera", "hardware", "lanes"})
        write_whole(Path(folder) / "running.yaml", wiring.encode())
