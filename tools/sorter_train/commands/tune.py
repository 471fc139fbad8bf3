"""`sorter-train tune`: a Bayesian search of a method's settings, kept in a database to resume and to share."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import optuna
import structlog
import yaml
from optuna.trial import TrialState
from sqlalchemy.exc import SQLAlchemyError

from sorter.cli.terminal import results
from sorter.errors import InputError, RunError
from sorter.files import check_outputs, write_whole
from sorter_train.commands.fit import data_for
from sorter_train.commands.repeating import labels_to_tell_apart
from sorter_train.data.dataset import DataSet
from sorter_train.data.splitting import Split, packed_fingerprints, split
from sorter_train.learning.calibration import balanced_loss, calibrated
from sorter_train.learning.fitting import Plan, feed_for
from sorter_train.methods import Method, Search, Settings, Span
from sorter_train.networks.architectures import builder

log = structlog.get_logger()

USUAL_SEARCH: Search = {
    "learning_rate": Span(low=0.0003, high=0.03, log=True),
    "weight_decay": Span(low=0.001, high=0.3, log=True),
    "feature_dropout": Span(low=0.0, high=0.5),
}
RANDOM_TRIALS = 5  # before there is anything to model


@dataclass(frozen=True)
class Tuning:
    method: Method
    flags: Settings
    trials: int
    storage: str | None
    study: str
    seed: int
    order: list[str]

    @property
    def search(self) -> Search:
        """A setting given as a flag is not searched."""
        return {key: span for key, span in (self.method.search or USUAL_SEARCH).items() if key not in self.flags}


def run_tune(folder: Path, out: Path, tuning: Tuning, group_by: str | None) -> None:
    if out.suffix != ".yaml":
        raise InputError(f"--out is a method file, whose name ends in .yaml; {out.name} does not.")
    check_outputs([out], [])
    with data_for(folder, _largest_side_px(tuning), group_by) as data:
        data.warn_of_unreadable()
        labels_to_tell_apart(data)
        parts = split(data.examples, tuning.seed)
        try:
            study = _study(tuning, tuning.storage or f"sqlite:///{out.with_suffix('.db')}", parts)
            while len(study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED))) < tuning.trials:
                study.optimize(lambda trial: _loss(trial, tuning, data, parts), n_trials=1)
            complete = study.get_trials(states=(TrialState.COMPLETE,))
        except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
            raise RunError(f"The search's database failed: {_cause(error)}. Run this again to resume.") from error
    if not complete:
        raise RunError("Every trial diverged. Search lower learning rates.")
    best = min(complete, key=lambda trial: trial.values)
    settings = tuning.method.recipe(tuning.flags | best.params).model_dump(mode="json", exclude_unset=True)
    write_whole(out, yaml.safe_dump({"settings": settings}).encode())
    found = ", ".join(
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in best.params.items()
    )
    results().print(
        f"The best of {len(complete)} trials has a validation loss of {best.value:.4f}: {found}.\n"
        f"Wrote {out}. Pass it to `sorter-train fit --method`.",
        soft_wrap=True,
    )


def _largest_side_px(tuning: Tuning) -> int:
    """Also refuses, before any trial, a search that strays outside what a setting may be."""
    ends = [
        {key: value}
        for key, span in tuning.search.items()
        for value in ((span.low, span.high) if isinstance(span, Span) else span)
    ]
    if not ends:
        raise InputError("Flags fix every setting that this method searches, so there is nothing to tune.")
    return max(tuning.method.recipe(tuning.flags | end).side_px for end in ends)


def _study(tuning: Tuning, url: str, parts: Split) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(storage=url, study_name=tuning.study, load_if_exists=True)
    except (SQLAlchemyError, ImportError, ValueError) as error:
        raise InputError(f"Cannot open --storage, a URL such as sqlite:///search.db: {_cause(error)}.") from error
    recipe = tuning.method.recipe(tuning.flags).model_dump(exclude={"weights"})
    pictures = [packed_fingerprints(part) for part in (parts.training, parts.validation)]
    task = hashlib.sha256(json.dumps([recipe, str(tuning.search), tuning.order, pictures]).encode()).hexdigest()
    if study.user_attrs.get("task", task) != task:
        raise InputError(
            f"The stored search '{tuning.study}' has other pictures, seed or settings. Give a new --study."
        )
    study.set_user_attr("task", task)
    return study


def _loss(trial: optuna.Trial, tuning: Tuning, data: DataSet, parts: Split) -> float:
    """Calibrated log loss on the validation pictures, which is far less noisy than their accuracy."""
    # Seeded by the trial's number, so that neither a resumed search nor a second computer draws the same again.
    trial.study.sampler = optuna.samplers.TPESampler(
        seed=tuning.seed + trial.number, n_startup_trials=RANDOM_TRIALS, constant_liar=True, multivariate=False
    )
    drawn = {key: _drawn(trial, key, span) for key, span in tuning.search.items()}
    plan, labels = Plan(tuning.method.recipe(tuning.flags | drawn), order=tuning.order), list(data.counts)
    feed, build = feed_for(data, labels, parts, plan), builder(plan.recipe, len(labels))

    from sorter_train.learning.stepping import predictor
    from sorter_train.learning.training import DivergedError, train

    try:
        network = train(build, feed, parts, tuning.seed, lambda: False).network
    except DivergedError as error:
        raise optuna.TrialPruned from error
    logits, truth = predictor(network)(feed.unvaried(parts.validation)), feed.truth(parts.validation)
    loss = balanced_loss(calibrated(logits, truth, plan.recipe.offsets).applied(logits), truth)
    log.info(f"Trial {trial.number}: loss {loss:.4f}", **drawn)
    return loss


def _drawn(trial: optuna.Trial, key: str, span: Span | list[str | int | float]) -> object:
    if not isinstance(span, Span):
        return trial.suggest_categorical(key, span)
    if isinstance(span.low, int) and isinstance(span.high, int):
        return trial.suggest_int(key, span.low, span.high, log=span.log)
    return trial.suggest_float(key, span.low, span.high, log=span.log)


def _cause(error: BaseException) -> str:
    return str(error.__cause__ or error).splitlines()[0].rstrip(".")
