"""The one function that every entry point gives its runs to."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from nnexp.errors import NnexpError
from nnexp.runs.runner import Result, run_job
from nnexp.runs.spec import RunSpec, as_jobs
from nnexp.runs.storing import Destination
from nnexp.sweeping.ensembling import with_members
from nnexp.sweeping.schedule import Executor, Failure, Schedule
from nnexp.tracking.recording import close_dead_runs, colours_in_turn, mark_reused
from nnexp.tracking.run import Run, Tag
from nnexp.tracking.store import MissingStore, Store
from nnexp.training.history import Epoch, OnEpoch
from nnexp.utils.progress import Update, progress_bar
from nnexp.utils.wording import counted

log = logging.getLogger(__name__)

# Of a time limit, this much is kept for the ensemble and the table.
_KEPT_FOR_THE_END = 0.1


@dataclass
class ThisProcess:
    """One job after another, with a bar for its epochs. An error ends the command."""

    on_result: Callable[[Result], object]
    on_epoch: OnEpoch | None = None

    def run(self, schedule: Schedule, to: Destination, show: Update) -> None:
        while job := schedule.take():
            with progress_bar(job[0].name, job[0].values["model"].get("epochs")) as update:
                result = run_job(job, to, self.on_epoch or _shown_by(update))
            schedule.end(job, None)
            if result:
                self.on_result(result)


@dataclass
class Outcome:
    runs: list[Run] = field(default_factory=list)  # all that the specs have, old or new
    failures: list[Failure] = field(default_factory=list)
    left_out: list[RunSpec] = field(default_factory=list)  # for lack of time

    def raise_failures(self) -> None:
        if self.failures:
            lines = (f"\n  {failure.spec.name}: {failure.reason}" for failure in self.failures)
            raise NnexpError(f"{counted(len(self.failures), 'job')} failed:{''.join(lines)}")


def open_destination(experiment: str, tags: Mapping[Tag, str], *, force: bool) -> Destination:
    store = Store.open(create=True)
    experiment_id = store.ensure_experiment(experiment)
    close_dead_runs(store, [experiment])
    return Destination(store.uri, experiment, experiment_id, tags, force)


def run_specs(
    specs: Sequence[RunSpec], executor: Executor, to: Destination, deadline: float = math.inf
) -> Outcome:
    """Train what has no finished run yet, and then the ensembles of the best runs."""
    outcome = Outcome()
    first, waiting = _stages(specs)
    now = time.monotonic()
    _complete(first, executor, to, now + (deadline - now) * (1 - _KEPT_FOR_THE_END), outcome)
    if ensembles := list(with_members(to.store, waiting, first, outcome.runs)):
        _complete(ensembles, executor, to, math.inf, outcome)
    return outcome


def train(specs: Sequence[RunSpec], command: str, on_result: Callable[[Result], object]) -> None:
    to = open_destination(specs[0].experiment, {Tag.COMMAND: command}, force=True)
    run_specs(specs, ThisProcess(on_result), to)


def preview(specs: Sequence[RunSpec]) -> list[tuple[RunSpec, bool]]:
    """Each run, and whether it is done. Nothing is written."""
    first, waiting = _stages(specs)
    done = set()
    with suppress(MissingStore):
        if first[0].experiment in (store := Store.open()).experiments():
            filled = list(with_members(store, waiting, first, _runs_of(store, first)))
            done = {run.key for run in _runs_of(store, first + filled) if run.finished}
            waiting = filled if len(filled) == len(waiting) else waiting
    return [(spec, spec.key in done) for spec in first + waiting]


def _stages(specs: Sequence[RunSpec]) -> tuple[list[RunSpec], list[RunSpec]]:
    return [s for s in specs if not s.awaits_members], [s for s in specs if s.awaits_members]


def _runs_of(store: Store, specs: Sequence[RunSpec]) -> list[Run]:
    """Less those that finished but have since lost their artifacts."""
    keys = {spec.key for spec in specs}
    found = (run for run in store.runs([specs[0].experiment]) if run.key in keys)
    return [run for run in found if not run.finished or store.is_whole(run)]


def _complete(
    specs: Sequence[RunSpec], executor: Executor, to: Destination, deadline: float, outcome: Outcome
) -> None:
    runs = [] if to.force else _runs_of(to.store, specs)
    done = {run.key for run in runs if run.finished}
    mark_reused(to.store, (run for run in runs if run.finished))
    pending = [spec for spec in specs if spec.key not in done]
    is_sweep = not isinstance(executor, ThisProcess)
    if is_sweep:
        log.info("%s: %d to train, %d already done.", to.experiment, len(pending), len(done))
    if pending:
        colours = colours_in_turn(to.store, to.experiment)
        pending = [replace(spec, colour=next(colours)) for spec in pending]
        schedule = Schedule(as_jobs(pending), deadline)
        with progress_bar(to.experiment, len(pending), visible=is_sweep) as show:
            executor.run(schedule, to, show)
        runs = _runs_of(to.store, specs) if is_sweep else []
        outcome.failures += schedule.failures
        outcome.left_out += schedule.left_out
    outcome.runs += runs


def _shown_by(update: Update) -> OnEpoch:
    def show(epoch: Epoch) -> None:
        dev = f", dev {epoch.dev.score:.4g}" if epoch.dev else ""
        update(epoch.number, f"loss {epoch.train_loss:.4g}{dev}")

    return show
