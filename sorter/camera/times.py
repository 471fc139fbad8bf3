"""A file of frames' times, as `sorter record` or `rpicam-vid --save-pts` writes it."""

import math
import re
import statistics
from itertools import pairwise
from pathlib import Path

from sorter.errors import InputError
from sorter.files import read_text

TIMES_FILE = "times.txt"
MOST_BYTES = 64 * 1024 * 1024
MILLISECONDS_HEADER = "# timecode format v2"
LONGEST_STEP_S = 2.0  # no belt is filmed more slowly
RATE_TOLERANCE = 4  # times faster or slower than camera.fps
_SMALL_UNITS_S = (1e-3, 1e-6, 1e-9)


def read_times_s(path: Path, frame_count: int, fps: float) -> list[float]:
    """From the first frame. `fps` only tells the unit, where the file does not."""
    times: list[float] = []
    unit_s = None
    for number, line in enumerate(map(str.strip, read_text(path, "list of times", MOST_BYTES).splitlines()), 1):
        if re.match(r"#\s*time(code|stamp) format v2", line):
            unit_s = 1e-3
        if not line or line.startswith("#"):
            continue
        try:
            time = float(line)
        except ValueError:
            time = math.nan
        if not math.isfinite(time):
            raise InputError(f"{path}, line {number}: {line[:40]!r} is not a time, such as 1.25.")
        if times and time <= times[-1]:
            raise InputError(f"{path}, line {number}: {line} is not later than the time before it.")
        times.append(time)
    if len(times) != frame_count:
        raise InputError(f"{path} has {len(times)} times for {frame_count} frames. Give one for each frame.")
    unit_s = unit_s or _unit_s(path, times, fps)
    return [(time - times[0]) * unit_s for time in times]


def _unit_s(path: Path, times: list[float], fps: float) -> float:
    step = statistics.median([later - earlier for earlier, later in pairwise(times)] or [0])
    for unit_s in _SMALL_UNITS_S:
        if step >= 1 and 1 / RATE_TOLERANCE <= step * unit_s * fps <= RATE_TOLERANCE:
            return unit_s
    if step > LONGEST_STEP_S:
        raise InputError(
            f"The times in {path} are {step:g} apart, which is too long for seconds and does not fit camera.fps "
            f"({fps:g}). Give seconds or, for milliseconds, begin the file with the line '{MILLISECONDS_HEADER}'."
        )
    return 1.0
