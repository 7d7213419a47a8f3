"""A sweep: train what has no finished run yet, then make the table."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from omegaconf import DictConfig

from nnexp.config.planning import Point, make_jobs
from nnexp.errors import NnexpError
from nnexp.runs.identity import digest
from nnexp.runs.runner import open_experiment
from nnexp.runs.spec import Job, JobMaker
from nnexp.sweeping.ensembling import stages, with_members
from nnexp.sweeping.launching import Failure, Launcher
from nnexp.tables.formats import render
from nnexp.tables.shape import TableShape
from nnexp.tables.table import Table, build_table
from nnexp.tracking.recording import Recorder, mark_reused, record
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import MissingStore, Store
from nnexp.wording import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    table: Table | None
    failures: list[Failure]

    def raise_failures(self) -> None:
        if self.failures:
            lines = (f"\n  {failure.job.name}: {failure.reason}" for failure in self.failures)
            count = counted(len(self.failures), "job")
            raise NnexpError(f"{count} failed:{''.join(lines)}")


class Sweep:
    def __init__(self, points: Sequence[Point], shape: TableShape, command: str) -> None:
        self.shape, self.command = shape, command
        self.experiment = points[0].config.experiment
        self._maker = JobMaker()
        ordinary, self._ensembles = stages(points)
        self.jobs = make_jobs(ordinary, self._maker)

    def preview(self) -> list[tuple[Job, bool]]:
        """Each job, and whether it is done. Nothing is written."""
        try:
            store = Store.open()
            runs = store.runs([self.experiment]) if self.experiment in store.experiments() else []
        except MissingStore:
            runs = []
        done = {run.key for run in runs if run.finished}
        return [(job, job.key in done) for job in self.jobs + self._second_stage(runs)]

    def run(
        self, hydra: DictConfig, *, force: bool, grouped: bool = True, also: Sequence[Run] = ()
    ) -> Outcome:
        """`also` are further runs for the table: a search's trials."""
        store, experiment_id = open_experiment(self.experiment)
        outcome = None
        try:
            with self._group(store, experiment_id, grouped) as group:
                tags = {Tag.COMMAND: self.command} | ({Tag.PARENT: group.run_id} if group else {})
                outcome = self._train(Launcher(hydra, store, self.experiment, tags), force, also)
                if group and outcome.table:
                    group.write_json(Artifact.TABLE_SHAPE, self.shape.model_dump(mode="json"))
                    group.write_text(Artifact.TABLE, render(outcome.table, "markdown"))
        except (NnexpError, OSError) as error:
            if outcome is None:
                raise
            log.warning("The table could not be stored. %s", error)
        return outcome

    def _train(self, launcher: Launcher, force: bool, also: Sequence[Run]) -> Outcome:
        failures, runs = self._complete(launcher, self.jobs, force)
        if ensembles := self._second_stage(runs):
            more_failures, more_runs = self._complete(launcher, ensembles, force)
            failures, runs = failures + more_failures, more_runs + runs
        if not any(run.finished for run in runs):
            return Outcome(None, failures)
        runs += [run for run in also if run not in runs]
        return Outcome(build_table(launcher.store, runs, self.shape, self.command), failures)

    def _complete(
        self, launcher: Launcher, jobs: list[Job], force: bool
    ) -> tuple[list[Failure], list[Run]]:
        keys = {job.key for job in jobs}

        def own_runs() -> list[Run]:
            return [run for run in launcher.store.runs([self.experiment]) if run.key in keys]

        runs = [] if force else own_runs()
        done = {run.key for run in runs if run.finished}
        mark_reused(launcher.store, (run for run in runs if run.finished))
        pending = [job for job in jobs if job.key not in done]
        log.info("%s: %d to train, %d already done.", self.experiment, len(pending), len(done))
        return (launcher.run(pending), own_runs()) if pending else ([], runs)

    def _second_stage(self, runs: Sequence[Run]) -> list[Job]:
        filled = [
            with_members(point, self._maker.make(point.config, ""), self.jobs, runs)
            for point in self._ensembles
        ]
        return make_jobs(filled, self._maker)

    @contextmanager
    def _group(self, store: Store, experiment_id: str, grouped: bool) -> Iterator[Recorder | None]:
        """The run that the sweep's runs are nested under. A resumed sweep goes on with its own."""
        if not grouped:
            yield None
            return
        tags = {Tag.SWEEP: digest(self.command), Tag.COMMAND: self.command}
        groups = store.groups([self.experiment])
        earlier = next((run.id for run in groups if run.tags[Tag.SWEEP] == tags[Tag.SWEEP]), None)
        name = self.command.removeprefix("nnexp ")
        with record(store, experiment_id, name, tags, reopen=earlier) as group:
            for name, fingerprint in {(j.dataset.name, j.dataset.fingerprint) for j in self.jobs}:
                group.log_data(name, fingerprint)
            yield group
