"""Run a `.tflite` network through LiteRT, which hands it to XNNPACK."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from sorter.camera.frame import Image
from sorter.config.schema import InputRange
from sorter.errors import InputError
from sorter.inference.colour_index import INDEX_INPUT, red_green_index

MOST_GREY_ASPECT = 2
RETRAIN = "Export its labelled pictures instead, and give them to `sorter-train fit` or `sorter-train detector`."
_LEVELS = np.arange(256.0).reshape(256, 1, 1).repeat(3, axis=2)
# What a network expects for each pixel value, in red, green and blue.
INPUT_VALUES: dict[InputRange, np.ndarray] = {
    "0..255": _LEVELS,
    "0..1": _LEVELS / 255,
    "-1..1": _LEVELS / 127.5 - 1,
    "imagenet": (_LEVELS / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225),
}


class Network:
    """One picture in, one tensor out, whatever the file's precision. Not to be shared between threads."""

    def __init__(self, name: str, content: bytes, input_range: InputRange = "0..255") -> None:
        self._interpreter = _interpreter(name, content)
        inputs, outputs = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        self._index = next((one for one in inputs if INDEX_INPUT in one["name"] and one["shape"].prod() == 1), None)
        inputs = [one for one in inputs if one is not self._index] or inputs
        shape = inputs[0]["shape"].tolist()
        sides = zip(inputs[0]["shape_signature"][1:], shape[1:], strict=True)
        if len(shape) == 4 and (-1, 1) in sides:  # LiteRT gives an open dimension as 1
            raise InputError(
                f"The model {name} does not say what size of picture it takes. Export it with a fixed one."
            )
        if len(inputs) != 1 or not _is_picture(shape):
            raise InputError(f"The model {name} does not take one colour picture or one grey one: it takes {shape}.")
        if len(outputs) != 1:
            raise InputError(
                f"The model {name} has {len(outputs)} outputs, as SSD and EfficientDet detectors do. "
                f"A classifier or a YOLO detector has one. {RETRAIN}"
            )
        self._channels_first = shape[3] != 3 and (shape[1] == 3 or shape[3] != 1)
        self._is_grey = shape[1 if self._channels_first else 3] == 1
        self.size: tuple[int, int] = (shape[3], shape[2]) if self._channels_first else (shape[2], shape[1])
        self.input_name: str = inputs[0]["name"]
        self.output_shape: list[int] = outputs[0]["shape"].tolist()
        self.output_length = int(np.prod(self.output_shape))
        self._input = self._interpreter.tensor(inputs[0]["index"])
        self._output = self._interpreter.tensor(outputs[0]["index"])
        self.output_step, self._output_zero = outputs[0]["quantization"]  # a float tensor has step 0
        self._output_scale = self.output_step or 1.0

        dtype, (step, zero) = inputs[0]["dtype"], inputs[0]["quantization"]
        self.input_span: tuple[float, float] | None = None  # all that an integer input can hold
        values = INPUT_VALUES[input_range].mean(axis=2, keepdims=True) if self._is_grey else INPUT_VALUES[input_range]
        if np.issubdtype(dtype, np.integer):
            limits, step = np.iinfo(dtype), step or 1.0
            self.input_span = ((limits.min - zero) * step, (limits.max - zero) * step)
            values = np.clip(np.round(values / step) + zero, limits.min, limits.max)
        self._levels = values.astype(dtype)
        self._is_plain_int8 = dtype == np.int8 and not self._channels_first and np.array_equal(values, _LEVELS - 128)
        try:
            self.time_s()  # the first run is slow; no item should wait for it
        except RuntimeError as error:  # some operations are checked only as they run
            raise InputError(f"The model {name} cannot be run: {error}") from error

    def run(self, rgb: Image) -> list[float]:
        self._invoke(rgb)
        return [(value - self._output_zero) * self._output_scale for value in self._output().ravel().tolist()]

    def run_raw(self, rgb: Image) -> np.ndarray:
        """The output as stored, for one so large that only part of it is worth passing to `real`."""
        self._invoke(rgb)
        return self._output()[0].copy()

    def real(self, stored: np.ndarray) -> np.ndarray:
        return (stored.astype(np.float32) - self._output_zero) * self._output_scale

    def time_s(self) -> float:
        started_s = time.perf_counter()
        self._invoke(np.zeros((self.size[1], self.size[0], 3), np.uint8))
        return time.perf_counter() - started_s

    def _invoke(self, rgb: Image) -> None:
        if self._is_grey:
            self._input().flat = cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), self._levels)
        elif self._is_plain_int8:
            np.bitwise_xor(rgb, 128, out=self._input()[0].view(np.uint8))
        else:
            values = cv2.LUT(rgb, self._levels)
            self._input()[0] = values.transpose(2, 0, 1) if self._channels_first else values
        if self._index:
            self._interpreter.set_tensor(self._index["index"], _stored(red_green_index(rgb), self._index))
        self._interpreter.invoke()


def _is_picture(shape: list[int]) -> bool:
    if len(shape) != 4 or shape[0] != 1:
        return False
    # A sound's spectrogram has one channel too, but is long and narrow.
    _, shorter, longer = sorted(shape[1:])
    return 3 in (shape[1], shape[3]) or (1 in (shape[1], shape[3]) and longer <= MOST_GREY_ASPECT * shorter)


def _stored(value: float, tensor: dict[str, Any]) -> np.ndarray:
    step, zero = tensor["quantization"]
    if step:
        limits = np.iinfo(tensor["dtype"])
        value = min(max(round(value / step) + zero, limits.min), limits.max)
    return np.full(tensor["shape"], value, tensor["dtype"])


def _interpreter(name: str, content: bytes) -> Interpreter:
    """LiteRT's own kernels are slower, but run what XNNPACK refuses."""
    for kernels in (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        try:
            with quiet_stderr():
                # One thread: waking a pool costs more than these small networks take.
                interpreter = Interpreter(model_content=content, num_threads=1, experimental_op_resolver_type=kernels)
                interpreter.allocate_tensors()
            return interpreter
        except (ValueError, RuntimeError) as error:
            failure = error
    if "edgetpu-custom-op" in str(failure):
        raise InputError(f"The model {name} is compiled for an Edge TPU. Use the file that it was compiled from.")
    if "Select TensorFlow op" in str(failure) or "unresolved custom op" in str(failure):
        raise InputError(f"The model {name} needs operations that LiteRT lacks. Export it with built-in ones only.")
    raise InputError(f"The model {name} is damaged or cut off, and cannot be loaded: {failure}") from failure


@contextmanager
def quiet_stderr() -> Iterator[None]:
    """LiteRT and TensorFlow announce themselves from C++, past Python's logging."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
