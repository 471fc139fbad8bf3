"""Whether each kind that a model was taught would stand out from a lane's belt. What is not seen is not guarded."""

import colorsys
import math

import numpy as np

from sorter.inference.colour_rule import ColourRule, Ranges
from sorter.inference.likeness import Likeness
from sorter.sorting.judge import Model
from sorter.vision.background import STANDS_OUT, Background
from sorter.vision.colour import PEDESTAL, STEPS_PER_LOG_UNIT, shade_and_tint

SAFE_CONTRAST = 1.2 * STANDS_OUT  # of a kind's average colour; single items fall on both sides of that
HIDING_SHARE = 0.3  # of the region
WIDEST_RANGE = 0.4  # of value: a colour rule that is any wider does not say what its kind looks like

Colour = list[float]  # in `shade_and_tint`


def taught_colours(model: Model) -> dict[str, Colour]:
    """Of the kinds whose colour on a belt is known. Photographs were taken in other light."""
    if isinstance(model, ColourRule):
        ranges = model.rule.colours.items()
        return {label: _middle(each) for label, each in ranges if each.value[1] - each.value[0] <= WIDEST_RANGE}
    card = model.card
    likenesses = zip(card.labels, card.likeness or (), strict=False)
    return {label: _centre(likeness) for label, likeness in likenesses if likeness and likeness.area_range_mm2}


def is_unseen(colour: Colour, background: Background) -> bool:
    return bool((background.contrast_of(np.array(colour)) < SAFE_CONTRAST).mean() > HIDING_SHARE)


def unseen_kinds(colours: dict[str, Colour], background: Background) -> list[str]:
    return [label for label, colour in colours.items() if is_unseen(colour, background)]


def _centre(likeness: Likeness) -> Colour:
    shade, red, green, _ = likeness.centre
    return (STEPS_PER_LOG_UNIT * np.array([shade - math.log(PEDESTAL), red, green]) + (0, 128, 128)).tolist()


def _middle(ranges: Ranges) -> Colour:
    first, last = ranges.hue
    rgb = colorsys.hsv_to_rgb(
        (first + last + (last < first)) / 2 % 1, sum(ranges.saturation) / 2, sum(ranges.value) / 2
    )
    return shade_and_tint((255 * np.array([[rgb[::-1]]])).astype(np.uint8))[0, 0].tolist()
