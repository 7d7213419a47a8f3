"""This module runs jobs on one of Hydra's launchers, and sees every one of them to an end.

Jobs go to a launcher in waves. Each wave is one launch, whose runs share a tag.
"""

import gc
import logging
import math
import os
import shutil
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, ClassVar

import psutil
from omegaconf import DictConfig

from nnexp.config.hydra_internals import new_launcher
from nnexp.errors import NnexpError
from nnexp.runs.runner import Destination
from nnexp.runs.spec import Job
from nnexp.sweeping.execution import LauncherTask, close_launch, runs_of_launch
from nnexp.sweeping.job_queue import TRIED_AGAIN, WORKER_DIED, JobQueue
from nnexp.sweeping.process import set_up_worker
from nnexp.tracking.liveness import is_in_progress
from nnexp.tracking.recording import REQUEUED
from nnexp.tracking.run import Status, Tag
from nnexp.utils import progress

log = logging.getLogger(__name__)

# Each job travels with its whole wave, so a wave's size bounds the cost of a job.
# It also keeps a Slurm array within the usual limit.
_WAVE_SIZE = 200

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")


class HydraLauncher:
    """A HydraLauncher is an executor that gives jobs to the launcher that Hydra's config names."""

    def __init__(self, hydra_config: DictConfig) -> None:
        self._hydra_config = hydra_config

    def run(self, queue: JobQueue, destination: Destination, show: progress.ShowProgress) -> None:
        self._queue, self._destination, self._show = queue, destination, show
        # A launcher cannot be asked to stop at a deadline, so there it gets a job at a time.
        wave_size = _WAVE_SIZE if queue.deadline == math.inf else 1
        while True:
            jobs = list(islice(iter(queue.take, None), wave_size))
            if not jobs:
                return
            self._run_wave(jobs)
            if len(jobs) == _WAVE_SIZE:
                gc.collect()  # Hydra's results for a wave hold their configs in cycles

    def _run_wave(self, jobs: Sequence[Job]) -> None:
        destination = self._destination.tagged({Tag.LAUNCH: uuid.uuid4().hex})
        start = time.monotonic()
        try:
            with self._showing_progress(destination):
                reasons = self._launch(jobs, destination)
        except KeyboardInterrupt:
            close_launch(destination, Status.KILLED, "Interrupted.")
            raise
        except Exception as crash:
            if len(jobs) == 1:
                self._end_crashed_job(jobs[0], destination, crash)
            else:
                self._retry_crashed_wave(jobs, destination)
            return
        # The first try of a requeued job may have had no time to end its run.
        close_launch(destination, Status.KILLED, REQUEUED)
        for job, reason in zip(jobs, reasons, strict=True):
            self._queue.end(job, reason, (time.monotonic() - start) / len(jobs))

    def _launch(self, jobs: Sequence[Job], destination: Destination) -> list[str | None]:
        """Run the jobs, and return why each failed, if it did.

        However this ends, no job of the launch is still training afterwards.
        """
        launcher = new_launcher(self._hydra_config, LauncherTask(jobs, destination))
        supervisor = _supervise(launcher, destination)
        overrides = [[f"job={number}"] for number in range(len(jobs))]
        try:
            try:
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

    def _end_crashed_job(self, job: Job, destination: Destination, crash: Exception) -> None:
        """End a job whose launcher crashed while it ran nothing else."""
        runs = runs_of_launch(destination)
        message = " ".join(str(crash).split())
        cause = f"{type(crash).__name__}: {message[:400]}"
        if not runs:
            raise NnexpError(f"The launcher cannot run jobs. {cause}") from crash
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
        if not newest_runs:  # trying one job alone will show whether the launcher works at all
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


class _Supervisor:
    """A _Supervisor does what Hydra's launchers do not: it awaits a launch's jobs, or stops them.

    This one suits a launcher that runs jobs in this process, or that ends its own workers.
    """

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    def wait(self) -> None:
        while any(is_in_progress(run) for run in runs_of_launch(self._destination)):
            time.sleep(1)

    def stop(self) -> None:
        """End the jobs that would outlive the launcher. Here there are none."""

    def close(self) -> None:
        """Take note of whatever the launch leaves behind."""


class _ChildSupervisor(_Supervisor):
    """This suits a launcher whose workers are child processes. It spares those of the caller."""

    _begun_earlier: ClassVar[set[psutil.Process]] = set()  # Ray's processes serve later launches

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._callers = set(psutil.Process().children()) - self._begun_earlier

    def close(self) -> None:
        self._begun_earlier.update(set(psutil.Process().children()) - self._callers)

    def stop(self) -> None:
        workers = []
        for child in set(psutil.Process().children()) - self._callers:
            with suppress(psutil.NoSuchProcess):
                workers += [child, *child.children(recursive=True)]
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        psutil.wait_procs(workers, timeout=5)


class _SlurmSupervisor(_Supervisor):
    def __init__(self, destination: Destination, job_name: str) -> None:
        super().__init__(destination)
        self._name_flag = f"--name={job_name}"

    def wait(self) -> None:
        list_jobs = ["squeue", "--noheader", self._name_flag]
        while subprocess.run(list_jobs, stdout=subprocess.PIPE).stdout:
            time.sleep(5)

    def stop(self) -> None:
        subprocess.run(["scancel", self._name_flag])
        # submitit ignores SIGTERM, so a job lives until Slurm's SIGKILL follows.
        log.info("Waiting for Slurm to end the cancelled jobs.")
        self.wait()


def _supervise(launcher: Any, destination: Destination) -> _Supervisor:
    """Adjust a launcher's options for this launch, and return the supervisor that suits it."""
    if type(launcher).__name__ == "BasicLauncher":
        return _Supervisor(destination)
    if joblib_options := getattr(launcher, "joblib", None):
        joblib_options.update(initializer=set_up_worker, initargs=(os.getpid(),))
        return _Supervisor(destination)
    ray_options = getattr(launcher, "ray_cfg", None)
    if ray_options and ray_options.init.get("address") != "local":
        # Hydra would set a size, which Ray refuses for a cluster that is already running.
        ray_options.init.setdefault("object_store_memory", None)
    # Where there is no Slurm, submitit says so.
    if type(launcher).__name__ == "SlurmLauncher" and shutil.which("squeue"):
        # Hydra keeps the jobs' ids to itself, so they are found by a name that is theirs alone.
        launcher.params["name"] += f"-{destination.tags[Tag.LAUNCH][:12]}"
        return _SlurmSupervisor(destination, launcher.params["name"])
    return _ChildSupervisor(destination)
