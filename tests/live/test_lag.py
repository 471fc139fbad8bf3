"""A slow loop must not act on stale pictures, nor pass its own delay on to the flap."""

import csv
import threading

import numpy as np
import pytest

from sorter.actuation.timer import FlapTimer
from sorter.camera.frame import Frame
from sorter.camera.pacing import LatestFrames
from sorter.clock import RealClock
from sorter.shipped import DEMO_MODEL


def test_a_slow_reader_gets_the_newest_frame_with_its_own_time():
    sent = threading.Event()

    def frames():
        for index in range(5):
            yield Frame(np.zeros((2, 2, 3), np.uint8), index / 100)
        sent.set()

    latest = LatestFrames(frames(), RealClock())
    assert sent.wait(10)
    assert latest.take(1).captured_s == 0.04 and latest.dropped == 4
    latest.close()


def test_the_flap_opens_by_the_time_of_capture_however_late_the_frame_is_handled(sorter, film, tmp_path, monkeypatch):
    def openings_s():
        trace = tmp_path / "servos.csv"
        sorter("run", "--config", film / "sorter.yaml", "--model", DEMO_MODEL, "--servo-trace", trace)
        rows = csv.DictReader(trace.read_text().splitlines())
        return [float(row["time_s"]) for row in rows if row["pulse_us"] == "1500" and float(row["time_s"]) < 5.8]

    prompt_s, advance = openings_s(), FlapTimer.advance
    monkeypatch.setattr(FlapTimer, "advance", lambda timer, time_s: advance(timer, time_s + 0.1))
    assert len(prompt_s) > 5 and openings_s() == pytest.approx(prompt_s, abs=0.01)
