"""What Hydra's launchers leave undone: ending a launch's workers, and waiting for them."""

import logging
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from nnexp.sweeping.process import start_worker

log = logging.getLogger(__name__)


@contextmanager
def supervised(launcher: Any, launch: str, has_live_runs: Callable[[], bool]) -> Iterator[None]:
    """However the block ends, no job of the launch trains on after it."""
    engine = _prepare(launcher, launch, has_live_runs)
    try:
        try:
            yield
        except Exception:
            engine.wait()  # a launcher gives up at the first dead job, while the others go on
            raise
    except KeyboardInterrupt:
        engine.stop()
        raise


class _ChildProcesses:
    def __init__(self, has_live_runs: Callable[[], bool]) -> None:
        self._has_live_runs = has_live_runs

    def wait(self) -> None:
        while self._has_live_runs():
            time.sleep(1)

    def stop(self) -> None:
        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(children, timeout=5)


class _Joblib(_ChildProcesses):
    def stop(self) -> None:
        """joblib ends its own workers."""


class _Slurm:
    def __init__(self, job_name: str) -> None:
        self._own_jobs = f"--name={job_name}"

    def wait(self) -> None:
        queue = ["squeue", "--noheader", self._own_jobs]
        while subprocess.run(queue, stdout=subprocess.PIPE).stdout:
            time.sleep(5)

    def stop(self) -> None:
        subprocess.run(["scancel", self._own_jobs])
        # submitit ignores SIGTERM, so a job lives until Slurm's SIGKILL follows.
        log.info("Waiting for Slurm to end the cancelled jobs.")
        self.wait()


def _prepare(
    launcher: Any, launch: str, has_live_runs: Callable[[], bool]
) -> _ChildProcesses | _Slurm:
    if joblib_options := getattr(launcher, "joblib", None):
        joblib_options.update(initializer=start_worker, initargs=(os.getpid(),))
        return _Joblib(has_live_runs)
    if (ray := getattr(launcher, "ray_cfg", None)) and ray.init.get("address") != "local":
        # Hydra would set a size, which Ray refuses for a cluster that is already running.
        ray.init.setdefault("object_store_memory", None)
    # Where there is no Slurm, submitit says so.
    if type(launcher).__name__ == "SlurmLauncher" and shutil.which("squeue"):
        launcher.params["name"] += f"-{launch[:12]}"  # Hydra keeps the jobs' ids to itself
        return _Slurm(launcher.params["name"])
    return _ChildProcesses(has_live_runs)
