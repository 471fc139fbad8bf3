"""Run a `.tflite` network through LiteRT, which hands it to XNNPACK."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from sorter.camera.frame import Image
from sorter.errors import InputError

_LEVELS = np.arange(256)


class Network:
    """One picture in, one vector out, whatever the file's precision. Not to be shared between threads."""

    def __init__(self, name: str, content: bytes) -> None:
        try:
            with quiet_stderr():
                # One thread: waking a pool costs more than these small networks take.
                self._interpreter = Interpreter(model_content=content, num_threads=1)
                self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise InputError(f"The model {name} is damaged and cannot be loaded: {error}") from error
        inputs, outputs = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        shape = inputs[0]["shape"].tolist()
        if len(inputs) != 1 or len(shape) != 4 or shape[0] != 1 or shape[3] != 3:
            raise InputError(f"The model {name} does not take one colour picture: its input is {shape}.")
        self.size: tuple[int, int] = (shape[2], shape[1])
        self.output_length = int(np.prod(outputs[0]["shape"]))
        self._input = self._interpreter.tensor(inputs[0]["index"])
        self._output = self._interpreter.tensor(outputs[0]["index"])
        self._levels = _input_levels(inputs[0]["dtype"], *inputs[0]["quantization"])
        self._is_plain_int8 = np.array_equal(self._levels, _LEVELS - 128)
        scale, self._output_zero = outputs[0]["quantization"]
        self._output_scale = scale or 1.0  # a float tensor has scale 0
        self.run(np.zeros((shape[1], shape[2], 3), np.uint8))  # the first run is slow; no item should wait for it

    def run(self, rgb: Image) -> list[float]:
        if self._is_plain_int8:
            np.bitwise_xor(rgb, 128, out=self._input()[0].view(np.uint8))
        else:
            self._input()[0] = cv2.LUT(rgb, self._levels)
        self._interpreter.invoke()
        return [(value - self._output_zero) * self._output_scale for value in self._output().ravel().tolist()]


def _input_levels(dtype: type, scale: float, zero: int) -> np.ndarray:
    """What the input tensor holds for each pixel value."""
    if not scale:
        return _LEVELS.astype(dtype)
    limits = np.iinfo(dtype)
    return np.clip(np.round(_LEVELS / scale) + zero, limits.min, limits.max).astype(dtype)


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
