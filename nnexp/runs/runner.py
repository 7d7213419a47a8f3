"""One job, straight through: claim its run → fit → grade → log."""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from nnexp.data.examples import Dataset
from nnexp.evaluation import own_metrics
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Classified, Predictions, Scores
from nnexp.evaluation.score_metrics import LOG_LOSS
from nnexp.models.classifier import Classifier
from nnexp.models.folder import restore_model, save_model, set_seed
from nnexp.models.model import Model, NotStorable
from nnexp.runs.config import RunConfig
from nnexp.runs.fitting import Fitted, combine, fit_and_grade
from nnexp.runs.identity import versions
from nnexp.runs.spec import Job, RunSpec
from nnexp.tracking import pages
from nnexp.tracking.liveness import is_in_progress
from nnexp.tracking.packaging import add_mlflow_flavor
from nnexp.tracking.recording import Recorder, record
from nnexp.tracking.run import Artifact, Run, Tag, metric_tags
from nnexp.tracking.store import Store
from nnexp.training.history import Epoch, OnEpoch

log = logging.getLogger(__name__)

_connect = cache(Store)


@dataclass(frozen=True)
class Result:
    """A finished run. `scores` has keys such as dev/accuracy and test/accuracy."""

    run_id: str
    name: str
    scores: dict[str, float]
    model: Classifier[Any] | Any  # or a language model


@dataclass(frozen=True)
class Destination:
    """Where a command's runs go. With `force`, a run that is there already is trained again."""

    store_uri: str
    experiment: str
    experiment_id: str
    tags: Mapping[Tag, str]
    force: bool

    @property
    def store(self) -> Store:
        return _connect(self.store_uri)

    def tagged(self, tags: Mapping[Tag, str]) -> "Destination":
        return replace(self, tags={**self.tags, **tags})


def run_job(job: Job, to: Destination, on_epoch: OnEpoch | None = None) -> Result | None:
    """Fit once, and log a run for each of the job's seeds that no other command has logged."""
    job[0].code.verify()
    config = job[0].config()
    with own_metrics.pinned(job[0].metrics_file), ExitStack() as open_runs:
        if not (claim := _claim(job, config, to, open_runs)):
            return None
        first, (spec, *other_seeds) = claim
        config = config.model_copy(update={"seed": spec.seed})
        if spec.members:
            members = [_member(to.store, spec, config, i) for i in range(len(spec.members))]
            fitted = combine(config, spec.dataset, members)
        else:
            fitted = fit_and_grade(config, spec.dataset, _curves(first, on_epoch))
        scores = fitted.scores(config.metric)
        _write(first, spec, config, fitted)
        log_predictions(first, fitted.predictions, scores)
        describe(first, to, scores, config.metric)
        for other in other_seeds:
            reseeded = config.model_copy(update={"seed": other.seed})
            with _record(other, reseeded, to) as copy:
                copy.repeat(first)
                describe(copy, to, scores, config.metric)
                copy.write_json(Artifact.CONFIG, reseeded.model_dump(mode="json"))
                if Tag.NO_MODEL not in first.tags:
                    set_seed(copy.folder / Artifact.MODEL, other.seed)
    named = {f"{split}/{metric.name}": score for (split, metric), score in scores.items()}
    return Result(first.run_id, spec.name, named, fitted.model)


def _claim(
    job: Job, config: RunConfig, to: Destination, open_runs: ExitStack
) -> tuple[Recorder, list[RunSpec]] | None:
    """Wait while another command trains this job. Then open the first run that it still lacks."""
    keys, where = {spec.key for spec in job}, f"tags.`{Tag.SETTING}` = '{job[0].setting}'"
    where += f" AND params.seed = '{job[0].seed}'" * (len(job) == 1)
    while True:
        with to.store.lock(job[0].setting):
            found = [] if to.force else to.store.runs([to.experiment], where)
            found = [run for run in found if run.key in keys and not run.deleted]
            if not any(_is_rival(run, to) for run in found):
                done = {run.key for run in found if to.store.is_whole(run)}
                if not (lacking := [spec for spec in job if spec.key not in done]):
                    return None
                config = config.model_copy(update={"seed": lacking[0].seed})
                return open_runs.enter_context(_record(lacking[0], config, to)), lacking
        time.sleep(1)


def _is_rival(run: Run, to: Destination) -> bool:
    """A job that a cluster starts again finds its own last try, whose heartbeat is still fresh."""
    is_last_try = Tag.LAUNCH in to.tags and run.tags.get(Tag.LAUNCH) == to.tags[Tag.LAUNCH]
    return is_in_progress(run) and not is_last_try


def _record(spec: RunSpec, config: RunConfig, to: Destination) -> AbstractContextManager[Recorder]:
    tags = {Tag.SETTING: spec.setting, Tag.CODE: spec.code.hash}
    tags |= {Tag.COLOUR: spec.colour} if spec.colour else {}
    about = spec.dataset, spec.diagnostics, config.metric
    return open_run(spec.name, config.params(), tags, *about, to)


def open_run(
    name: str,
    params: Mapping[str, str],
    tags: Mapping[Tag, str],
    dataset: Dataset,
    diagnostics: Mapping[str, Any],
    metric: Metric,
    to: Destination,
) -> AbstractContextManager[Recorder]:
    """A run of any row of a table, whether nnexp trains it or is given its predictions."""
    leaks = {Tag.LEAKS: " ".join(diagnostics["leaks"])} if diagnostics["leaks"] else {}
    tags = {**tags, Tag.DATA: dataset.fingerprint, **metric_tags(metric), **leaks, **to.tags}
    return record(to.store, to.experiment_id, name, tags, params, data=[dataset])


def log_predictions(run: Recorder, predictions: Mapping[str, Predictions], scores: Scores) -> None:
    logged = {metric.key(split): score for (split, metric), score in scores.items()}
    for split, said in predictions.items():
        run.write_predictions(split, said)
    if isinstance(dev := predictions.get("dev"), Classified) and dev.probabilities is not None:
        logged[LOG_LOSS.key("dev")] = LOG_LOSS.value(dev)  # the recommendation needs it
    run.log_metrics({0: logged})


def _member(store: Store, spec: RunSpec, config: RunConfig, index: int) -> Fitted:
    """From its stored run. Only one whose weights were pruned is trained again."""
    run = spec.members[index]
    own = config.of_member(index, **_recipe(run))
    if not run.has_model:
        return fit_and_grade(own, spec.dataset)
    with store.artifact(run, Artifact.MODEL) as folder:
        model = restore_model(own.model.build(own.seed), folder)
    said = {split: store.predictions(run, split, with_scores=True) for split in ("dev", "test")}
    test_seconds = len(spec.dataset.test) / run.metrics["test/texts_per_second"]
    return Fitted(model, said, run.metrics["train/seconds"], test_seconds)


def _recipe(member: Run) -> dict[str, Any]:
    return {"seed": member.seed, "refit": member.is_refitted}


def _write(run: Recorder, spec: RunSpec, config: RunConfig, fitted: Fitted) -> None:
    model = fitted.model
    run.write_json(Artifact.CONFIG, config.model_dump(mode="json"))
    run.write_json(Artifact.VERSIONS, versions(config, model, spec.code))
    run.write_json(Artifact.DIAGNOSTICS, spec.diagnostics)
    if spec.members:
        run.tags[Tag.MEMBERS] = json.dumps({member.id: _recipe(member) for member in spec.members})
    facts = {f"train/{k}": v for k, v in (model.facts() | {"seconds": fitted.seconds}).items()}
    facts["train/examples"] = len(spec.dataset.train)
    facts["test/texts_per_second"] = len(spec.dataset.test) / fitted.test_seconds
    try:
        facts["train/model_bytes"] = write_model(model, run.folder, spec)
        run.tags |= tags_for(model)
    except NotStorable as error:
        log.warning("%s has its scores, but no stored model. %s", spec.name, error)
        run.tags[Tag.NO_MODEL] = str(error)
    run.log_metrics({0: facts})


def write_model(model: Model[Any], artifacts: Path, spec: RunSpec) -> int:
    """Returns the bytes of its own files, without those that let MLflow serve it."""
    save_model(model, folder := artifacts / Artifact.MODEL, spec.code.sources)
    size = sum(file.stat().st_size for file in folder.iterdir())
    if isinstance(model, Classifier):
        add_mlflow_flavor(folder, model.requirements())
    return size


def tags_for(model: Model[Any]) -> dict[str, str]:
    return {Tag.LOGGED_MODELS: pages.LOGGED_MODEL} if isinstance(model, Classifier) else {}


def describe(run: Recorder, to: Destination, scores: Scores, metric: Metric) -> None:
    """The text at the top of the run's page in MLflow's UI."""
    told = (f"{split} {metric.text(score)}" for (split, m), score in scores.items() if m == metric)
    files = {"Test mistakes": Artifact.MISTAKES, "Confusion matrix": Artifact.CONFUSION}
    links = [
        pages.link(title, to.experiment_id, run.run_id, name)
        for title, name in files.items()
        if (run.folder / name).exists()
    ]
    if Tag.PARENT in to.tags:
        sweep = to.tags[Tag.PARENT]
        links.append(pages.link("The sweep's table", to.experiment_id, sweep, Artifact.TABLE))
    summary = pages.escaped(f"{metric.title}: {', '.join(told)}.")
    run.tags[Tag.DESCRIPTION] = f"{summary[0].upper()}{summary[1:]}\n\n{' · '.join(links)}"


def _curves(run: Recorder, on_epoch: OnEpoch | None) -> OnEpoch:
    def log_epoch(epoch: Epoch) -> None:
        curves = {"train_loss": epoch.train_loss, "lr": epoch.lr, "seconds": epoch.seconds}
        curves |= {"dev_score": epoch.dev.score} if epoch.dev else {}
        run.log_metrics({epoch.number: {f"epoch/{name}": value for name, value in curves.items()}})
        if on_epoch:
            on_epoch(epoch)

    return log_epoch
