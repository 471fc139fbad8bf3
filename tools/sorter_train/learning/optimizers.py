"""What `optimizer` names: from gradients and a learning rate to a change in the weights."""

from collections.abc import Callable
from typing import Any

from sorter_train.framework import keras, tf
from sorter_train.recipes import Recipe

Update = Callable[[list[Any], Any], None]

MUON_MOMENTUM = 0.9  # Keras's own 0.95 is meant for far longer runs


def updater(variables: list[Any], recipe: Recipe) -> Update:
    decay = recipe.weight_decay or None
    if recipe.optimizer == "muon":
        return _muon(variables, decay)
    return _update(keras.optimizers.get({"class_name": recipe.optimizer, "config": {"weight_decay": decay}}), variables)


def _update(optimizer: Any, variables: list[Any]) -> Update:
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    optimizer.build(variables)

    def update(gradients: list[Any], rate: Any) -> None:
        optimizer.learning_rate.assign(rate)
        optimizer.apply(gradients, variables)

    return update


def _muon(variables: list[Any], decay: float | None) -> Update:
    """Muon for the convolutions and Adam for the rest. Keras's takes only matrices, so it works on flattened twins."""
    twins = [
        keras.Variable(tf.reshape(own, (-1, own.shape[-1])), name="filters") if _has_filters(own) else own
        for own in variables
    ]
    options = {"weight_decay": decay, "adam_weight_decay": decay, "momentum": MUON_MOMENTUM}
    update_twins = _update(keras.optimizers.Muon(**options, exclude_layers=["dense"]), twins)

    def update(gradients: list[Any], rate: Any) -> None:
        update_twins([tf.reshape(one, twin.shape) for one, twin in zip(gradients, twins, strict=True)], rate)
        for own, twin in zip(variables, twins, strict=True):
            if twin is not own:
                own.assign(tf.reshape(twin, own.shape))

    return update


def _has_filters(variable: Any) -> bool:
    """A depthwise kernel has just one for each channel."""
    return len(variable.shape) == 4 and variable.shape[-1] > 1
