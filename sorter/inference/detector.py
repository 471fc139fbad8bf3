"""Find items in a whole picture with a YOLO model."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frame import Image
from sorter.errors import InputError
from sorter.inference.foreign import class_count
from sorter.inference.model_file import ModelFile
from sorter.inference.network import Network
from sorter.vision.crop import resized

LETTERBOX_GREY = 114
SAME_BOX_IOU = 0.45
MOST_CANDIDATES, MOST_BOXES = 3000, 300
COARSEST_SCORE_STEP = 0.02
LARGEST_SHARE = 2.0  # a coordinate beyond this is in pixels, not a share of the input


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    label: str
    confidence: float


class Detector:
    def __init__(self, model: ModelFile) -> None:
        self.card = card = model.card
        self.network = network = Network(model.name, model.content, card.input_range)
        shape, classes = network.output_shape, class_count(network, card.output)
        if len(shape) != 3 or (shape[2] != 6 if classes is None else classes != len(card.labels)):
            raise InputError(
                f"The model {model.name} has the output {shape}, which is not the layout "
                f"'{card.output}' for {len(card.labels)} labels."
            )
        if network.output_step > COARSEST_SCORE_STEP:
            raise InputError(
                f"The model {model.name} gives scores in steps of {network.output_step:.2f}, too coarse to judge by. "
                "Export it again with a float output, or with boxes from 0 to 1."
            )
        self._columns_first = card.output == "yolov8" and shape[1] == 4 + len(card.labels)

    def time_s(self) -> float:
        return self.network.time_s()

    def detect(self, bgr: Image, least_confidence: float) -> list[Box]:
        """Surest first. An item that could be of two classes gets a box for each, so that the doubt shows."""
        (width, height), (rows, columns) = self.network.size, bgr.shape[:2]
        zoom = min(width / columns, height / rows)
        shown = cv2.cvtColor(resized(bgr, max(round(columns * zoom), 1), max(round(rows * zoom), 1)), cv2.COLOR_BGR2RGB)
        left, top = (width - shown.shape[1]) // 2, (height - shown.shape[0]) // 2
        picture = np.full((height, width, 3), LETTERBOX_GREY, np.uint8)
        picture[top : top + shown.shape[0], left : left + shown.shape[1]] = shown

        corners, classes, scores = self._candidates(self.network.run_raw(picture), max(least_confidence, 1e-6))
        if not len(scores):
            return []
        if np.median(corners) <= LARGEST_SHARE:  # not the largest: one faint box may reach far outside the picture
            corners = corners * (width, height, width, height)
        corners = np.clip((corners - (left, top, left, top)) / zoom, 0, (columns, rows, columns, rows))
        sized = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        kept = cv2.dnn.NMSBoxesBatched(sized, scores, classes.astype(np.int32), 0, SAME_BOX_IOU, top_k=MOST_CANDIDATES)
        kept = [index for index in kept if sized[index, 2:].all()][:MOST_BOXES]
        return [Box._make([*corners[n].tolist(), self.card.labels[classes[n]], min(float(scores[n]), 1)]) for n in kept]

    def _candidates(self, stored: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Corners, class numbers and scores."""
        real, layout = self.network.real, self.card.output
        stored = stored.T if self._columns_first else stored
        table = real(stored[real(stored[:, 4:].max(axis=1) if layout == "yolov8" else stored[:, 4]) >= least])
        if layout == "nms-free":
            table = table[(table[:, 5] > -0.5) & (table[:, 5] < len(self.card.labels) - 0.5)]
            return table[:, :4], table[:, 5].round().astype(int), table[:, 4]
        scores = table[:, 4:] if layout == "yolov8" else table[:, 4:5] * table[:, 5:]
        found, classes = np.nonzero(scores >= least)
        middles, halves = table[found, :2], table[found, 2:4] / 2
        return np.hstack([middles - halves, middles + halves]), classes, scores[found, classes]
