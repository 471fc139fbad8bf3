"""Calibration's loop. All but reading belongs to its thread: the page's orders reach it through the station."""

import time
from collections.abc import Callable
from typing import Any

from sorter.actuation.mock_pins import MockPins
from sorter.calibration import counting
from sorter.calibration.draft import Draft
from sorter.calibration.flaps import Flaps
from sorter.calibration.pour import Pour
from sorter.calibration.proposing import Proposer
from sorter.calibration.trial import Trim, corrected, trial_machine
from sorter.calibration.viewing import View
from sorter.camera.frame import Frame
from sorter.camera.live import Camera
from sorter.clock import VirtualClock
from sorter.config.checks import frame_problems
from sorter.config.schema import Config
from sorter.errors import InputError, SorterError
from sorter.lane import ItemRecord
from sorter.machine import LONGEST_WAIT_S, Machine
from sorter.records.crops import CropWriter, label_folder
from sorter.simulator.endless import SimulatedBelts
from sorter.sorting.visibility import Colour
from sorter.vision.meters import grey_of, light

PROPOSE_OVER_S = 8.0
REOPEN_EVERY_S = 2.0
STALE_FRAMES = 3
MOST_COUNTED = 1000


class Workbench:
    def __init__(self, draft: Draft, gpio: str | None, note_wiring: Callable[[Config], None]) -> None:
        self.draft = draft
        self.view: View | None = None
        self.trouble: str | None = None
        self.machine: Machine | None = None  # on mock pins, but for a trial
        self.flaps: Flaps | None = None
        self.proposer: Proposer | None = None
        self.proposed: int | None = None
        self.counted: list[ItemRecord] = []
        self.pour: CropWriter | None = None
        self.trial: tuple[int, float] | None = None  # the lane, and how much later its flap moves
        self.trims: dict[int, list[Trim]] = {}
        self._gpio, self._note_wiring = gpio, note_wiring
        self._colours: dict[str, Colour] = {}
        self._watched_pour: Pour | None = None
        self._reopen_s = 0.0
        self._rewinds = self._skipped_frames = 0

    def turn(self) -> None:
        """One frame's work."""
        try:
            view = self._open_view()
            if view is None:
                time.sleep(LONGEST_WAIT_S)
            elif frame := view.take(LONGEST_WAIT_S):
                self._see(frame)
            if view and isinstance(view.source, Camera):
                self.trouble = trouble[0] if (trouble := view.source.trouble()) else None
            if self.flaps:
                self.flaps.tend()
        except (SorterError, OSError) as error:
            self.trouble, self.pour, self._reopen_s = str(error), None, time.monotonic() + REOPEN_EVERY_S
            self.close()

    def close(self) -> None:
        view, self.view, self.trial = self.view, None, None
        try:
            if self.flaps:
                self.flaps.run_belt(False)
            self._drop_machine()
        finally:
            self._drop_flaps()
            if view:
                view.close()

    def refresh(self) -> None:
        """Take up the draft as it now stands."""
        self._drop_machine()
        config = self.draft.config
        if self.trial and not (config and self.trial[0] < len(config.lanes)):
            self.trial = None
        if self.flaps and config and self.flaps.is_wired_as(config):
            self.flaps.config = config
        else:
            self.trial = None
            self._drop_flaps()
        if self.view and not self.view.suits(self.draft.camera):
            self.close()
        self._reopen_s = 0.0

    def start_again_soon(self) -> None:
        """The simulator is about to jump to other belts, and frames of the old ones are still on their way."""
        self._drop_machine()
        self._skipped_frames = STALE_FRAMES

    def propose(self) -> None:
        self.proposer, self.proposed = Proposer(), None

    def count_afresh(self) -> None:
        if not self.trial:
            self._drop_machine()  # or what is still on its way to the flap would be counted
        self.counted = []

    def judge_count(self, passed: int) -> dict[str, Any]:
        config, frame = self._config(), self._frame()
        if self.machine and not self.trial:
            self._drop_machine()  # counts what is still on its way to the flap
        causes = counting.causes(passed, self.counted, light(grey_of(frame), config.lanes), config)
        return {"passed": passed, "counted": len(self.counted), "causes": causes}

    def hardware(self) -> Flaps:
        """For a person's order, which ends a trial."""
        if self.trial:
            self.set_trial(None)
        if self.flaps is None:
            config = self._config()
            self._frame()  # until the source is known, so is whether its pins are real
            is_real = self._gpio == "hardware" if self._gpio else bool(self.view and self.view.is_live)
            self.flaps = Flaps(config, is_real)
            self._note_wiring(config)
        return self.flaps

    def make_safe(self) -> None:
        """End a trial, and return to reject whatever has been jogged."""
        if self.trial:
            self.set_trial(None)
        if self.flaps and self.flaps.degrees:
            self.flaps.let_go()

    def run_belt(self, on: bool) -> None:
        if on and not self.trial:
            self.hardware().park()
        if self.flaps:
            self.flaps.run_belt(on)

    def set_trial(self, trial: tuple[int, float] | None) -> None:
        if trial and trial[0] >= len(self._config().lanes):
            raise InputError("There is no such lane.")
        if trial and not self.trial:
            self.hardware().let_go()
        self._drop_machine()
        self.trial, self.pour = trial, None

    def keep_trim(self) -> None:
        speed_mm_s = self.machine.lanes[self.trial[0]].watcher.motion.cruise_mm_s if self.machine and self.trial else 0
        if not self.trial or speed_mm_s < 1:
            raise InputError("The belt's speed is not known yet. Start the trial, and let a few items pass.")
        trims = [*self.trims.get(self.trial[0], [])[-1:], Trim(speed_mm_s, self.trial[1])]
        corrected(self._config().lanes[self.trial[0]], trims)
        self.trims = self.trims | {self.trial[0]: trims}

    def apply_trims(self, index: int) -> None:
        config = self._config()
        if index not in self.trims:
            raise InputError("No trim has been kept for this lane.")
        distance_mm, fall_s = corrected(config.lanes[index], self.trims[index])
        # A flap that must move sooner than no fall at all shows that the camera is later than was thought.
        lag_s, camera = max(-fall_s, 0), self.draft.settings["camera"]
        lanes = [
            own | {"fall_s": round(lane.fall_s + lag_s, 4)}
            for own, lane in zip(self.draft.settings["lanes"], config.lanes, strict=True)
        ]
        lanes[index] |= {"gate_distance_mm": round(distance_mm, 1), "fall_s": round(fall_s + lag_s, 4)}
        if lag_s:
            source = self.view and self.view.source
            usual_s = source.device.usual_latency_s if isinstance(source, Camera) else 0.0
            camera = camera | {"latency_s": round(camera.get("latency_s", usual_s) + lag_s, 4)}
        self.draft.replace(lanes=lanes, camera=camera)
        self.draft.guessed_gates.discard(lanes[index]["name"])
        self.trims, self.trial = {lane: trims for lane, trims in self.trims.items() if lane != index}, None
        self.refresh()

    def set_pour(self, label: str | None) -> None:
        """Whatever is under way at the start may be of the last kind, so it is left out."""
        self._config()
        source = self.view and self.view.source
        if label is not None and isinstance(source, SimulatedBelts) and source.feed == "mixed":
            raise InputError("The simulator is pouring a mixture. Choose one kind under the picture first.")
        self.make_safe()
        watched, poured = self._watched_pour, self.pour
        self._drop_machine()
        if poured and watched and watched.was_seen is not None:
            self.draft.home.note_pour(poured.folder.name, watched.was_seen)
        self.pour = CropWriter(label_folder(self.draft.home / "teaching", label)) if label is not None else None

    def expect(self, colours: dict[str, Colour]) -> None:
        """Those of the model's kinds, to be held against each belt."""
        self._colours = colours
        for lane in self.machine.lanes if self.machine else ():
            lane.expect(colours)

    def _open_view(self) -> View | None:
        if self.view is None and time.monotonic() >= self._reopen_s:
            self.view = View(self.draft.camera)
            self.trouble, self._rewinds = None, 0
            self.draft.note_size(self.view.source.size, self.view.source.fps)
        return self.view

    def _see(self, frame: Frame) -> None:
        if self.view and self.view.rewinds != self._rewinds:
            self._rewinds = self.view.rewinds
            self._drop_machine()
            self.pour = None  # the same items again would be taught twice
        if self._skipped_frames:
            self._skipped_frames -= 1
            return
        if proposer := self.proposer:
            proposer.see(frame)
            if proposer.watched_s >= PROPOSE_OVER_S or proposer.is_full:
                self.proposer, self.proposed = None, len(lanes := proposer.lanes())
                if lanes:
                    self.draft.set_lanes(lanes)
                    self.refresh()
        if machine := self.machine or self._new_machine(frame):
            machine.step(frame)
            if self._watched_pour:
                self._watched_pour.see(frame)

    def _new_machine(self, frame: Frame) -> Machine | None:
        config = self.draft.config
        if not (config and self.view) or any(frame_problems(config, (frame.pixels.shape[1], frame.pixels.shape[0]))):
            return None
        if self.trial and self.flaps:
            self.machine = trial_machine(config, *self.trial, self.view.clock, self.flaps.pins)
        else:
            self.machine = Machine(config, None, clock := VirtualClock(), MockPins(clock), [])
        self.machine.listeners.append(self._note)
        self.expect(self._colours)
        self._watched_pour = Pour(self.machine) if self.pour else None
        return self.machine

    def _note(self, record: ItemRecord) -> None:
        self.counted = [*self.counted[-MOST_COUNTED:], record.kept(with_picture=False)]
        if self.pour:
            self.pour(record)

    def _drop_machine(self) -> None:
        machine, self.machine, self._watched_pour = self.machine, None, None
        if machine:
            machine.close()

    def _drop_flaps(self) -> None:
        flaps, self.flaps = self.flaps, None
        if flaps:
            flaps.close()

    def _config(self) -> Config:
        if self.draft.config is None:
            raise InputError("There is no lane yet. Add one first.")
        return self.draft.config

    def _frame(self) -> Frame:
        if not (self.view and self.view.latest):
            raise InputError("There is no picture yet.")
        return self.view.latest
