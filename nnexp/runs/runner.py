"""One job, straight through: claim its run → fit → grade → log."""

import json
import logging
import time
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from nnexp.evaluation import own_metrics
from nnexp.models.folder import restore_model, set_seed
from nnexp.models.model import NotStorable
from nnexp.runs.config import RunConfig
from nnexp.runs.fitting import Fitted, combine, fit_and_grade
from nnexp.runs.identity import versions
from nnexp.runs.spec import Job, RunSpec
from nnexp.runs.storing import (
    Destination,
    describe,
    log_predictions,
    open_run,
    tags_for,
    write_model,
)
from nnexp.tracking.liveness import is_in_progress
from nnexp.tracking.recording import Recorder
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store
from nnexp.training.loop import Epoch, OnEpoch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """A finished run. `scores` has keys such as dev/accuracy and test/accuracy."""

    run_id: str
    name: str
    scores: dict[str, float]
    model: Any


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
    where = f"tags.`{Tag.SETTING}` = '{job[0].setting}'"
    where += f" AND params.seed = '{job[0].seed}'" * (len(job) == 1)
    while True:
        with to.store.lock(job[0].setting):
            found = [] if to.force else to.store.runs([to.experiment], where)
            found = [
                run for run in found if not run.deleted and any(spec.is_met_by(run) for spec in job)
            ]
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
    if spec.dataset.train.features and not model.feature_columns:
        run.tags[Tag.TEXT_ONLY] = "true"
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


def _curves(run: Recorder, on_epoch: OnEpoch | None) -> OnEpoch:
    def log_epoch(epoch: Epoch) -> None:
        curves = {"train_loss": epoch.train_loss, "lr": epoch.lr, "seconds": epoch.seconds}
        curves |= {"dev_score": epoch.dev.score} if epoch.dev else {}
        run.log_metrics({epoch.number: {f"epoch/{name}": value for name, value in curves.items()}})
        if on_epoch:
            on_epoch(epoch)

    return log_epoch
