"""JSON annotation files, checked against the fields that a format needs."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from sorter.config.loading import key_name
from sorter.errors import InputError
from sorter.files import read_text

MOST_BYTES = 256 * 1024 * 1024


class Document(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, content: Any, file: Path, format_name: str) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            detail = error.errors()[0]
            raise InputError(
                f"{file} is not valid {format_name}: {key_name(detail['loc'])}: {detail['msg']}."
            ) from error


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file, "annotation", MOST_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: this is not valid JSON: {error.msg}.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file} is nested too deeply, or has too long a number, to be an annotation.") from error
