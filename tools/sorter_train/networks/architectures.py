"""What `--arch` names: a network's body, and the settings in which it departs from the defaults."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sorter_train.networks import backbones
from sorter_train.networks.pretrained import Backbone
from sorter_train.networks.small import Body, compact, network_of, stacked
from sorter_train.networks.yolo_classifiers import CLASSIFIERS, yolo_backbone
from sorter_train.recipes import Recipe


@dataclass(frozen=True)
class Architecture:
    body: Body | Backbone
    settings: dict[str, Any]


_PAJURO = {
    "side_px": 140,
    "feature_dropout": 0,
    "dense_layers": 1,
    "dense_dropout": 0.3,
    "epochs": 30,
    "batch": 16,
    "learning_rate": 0.001,
    "schedule": "constant",
    "weight_decay": 0,
    "balance": "none",
    "wrong_label_share": 0,
}
_STACKED = {"side_px": 128, "feature_dropout": 0, "dense_layers": 1, "dense_dropout": 0.4, "learning_rate": 0.001}
_TRANSFER = {
    "side_px": 128,
    "feature_dropout": 0.2,
    "learning_rate": 0.001,
    "pictures_shown": 16_000,
    "least_epochs": 5,
    "most_epochs": 30,
}
_MOBILE = {"activation": "relu6"}
_EFFICIENT = {"activation": "silu", "epsilon": 1e-3, "pads_both_sides": False}
_INCEPTION = {"epsilon": 1e-3, "mean": (0.5,) * 3, "spread": (0.5,) * 3, "least_side_px": 75}


def _pretrained(
    name: str, graph: Any, convolutions: int, frozen: int, traits: dict[str, Any], **settings: Any
) -> Architecture:
    """The layers down to an eighth of the picture's side stay frozen: edges and textures carry over, and cost most."""
    return Architecture(
        Backbone(f"timm/{name}", graph, convolutions, **traits), _TRANSFER | {"frozen_layers": frozen} | settings
    )


ARCHITECTURES = {
    "compact": Architecture(compact, {"optimizer": "muon", "learning_rate": 0.012}),
    "pajuro": Architecture(stacked(4, 8), _PAJURO),
    "cnn-8-16-32": Architecture(stacked(8, 16, 32, averaged=True), _STACKED | {"dense_units": 32, "dense_l2": 0.01}),
    "three-layer": Architecture(stacked(32, 64, 128), _STACKED),
    "mobilenetv2": _pretrained("mobilenetv2_100.ra_in1k", backbones.mobile, 52, 18, _MOBILE),
    "mobilenetv2-short": _pretrained(
        "mobilenetv2_100.ra_in1k", backbones.short_mobile, 52, 18, _MOBILE, pictures_shown=28_000
    ),
    "efficientnetv2-b0": _pretrained("tf_efficientnetv2_b0.in1k", backbones.mobile, 91, 10, _EFFICIENT),
    "efficientnetv2-b1": _pretrained("tf_efficientnetv2_b1.in1k", backbones.mobile, 111, 15, _EFFICIENT),
    "efficientnet-b4": _pretrained("tf_efficientnet_b4.aa_in1k", backbones.mobile, 160, 49, _EFFICIENT),
    "densenet121": _pretrained("densenet121.tv_in1k", backbones.densenet, 120, 39, {}),
    "inceptionv3": _pretrained("inception_v3.tv_in1k", backbones.inception_v3, 94, 26, _INCEPTION),
    "inceptionresnetv2": _pretrained("inception_resnet_v2.tf_in1k", backbones.inception_resnet, 244, 82, _INCEPTION),
    "resnet50": _pretrained("resnet50.a1_in1k", backbones.resnet, 53, 24, {}),
    "vgg16": _pretrained("vgg16.tv_in1k", backbones.vgg, 13, 10, {}),
    "vgg19": _pretrained("vgg19.tv_in1k", backbones.vgg, 16, 12, {}),
    # No layer is frozen, since these may have to start untrained.
    **{arch: Architecture(yolo_backbone(arch), _TRANSFER) for arch in CLASSIFIERS},
}


def builder(recipe: Recipe, labels: int) -> Callable[[], Any]:
    """Reads any weights now, so that a wrong file is refused before TensorFlow loads."""
    body = ARCHITECTURES[recipe.arch].body
    if isinstance(body, Backbone):
        return partial(network_of, body.body(body.load(recipe.weights), recipe.frozen_layers), recipe, labels, True)
    return partial(network_of, body, recipe, labels)
