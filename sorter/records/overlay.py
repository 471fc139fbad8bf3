"""Draw what the machine sees and does over a frame."""

import unicodedata

import cv2

from sorter.camera.frame import Frame, Image
from sorter.config.schema import REJECT
from sorter.lane import Lane
from sorter.machine import Machine
from sorter.sorting.gate import Outcome
from sorter.sorting.jury import Rider
from sorter.vision.items import State

GREEN, RED, AMBER, WHITE, BLACK = (70, 190, 40), (60, 60, 235), (0, 185, 255), (255, 255, 255), (20, 20, 20)


def annotated(frame: Frame, machine: Machine, regions: bool = True) -> Image:
    picture = frame.whole_bgr().copy()
    scale = max(min(picture.shape[:2]) / 1100, 0.35)
    for lane, servo in zip(machine.lanes, machine.timer.servos, strict=True):
        roi, fault = lane.config.roi, lane.trouble
        colour = AMBER if fault else WHITE if servo.bin == REJECT else GREEN
        travel_px = lane.travel_px(frame)
        for rider in list(lane.riders.values()):  # the page draws on another thread
            if rider.item.counts:
                _draw_item(picture, lane, rider, travel_px, scale)
        if not regions:
            continue
        cv2.rectangle(picture, (roi.x, roi.y), (roi.x + roi.width - 1, roi.y + roi.height - 1), colour, 2)
        heading = f"{lane.config.name}  {lane.watcher.motion.speed_mm_s:.0f} mm/s  flap: {servo.bin}  {fault or ''}"
        _caption(picture, heading.strip(), roi.x, roi.y + round(34 * scale), colour, scale)
    return picture


def _draw_item(picture: Image, lane: Lane, rider: Rider, travel_px: float, scale: float) -> None:
    item, verdict = rider.item, rider.verdict
    x0, y0, x1, y1 = lane.watcher.geometry.box_in_picture(item, travel_px)
    if lane.jury is None:  # it only counts
        colour, text = GREEN if item.state is State.RIDING else AMBER, f"{item.length_mm:.0f} mm"
    elif verdict.outcome is not Outcome.SORTED:
        colour, text = AMBER, str(verdict.outcome)
    elif rider.passage.destination != verdict.bin:
        colour, text = AMBER, str(rider.passage.refusal or Outcome.CROWDED)
    else:
        colour, text = RED if verdict.bin == REJECT else GREEN, verdict.label
    cv2.rectangle(picture, (x0, y0), (x1, y1), colour, 2)
    _caption(picture, text, x0, y0 - 2, colour, scale * 0.8)


def _caption(picture: Image, text: str, x: int, bottom: int, colour: tuple[int, int, int], scale: float) -> None:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()  # OpenCV 4 draws only ASCII
    (width, height), depth = cv2.getTextSize(plain, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    cv2.rectangle(picture, (x, bottom - height - depth - 2), (x + width + 4, bottom), colour, cv2.FILLED)
    cv2.putText(picture, plain, (x + 2, bottom - depth), cv2.FONT_HERSHEY_SIMPLEX, scale, BLACK, 1, cv2.LINE_AA)
