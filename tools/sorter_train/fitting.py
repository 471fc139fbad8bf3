"""`sorter-train fit`: from folders of pictures to a checked model file."""

import os
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from sorter.cli.terminal import progress_bar, results
from sorter.errors import InputError, suggestion
from sorter.files import check_outputs, write_whole
from sorter.inference.classifier import Classifier
from sorter.inference.model_file import ModelCard, packed, unpacked
from sorter.vision.crop import network_input
from sorter_train.augmentation import varied
from sorter_train.dataset import read_class_folders
from sorter_train.networks import ARCHITECTURES

QUANTIZATION_PICTURES = 200


def fit_and_report(folder: Path, out: Path, arch: str, epochs: int | None, seed: int) -> None:
    if arch not in ARCHITECTURES:
        raise InputError(f"There is no network '{arch}'. {suggestion(arch, ARCHITECTURES)}")
    if not find_spec("tensorflow"):
        raise InputError("Training needs the train extra. In the project's folder, run: pip install '.[train]'")
    check_outputs([out], [])
    architecture = replace(ARCHITECTURES[arch], epochs=epochs or ARCHITECTURES[arch].epochs)
    data = read_class_folders(folder)
    training, validation = data.split(seed)
    to_input = partial(network_input, size=(architecture.side_px,) * 2, window_mm=data.window_mm)

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from sorter_train.exporting import fitted_temperature, int8_network, refuse_if_degraded
    from sorter_train.training import logits_of, train

    with progress_bar() as progress:
        task = progress.add_task("epochs", total=architecture.epochs)
        network = train(architecture, len(data.labels), training, to_input, seed, lambda: progress.advance(task))
    rng = np.random.default_rng(seed)
    sample = [training[index] for index in rng.permutation(len(training))[:QUANTIZATION_PICTURES]]
    flatbuffer = int8_network(network, [to_input(varied(example.cutout(), rng)) for example in sample])

    card = ModelCard(labels=data.labels, window_mm=data.window_mm, area_range_mm2=data.area_range_mm2)
    classifier = Classifier(unpacked(str(out), packed(flatbuffer, card)))
    truth = np.array([example.label for example in validation])
    logits = np.array([classifier.classify(example.cutout()).logits for example in validation])
    accuracy = float((logits.argmax(axis=1) == truth).mean())
    float_accuracy = float((logits_of(network, validation, to_input).argmax(axis=1) == truth).mean())
    refuse_if_degraded(float_accuracy, accuracy)

    provenance = {
        "made_by": f"sorter-train {version('sorter')}",
        "arch": arch,
        "epochs": architecture.epochs,
        "seed": seed,
        "pictures": len(data.examples),
        "validation_accuracy": round(accuracy, 4),
    }
    card = card.model_copy(update={"temperature": fitted_temperature(logits, truth), "provenance": provenance})
    write_whole(out, packed(flatbuffer, card))
    results().print(
        f"Wrote {out}: {', '.join(data.labels)}, from {len(training)} pictures.\n"
        f"On {len(validation)} held out: {accuracy:.1%} right as int8, {float_accuracy:.1%} as float.",
        soft_wrap=True,
    )
