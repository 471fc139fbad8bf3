"""Train a detector with ultralytics, and export it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sorter.cli.terminal import progress_bar
from sorter.errors import InputError, RunError, suggestion
from sorter.inference.network import quiet_stderr
from sorter_train.detectors.boxed import STRIDE_PX
from sorter_train.yolo_library import hushed, ultralytics

# With the name of each one's published weights. Ultralytics gives YOLOv5 the head of YOLOv8, and marks that with a u.
DETECTORS = {"yolov5s": "yolov5su", "yolov5n": "yolov5nu", "yolov8n": "yolov8n"}
# Where we part from the defaults of ultralytics.
TRAINING = {
    "scale": 0.25,  # a fixed camera sees one scale, and size is a cue
    "flipud": 0.5,  # a belt seen from above has no up
    "close_mosaic": 0,  # a pour's frame has one label throughout; only a mosaic puts two side by side
    "val": False,  # the last weights are kept, so the held-out pictures choose nothing but the threshold
    "amp": False,  # its self-test fetches a model
    "plots": False,
}


@dataclass(frozen=True)
class Lesson:
    arch: str
    weights: Path | None
    epochs: int
    side_px: int
    batch: int
    seed: int

    def __post_init__(self) -> None:
        if self.arch not in DETECTORS:
            raise InputError(f"There is no detector '{self.arch}'. {suggestion(self.arch, DETECTORS)}")
        if self.side_px % STRIDE_PX:
            raise InputError(f"--size is a multiple of {STRIDE_PX}; it is {self.side_px}.")


def train(network: Any, data_yaml: Path, lesson: Lesson) -> tuple[Path, int]:
    """Returns the file of weights, and the epochs behind them: fewer than asked for after Ctrl-C."""
    finished: list[int] = []
    with progress_bar() as progress, hushed():
        task = progress.add_task("training", total=lesson.epochs)
        network.add_callback("on_model_save", lambda trainer: finished.append(trainer.epoch + 1))
        network.add_callback("on_model_save", lambda _: progress.advance(task))
        try:
            network.train(
                data=str(data_yaml),
                project=str(data_yaml.parent),
                epochs=lesson.epochs,
                imgsz=lesson.side_px,
                batch=lesson.batch,
                nbs=lesson.batch,  # a step for each batch; a small set would otherwise get too few
                seed=lesson.seed,
                **TRAINING,
            )
        except KeyboardInterrupt:
            if not finished:
                raise RunError("Stopped before the first epoch ended, so no model was written.") from None
    return network.trainer.last, finished[-1]


def exported(weights: Path, shape: tuple[int, int], int8: bool) -> bytes:
    """Only the convolutions become int8. Ultralytics' full int8 also rounds the boxes, and clips those near an edge."""
    options = {"format": "litert", "imgsz": list(shape)} | ({"quantize": "w8a32"} if int8 else {})
    with quiet_stderr(), hushed():
        return Path(ultralytics().YOLO(weights).export(**options)).read_bytes()
