"""Turn a pour into a YOLO data set: whole frames, with a box around each item that the finder followed."""

from collections import deque
from pathlib import Path
from typing import NamedTuple

import cv2
import yaml

from sorter.camera.frame import Frame
from sorter.config.loading import Reader
from sorter.errors import InputError
from sorter.files import made_folder, write_whole
from sorter.inference.detector import LETTERBOX_GREY
from sorter.machine import Machine
from sorter.records.crops import pour_name
from sorter.vision.items import Item, State

KEEP_EVERY_SHARE = 0.3  # of a region's length, in belt travel
KNOWN_AFTER_SHARE = 0.6  # a lane that has gone less far since a frame may hold items not yet known
LEAST_VISIBLE_SHARE = 0.4
# Stretches of a pour go to validation whole, with frames left out at each end so that no item is in both parts.
PARTS = ("train",) * 12 + (None,) * 4 + ("valid",) * 4 + (None,) * 4
MOST_WAITING = 32


class Shot(NamedTuple):
    frame: Frame
    travels_px: list[float]
    items: list[set[Item]]


class BoxWriter:
    """A frame is written once its belt has left the region, when every item in it is known."""

    def __init__(self, root: Path, label: str) -> None:
        self.saved = self._boxes = self._shots = 0
        self._root, self._pour = root, pour_name()
        self._waiting: deque[Shot] = deque(maxlen=MOST_WAITING)
        self._class = _class_number(made_folder(root) / "data.yaml", label)

    def summary(self) -> str:
        return f"Added {self.saved} frames with {self._boxes} boxes to {self._root}."

    def join(self, machine: Machine) -> None:
        self._lanes = [lane for lane in machine.lanes if lane.config.enabled]
        self._kept_at_px = [0.0] * len(self._lanes)
        machine.observers.append(self._see)

    def _see(self, frame: Frame, _took_s: float) -> None:
        travels_px = [lane.travel_px(frame) for lane in self._lanes]
        if max(self._shares(self._kept_at_px, travels_px), default=0) >= KEEP_EVERY_SHARE:
            self._kept_at_px = travels_px
            self._waiting.append(Shot(frame, travels_px, [set() for _ in self._lanes]))
        for shot in self._waiting:
            for items, lane in zip(shot.items, self._lanes, strict=True):
                items.update(lane.riders)
        while self._waiting and max(self._shares(self._waiting[0].travels_px, travels_px)) >= 1:
            self._write(self._waiting.popleft(), travels_px)

    def _shares(self, before_px: list[float], now_px: list[float]) -> list[float]:
        return [
            (now - then) / lane.region.end_px for lane, then, now in zip(self._lanes, before_px, now_px, strict=True)
        ]

    def _write(self, shot: Shot, now_px: list[float]) -> None:
        original = shot.frame.whole_bgr()
        height, width = original.shape[:2]
        # What lies outside the regions has no boxes, so it must not be shown.
        picture, rows = original * 0 + LETTERBOX_GREY, []
        shares = self._shares(shot.travels_px, now_px)
        for lane, travel_px, items, share in zip(self._lanes, shot.travels_px, shot.items, shares, strict=True):
            roi, boxes = lane.config.roi, []
            for item in items:
                if item.state is State.GONE or item.tail_px + travel_px < -lane.region.length_px:
                    continue
                left, top, right, bottom = lane.watcher.geometry.box_in_picture(item, travel_px)
                x0, y0 = max(left, roi.x), max(top, roi.y)
                x1, y1 = min(right, roi.x + roi.width), min(bottom, roi.y + roi.height)
                if max(x1 - x0, 0) * max(y1 - y0, 0) >= LEAST_VISIBLE_SHARE * max((right - left) * (bottom - top), 1):
                    boxes.append(((x0, y0), (x1, y1), item.state is State.RIDING))
            if share < KNOWN_AFTER_SHARE or not all(is_sure for _, _, is_sure in boxes):
                continue
            box = slice(roi.y, roi.y + roi.height), slice(roi.x, roi.x + roi.width)
            picture[box] = original[box]
            for (x0, y0), (x1, y1), _ in sorted(boxes):
                shape = ((x0 + x1) / 2 / width, (y0 + y1) / 2 / height, abs(x1 - x0) / width, abs(y1 - y0) / height)
                rows.append(f"{self._class} " + " ".join(f"{share:.5f}" for share in shape) + "\n")
        if not rows:
            return
        part, self._shots = PARTS[self._shots % len(PARTS)], self._shots + 1
        if part:
            name = f"{self._pour}-{self._shots:05d}"
            (made_folder(self._root / part / "labels") / f"{name}.txt").write_text("".join(rows), encoding="utf-8")
            (made_folder(self._root / part / "images") / f"{name}.jpg").write_bytes(cv2.imencode(".jpg", picture)[1])
            self.saved, self._boxes = self.saved + 1, self._boxes + len(rows)


def _class_number(path: Path, label: str) -> int:
    """Adds the label to the set's data.yaml if it is new."""
    layout = {"train": "train/images", "val": "valid/images"}
    settings = Reader(path, "data set").read() if path.exists() else layout | {"names": []}
    names = settings.get("names")
    if not isinstance(names, list) or settings != layout | {"names": names}:
        raise InputError(f"{path} was not written by `sorter capture --boxes`. Choose another folder.")
    if label not in names:
        names.append(label)
        write_whole(path, yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode())
    return names.index(label)
