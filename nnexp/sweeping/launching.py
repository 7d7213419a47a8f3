"""Running jobs on one of Hydra's launchers, and seeing every one of them to an end."""

import gc
import os
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from nnexp import progress
from nnexp.errors import NnexpError
from nnexp.runs.spec import Job
from nnexp.sweeping.engines import supervised
from nnexp.sweeping.worker import JobNumbers, Task
from nnexp.tracking.liveness import is_alive
from nnexp.tracking.recording import end_run
from nnexp.tracking.run import Run, Status, Tag
from nnexp.tracking.store import Store

# Each job travels with its whole wave, so a wave's size bounds the cost of a job.
# It also keeps a Slurm array within the usual limit.
_WAVE = 200

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")


@dataclass(frozen=True)
class Failure:
    job: Job
    reason: str


@dataclass
class Launcher:
    hydra: DictConfig
    store: Store
    experiment: str
    tags: Mapping[Tag, str]

    def run(self, jobs: Sequence[Job]) -> list[Failure]:
        failures = []
        with progress.progress_bar(self.experiment, len(jobs)) as self._show:
            self._ended: set[object] = set()
            for start in range(0, len(jobs), _WAVE):
                if start:
                    gc.collect()  # Hydra's results for a wave hold their configs in cycles
                failures += self._run_wave(jobs[start : start + _WAVE])
        return failures

    def _run_wave(self, jobs: Sequence[Job]) -> list[Failure]:
        launch = uuid.uuid4().hex
        try:
            with self._watching(launch):
                reasons = self._launch(jobs, launch)
        except KeyboardInterrupt:
            self._close(launch, Status.KILLED, "Interrupted.")
            raise
        except Exception as crash:
            return self._recover(jobs, launch, crash)
        return [Failure(job, why) for job, why in zip(jobs, reasons, strict=True) if why]

    def _launch(self, jobs: Sequence[Job], launch: str) -> list[str | None]:
        config = OmegaConf.masked_copy(self.hydra, "hydra")
        experiment_id = self.store.ensure_experiment(self.experiment)
        task = Task(jobs, self.store.uri, experiment_id, {**self.tags, Tag.LAUNCH: launch})
        context = HydraContext(cast(Any, JobNumbers()), Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(context, task, config)
        with supervised(launcher, launch, lambda: self._has_live_runs(launch)):
            returned = launcher.launch([[f"job={i}"] for i in range(len(jobs))], initial_job_idx=0)
        return [job.return_value for job in returned]

    def _recover(self, jobs: Sequence[Job], launch: str, crash: Exception) -> list[Failure]:
        """A dead worker takes its neighbours down with it, so each suspect is tried alone."""
        begun = self._runs(launch)
        newest = {run.key: run for run in reversed(begun) if run.is_training}
        cause = f"{type(crash).__name__}: {' '.join(str(crash).split())[:400]}"
        if len(jobs) == 1:
            if not begun:
                raise NnexpError(f"The launcher cannot run jobs. {cause}") from crash
            reason = f"Its worker died, most often for lack of memory. {cause}"
            self._close(launch, Status.FAILED, reason)
            return [] if begun[0].finished else [Failure(jobs[0], reason)]

        self._close(launch, Status.KILLED, "A worker died while this ran, so it was tried again.")
        failures, suspects, unstarted = [], [], []
        for job in jobs:
            if (run := newest.get(job.key)) is None:
                unstarted.append(job)
            elif run.status == Status.FAILED:
                failures.append(Failure(job, run.tags[Tag.REASON]))
            elif not run.finished:
                suspects.append(job)
        if not newest:
            suspects.append(unstarted.pop(0))
        for wave in filter(None, [*([job] for job in suspects), unstarted]):
            failures += self._run_wave(wave)
        return failures

    def _runs(self, launch: str) -> list[Run]:
        return list(self.store.search([self.experiment], f"tags.`{Tag.LAUNCH}` = '{launch}'"))

    def _has_live_runs(self, launch: str) -> bool:
        return any(run.status == Status.RUNNING and is_alive(run) for run in self._runs(launch))

    def _close(self, launch: str, status: Status, reason: str) -> None:
        for run in self._runs(launch):
            if run.status == Status.RUNNING:
                end_run(self.store, run.id, status, reason)

    @contextmanager
    def _watching(self, launch: str) -> Iterator[None]:
        """A launcher says nothing until all its jobs end, so the bar follows the store."""
        if not progress.is_visible():
            yield
            return
        done = threading.Event()

        def watch() -> None:
            while True:
                is_last_look = done.wait(1)
                runs = [run for run in self._runs(launch) if run.is_training]
                self._ended |= {run.key for run in runs if run.status != Status.RUNNING}
                self._show(len(self._ended), runs[0].name if runs else "starting workers")
                if is_last_look:
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join(timeout=10)
