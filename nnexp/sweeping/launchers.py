"""This module runs jobs on one of Hydra's launchers, and sees every one of them to an end.

Jobs go to a launcher in waves. Each wave is one launch, whose runs share a tag.
"""

import gc
import logging
import math
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from omegaconf import DictConfig

from nnexp.config.hydra_internals import hydra_errors, new_launcher
from nnexp.errors import NnexpError
from nnexp.runs.runner import Destination
from nnexp.runs.spec import Job
from nnexp.sweeping.execution import LauncherTask, close_launch, runs_of_launch
from nnexp.sweeping.job_queue import TRIED_AGAIN, WORKER_DIED, JobQueue
from nnexp.sweeping.supervisors import Supervisor, supervise
from nnexp.tracking.recording import REQUEUED
from nnexp.tracking.run import Status, Tag
from nnexp.utils import progress
from nnexp.utils.grouping import group_by

log = logging.getLogger(__name__)

# Each job travels with its whole wave, so a wave's size bounds the cost of a job.
# It also keeps a Slurm array within the usual limit.
_WAVE_SIZE = 200


class HydraLauncher:
    """A HydraLauncher is an executor that gives jobs to the launcher that Hydra's config names."""

    def __init__(self, hydra_config: DictConfig) -> None:
        self._hydra_config = hydra_config
        self._has_missed_gpus = False

    def run(self, queue: JobQueue, destination: Destination, show: progress.ShowProgress) -> None:
        self._queue, self._destination, self._show = queue, destination, show
        # A launcher cannot be asked to stop at a deadline, so there it gets a job at a time.
        wave_size = _WAVE_SIZE if queue.deadline == math.inf else 1
        while True:
            jobs = list(islice(iter(queue.take, None), wave_size))
            if not jobs:
                return
            # All the jobs of a launch ask the scheduler for the same things.
            for wave in group_by(jobs, lambda job: job[0].uses_gpu).values():
                self._run_wave(wave)
            if len(jobs) == _WAVE_SIZE:
                gc.collect()  # Hydra's results for a wave hold their configs in cycles

    def _run_wave(self, jobs: Sequence[Job]) -> None:
        destination = self._destination.tagged({Tag.LAUNCH: uuid.uuid4().hex})
        with hydra_errors():
            launcher = new_launcher(self._hydra_config, LauncherTask(jobs, destination))
        supervisor = supervise(launcher, destination)
        start = time.monotonic()
        try:
            with self._showing_progress(destination):
                reasons = self._launch(jobs, launcher, supervisor)
        except KeyboardInterrupt:
            close_launch(destination, Status.KILLED, "Interrupted.")
            raise
        except Exception as crash:
            unexplained = self._end_jobs_cut_off(jobs, destination, supervisor)
            if len(jobs) > 1:
                self._retry_crashed_wave(unexplained, destination)
            elif unexplained:
                self._end_crashed_job(jobs[0], destination, crash, supervisor.advice)
            return
        _warn_of_restarts(jobs, supervisor.tries())
        for job, reason in zip(jobs, reasons, strict=True):
            if reason:  # a job that lost the store could not end its run
                close_launch(destination, Status.FAILED, reason, job)
            self._queue.end(job, reason, (time.monotonic() - start) / len(jobs))
        # The first try of a requeued job may have had no time to end its run.
        close_launch(destination, Status.KILLED, REQUEUED)

    def _launch(
        self, jobs: Sequence[Job], launcher: Any, supervisor: Supervisor
    ) -> list[str | None]:
        """Run the jobs, and return why each failed, if it did.

        However this ends, no job of the launch is still training afterwards.
        """
        overrides = [[f"job={number}"] for number in range(len(jobs))]
        try:
            try:
                if jobs[0][0].uses_gpu and not supervisor.ask_for_gpus():
                    self._warn_of_missing_gpus()
                results = launcher.launch(overrides, initial_job_idx=0)
            except Exception:
                # A launcher gives up at the first dead job, while the others go on.
                supervisor.wait()
                raise
        except KeyboardInterrupt:
            supervisor.stop()
            raise
        finally:
            supervisor.close()
        return [result.return_value for result in results]

    def _warn_of_missing_gpus(self) -> None:
        if not self._has_missed_gpus:
            log.warning("The cluster offers no GPU with these launcher settings, so CPUs are used.")
        self._has_missed_gpus = True

    def _end_jobs_cut_off(
        self, jobs: Sequence[Job], destination: Destination, supervisor: Supervisor
    ) -> list[Job]:
        """End the jobs that the scheduler cut off for good, and return the others."""
        tries = supervisor.tries()
        _warn_of_restarts(jobs, tries)
        others = []
        for number, job in enumerate(jobs):
            if reason := tries.get(number, [None])[-1]:
                close_launch(destination, Status.FAILED, reason, job)
                self._queue.end(job, reason)
            else:
                others.append(job)
        return others

    def _end_crashed_job(
        self, job: Job, destination: Destination, crash: Exception, advice: str
    ) -> None:
        """End a job whose launcher crashed while it ran nothing else."""
        runs = runs_of_launch(destination)
        message = " ".join(str(crash).split())
        cause = f"{type(crash).__name__}: {message[:400]}"
        if not runs:
            raise NnexpError(f"The launcher cannot run jobs.{advice} {cause}") from crash
        reason = f"{WORKER_DIED} {cause}"
        close_launch(destination, Status.FAILED, reason)
        is_done = sum(run.finished for run in runs) == len(job)
        self._queue.end(job, None if is_done else reason)

    def _retry_crashed_wave(self, jobs: Sequence[Job], destination: Destination) -> None:
        """Run again the jobs that a crash cut off or kept from starting.

        A dead worker takes its neighbours down with it, so each job that had begun is tried alone.
        """
        oldest_first = reversed(runs_of_launch(destination))
        newest_runs = {run.key: run for run in oldest_first if run.is_training}
        close_launch(destination, Status.KILLED, TRIED_AGAIN)
        suspects, unstarted = [], []
        for job in jobs:
            runs = [newest_runs[spec.key] for spec in job if spec.key in newest_runs]
            if not runs:
                unstarted.append(job)
            elif runs[-1].failed or sum(run.finished for run in runs) == len(job):
                self._queue.end(job, runs[-1].tags.get(Tag.REASON))
            else:
                suspects.append(job)
        if unstarted and not newest_runs:  # one job alone will show whether the launcher works
            suspects.append(unstarted.pop(0))
        for job in suspects:
            self._run_wave([job])
        if unstarted:
            self._run_wave(unstarted)

    @contextmanager
    def _showing_progress(self, destination: Destination) -> Iterator[None]:
        """Update the bar from the store, since a launcher says nothing until all its jobs end."""
        if not progress.is_visible():
            yield
            return
        done = threading.Event()

        def poll() -> None:
            is_last_poll = False
            while not is_last_poll:
                is_last_poll = done.wait(1)
                with suppress(NnexpError):  # the jobs will report a store that has gone
                    runs = [run for run in runs_of_launch(destination) if run.is_training]
                    ended = [run for run in runs if run.finished or run.failed]
                    note = runs[0].name if runs else "starting workers"
                    self._show(self._queue.ended_runs + len(ended), note)

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join(timeout=3)


def _warn_of_restarts(jobs: Sequence[Job], tries: Mapping[int, list[str | None]]) -> None:
    for number, reasons in tries.items():
        for reason in filter(None, reasons[:-1]):
            log.warning("%s was started again. %s", jobs[number][0].name, reason)
