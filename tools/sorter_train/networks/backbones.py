"""How each family of backbones joins its layers, by the names that timm gives their weights."""

import re
from collections.abc import Iterator
from itertools import count, takewhile
from typing import Any

from sorter_train.networks.pretrained import Builder

_MOBILE_STRIDES = (1, 2, 2, 2, 1, 2, 1)  # of each stage
_SHORT_STAGES = 5  # down to a sixteenth of the picture's side
_MOBILE_BLOCKS = (("conv",), ("conv_exp", "conv_pwl"), ("conv_pw", "conv_dw", "conv_pwl"), ("conv_dw", "conv_pw"))
_INCEPTION_BRANCHES = ("1x1", "5x5", "7x7", "7x7dbl", "3x3", "3x3dbl", "7x7x3")  # in the order they are joined


def mobile(make: Builder, x: Any) -> Any:
    """MobileNetV2 and the EfficientNets."""
    return make.unit(_mobile_stages(make, x, len(_MOBILE_STRIDES)), "conv_head", "bn2")


def short_mobile(make: Builder, x: Any) -> Any:
    """Without the last stages, which know ImageNet's objects. A defect is a matter of texture and outline."""
    name = f"blocks.{_SHORT_STAGES}.0"
    return make.unit(_mobile_stages(make, x, _SHORT_STAGES), f"{name}.conv_pw", f"{name}.bn1")


def resnet(make: Builder, x: Any) -> Any:
    x = _stem(make, x, "conv1", "bn1")
    for stage in range(1, 5):
        for index, name in enumerate(_numbered(make, f"layer{stage}.", ".conv1")):
            stride, skip = 2 if stage > 1 and not index else 1, x
            if not index:
                skip = make.unit(x, f"{name}.downsample.0", f"{name}.downsample.1", stride, active=False)
            for part in (1, 2, 3):
                x = make.unit(x, f"{name}.conv{part}", f"{name}.bn{part}", stride if part == 2 else 1, part < 3)
            x = make.activated(make.layers.Add()([skip, x]))
    return x


def densenet(make: Builder, x: Any) -> Any:
    x = _stem(make, x, "features.conv0", "features.norm0")
    for stage in range(1, 5):
        for name in _numbered(make, f"features.denseblock{stage}.denselayer", ".conv1", first=1):
            new = make.unit(make.activated(make.normalised(x, f"{name}.norm1")), f"{name}.conv1", f"{name}.norm2")
            x = make.layers.Concatenate()([x, make.unit(new, f"{name}.conv2", None, active=False)])
        if stage < 4:
            x = make.activated(make.normalised(x, f"features.transition{stage}.norm"))
            x = make.layers.AveragePooling2D(2)(make.unit(x, f"features.transition{stage}.conv", None, active=False))
    return make.activated(make.normalised(x, "features.norm5"))


def vgg(make: Builder, x: Any) -> Any:
    number = 0  # activations and poolings are numbered too
    while make.has(f"features.{number}"):
        x, number = make.unit(x, f"features.{number}", None), number + 2
        if not make.has(f"features.{number}"):
            x, number = make.layers.MaxPooling2D()(x), number + 1
    return x


def inception_v3(make: Builder, x: Any) -> Any:
    x = _inception_stem(make, x, ["Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3", "Conv2d_3b_1x1", "Conv2d_4a_3x3"])
    for name in sorted({key.split(".")[0] for key in make.weights if key.startswith("Mixed_")}):
        halves, branches = not make.has(f"{name}.branch_pool.conv"), []
        for kind in _INCEPTION_BRANCHES:
            if chain := _units(make, rf"{name}\.branch{kind}(_\d)?"):
                trunk = _chained(make, x, chain, halves)
                forks = _units(make, rf"{name}\.branch{kind}_\d[ab]")
                branches += [_chained(make, trunk, [fork]) for fork in forks] or [trunk]
        if halves:
            pooled = make.layers.MaxPooling2D(3, 2)(x)
        else:
            averaged = make.layers.AveragePooling2D(3, 1)(make.layers.ZeroPadding2D(1)(x))
            pooled = _chained(make, averaged, [f"{name}.branch_pool"])
        x = make.layers.Concatenate()([*branches, pooled])
    return x


def inception_resnet(make: Builder, x: Any) -> Any:
    layers = make.layers

    def branches(x: Any, name: str, halves: bool = False) -> list[Any]:
        chains = (_units(make, rf"{name}\.branch{number}(\.\d)?") for number in range(3))
        return [_chained(make, x, chain, halves) for chain in chains if chain]

    def residual(x: Any, name: str, scale: float) -> Any:
        change = make.unit(layers.Concatenate()(branches(x, name)), f"{name}.conv2d", None, active=False)
        return layers.Add()([x, layers.Rescaling(scale)(change)])

    x = _inception_stem(make, x, [f"conv2d_{part}" for part in ("1a", "2a", "2b", "3b", "4a")])
    averaged = layers.AveragePooling2D(3, 1, "same")(x)
    x = layers.Concatenate()([*branches(x, "mixed_5b"), _chained(make, averaged, ["mixed_5b.branch3.1"])])
    for stage, scale, halving in (("repeat", 0.17, "mixed_6a"), ("repeat_1", 0.1, "mixed_7a"), ("repeat_2", 0.2, "")):
        for name in _numbered(make, f"{stage}.", ".conv2d"):
            x = make.activated(residual(x, name, scale))
        if halving:
            x = layers.Concatenate()([*branches(x, halving, halves=True), layers.MaxPooling2D(3, 2)(x)])
    return _chained(make, residual(x, "block8", 1), ["conv2d_7b"])


def _numbered(make: Builder, prefix: str, part: str, first: int = 0) -> Iterator[str]:
    return takewhile(lambda name: make.has(name + part), (f"{prefix}{number}" for number in count(first)))


def _mobile_stages(make: Builder, x: Any, stages: int) -> Any:
    x = make.unit(x, "conv_stem", "bn1", 2)
    for stage, stride in enumerate(_MOBILE_STRIDES[:stages]):
        for index, name in enumerate(_numbered(make, f"blocks.{stage}.", ".bn1")):
            x = _mobile_block(make, x, name, 1 if index else stride)
    return x


def _mobile_block(make: Builder, entering: Any, name: str, stride: int) -> Any:
    parts = next(block for block in _MOBILE_BLOCKS if all(make.has(f"{name}.{part}") for part in block))
    x = entering
    for number, part in enumerate(parts, 1):
        is_spatial = make.weights[f"{name}.{part}.weight"].shape[-1] > 1
        projects = number == len(parts) > 1
        x = make.unit(x, f"{name}.{part}", f"{name}.bn{number}", stride if is_spatial else 1, not projects)
        if part == "conv_dw" and make.has(f"{name}.se.conv_reduce"):
            gate = make.unit(make.layers.GlobalAveragePooling2D(keepdims=True)(x), f"{name}.se.conv_reduce", None)
            gate = make.unit(gate, f"{name}.se.conv_expand", None, active=False)
            x = make.layers.Multiply()([x, make.layers.Activation("sigmoid")(gate)])
    return make.layers.Add()([entering, x]) if x.shape == entering.shape else x


def _stem(make: Builder, x: Any, name: str, norm: str) -> Any:
    return make.layers.MaxPooling2D(3, 2)(make.layers.ZeroPadding2D(1)(make.unit(x, name, norm, 2)))


def _inception_stem(make: Builder, x: Any, names: list[str]) -> Any:
    for index, name in enumerate(names):
        x = make.unit(x, f"{name}.conv", f"{name}.bn", 1 if index else 2, pad=index == 2)
        x = make.layers.MaxPooling2D(3, 2)(x) if index in (2, 4) else x
    return x


def _units(make: Builder, pattern: str) -> list[str]:
    names = (key.removesuffix(".conv.weight") for key in make.weights if key.endswith(".conv.weight"))
    return sorted(name for name in names if re.fullmatch(pattern, name))


def _chained(make: Builder, x: Any, names: list[str], halves: bool = False) -> Any:
    for name in names:
        is_strided = halves and name == names[-1]
        x = make.unit(x, f"{name}.conv", f"{name}.bn", 2 if is_strided else 1, pad=not is_strided)
    return x
