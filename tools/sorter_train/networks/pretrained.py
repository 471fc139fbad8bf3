"""ImageNet backbones, built in Keras from timm's published weights. Their names and shapes give the layers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sorter.errors import InputError
from sorter_train.networks.small import BATCH_NORM_MOMENTUM, Body

Weights = dict[str, np.ndarray]
Triple = tuple[float, float, float]

WEIGHTS_FILE = "model.safetensors"
_UNUSED = ("pre_logits.", "AuxLogits.")  # parts of ImageNet heads; VGG's is half a gigabyte


@dataclass(frozen=True)
class Backbone:
    repository: str
    graph: Callable[["Builder", Any], Any]
    convolutions: int  # tells its file from the others'
    activation: str = "relu"
    epsilon: float = 1e-5
    pads_both_sides: bool = True  # as PyTorch does; TensorFlow pads a strided convolution on one
    # The preprocessing that the weights were trained with, of RGB from 0 to 1. It becomes the network's first layer.
    mean: Triple = (0.485, 0.456, 0.406)
    spread: Triple = (0.229, 0.224, 0.225)
    least_side_px: int = 32

    def load(self, file: Path | None) -> Weights:
        from safetensors import SafetensorError, safe_open

        file = file or self._download()
        try:
            with safe_open(file, "np") as tensors:
                names = tensors.keys()
                weights = {name: tensors.get_tensor(name) for name in names if not name.startswith(_UNUSED)}
        except (OSError, SafetensorError, TypeError) as error:
            raise InputError(f"Cannot read the weights {file}: {error}.") from error
        if sum(weight.ndim == 4 for weight in weights.values()) != self.convolutions:
            raise InputError(f"{file} is not the {WEIGHTS_FILE} of {self.repository}.")
        return weights

    def body(self, weights: Weights, frozen_layers: int) -> Body:
        mean, spread = 255 * np.array(self.mean), 255 * np.array(self.spread)

        def body(layers: Any, picture: Any) -> Any:
            x = layers.Rescaling((1 / spread).tolist(), (-mean / spread).tolist())(picture)
            try:
                return layers.GlobalAveragePooling2D()(self.graph(Builder(self, weights, layers, frozen_layers), x))
            except KeyError as error:
                raise InputError(f"These weights are not those of {self.repository}: they lack {error}.") from error

        return body

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import logging

        logging.set_verbosity_error()
        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_FILE))
        except OSError as error:
            raise InputError(
                f"Cannot fetch the weights of {self.repository} from Hugging Face. "
                f"Fetch its {WEIGHTS_FILE} on another computer and pass it as --weights, or choose another --arch."
            ) from error


@dataclass
class Builder:
    """Makes Keras layers that hold the named weights. The first `left_to_freeze` convolutions will not learn."""

    backbone: Backbone
    weights: Weights
    layers: Any
    left_to_freeze: int

    def has(self, name: str) -> bool:
        return f"{name}.weight" in self.weights

    def unit(self, x: Any, name: str, norm: str | None, stride: int = 1, active: bool = True, pad: bool = True) -> Any:
        """A convolution, its batch normalisation and its activation."""
        kernel, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        if norm and self.left_to_freeze > 0:  # folded into the convolution, the normalisation costs nothing
            gamma, beta, mean, variance = self._statistics(norm)
            gain = gamma / np.sqrt(variance + self.backbone.epsilon)
            kernel, bias, norm = kernel * gain[:, None, None, None], beta - mean * gain, None
        x = self._convolved(x, kernel, bias, stride, pad)
        x = self.normalised(x, norm) if norm else x
        self.left_to_freeze -= 1
        return self.activated(x) if active else x

    def normalised(self, x: Any, norm: str) -> Any:
        options = {"momentum": BATCH_NORM_MOMENTUM, "epsilon": self.backbone.epsilon}
        layer = self.layers.BatchNormalization(**options, trainable=self.left_to_freeze <= 0)
        x = layer(x)
        layer.set_weights(self._statistics(norm))
        return x

    def activated(self, x: Any) -> Any:
        return self.layers.Activation(self.backbone.activation)(x)

    def _statistics(self, norm: str) -> list[np.ndarray]:
        return [self.weights[f"{norm}.{key}"] for key in ("weight", "bias", "running_mean", "running_var")]

    def _convolved(self, x: Any, kernel: np.ndarray, bias: np.ndarray | None, stride: int, pad: bool) -> Any:
        filters, depth, *size = kernel.shape
        is_learning = self.left_to_freeze <= 0
        options: dict[str, Any] = {"strides": stride, "use_bias": bias is not None, "trainable": is_learning}
        if pad and stride > 1 and self.backbone.pads_both_sides:
            x = self.layers.ZeroPadding2D(size[0] // 2)(x)
        elif pad:
            options["padding"] = "same"
        if depth == 1:
            layer, kernel = self.layers.DepthwiseConv2D(size, **options), kernel.transpose(2, 3, 0, 1)
        else:
            layer, kernel = self.layers.Conv2D(filters, size, **options), kernel.transpose(2, 3, 1, 0)
        x = layer(x)
        layer.set_weights([kernel] if bias is None else [kernel, bias])
        return x
