"""A product of a config file, with its models loaded and checked against its routes."""

from dataclasses import dataclass
from pathlib import Path

from sorter.config.checks import label_problems, of_product
from sorter.config.loading import ConfigFile
from sorter.config.schema import Config
from sorter.errors import InputError
from sorter.sorting.judge import Judge


@dataclass(frozen=True)
class Choice:
    file: ConfigFile
    name: str | None  # None for the product at the top of the file
    config: Config
    judge: Judge

    @classmethod
    def load(cls, file: ConfigFile, name: str | None, model: Path | None = None) -> "Choice":
        """`model` stands in for the product's own."""
        config = file.config.for_product(name)
        if (path := model or config.model) is None:
            raise InputError(f"No model is given. Set 'model:' in {file.path}, or pass --model.")
        judge = Judge.from_file(path, config)
        file.refuse(of_product(name, label_problems(config, judge.labels)))
        return cls(file, name, config, judge)
