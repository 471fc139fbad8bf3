"""The live picture. It is drawn only when a viewer asks, and then once for all viewers."""

import threading
import time

import cv2

from sorter.errors import InputError
from sorter.records.overlay import annotated
from sorter.station.station import Station
from sorter.vision.crop import resized

SHARED_FOR_S = 0.1
LARGEST_SIDE_PX = 960
JPEG_QUALITY = 75


class LivePicture:
    def __init__(self, station: Station) -> None:
        self.encoded = 0
        self._station, self._drawing = station, threading.Lock()
        self._jpeg, self._drawn_s = b"", -SHARED_FOR_S

    def jpeg(self) -> bytes:
        with self._drawing:
            if time.monotonic() >= self._drawn_s + SHARED_FOR_S:
                self._jpeg, self._drawn_s = self._draw(), time.monotonic()
            return self._jpeg

    def _draw(self) -> bytes:
        shift, bench = self._station.shift, self._station.bench
        if shift and (frame := shift.latest):
            picture = annotated(frame, shift.run.machine)
        elif bench and (view := bench.view) and (frame := view.latest):
            picture = annotated(frame, machine, regions=False) if (machine := bench.machine) else frame.whole_bgr()
        else:
            raise InputError("There is no picture yet.")
        if (zoom := LARGEST_SIDE_PX / max(picture.shape)) < 1:
            picture = resized(picture, round(picture.shape[1] * zoom), round(picture.shape[0] * zoom))
        self.encoded += 1
        return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
