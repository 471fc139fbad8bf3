"""A model with no training: a YAML file that gives each label's range of average colour."""

import colorsys
from pathlib import Path
from typing import Annotated, Self

import cv2
from pydantic import Field, model_validator

from sorter.config.loading import load_settings
from sorter.config.schema import Name, Section
from sorter.inference.classifier import Scores
from sorter.inference.likeness import subject
from sorter.inference.model_file import ModelCard
from sorter.vision.crop import Cutout

RULED_OUT = -50.0  # as a logit

Share = Annotated[float, Field(ge=0, le=1)]


class Ranges(Section):
    hue: tuple[Share, Share] = (0, 1)  # may run through red, as [0.95, 0.05]
    saturation: tuple[Share, Share] = (0, 1)
    value: tuple[Share, Share] = (0, 1)

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.saturation[0] > self.saturation[1] or self.value[0] > self.value[1]:
            raise ValueError("give the lower end of each range first")
        return self


class Tolerance(Section):
    hue: Share = 0
    saturation: Share = 0
    value: Share = 0


class Rule(Section):
    colours: dict[Name, Ranges] = Field(min_length=1)
    tolerance: Tolerance = Tolerance()


class ColourRule:
    """An item in one label's ranges is certain. In two it is unsure, and in none unknown."""

    def __init__(self, path: Path) -> None:
        self.rule = load_settings(path, Rule, "colour rule")[0]
        self.card = ModelCard(labels=list(self.rule.colours))

    def time_s(self) -> float:
        return 0.0

    def classify(self, cutout: Cutout) -> Scores:
        blue, green, red = cv2.mean(*subject(cutout))[:3]
        colour = colorsys.rgb_to_hsv(red / 255, green / 255, blue / 255)
        fits = [self._fits(ranges, *colour) for ranges in self.rule.colours.values()]
        return Scores([0.0 if fit else RULED_OUT for fit in fits], any(fits))

    def _fits(self, ranges: Ranges, hue: float, saturation: float, value: float) -> bool:
        slack, (first, last) = self.rule.tolerance, ranges.hue
        return (
            (hue - first + slack.hue) % 1 <= last - first + (last < first) + 2 * slack.hue
            and ranges.saturation[0] - slack.saturation <= saturation <= ranges.saturation[1] + slack.saturation
            and ranges.value[0] - slack.value <= value <= ranges.value[1] + slack.value
        )
