"""One zip with the config and every model that it names, to carry to a new card or another machine."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from sorter.calibration.shelf import MOST_MODEL_BYTES, Shelf, checked
from sorter.config.checks import label_problems, of_product
from sorter.config.loading import MOST_BYTES, ConfigFile, load_config
from sorter.config.saving import config_from, save_config, settings_of
from sorter.config.schema import Config, Product
from sorter.errors import InputError
from sorter.home import Home
from sorter.supervision.drift import forget_baselines

CONFIG_NAME = "sorter.yaml"
MOST_BACKUP_BYTES = 256 * 1024 * 1024
_DETAILS = {"model": "model_details", "fallback_model": "fallback_details"}


def write_backup(home: Home, file: IO[bytes]) -> None:
    config = load_config(home.config).config
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.write(home.config, CONFIG_NAME)
        for folder, product, _, path in _models(config):
            if product is not None and not path.is_file():  # one broken product must not cost the rest their backup
                continue
            archive.write(path, f"{folder}/{path.name}")
            if (labels := path.with_name("labels.txt")).is_file():
                archive.write(labels, f"{folder}/{labels.name}")


def restore_backup(home: Home, file: Path) -> None:
    """The config changes only once every model has been checked, and the old one is kept."""
    shelf = Shelf(home)
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BACKUP_BYTES:
                raise InputError(f"This backup unpacks to more than the limit of {MOST_BACKUP_BYTES >> 20} MiB.")
            text = _member(archive, CONFIG_NAME, MOST_BYTES)
            saved = load_config(home.config, text)
            settings = settings_of(saved.config, home.config)
            for folder, name, key, path in _models(saved.config):
                if name is not None and f"{folder}/{path.name}" not in archive.namelist():
                    continue
                has_labels = f"{folder}/labels.txt" in archive.namelist()
                labels = _member(archive, f"{folder}/labels.txt", MOST_BYTES) if has_labels else b""
                content = _member(archive, f"{folder}/{path.name}", MOST_MODEL_BYTES)
                kept = shelf.add(path.name, content, labels, getattr(saved.config.for_product(name), _DETAILS[key]))
                (settings if name is None else settings["products"][name])[key] = str(shelf.path(kept))
    except (zipfile.BadZipFile, KeyError, zlib.error, EOFError, RuntimeError) as error:
        raise InputError("This is not a whole backup from a sorter's page. Nothing was changed.") from error
    config = config_from(settings, home.config)
    if config.model:  # the others are checked when they are chosen
        check_product(ConfigFile(saved.path, config, saved.lines), None)
    save_config(home.config, config, home / "backups", based_on=text)
    forget_baselines(home)
    if home.state().product not in (None, *config.products):
        home.change(product=None)


def check_product(file: ConfigFile, name: str | None) -> None:
    """Whether its models run and its routes fit them, found out without disturbing a run."""
    product: Product = file.config.for_product(name)
    if product.model is None:
        raise InputError("No model has been chosen for this product.")
    models = [(path, getattr(product, details)) for key, details in _DETAILS.items() if (path := getattr(product, key))]
    labels = [label for path, details in models for label in checked(path, details).labels]
    file.refuse(of_product(name, label_problems(product, labels)))


def _models(config: Config) -> Iterator[tuple[str, str | None, str, Path]]:
    """Each one's folder in the zip, product, key and path."""
    for number, name in enumerate([None, *config.products]):
        for key in _DETAILS:
            if path := getattr(config.for_product(name), key):
                yield f"models/{number}-{key}", name, key, path


def _member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    if archive.getinfo(name).file_size > most_bytes:
        raise InputError(f"{name} in this backup is larger than the limit of {most_bytes // 1024:,} KiB.")
    return archive.read(name)
