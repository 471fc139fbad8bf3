"""What a flap can do, and where its commands so far have put it."""

from collections import deque
from typing import NamedTuple

from sorter.config.schema import REJECT, ServoConfig

PULSE_PERIOD_S = 0.02  # a servo hears of a new angle only with its next pulse
_REMEMBERED_MOVES = 64


class Move(NamedTuple):
    time_s: float
    bin: str


def trial_stops(servo: ServoConfig) -> list[str]:
    """To each bin and back, twice, for a person to watch."""
    return [stop for name in servo.bins if name != REJECT for stop in (name, REJECT)] * 2


class Flap:
    def __init__(self, servo: ServoConfig, uses_pio: bool) -> None:
        # pwm-pio takes a width at the start of a period, and sends that pulse at its end.
        heard_s = PULSE_PERIOD_S * (1 + uses_pio)

        def swing_s(start: float, end: float) -> float:
            return abs(end - start) / 60 * servo.seconds_per_60_degrees + heard_s if start != end else 0.0

        bins = servo.bins
        self.swing_s = {start: {end: swing_s(bins[start], bins[end]) for end in bins} for start in bins}
        self.longest_swing_s = max(max(row.values()) for row in self.swing_s.values())
        self.bin = self._previous_bin = REJECT
        # It is parked from an angle that nobody knows.
        self._settled_s = swing_s(0, 90 + abs(bins[REJECT]))
        self._stays: deque[tuple[str, float, float]] = deque(maxlen=_REMEMBERED_MOVES)

    def commanded(self, move: Move) -> None:
        if move.bin != self.bin:
            self._stays.append((self.bin, self._settled_s, move.time_s))
            self._settled_s = self.ready_s(move.bin, move.time_s)
            self._previous_bin, self.bin = self.bin, move.bin

    def ready_s(self, bin_name: str, command_s: float) -> float:
        """The latest that it reaches this bin, if told to at this time."""
        if bin_name == self.bin:
            return self._settled_s
        swing_s = self.swing_s[self.bin][bin_name]
        if command_s >= self._settled_s:
            return command_s + swing_s
        if not self._stays:
            return self._settled_s + swing_s
        # It is somewhere between two bins. Turning straight there is no slower than finishing this swing first.
        return min(command_s + max(swing_s, self.swing_s[self._previous_bin][bin_name]), self._settled_s + swing_s)

    def stayed(self, bin_name: str, from_s: float, until_s: float) -> bool:
        """Whether it was at this bin throughout, to within the half pulse by which a command's effect varies."""
        from_s, until_s = from_s + PULSE_PERIOD_S / 2, until_s - PULSE_PERIOD_S / 2
        if self.bin == bin_name and self._settled_s <= from_s:
            return True
        return any(at == bin_name and since <= from_s and until_s <= left for at, since, left in reversed(self._stays))
