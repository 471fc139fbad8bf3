"""From folders of pictures to a checked model file: split, train, export, calibrate."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version

from sorter.errors import InputError
from sorter.inference.classifier import Classifier
from sorter.inference.model_file import ModelCard, ModelFile
from sorter_train.data.dataset import DataSet, Example
from sorter_train.data.splitting import Split, packed_fingerprints, split
from sorter_train.learning.calibration import calibrated, seemingly_mislabelled
from sorter_train.learning.feeding import Feed
from sorter_train.learning.physics import Line, fitted_line
from sorter_train.learning.strangers import likenesses
from sorter_train.networks.architectures import builder
from sorter_train.recipes import Recipe
from sorter_train.scoring.judging import Judged, judged
from sorter_train.scoring.threshold import Goal, recommended, routings


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    seed: int = 0
    goal: Goal = field(default_factory=Goal)
    good: list[str] = field(default_factory=list)
    test_share: float = 0.0
    teacher: ModelFile | None = None
    order: list[str] = field(default_factory=list)  # of ripeness, for the physics loss


@dataclass(frozen=True)
class Fitted:
    model: ModelFile
    split: Split
    validation: Judged  # without the examples whose labels seem wrong
    test: Judged | None
    routings: list[list[int]]
    goal_met: bool
    interrupted: bool
    export_refusals: list[str]
    line: Line | None


def fit(data: DataSet, plan: Plan) -> Fitted:
    parts = split(data.examples, plan.seed, plan.test_share)
    labels = list(data.counts)
    if len(labels) == 1:
        if not (plan.good or data.is_one_sound_kind):
            raise InputError(data.one_label_advice)
        plan = replace(plan, good=plan.good or labels)
        labels = [*labels, f"not_{labels[0]}"]
        parts = Split(_with_spoiled(parts.training, labels[1]), _with_spoiled(parts.validation, labels[1]), parts.test)
    return fit_split(data, labels, parts, plan)


def feed_for(data: DataSet, labels: list[str], parts: Split, plan: Plan) -> Feed:
    if plan.teacher and plan.teacher.card.labels != labels:
        raise InputError(f"The teacher's labels are {plan.teacher.card.labels}, but the data's are {labels}.")
    feed = Feed(data.store, labels, plan.recipe, data.window_mm, Classifier(plan.teacher) if plan.teacher else None)
    if plan.recipe.physics_weight is None:
        return feed
    return replace(feed, line=fitted_line(feed.indices(parts.training), feed.truth(parts.training), labels, plan.order))


def fit_split(data: DataSet, labels: list[str], parts: Split, plan: Plan) -> Fitted:
    recipe, routes = plan.recipe, routings(labels, plan.good)
    feed, build = feed_for(data, labels, parts, plan), builder(recipe, len(labels))

    from sorter_train.learning.exporting import export
    from sorter_train.learning.training import train

    with _noting_interruption() as interruption:
        trained = train(build, feed, parts, plan.seed, interruption.is_set)
        exported = export(trained.network, feed, parts, plan.seed)

    truth = feed.truth(parts.validation)
    is_trusted = ~seemingly_mislabelled(exported.logits, truth)
    calibration = calibrated(exported.logits[is_trusted], truth[is_trusted], recipe.offsets)
    card = ModelCard(
        labels=labels,
        window_mm=feed.window_mm,
        temperature=calibration.temperature,
        offsets=calibration.offsets,
        likeness=likenesses(parts.training, labels),
    )
    trusted = [example for example, keep in zip(parts.validation, is_trusted, strict=True) if keep]
    validation = judged(ModelFile.of(exported.flatbuffer, card), trusted, truth[is_trusted])
    accept_from, goal_met = recommended([validation.tradeoff(good) for good in routes], plan.goal)

    provenance = {
        "made_by": f"sorter-train {version('sorter')}",
        "arch": recipe.arch,
        "recipe": recipe.model_dump(exclude={"weights"}),
        "precision": exported.precision,
        "epochs": trained.kept_epoch,
        "seed": plan.seed,
        "pictures": data.counts,
        "good": plan.good,
        "goal": str(plan.goal),
        "validation_accuracy": round(float((calibration.applied(exported.logits).argmax(axis=1) == truth).mean()), 4),
        "float_accuracy": round(exported.float_accuracy, 4),
        "exported_accuracy": round(float((exported.logits.argmax(axis=1) == truth).mean()), 4),
        "history": [{key: round(value, 7) for key, value in asdict(epoch).items()} for epoch in trained.history],
        "trained_on": packed_fingerprints(parts.training),
        "validated_on": packed_fingerprints(parts.validation),
    }
    model = ModelFile.of(
        exported.flatbuffer, card.model_copy(update={"accept_from": accept_from, "provenance": provenance})
    )
    test = judged(model, parts.test, feed.truth(parts.test)) if parts.test else None
    validation = replace(validation, model=model, accept_from=accept_from)
    return Fitted(model, parts, validation, test, routes, goal_met, trained.interrupted, exported.refusals, feed.line)


def _with_spoiled(examples: list[Example], label: str) -> list[Example]:
    return examples + [replace(example, label=label, made_up=True) for example in examples]


@contextmanager
def _noting_interruption() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM ends training in good order; a second acts as usual."""
    interruption = threading.Event()

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def note(*_: object) -> None:
        interruption.set()
        restore()

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield interruption
    finally:
        restore()
