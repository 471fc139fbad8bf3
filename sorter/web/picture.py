"""The live picture. It is drawn only when a viewer asks, and then once for all viewers."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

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
        self._station = station
        self._painter = ThreadPoolExecutor(1, "picture")  # each further thread would keep its own megabytes of heap
        self._jpeg, self._drawn_s = b"", -SHARED_FOR_S

    async def jpeg(self) -> bytes:
        if not self._is_fresh():
            await asyncio.wrap_future(self._painter.submit(self._refresh))
        return self._jpeg

    def _is_fresh(self) -> bool:
        return time.monotonic() < self._drawn_s + SHARED_FOR_S

    def _refresh(self) -> None:
        if not self._is_fresh():
            self._jpeg, self._drawn_s = self._draw(), time.monotonic()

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
