"""A model is one `.tflite` file, with a zip appended that says how to use it."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sorter.config.schema import Name
from sorter.errors import InputError
from sorter.files import read_bytes
from sorter.inference.likeness import Likeness

FORMAT = 1
CARD_NAME = "sorter.json"
MOST_MODEL_BYTES = 512 * 1024 * 1024
MOST_CARD_BYTES = 16 * 1024 * 1024

Positive = Annotated[float, Field(gt=0)]


class ModelCard(BaseModel):
    """The network takes RGB from 0 to 255 and gives one logit for each label."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: int = FORMAT
    labels: list[Name] = Field(min_length=2)
    window_mm: Positive | None = None  # the width of belt that the input spans; None if taught from photographs
    temperature: Positive = 1.0  # divides the logits, to make confidence mean what it says
    offsets: list[float] | None = None  # then added to them, so that no label is favoured for having been common
    accept_from: Annotated[float, Field(gt=0, le=1)] | None = None
    likeness: list[Likeness | None] | None = None  # for each label; a label with none stands for strangers
    provenance: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_of_each_for_each_label(self) -> Self:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("a label is repeated")
        if any(values is not None and len(values) != len(self.labels) for values in (self.offsets, self.likeness)):
            raise ValueError("offsets and likeness need one entry for each label")
        return self


@dataclass(frozen=True)
class ModelFile:
    name: str
    content: bytes
    card: ModelCard


def packed(network: bytes, card: ModelCard) -> bytes:
    file = io.BytesIO(network)
    with zipfile.ZipFile(file, "a") as archive:
        # A bare ZipInfo has a fixed date, so the same training gives the same bytes.
        archive.writestr(zipfile.ZipInfo(CARD_NAME), card.model_dump_json(indent=1))
    return file.getvalue()


def read_model(path: Path) -> ModelFile:
    return unpacked(str(path), read_bytes(path, "model", MOST_MODEL_BYTES))


def unpacked(name: str, content: bytes) -> ModelFile:
    if content[4:8] != b"TFL3":
        raise InputError(f"The model {name} is {'not a .tflite file' if content else 'empty'}.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(CARD_NAME) as file:
            card = ModelCard.model_validate_json(file.read(MOST_CARD_BYTES))
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(
            f"The model {name} has no labels inside: it is cut off, or was not made by `sorter-train fit`."
        ) from error
    except ValidationError as error:
        detail = error.errors()[0]
        where = ".".join(map(str, (CARD_NAME, *detail["loc"])))
        raise InputError(f"The model {name} has a damaged description: {where}: {detail['msg']}.") from error
    if card.format > FORMAT:
        raise InputError(f"The model {name} has format {card.format}; this sorter reads up to {FORMAT}. Update sorter.")
    return ModelFile(name, content, card)
