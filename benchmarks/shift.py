"""A simulated shift with records and the page on, as fast as it will go. Prints memory and timing as the hours pass.

python benchmarks/shift.py [HOURS]

One minute of raw frames is played over and over, so each minute's flap moves can be held against the same beans.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from sorter.camera.frame import Frame
from sorter.cli.running import RunOptions
from sorter.cli.serving import Service
from sorter.cli.session import Session
from sorter.config.loading import load_config
from sorter.shipped import DEMO_MODEL
from sorter.simulator.scenes import SCENES
from sorter.simulator.scoring import Referee
from sorter.simulator.world import World
from sorter.sorting.choice import Choice
from sorter.supervision.run import Run

MINUTE_S = 60
SCENE = replace(SCENES["fast"], seconds=MINUTE_S, seed=31)
FILMING = """
import sys, cv2
from shift import SCENE, World
from sorter.simulator.filming import Film
for frame in Film(World(SCENE)).frames():
    sys.stdout.buffer.write(cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2YUV_YUYV))
"""


class Loop:
    size, fps, frame_count = SCENE.size, SCENE.fps, None

    def __init__(self, film: Path, minutes: int) -> None:
        self._film, self._minutes, self._world = film, minutes, World(SCENE)
        self._referee, self._start_s, self._first_moves_s = Referee(self._world), 0.0, []
        self._moves_s: list[float] = []

    def note_pulse(self, time_s: float, pin: int, pulse_us: float) -> None:
        self._referee.note_pulse(time_s - self._start_s, pin, pulse_us)
        self._moves_s.append(time_s - self._start_s)

    def frames(self) -> Iterator[Frame]:
        good = accepted = bad_accepted = 0
        for minute in range(1, self._minutes + 1):
            started_s = time.thread_time()
            with self._film.open("rb", buffering=0) as film:
                for index in range(round(MINUTE_S * self.fps)):
                    film.readinto(pixels := np.empty((self.size[1], self.size[0], 2), np.uint8))
                    yield Frame(pixels, self._start_s + index / self.fps)
            frame_ms, score = 1000 * (time.thread_time() - started_s) / (MINUTE_S * self.fps), self._referee.score()
            good, accepted, bad_accepted = (
                good + score.good,
                accepted + score.good_accepted,
                bad_accepted + score.bad_accepted,
            )
            self._first_moves_s = self._first_moves_s if minute > 2 else self._moves_s
            if minute == 10 or minute % 60 == 0:
                shifts_ms = 1000 * np.array(
                    [min(self._moves_s, key=lambda s: abs(s - t)) - t for t in self._first_moves_s]
                )
                print(
                    f"{minute:4} min: {_resident_mb():.1f} MB, {frame_ms:.2f} ms a frame, "
                    f"moves {np.median(shifts_ms):+.2f} ms from the 2nd minute's, "
                    f"{accepted:,} of {good:,} good accepted, {bad_accepted} bad",
                    flush=True,
                )
            self._start_s, self._referee, self._moves_s = minute * MINUTE_S, Referee(self._world), []
            for lane in SCENE.config().lanes:
                self._referee.note_pulse(-1, lane.servo.pin, 2000)


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main(hours: float, folder: Path) -> None:
    here, config = Path(__file__).parent, folder / "sorter.yaml"
    with (folder / "film").open("wb") as film:  # in another process, whose memory is not the sorter's
        subprocess.run([sys.executable, "-c", FILMING], stdout=film, cwd=here, check=True)
    config.write_text(yaml.safe_dump(SCENE.settings() | {"model": str(DEMO_MODEL)}))
    choice, loop = Choice.load(load_config(config), None), Loop(folder / "film", round(60 * hours))
    service = Service(RunOptions(config, listen="0"), page=True, records=True)

    def tended(run: Run) -> None:
        run.machine.observers.append(lambda *_: run.tend())

    with service.open():
        service.connect(choice.config)
        port = (folder / "sorter-data" / "page.address").read_text().partition(":")[2]
        viewers = subprocess.Popen([sys.executable, here / "viewers.py", port])
        session = Session(choice.config, choice.judge, loop)
        session.sort(lambda run: service.shift(run, choice), tended, pulse_listeners=[loop.note_pulse])
    viewers.wait()
    print(f"Records: {(folder / 'sorter-data' / 'records.sqlite').stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(float(sys.argv[1]) if sys.argv[1:] else 8, Path(scratch))
