"""Plan one flap's moves. It rests on reject, opens just in time for an item that belongs elsewhere, and shuts after it.

Each plan replaces the last and ends on reject within `PLAN_S`, so a loop that stalls leaves the flap safe.
"""

import math
from operator import attrgetter
from typing import NamedTuple

from sorter.config.schema import REJECT, LaneConfig
from sorter.sorting.flap import Flap, Move
from sorter.sorting.gate import Outcome
from sorter.sorting.passage import Passage, soonest_crossing_s
from sorter.vision.odometer import Motion

PLAN_S = 0.6
# Where the neighbours leave room, the flap also allows for this much error in an item's place.
SPARE_S = 0.008
CHANGING_SPARE_S, CHANGING_SHARE = 0.04, 0.08  # and this much while the belt is that far off its usual speed

_PLACE = attrgetter("enters_mm")


class Window(NamedTuple):
    passage: Passage
    clear_s: float  # everything ahead that is bound for another bin has gone by then
    ready_s: float
    done_s: float


class Planner:
    def __init__(self, lane: LaneConfig, place_error_mm: float, uses_pio: bool = False) -> None:
        self.flap = Flap(lane.servo, uses_pio)
        self.passages: list[Passage] = []
        self._fall_s, self._margin_s = lane.fall_s, lane.timing_margin_s
        self._place_error_mm = place_error_mm
        self._moves: list[Move] = []
        self._motion = Motion(-math.inf, -math.inf, 0, 0)
        self._near: list[Passage] = []
        self._obstacles: list[Passage] = []
        self._was_obstructed = self._changed = False

    def place(self, passage: Passage) -> None:
        """Take on a new passage, or note that one has changed."""
        if passage not in self.passages:
            self.passages.append(passage)
        self._changed = True

    def withdraw(self, passage: Passage) -> None:
        self.passages.remove(passage)
        self._changed = True

    def obstruct(self, obstacles: list[Passage]) -> None:
        """Belt that is occupied as far as is known now, in place of what was last said."""
        self._obstacles = obstacles

    def refuse_all(self, reason: Outcome) -> None:
        for passage in self.passages:
            passage.refusal = passage.refusal or reason
        self._changed = True

    def plan(self, motion: Motion, now_s: float) -> list[Move]:
        """The moves from now on. Those of the last plan that were due by now are taken to have been made."""
        self._catch_up(now_s)
        pace_mm_s = max(motion.speed_mm_s, motion.cruise_mm_s, 1.0)
        foresight_s = now_s - motion.time_s + PLAN_S + 2 * (self.flap.longest_swing_s + self._margin_s)
        reach_mm = motion.travel_mm + pace_mm_s * foresight_s
        obstacles = [obstacle for obstacle in self._obstacles if obstacle.soonest_mm(motion) < reach_mm]
        if self._changed or obstacles or self._was_obstructed:
            self.passages.sort(key=_PLACE)
            seen = [obstacle for obstacle in obstacles if obstacle.leaves_mm < math.inf]
            self._mark_mixed_trains(sorted(self.passages + seen, key=_PLACE), pace_mm_s, now_s)
            self._changed, self._was_obstructed = False, bool(obstacles)
        self._near = [passage for passage in self.passages if passage.soonest_mm(motion) < reach_mm] + obstacles
        for passage in self._near:
            passage.retime(motion, self._motion)
        self._motion = motion

        is_changing = abs(motion.speed_mm_s - motion.cruise_mm_s) > CHANGING_SHARE * motion.cruise_mm_s
        spare_s = (CHANGING_SPARE_S if is_changing else SPARE_S) + self._place_error_mm / pace_mm_s
        bound_elsewhere = (near for near in self._near if near.destination != REJECT and not near.reported)
        windows = [self._window(passage, now_s, spare_s) for passage in bound_elsewhere]
        self._moves = self._moves_through([window for window in windows if window], now_s)
        return self._moves

    def _catch_up(self, now_s: float) -> None:
        for move in self._moves:
            if move.time_s <= now_s:
                self.flap.commanded(move)
        self._moves = []
        for passage in self._near:
            if passage.opened_s > now_s:
                passage.opened_s = math.inf

    def passed(self, now_s: float) -> list[Passage]:
        """Each passage, once, after it has left the flap."""
        gone_s = now_s - self._fall_s - self._margin_s
        passed = [passage for passage in self._near if passage.leaves_s < gone_s and not passage.reported]
        for passage in passed:
            passage.reported = True
        # One that may still be at the gate stays as a hazard, but only to those that were under way with it.
        if all(passage.reported for passage in self.passages):
            self.passages = []
        elif self._near and self._near[0].reported:
            lingering = [each for each in self.passages if each.reported and each.latest_s >= gone_s]
            # The one that may be latest stands for the others of its bin, so that they cannot pile up.
            latest = {each.bin: each for each in sorted(lingering, key=lambda each: each.last_mm(self._motion))}
            self.passages = [each for each in self.passages if not each.reported or latest.get(each.bin) is each]
        return passed

    def failure(self, passage: Passage) -> Outcome | None:
        """Why a passage that is over did not reach its bin, going by what the flap really did."""
        if passage.bin == REJECT:
            return None
        if self.flap.stayed(passage.bin, passage.enters_s + self._fall_s, passage.leaves_s + self._fall_s):
            return None
        return passage.refusal or (Outcome.CROWDED if passage.in_mixed_train or passage.hemmed_in else Outcome.LATE)

    def _mark_mixed_trains(self, passages: list[Passage], pace_mm_s: float, now_s: float) -> None:
        """Items too close for the flap to swing between them share a fate: reject, unless all are for one bin."""
        swing_s, margins_s = self.flap.swing_s, 2 * self._margin_s
        widest_mm = (self.flap.longest_swing_s + margins_s) * pace_mm_s
        close: list[tuple[Passage, Passage]] = []
        behind: list[Passage] = []
        grace_s = max(self._fall_s - self.flap.longest_swing_s - self._margin_s, 0)
        for passage in passages:
            passage.in_mixed_train &= passage.enters_s + grace_s <= now_s
            behind = [ahead for ahead in behind if passage.enters_mm - ahead.leaves_mm < widest_mm]
            close += [(ahead, passage) for ahead in behind]
            behind.append(passage)
        spreading = bool(close)
        while spreading:
            spreading = False
            for ahead, passage in close:
                first, second = ahead.destination, passage.destination
                gap_s = (passage.enters_mm - ahead.leaves_mm) / pace_mm_s
                if first != second and gap_s < swing_s[first][second] + margins_s:
                    for member in (ahead, passage):
                        if member.destination != REJECT and member.opened_s > now_s:
                            member.in_mixed_train = spreading = True
            close.reverse()

    def _window(self, passage: Passage, now_s: float, spare_s: float) -> Window | None:
        """When the flap should be at this passage's bin. None, and a refusal, if that cannot be done safely."""
        swing_s, margin_s, fall_s = self.flap.swing_s, self._margin_s, self._fall_s
        own = passage.bin
        clear_s = in_place_s = -math.inf
        shut_by_s, is_too_near = math.inf, False
        for other in self._near:
            if other.bin == own:
                continue
            if other.enters_mm <= passage.enters_mm:
                clear_s = max(clear_s, other.latest_s + fall_s + margin_s)
                in_place_s = max(in_place_s, other.latest_s + fall_s + margin_s + swing_s[other.destination][own])
            elif (shut_s := other.earliest_s + fall_s - margin_s - swing_s[own][other.destination]) < shut_by_s:
                # If belt that is not yet in view is in the way, the gate is too near the camera.
                shut_by_s, is_too_near = shut_s, other.leaves_mm == math.inf
        enters_s, leaves_s = passage.enters_s + fall_s, passage.leaves_s + fall_s
        ready_s, done_s = passage.early_s + fall_s - margin_s, leaves_s + margin_s
        # Room to spare is shared with the neighbour, whose place is no better known.
        if ready_s > in_place_s:
            ready_s -= min(spare_s, (ready_s - in_place_s) / 2)
        ready_s = max(ready_s, in_place_s)
        done_s = done_s + min(spare_s, (shut_by_s - done_s) / 2) if done_s < shut_by_s else shut_by_s

        passage.hemmed_in |= shut_by_s < leaves_s + margin_s and not is_too_near
        if passage.opened_s > now_s:
            late = self.flap.ready_s(own, now_s) > enters_s
            if late or in_place_s > enters_s or (shut_by_s < leaves_s and shut_by_s < self._soonest_gone_s(passage)):
                # An estimate can still change, so nothing is given up before it is due.
                if late or enters_s < now_s + swing_s[REJECT][own] + margin_s:
                    passage.refusal = (
                        Outcome.LATE if (late or is_too_near) and not passage.hemmed_in else Outcome.CROWDED
                    )
                    self._changed = True
                passage.hemmed_in = not (late or is_too_near)
                return None
        return Window(passage, clear_s, ready_s, done_s) if done_s > now_s and ready_s < math.inf else None

    def _soonest_gone_s(self, passage: Passage) -> float:
        """The neighbour behind is timed as if the belt sped up; if it does, this one leaves sooner too."""
        return soonest_crossing_s(passage.leaves_mm, self._motion) + self._fall_s

    def _moves_through(self, windows: list[Window], now_s: float) -> list[Move]:
        swing_s, end_s = self.flap.swing_s, now_s + PLAN_S
        moves: list[Move] = []
        held, held_from_s, held_until_s = self.flap.bin, now_s, now_s
        for passage, clear_s, ready_s, done_s in windows:
            open_s = ready_s - swing_s[REJECT][passage.bin]
            no_time_to_rest = open_s < held_until_s + swing_s[held][REJECT]
            if held == passage.bin and no_time_to_rest and clear_s <= held_from_s:
                passage.opened_s = min(passage.opened_s, max(open_s, held_from_s))
                held_until_s = max(held_until_s, done_s)
                continue
            if held not in (REJECT, passage.bin) and no_time_to_rest and clear_s <= held_until_s + 1e-9:
                open_s = ready_s - swing_s[held][passage.bin]
            elif held != REJECT:
                moves.append(Move(min(held_until_s, end_s), REJECT))
                held = REJECT
            open_s = max(open_s, held_until_s, clear_s)
            if open_s >= end_s:
                break
            if open_s < done_s:
                moves.append(Move(open_s, passage.bin))
                passage.opened_s = min(passage.opened_s, open_s)
                held, held_from_s, held_until_s = passage.bin, open_s, done_s
        if held != REJECT:
            moves.append(Move(min(held_until_s, end_s), REJECT))
        return moves
