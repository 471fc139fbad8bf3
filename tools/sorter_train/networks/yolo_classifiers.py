"""YOLO classifiers as backbones for `fit`. Ultralytics gives the weights, whose names and shapes give the layers."""

from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from sorter_train.networks.pretrained import Backbone, Builder, Weights
from sorter_train.yolo_library import starting_network

CLASSIFIERS = ("yolov8n", "yolo11n", "yolo26n")
HEAD_DEPTH, KEY_DEPTH = 64, 32  # of each head of attention


class YoloBackbone(Backbone):
    def load(self, file: Path | None) -> Weights:
        network = starting_network(self.repository, self.repository, file, "classify")[0]
        return {name: tensor.float().numpy() for name, tensor in network.model.model.state_dict().items()}


def yolo_backbone(arch: str) -> YoloBackbone:
    return YoloBackbone(f"{arch}-cls", _graph, 0, "silu", mean=(0, 0, 0), spread=(1, 1, 1))


def _graph(builder: Builder, x: Any) -> Any:
    for stage in map(str, count()):
        if builder.has(f"{stage}.linear"):
            break
        x = _unit(builder, x, stage, stride=2) if builder.has(f"{stage}.conv") else _stage(builder, x, stage)
    return _unit(builder, x, f"{stage}.conv")


def _stage(builder: Builder, x: Any, name: str) -> Any:
    """Half of the channels pass by. The outcome of every block is kept too, unless the blocks attend."""
    from sorter_train.framework import keras

    branches = list(keras.ops.split(_unit(builder, x, f"{name}.cv1"), 2, axis=-1))
    for block in _blocks(builder, name):
        if builder.has(f"{block}.attn.qkv.conv"):
            branches[-1] = _attending_block(builder, branches[-1], block)
        else:
            branches.append(_block(builder, branches[-1], block))
    return _unit(builder, builder.layers.Concatenate()(branches), f"{name}.cv2")


def _block(builder: Builder, x: Any, name: str) -> Any:
    worked = _unit(builder, x, f"{name}.cv1")
    if not builder.has(f"{name}.cv3.conv"):
        return x + _unit(builder, worked, f"{name}.cv2")
    for inner in _blocks(builder, name):
        worked = _block(builder, worked, inner)
    return _unit(builder, builder.layers.Concatenate()([worked, _unit(builder, x, f"{name}.cv2")]), f"{name}.cv3")


def _attending_block(builder: Builder, x: Any, name: str) -> Any:
    from sorter_train.framework import keras

    ops, (_, height, width, depth) = keras.ops, x.shape
    packed = _unit(builder, x, f"{name}.attn.qkv", active=False)
    by_head = ops.reshape(packed, (-1, height * width, depth // HEAD_DEPTH, 2 * KEY_DEPTH + HEAD_DEPTH))
    queries, keys, values = ops.split(ops.transpose(by_head, (0, 2, 1, 3)), [KEY_DEPTH, 2 * KEY_DEPTH], axis=-1)
    shares = ops.softmax(ops.matmul(queries * KEY_DEPTH**-0.5, ops.transpose(keys, (0, 1, 3, 2))))
    mixed, own = (
        ops.reshape(ops.transpose(heads, (0, 2, 1, 3)), (-1, height, width, depth))
        for heads in (ops.matmul(shares, values), values)
    )
    placed = mixed + _unit(builder, own, f"{name}.attn.pe", active=False)
    x = x + _unit(builder, placed, f"{name}.attn.proj", active=False)
    return x + _unit(builder, _unit(builder, x, f"{name}.ffn.0"), f"{name}.ffn.1", active=False)


def _blocks(builder: Builder, name: str) -> Iterator[str]:
    names = (f"{name}.m.{number}" for number in count())
    return takewhile(lambda block: any(key.startswith(f"{block}.") for key in builder.weights), names)


def _unit(builder: Builder, x: Any, name: str, stride: int = 1, active: bool = True) -> Any:
    return builder.unit(x, f"{name}.conv", f"{name}.bn", stride, active)
