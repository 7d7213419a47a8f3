"""A supervisor does for one launch what Hydra's launchers do not.

It asks for GPUs, awaits the launch's jobs or stops them, and finds out what ended them.
"""

import logging
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from importlib import import_module
from typing import Any, ClassVar

import psutil
from omegaconf import DictConfig, OmegaConf

from nnexp.runs.runner import Destination
from nnexp.sweeping.execution import runs_of_launch
from nnexp.sweeping.process import set_up_worker
from nnexp.tracking.liveness import TIME_LIMIT, is_in_progress
from nnexp.tracking.run import Tag

log = logging.getLogger(__name__)

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

_REASON_BY_SLURM_STATE = {"TIMEOUT": TIME_LIMIT, "NODE_FAIL": "Its host, {host}, failed."}
# These options of Hydra's launcher decide where a job may run. sbatch has flags of the same names.
_PLACEMENT = ("partition", "qos", "account", "constraint", "exclude", "cpus_per_task")
_DEFAULT_WARNING_SECONDS = 120


class Supervisor:
    """This suits a launcher that runs jobs in this process, or that ends its own workers."""

    advice = ""  # for when no job can even start

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    def ask_for_gpus(self) -> bool:
        """Ask for a GPU for each job, unless the user chose. Return False if none is on offer."""
        return True

    def wait(self) -> None:
        while any(is_in_progress(run) for run in runs_of_launch(self._destination)):
            time.sleep(1)

    def stop(self) -> None:
        """End the jobs that would outlive the launcher. Here there are none."""

    def close(self) -> None:
        """Take note of whatever the launch leaves behind."""

    def tries(self) -> dict[int, list[str | None]]:
        """Return, by a job's number, why the scheduler cut off each of its tries, if it did."""
        return {}


class ChildSupervisor(Supervisor):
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


class RaySupervisor(ChildSupervisor):
    def __init__(self, destination: Destination, options: DictConfig) -> None:
        super().__init__(destination)
        self._options = options
        if options.init.get("address") != "local":
            # Hydra would set a size, which Ray refuses for a cluster that is already running.
            options.init.setdefault("object_store_memory", None)

    def ask_for_gpus(self) -> bool:
        if "num_gpus" in self._options.remote:
            return True
        ray = import_module("ray")
        if not ray.is_initialized():
            settings: Any = OmegaConf.to_container(self._options.init, resolve=True)
            ray.init(**settings)
        # A task that asks for what no node has would wait for ever.
        if not ray.cluster_resources().get("GPU"):
            return False
        self._options.remote["num_gpus"] = 1
        return True


class SlurmSupervisor(Supervisor):
    advice = " Every node must see the folder hydra.sweep.dir, and this Python at the same path."

    def __init__(self, destination: Destination, options: dict[str, Any]) -> None:
        super().__init__(destination)
        self._options = options
        self._started = time.monotonic()
        # Hydra keeps the jobs' ids to itself, so they are found by a name that is theirs alone.
        options["name"] += f"-{destination.tags[Tag.LAUNCH][:12]}"
        self._name_flag = f"--name={options['name']}"
        # A job ends when it is warned of its time limit, so the warning may take only a tenth.
        if options["signal_delay_s"] == _DEFAULT_WARNING_SECONDS:
            options["signal_delay_s"] = min(_DEFAULT_WARNING_SECONDS, options["timeout_min"] * 6)

    def ask_for_gpus(self) -> bool:
        options = self._options | self._options["additional_parameters"]
        has_count = any(key.startswith("gpus") and options[key] is not None for key in options)
        if has_count or "gpu" in (options["gres"] or ""):
            return True
        if not self._would_run_with_gpu():
            return False
        self._options["gpus_per_node"] = 1
        return True

    def _would_run_with_gpu(self) -> bool:
        """Ask Slurm whether it could ever start such a job. Nothing is submitted."""
        options = {key: self._options[key] for key in _PLACEMENT}
        options["time"] = self._options["timeout_min"]
        if gigabytes := self._options["mem_gb"]:
            options["mem"] = f"{gigabytes}G"
        options |= self._options["additional_parameters"]
        command = ["sbatch", "--test-only", "--wrap=true", "--gpus-per-node=1"]
        for key, value in options.items():
            flag = f"--{key.replace('_', '-')}"
            if value is not None:
                command.append(flag if value is True else f"{flag}={value}")
        return subprocess.run(command, capture_output=True).returncode == 0

    def wait(self) -> None:
        list_jobs = ["squeue", "--noheader", self._name_flag]
        while subprocess.run(list_jobs, stdout=subprocess.PIPE).stdout:
            time.sleep(5)

    def stop(self) -> None:
        subprocess.run(["scancel", self._name_flag])
        # submitit ignores SIGTERM, so a job lives until Slurm's SIGKILL follows.
        log.info("Waiting for Slurm to end the cancelled jobs.")
        self.wait()

    def tries(self) -> dict[int, list[str | None]]:
        # By default, sacct would look back only as far as midnight.
        since = f"--starttime=now-{time.monotonic() - self._started + 600:.0f}"
        flags = ["--allocations", "--duplicates", "--parsable2", "--format=JobID,State,NodeList"]
        listing = subprocess.run(
            ["sacct", self._name_flag, since, *flags], capture_output=True, text=True
        )
        tries: dict[int, list[str | None]] = {}
        # A job's id is ARRAY_NUMBER, unless it is alone.
        for number, state, host in re.findall(r"^\d+(?:_(\d+))?\|(.*)\|(.*)", listing.stdout, re.M):
            reason = _REASON_BY_SLURM_STATE.get(state)
            tries.setdefault(int(number or 0), []).append(reason and reason.format(host=host))
        return tries


def supervise(launcher: Any, destination: Destination) -> Supervisor:
    """Adjust a launcher's options for this launch, and return the supervisor that suits it."""
    if type(launcher).__name__ == "BasicLauncher":
        return Supervisor(destination)
    if joblib_options := getattr(launcher, "joblib", None):
        joblib_options.update(initializer=set_up_worker, initargs=(os.getpid(),))
        return Supervisor(destination)
    if type(launcher).__name__ == "RayLauncher":
        return RaySupervisor(destination, launcher.ray_cfg)
    # Where there is no Slurm, submitit says so.
    if type(launcher).__name__ == "SlurmLauncher" and shutil.which("squeue"):
        return SlurmSupervisor(destination, launcher.params)
    return ChildSupervisor(destination)
