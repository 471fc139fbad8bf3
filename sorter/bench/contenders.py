"""Ways to sort the same frames with the same model file. Each is a function that takes one frame."""

from collections.abc import Callable

import cv2

from sorter.actuation.mock_pins import MockPins
from sorter.camera.frame import Frame
from sorter.clock import VirtualClock
from sorter.config.schema import Config, LaneConfig
from sorter.inference.classifier import Classifier
from sorter.inference.detector import Detector
from sorter.inference.network import Network
from sorter.machine import Machine
from sorter.sorting.judge import Judge

Step = Callable[[Frame], None]


def ours(config: Config, judge: Judge) -> Step:
    """Everything from the frame to the servo's pulse."""
    clock = VirtualClock()
    return Machine(config, judge, clock, MockPins(clock), []).step


def papers_loop(config: Config, judge: Judge) -> Step:
    """Classify each lane's fixed crop in every frame. It is not charged for moving servos."""
    network = _network(judge)

    def step(frame: Frame) -> None:
        picture = frame.whole_bgr()
        for lane in config.lanes:
            crop = cv2.resize(picture[_box(lane)], network.size)
            network.run(cv2.cvtColor(crop, cv2.COLOR_BGR2RGB))

    return step


def mog2(config: Config, judge: Judge) -> Step:
    """MOG2 and contours on each region, and the model once for each item that crosses its middle."""
    network = _network(judge)
    subtractors = [cv2.createBackgroundSubtractorMOG2(detectShadows=False) for _ in config.lanes]
    kernel = cv2.getStructuringElement(cv2.MORPH_RECT, (3, 3))
    last_seen: list[list[float]] = [[] for _ in config.lanes]

    def step(frame: Frame) -> None:
        picture = frame.whole_bgr()
        for index, lane in enumerate(config.lanes):
            region = picture[_box(lane)]
            mask = cv2.morphologyEx(subtractors[index].apply(region), cv2.MORPH_OPEN, kernel)
            seen = []
            for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
                x, y, width, height = cv2.boundingRect(outline)
                if min(width, height) * config.camera.mm_per_pixel < lane.smallest_item_mm:
                    continue
                rightwards, downwards = (x + width / 2) / lane.roi.width, (y + height / 2) / lane.roi.height
                along = {"right": rightwards, "left": 1 - rightwards, "down": downwards, "up": 1 - downwards}
                seen.append(now := along[lane.direction])
                before = min(last_seen[index], key=lambda place: abs(place - now), default=now)
                if before < 0.5 <= now:
                    crop = cv2.resize(region[y : y + height, x : x + width], network.size)
                    network.run(cv2.cvtColor(crop, cv2.COLOR_BGR2RGB))
            last_seen[index] = seen

    return step


def whole_frame(_config: Config, judge: Judge) -> Step:
    """A detector on every frame, and nothing else."""
    detector = judge.model
    assert isinstance(detector, Detector)

    def step(frame: Frame) -> None:
        detector.detect(frame.whole_bgr(), judge.gate.discard_below)

    return step


def of(judge: Judge) -> dict[str, Callable[[Config, Judge], Step]]:
    if isinstance(judge.model, Classifier):
        return {"sorter": ours, "paper's loop": papers_loop, "MOG2": mog2}
    return {"sorter": ours} | ({"whole-frame YOLO": whole_frame} if isinstance(judge.model, Detector) else {})


def _network(judge: Judge) -> Network:
    assert isinstance(judge.model, Classifier)
    return judge.model.network


def _box(lane: LaneConfig) -> tuple[slice, slice]:
    roi = lane.roi
    return slice(roi.y, roi.y + roi.height), slice(roi.x, roi.x + roi.width)
