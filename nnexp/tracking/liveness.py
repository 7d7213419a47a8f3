"""This module tells a run whose process has died from one that is still training."""

import json
import socket
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from traceback import walk_tb

import psutil

from nnexp.tracking.run import Run, Status, Tag

TIME_LIMIT = "It reached Slurm's time limit. Raise hydra.launcher.timeout_min."
HEARTBEAT_SECONDS = 60
_DEAD_AFTER_SECONDS = 10 * HEARTBEAT_SECONDS


@dataclass(frozen=True)
class Owner:
    """An Owner is the process that writes a run."""

    host: str
    pid: int
    started: float  # which tells it from a later process with the same pid

    @classmethod
    def this_process(cls) -> "Owner":
        process = psutil.Process()
        return cls(_this_host(), process.pid, process.create_time())

    def to_tag(self) -> str:
        return json.dumps(asdict(self))

    @property
    def is_here(self) -> bool:
        return self.host == _this_host()

    def is_running_here(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            same_process = abs(process.create_time() - self.started) < 2
            return same_process and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False


def is_in_progress(run: Run) -> bool:
    """Return whether a run is open and its process alive. On another host, its heartbeat tells."""
    if run.status != Status.RUNNING:
        return False
    owner = Owner(**json.loads(run.tags[Tag.OWNER]))
    if owner.is_here:
        return owner.is_running_here()
    return time.time() - float(run.tags[Tag.HEARTBEAT]) < _DEAD_AFTER_SECONDS


def is_requeueing(error: BaseException) -> bool:
    """Return whether this is submitit's exit from a job that Slurm preempted and will run again."""
    if not isinstance(error, SystemExit):
        return False
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    return frames[-1].f_globals.get("__name__", "").startswith("submitit.")


def is_out_of_time(error: BaseException) -> bool:
    """Return whether this is, or quotes, the error by which submitit ends a job at its limit."""
    return "Job not requeued because: timed-out" in str(error)


def _this_host() -> str:
    # Containers can share a host name without seeing each other's processes.
    namespace = Path("/proc/self/ns/pid")
    namespace_id = namespace.stat().st_ino if namespace.exists() else ""
    return f"{socket.gethostname()}/{namespace_id}"
