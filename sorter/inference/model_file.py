"""A model is one `.tflite` file, with a zip appended that says how to use it."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sorter.config.schema import InputRange, ModelDetails, Name, Output
from sorter.errors import InputError
from sorter.files import read_bytes
from sorter.inference.foreign import foreign_card
from sorter.inference.likeness import Likeness

FORMAT = 1
CARD_NAME = "sorter.json"
MOST_MODEL_BYTES = 512 * 1024 * 1024
MOST_CARD_BYTES = 16 * 1024 * 1024

Positive = Annotated[float, Field(gt=0)]


class ModelCard(BaseModel):
    """How to use a network, which takes one RGB picture."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: int = FORMAT
    labels: list[Name] = Field(min_length=1)
    input_range: InputRange = "0..255"
    output: Output = "logits"
    framing: Literal["pad", "crop", "stretch"] = "pad"  # how a photograph is made to fit the input
    window_mm: Positive | None = None  # the width of belt that the input spans; None if taught from photographs
    temperature: Positive = 1.0  # divides the logits, to make confidence mean what it says
    offsets: list[float] | None = None  # then added to them, so that no label is favoured for having been common
    accept_from: Annotated[float, Field(gt=0, le=1)] | None = None
    likeness: list[Likeness | None] | None = None  # for each label; a label with none stands for strangers
    provenance: dict[str, Any] = {}

    @property
    def is_detector(self) -> bool:
        return self.output not in ("logits", "probabilities")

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

    @classmethod
    def of(cls, network: bytes, card: ModelCard) -> "ModelFile":
        """A new one, read back as the appliance would read it."""
        return unpacked("being made", packed(network, card))


def packed(network: bytes, card: ModelCard) -> bytes:
    file = io.BytesIO(network)
    with zipfile.ZipFile(file, "a") as archive:
        # A bare ZipInfo has a fixed date, so the same training gives the same bytes.
        archive.writestr(zipfile.ZipInfo(CARD_NAME), card.model_dump_json(indent=1))
    return file.getvalue()


def read_model(path: Path, details: ModelDetails | None = None) -> ModelFile:
    return unpacked(str(path), read_bytes(path, "model", MOST_MODEL_BYTES), details)


def unpacked(name: str, content: bytes, details: ModelDetails | None = None) -> ModelFile:
    """`details` count only for a model from elsewhere."""
    if content[4:8] != b"TFL3":
        raise InputError(f"The model {name} is {'not a .tflite file' if content else 'empty'}.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else None
        if archive and CARD_NAME in archive.namelist():
            card = ModelCard.model_validate_json(archive.open(CARD_NAME).read(MOST_CARD_BYTES))
        elif CARD_NAME.encode() in content[-MOST_CARD_BYTES:]:
            raise zipfile.BadZipFile
        else:
            fields = foreign_card(Path(name), content, archive, details or ModelDetails.model_validate({}))
            card = ModelCard.model_validate(fields)
    except zipfile.BadZipFile as error:
        raise InputError(f"The model {name} is cut off or damaged: its description cannot be read.") from error
    except ValidationError as error:
        detail = error.errors()[0]
        where = ".".join(map(str, detail["loc"])) or "labels"
        raise InputError(f"The model {name} has a damaged description: {where}: {detail['msg']}.") from error
    if card.format > FORMAT:
        raise InputError(f"The model {name} has format {card.format}; this sorter reads up to {FORMAT}. Update sorter.")
    return ModelFile(name, content, card)
