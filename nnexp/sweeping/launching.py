"""Running jobs on one of Hydra's launchers, and seeing every one of them to an end."""

import gc
import math
import os
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from omegaconf import DictConfig

from nnexp.config.hydra_internals import new_launcher
from nnexp.errors import NnexpError
from nnexp.runs.spec import Job
from nnexp.runs.storing import Destination
from nnexp.sweeping.engines import supervised
from nnexp.sweeping.schedule import DIED, TRIED_AGAIN, Schedule
from nnexp.sweeping.worker import Wave, close_launch, runs_of_launch
from nnexp.tracking.liveness import is_in_progress
from nnexp.tracking.recording import REQUEUED
from nnexp.tracking.run import Status, Tag
from nnexp.utils import progress

# Each job travels with its whole wave, so a wave's size bounds the cost of a job.
# It also keeps a Slurm array within the usual limit.
_WAVE = 200

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")


class Launcher:
    def __init__(self, hydra: DictConfig) -> None:
        self._hydra = hydra

    def run(self, schedule: Schedule, to: Destination, show: progress.Update) -> None:
        self._schedule, self._to, self._show = schedule, to, show
        # A launcher cannot be asked to stop at a deadline, so there it gets a job at a time.
        size = _WAVE if schedule.deadline == math.inf else 1
        while jobs := list(islice(iter(schedule.take, None), size)):
            self._run_wave(jobs)
            if len(jobs) == _WAVE:
                gc.collect()  # Hydra's results for a wave hold their configs in cycles

    def _run_wave(self, jobs: Sequence[Job]) -> None:
        to, start = self._to.tagged({Tag.LAUNCH: uuid.uuid4().hex}), time.monotonic()
        try:
            with self._watching(to):
                reasons = self._launch(jobs, to)
        except KeyboardInterrupt:
            close_launch(to, Status.KILLED, "Interrupted.")
            raise
        except Exception as crash:
            self._recover(jobs, to, crash)
            return
        close_launch(to, Status.KILLED, REQUEUED)  # a first try may have had no time to say so
        for job, reason in zip(jobs, reasons, strict=True):
            self._schedule.end(job, reason, (time.monotonic() - start) / len(jobs))

    def _launch(self, jobs: Sequence[Job], to: Destination) -> list[str | None]:
        def has_live_runs() -> bool:
            return any(map(is_in_progress, runs_of_launch(to)))

        launcher = new_launcher(self._hydra, Wave(jobs, to))
        with supervised(launcher, to.tags[Tag.LAUNCH], has_live_runs):
            returned = launcher.launch([[f"job={i}"] for i in range(len(jobs))], initial_job_idx=0)
        return [job.return_value for job in returned]

    def _recover(self, jobs: Sequence[Job], to: Destination, crash: Exception) -> None:
        """A dead worker takes its neighbours down with it, so each suspect is tried alone."""
        begun, end = runs_of_launch(to), self._schedule.end
        newest = {run.key: run for run in reversed(begun) if run.is_training}
        cause = f"{type(crash).__name__}: {' '.join(str(crash).split())[:400]}"
        if len(jobs) == 1:
            if not begun:
                raise NnexpError(f"The launcher cannot run jobs. {cause}") from crash
            close_launch(to, Status.FAILED, reason := f"{DIED} {cause}")
            end(jobs[0], None if all(run.finished for run in begun) else reason)
            return

        close_launch(to, Status.KILLED, TRIED_AGAIN)
        suspects, unstarted = [], []
        for job in jobs:
            if (run := newest.get(job[0].key)) is None:
                unstarted.append(job)
            elif run.finished or run.failed:
                end(job, run.tags.get(Tag.REASON))
            else:
                suspects.append(job)
        if not newest:
            suspects.append(unstarted.pop(0))
        for wave in filter(None, [*([job] for job in suspects), unstarted]):
            self._run_wave(wave)

    @contextmanager
    def _watching(self, to: Destination) -> Iterator[None]:
        """A launcher says nothing until all its jobs end, so the bar follows the store."""
        if not progress.is_visible():
            yield
            return
        done = threading.Event()

        def watch() -> None:
            is_last_look = False
            while not is_last_look:
                is_last_look = done.wait(1)
                with suppress(NnexpError):  # the jobs will report a store that has gone
                    runs = [run for run in runs_of_launch(to) if run.is_training]
                    ended = self._schedule.ended + sum(run.finished or run.failed for run in runs)
                    self._show(ended, runs[0].name if runs else "starting workers")

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join(timeout=3)
