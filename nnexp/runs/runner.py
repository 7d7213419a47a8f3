"""One run, straight through: config → data → fit → grade → log."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from nnexp.models.folder import save_model
from nnexp.models.model import Model
from nnexp.progress import progress_bar
from nnexp.runs.config import RunConfig
from nnexp.runs.fitting import fit_and_grade
from nnexp.runs.spec import Choices, Job, JobMaker, run_name
from nnexp.runs.versions import versions
from nnexp.tracking.packaging import add_mlflow_flavor
from nnexp.tracking.recording import Recorder, close_dead_runs, record
from nnexp.tracking.run import Artifact, Tag
from nnexp.tracking.store import Store
from nnexp.training.history import Epoch, OnEpoch

_SECONDS_BETWEEN_WRITES = 2


@dataclass(frozen=True)
class Result:
    """A finished run. `scores` has keys such as dev/accuracy and test/accuracy."""

    run_id: str
    name: str
    scores: dict[str, float]
    model: Model[Any]


def train_config(config: RunConfig, choices: Choices, command: str) -> Iterator[Result]:
    """Train in this process, with a progress bar: one run, or one per fold."""
    maker = JobMaker()
    named = [key for key in choices if key.startswith("model")]
    jobs = [maker.make(fold, run_name(fold, choices, named)) for fold in config.each_fold()]
    store, experiment_id = open_experiment(config.experiment)
    for job in jobs:
        with _epoch_bar(job) as show:
            result = run_job(job, store, experiment_id, {Tag.COMMAND: command}, show)
        yield result


def open_experiment(name: str) -> tuple[Store, str]:
    store = Store.open(create=True)
    experiment_id = store.ensure_experiment(name)
    close_dead_runs(store, [name])
    return store, experiment_id


def run_job(
    job: Job,
    store: Store,
    experiment_id: str,
    tags: Mapping[Tag, str],
    on_epoch: OnEpoch | None = None,
) -> Result:
    config = RunConfig.parse(job.config)
    identity = {
        Tag.SETTING: job.setting,
        Tag.CODE: job.code,
        Tag.DATA: job.dataset.fingerprint,
        Tag.METRIC: config.metric,
    }
    with record(store, experiment_id, job.name, {**identity, **tags}, config.params()) as run:
        run.log_data(config.data.name, job.dataset.fingerprint)
        with _curves(run, on_epoch) as log_epoch:
            fitted = fit_and_grade(config, job.dataset, log_epoch)
        model, folder = fitted.model, run.folder / Artifact.MODEL

        run.write_json(Artifact.CONFIG, job.config)
        run.write_json(Artifact.VERSIONS, versions(model, job.code))
        run.write_json(Artifact.DIAGNOSTICS, job.diagnostics)
        for split, predictions in fitted.predictions.items():
            run.write_predictions(split, predictions)
        save_model(model, folder)
        if model.task == "classification":
            add_mlflow_flavor(folder, model.requirements(), job.sources)
        facts = {f"train/{k}": v for k, v in (model.facts() | {"seconds": fitted.seconds}).items()}
        run.log_metrics({0: fitted.scores() | facts})
    return Result(run.run_id, job.name, fitted.scores(), model)


@contextmanager
def _curves(run: Recorder, on_epoch: OnEpoch | None) -> Iterator[OnEpoch]:
    """Fast epochs are logged in batches, as a write can take longer than an epoch."""
    waiting: dict[int, dict[str, float]] = {}
    last_write = time.monotonic()

    def log_epoch(epoch: Epoch) -> None:
        nonlocal last_write
        waiting[epoch.number] = {
            "epoch/train_loss": epoch.train_loss,
            "epoch/lr": epoch.lr,
            "epoch/seconds": epoch.seconds,
        } | ({"epoch/dev_score": epoch.dev.score} if epoch.dev else {})
        if time.monotonic() - last_write > _SECONDS_BETWEEN_WRITES:
            run.log_metrics(waiting)
            waiting.clear()
            last_write = time.monotonic()
        if on_epoch:
            on_epoch(epoch)

    try:
        yield log_epoch
    finally:
        run.log_metrics(waiting)


@contextmanager
def _epoch_bar(job: Job) -> Iterator[OnEpoch]:
    with progress_bar(job.name, job.config["model"].get("epochs")) as update:

        def show(epoch: Epoch) -> None:
            dev = f", dev {epoch.dev.score:.4g}" if epoch.dev else ""
            update(epoch.number, f"loss {epoch.train_loss:.4g}{dev}")

        yield show
