"""One plain lane at a millimetre a pixel, drawn by hand."""

import cv2
import numpy as np

from sorter.camera.frame import Frame
from sorter.config.schema import LaneConfig
from sorter.vision.region import Region
from sorter.vision.watcher import Watcher

WIDTH, HEIGHT = 400, 140
RED, GREY = (60, 60, 170), 180
_NOISE = np.random.default_rng(0).normal(0, 2, (16, HEIGHT, WIDTH, 3)).astype(np.float32)


def region():
    roi = {"x": 0, "y": 0, "width": WIDTH, "height": HEIGHT}
    servo = {"pin": 12, "bins": {"accept": 0, "reject": 45}}
    return Region(LaneConfig(name="one", roi=roi, direction="right", gate_distance_mm=100, servo=servo), 1.0)


def picture(number, *ovals, belt=GREY, light=1.0):
    """Each oval is its middle, its radii and perhaps its colour."""
    pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:] = belt
    for (x, y), radii, *colour in ovals:
        cv2.ellipse(pixels, ((x, y), (2 * radii[0], 2 * radii[1]), 0), colour[0] if colour else RED, cv2.FILLED)
    return cv2.convertScaleAbs(pixels * light + _NOISE[number % len(_NOISE)])


def watched(ovals_at, frames, encoder=None, belt_at=lambda number: GREY):
    """Returns the watcher, the items that it told of, and the occupied stretches that left its view."""
    watcher, items, departed = Watcher(region(), encoder), {}, []
    for number in range(frames):
        frame = Frame(picture(number, *ovals_at(number), belt=belt_at(number)), number / 30)
        if report := watcher.watch(frame, frame.captured_s):
            items |= dict.fromkeys(sighting.item for sighting in report.sightings)
            departed += report.departed
    return watcher, list(items), departed


def file_of(number, step_px=10, pitch_px=130, count=8):
    """Ovals of three sizes that come in after ten frames."""
    return [((step_px * (number - 10) - 30 - pitch_px * n + n**2, 70), (16 + 3 * (n % 3), 10)) for n in range(count)]
