"""ImageNet backbones, built in Keras from timm's published weights. Their names and shapes give the layers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sorter.errors import InputError
from sorter_train.networks import BATCH_NORM_MOMENTUM

Weights = dict[str, np.ndarray]

WEIGHTS_FILE = "model.safetensors"
IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406])
IMAGENET_SPREAD = 255 * np.array([0.229, 0.224, 0.225])
_CONVOLUTION_ORDERS = (("conv",), ("conv_exp", "conv_pwl"), ("conv_pw", "conv_dw", "conv_pwl"), ("conv_dw", "conv_pw"))


@dataclass(frozen=True)
class Backbone:
    repository: str
    strides: tuple[int, ...]  # of each stage
    activation: str
    epsilon: float
    pads_both_sides: bool  # as PyTorch does; TensorFlow pads a strided convolution on one
    telltale: str  # a weight that the other backbones lack
    # Edges and textures carry over as they are, and these stages are the dearest to train.
    frozen_stages: int = 3

    def load(self, file: Path | None) -> Weights:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        file = file or self._download()
        try:
            weights = load_file(file)
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read the weights {file}: {error}.") from error
        if self.telltale not in weights:
            raise InputError(f"{file} is not the {WEIGHTS_FILE} of {self.repository}.")
        return weights

    def build(self, weights: Weights, side_px: int, labels: int) -> Any:
        from sorter_train.framework import keras

        picture = keras.Input((side_px, side_px, 3))
        builder = _Builder(self, weights, keras.layers)
        x = keras.layers.Rescaling((1 / IMAGENET_SPREAD).tolist(), (-IMAGENET_MEAN / IMAGENET_SPREAD).tolist())(picture)
        x = builder.unit(x, "conv_stem", "bn1", 2, frozen=True)
        for stage, stride in enumerate(self.strides):
            block = 0
            while f"blocks.{stage}.{block}.bn1.weight" in weights:
                x = builder.block(x, f"blocks.{stage}.{block}", 1 if block else stride, stage < self.frozen_stages)
                block += 1
        x = keras.layers.GlobalAveragePooling2D()(builder.unit(x, "conv_head", "bn2", 1, frozen=False))
        head = keras.layers.Dense(labels, kernel_initializer="zeros")  # a random head would upset the backbone
        return keras.Model(picture, head(keras.layers.Dropout(0.2)(x)))

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import logging

        logging.set_verbosity_error()
        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_FILE))
        except OSError as error:
            raise InputError(
                f"Cannot fetch the weights of {self.repository} from Hugging Face. "
                f"Fetch its {WEIGHTS_FILE} on another computer and pass it as --weights, or leave out --arch."
            ) from error


MOBILENET_V2 = Backbone(
    "timm/mobilenetv2_100.ra_in1k", (1, 2, 2, 2, 1, 2, 1), "relu6", 1e-5, True, "blocks.0.0.conv_dw.weight"
)
EFFICIENTNET_V2_B0 = Backbone(
    "timm/tf_efficientnetv2_b0.in1k", (1, 2, 2, 2, 1, 2), "silu", 1e-3, False, "blocks.1.0.conv_exp.weight"
)


@dataclass(frozen=True)
class _Builder:
    backbone: Backbone
    weights: Weights
    layers: Any

    def block(self, entering: Any, name: str, stride: int, frozen: bool) -> Any:
        order = next(o for o in _CONVOLUTION_ORDERS if all(f"{name}.{part}.weight" in self.weights for part in o))
        x = entering
        for number, part in enumerate(order, 1):
            is_spatial = self.weights[f"{name}.{part}.weight"].shape[-1] > 1
            projects = number == len(order) > 1
            x = self.unit(x, f"{name}.{part}", f"{name}.bn{number}", stride if is_spatial else 1, frozen, not projects)
            if part == "conv_dw" and f"{name}.se.conv_reduce.weight" in self.weights:
                x = self._excited(x, f"{name}.se", frozen)
        return self.layers.Add()([entering, x]) if x.shape == entering.shape else x

    def unit(self, x: Any, name: str, norm: str, stride: int, frozen: bool, activated: bool = True) -> Any:
        """A convolution, its batch normalisation and its activation."""
        kernel, epsilon = self.weights[f"{name}.weight"], self.backbone.epsilon
        statistics = [self.weights[f"{norm}.{key}"] for key in ("weight", "bias", "running_mean", "running_var")]
        if frozen:  # folded into the convolution, the normalisation costs nothing
            gamma, beta, mean, variance = statistics
            gain = gamma / np.sqrt(variance + epsilon)
            x = self._convolved(x, kernel * gain[:, None, None, None], beta - mean * gain, stride, frozen)
        else:
            layer = self.layers.BatchNormalization(momentum=BATCH_NORM_MOMENTUM, epsilon=epsilon)
            x = layer(self._convolved(x, kernel, None, stride, frozen))
            layer.set_weights(statistics)
        return self.layers.Activation(self.backbone.activation)(x) if activated else x

    def _excited(self, x: Any, name: str, frozen: bool) -> Any:
        gate = self.layers.GlobalAveragePooling2D(keepdims=True)(x)
        for part, activation in (("conv_reduce", self.backbone.activation), ("conv_expand", "sigmoid")):
            kernel, bias = self.weights[f"{name}.{part}.weight"], self.weights[f"{name}.{part}.bias"]
            gate = self.layers.Activation(activation)(self._convolved(gate, kernel, bias, 1, frozen))
        return self.layers.Multiply()([x, gate])

    def _convolved(self, x: Any, kernel: np.ndarray, bias: np.ndarray | None, stride: int, frozen: bool) -> Any:
        filters, depth, side, _ = kernel.shape
        options = {"strides": stride, "padding": "same", "use_bias": bias is not None, "trainable": not frozen}
        if stride > 1 and self.backbone.pads_both_sides:
            x, options["padding"] = self.layers.ZeroPadding2D(side // 2)(x), "valid"
        if depth == 1:
            layer, kernel = self.layers.DepthwiseConv2D(side, **options), kernel.transpose(2, 3, 0, 1)
        else:
            layer, kernel = self.layers.Conv2D(filters, side, **options), kernel.transpose(2, 3, 1, 0)
        x = layer(x)
        layer.set_weights([kernel] if bias is None else [kernel, bias])
        return x
