"""This module turns specs into stored runs. Every command that trains calls its `run_specs`.

That takes two stages: first the single models, then the ensembles of those that did best on dev.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.runs.runner import Destination, Result, run_job
from nnexp.runs.scores import fill_in
from nnexp.runs.selection import best_setting, ranked
from nnexp.runs.spec import Job, RunSpec, as_jobs
from nnexp.sweeping.job_queue import Executor, Failure, JobQueue
from nnexp.tracking.connection import outlasting_outages
from nnexp.tracking.liveness import is_requeueing
from nnexp.tracking.local import database_of
from nnexp.tracking.recording import (
    close_dead_runs,
    end_run,
    mark_reused,
    reason_for,
    take_colours,
)
from nnexp.tracking.run import Run, RunKey, Status, Tag
from nnexp.tracking.store import MissingStore, Store
from nnexp.training.loop import Epoch, OnEpoch
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import ShowProgress, progress_bar
from nnexp.utils.wording import counted

log = logging.getLogger(__name__)

MAX_MEMBERS = 5

# Of a time limit, this share is kept for the ensemble and the table.
_SHARE_KEPT_FOR_THE_END = 0.1


@dataclass
class Outcome:
    """An Outcome says what became of some specs."""

    runs: list[Run] = field(default_factory=list)  # all that the specs have, old or new
    failures: list[Failure] = field(default_factory=list)
    left_out: list[RunSpec] = field(default_factory=list)  # for lack of time

    def raise_failures(self) -> None:
        if self.failures:
            lines = [f"{counted(len(self.failures), 'job')} failed:"]
            lines += [f"  {failure.spec.name}: {failure.reason}" for failure in self.failures]
            raise NnexpError("\n".join(lines))


def open_destination(experiment: str, tags: Mapping[Tag, str], *, force: bool) -> Destination:
    """Make the store and the experiment ready for new runs, creating either if need be."""
    store = Store.open(create=True)
    experiment_id = store.ensure_experiment(experiment)
    close_dead_runs(store, [experiment])
    return Destination(store.uri, experiment, experiment_id, tags, force)


def run_specs(
    specs: Sequence[RunSpec],
    executor: Executor,
    destination: Destination,
    deadline: float = math.inf,
) -> Outcome:
    """Train the specs that have no finished run yet, and then the ensembles of the best runs."""
    outcome = Outcome()
    ready, waiting = _split_into_stages(specs)
    now = time.monotonic()
    first_deadline = now + (deadline - now) * (1 - _SHARE_KEPT_FOR_THE_END)
    _run_stage(ready, executor, destination, first_deadline, outcome)
    if ensembles := list(with_members(destination.store, waiting, ready, outcome.runs)):
        _run_stage(ensembles, executor, destination, math.inf, outcome)
    return outcome


def train(specs: Sequence[RunSpec], command: str, on_result: Callable[[Result], object]) -> None:
    """Train every spec in this process, even one that has a finished run."""
    destination = open_destination(specs[0].experiment, {Tag.COMMAND: command}, force=True)
    run_specs(specs, ThisProcess(on_result), destination)


def preview(specs: Sequence[RunSpec]) -> list[tuple[RunSpec, bool]]:
    """Return each spec, and whether it has a finished run. Nothing is written."""
    ready, waiting = _split_into_stages(specs)
    finished_keys = set()
    with suppress(MissingStore):
        store = Store.open()
        if ready[0].experiment in store.experiments():
            ensembles = list(with_members(store, waiting, ready, _stored_runs(store, ready)))
            runs = _stored_runs(store, ready + ensembles)
            finished_keys = {run.key for run in runs if run.finished}
            if len(ensembles) == len(waiting):
                waiting = ensembles
    return [(spec, spec.key in finished_keys) for spec in ready + waiting]


def _split_into_stages(specs: Sequence[RunSpec]) -> tuple[list[RunSpec], list[RunSpec]]:
    """Return the specs that are ready to train, and the ensembles that wait for members."""
    ready = [spec for spec in specs if not spec.awaits_members]
    waiting = [spec for spec in specs if spec.awaits_members]
    return ready, waiting


def _stored_runs(store: Store, specs: Sequence[RunSpec]) -> list[Run]:
    """Return the specs' runs, except those that finished but have since lost their artifacts."""
    planned = {spec.key: spec for spec in specs}
    stored = store.runs([specs[0].experiment])
    runs = [run for run in stored if run.key in planned and planned[run.key].is_met_by(run)]
    return [run for run in runs if not run.finished or store.is_whole(run)]


def _run_stage(
    specs: Sequence[RunSpec],
    executor: Executor,
    destination: Destination,
    deadline: float,
    outcome: Outcome,
) -> None:
    """Give the executor the specs that have no finished run, and add the results to `outcome`."""
    store, experiment = destination.store, destination.experiment
    runs = [] if destination.force else _stored_runs(store, specs)
    finished = [run for run in runs if run.finished]
    mark_reused(store, finished)
    finished_keys = {run.key for run in finished}
    pending = [spec for spec in specs if spec.key not in finished_keys]
    is_sweep = not isinstance(executor, ThisProcess)
    if is_sweep:
        log.info("%s: %d to train, %d already done.", experiment, len(pending), len(finished_keys))
    if pending:
        colours = iter(take_colours(store, destination.experiment_id, len(pending)))
        pending = [replace(spec, colour=next(colours)) for spec in pending]
        queue = JobQueue(as_jobs(pending), deadline)
        with progress_bar(experiment, len(pending), visible=is_sweep) as show:
            executor.run(queue, destination, show)
        runs = _stored_runs(store, specs) if is_sweep else []
        outcome.failures += queue.failures
        outcome.left_out += queue.left_out
    outcome.runs += runs


# Choosing an ensemble's members


def with_members(
    store: Store, waiting: Sequence[RunSpec], specs: Sequence[RunSpec], runs: Sequence[Run]
) -> Iterator[RunSpec]:
    """Yield the `waiting` ensembles with their members: those `runs` of `specs` that did best.

    An ensemble is left out unless every member has finished its run of the ensemble's seed.
    """
    spec_by_key = {spec.key: spec for spec in specs}
    planned_runs = [run for run in runs if run.key in spec_by_key]
    runs_by_split = group_by(planned_runs, lambda run: spec_by_key[run.key].split_key)
    for ensembles in group_by(waiting, lambda spec: (spec.setting, spec.split_key)).values():
        candidates = runs_by_split.get(ensembles[0].split_key, [])
        rows = _best_rows(store, ensembles[0], candidates)
        for ensemble in ensembles:
            chosen = [_run_of_seed(row, ensemble.seed, spec_by_key) for row in rows]
            members = [(spec_by_key[run.key], run) for run in chosen if run]
            if members and len(members) == len(rows):
                yield ensemble.with_members(members)


def _best_rows(store: Store, ensemble: RunSpec, runs: Sequence[Run]) -> list[Sequence[Run]]:
    """Return a row for each of the best few models: the runs of its best setting."""
    metric = metric_named(ensemble.values["select_by"])
    left_out = ensemble.values["model"].get("leave_out", ())
    runs = [run for run in runs if not (run.is_ensemble or run.is_floor or run.model in left_out)]
    runs = [run for run in runs if run.has_model or run.lost_model_to_pruning]
    fill_in(store, runs, metric)
    by_model = group_by(runs, lambda run: run.model)
    rows = [best_setting(by_model[model], metric) for model in sorted(by_model)]
    return ranked([row for row in rows if row], runs, metric)[:MAX_MEMBERS]


def _run_of_seed(
    row: Sequence[Run], seed: int, spec_by_key: Mapping[RunKey, RunSpec]
) -> Run | None:
    """Return the row's run of this seed, or its first if the sweep plans none with this seed."""
    if (row[0].setting, seed, row[0].fold) not in spec_by_key:
        return row[0]
    return next((run for run in row if run.seed == seed), None)


# Running one job, in this process or in a worker


@dataclass
class ThisProcess:
    """ThisProcess is an executor that runs one job after another. An error ends the command.

    It shows a bar for each job's epochs, unless `on_epoch` is given.
    """

    on_result: Callable[[Result], object]
    on_epoch: OnEpoch | None = None

    def run(self, queue: JobQueue, destination: Destination, show: ShowProgress) -> None:
        while job := queue.take():
            with progress_bar(job[0].name, job[0].values["model"].get("epochs")) as show_epochs:
                result = run_job(job, destination, self.on_epoch or _epoch_reporter(show_epochs))
            queue.end(job, None)
            if result:
                self.on_result(result)


def _epoch_reporter(show: ShowProgress) -> OnEpoch:
    def report(epoch: Epoch) -> None:
        note = f"loss {epoch.train_loss:.4g}"
        if epoch.dev:
            note += f", dev {epoch.dev.score:.4g}"
        show(epoch.number, note)

    return report


def attempt(job: Job, destination: Destination) -> str | None:
    """Run a job in a worker, and return why it failed, if it did."""
    try:
        run_job(job, destination)
    except (Exception, SystemExit) as error:
        if is_requeueing(error):
            raise
        if not isinstance(error, NnexpError | OSError | MemoryError):
            log.exception("%s raised:", job[0].name)
        return reason_for(error)
    return None


@dataclass(frozen=True)
class LauncherTask:
    """A LauncherTask is the function that a Hydra launcher calls with a job's number.

    It carries the jobs and their data, so a worker needs only the store.
    """

    jobs: Sequence[Job]
    destination: Destination

    def __call__(self, config: Any) -> str | None:
        database = database_of(self.destination.store_uri)
        if database and not database.exists():  # MLflow would make an empty one
            return f"Its worker cannot see {database}. Set MLFLOW_TRACKING_URI to a server."
        with outlasting_outages():
            return attempt(self.jobs[config.job], self.destination)


def runs_of_launch(destination: Destination, where: str = "") -> list[Run]:
    """Return the runs that have the destination's launch tag and meet `where`, newest first.

    A launch is what was handed to workers in one go: a single job, or a Hydra launcher's wave.
    """
    of_launch = f"tags.`{Tag.LAUNCH}` = '{destination.tags[Tag.LAUNCH]}'"
    where = f"{of_launch} AND {where}" if where else of_launch
    return list(destination.store.search([destination.experiment], where))


def close_launch(
    destination: Destination, status: Status, reason: str, job: Job | None = None
) -> None:
    """End the runs that a launch's workers left open, or only those of one `job`."""
    for run in runs_of_launch(destination, f"attributes.status = '{Status.RUNNING}'"):
        if job is None or any(spec.key == run.key for spec in job):
            end_run(destination.store, run.id, status, reason)
