"""Telling a run whose process has died from one that is still training."""

import json
import socket
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from traceback import walk_tb

import psutil

from nnexp.tracking.run import Run, Status, Tag

HEARTBEAT_SECONDS = 60
_SILENCE_OF_THE_DEAD = 10 * HEARTBEAT_SECONDS


@dataclass(frozen=True)
class Owner:
    """A process. Its start time tells it from a later one with the same id."""

    host: str
    pid: int
    started: float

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
    if run.status != Status.RUNNING:
        return False
    owner = Owner(**json.loads(run.tags[Tag.OWNER]))
    if owner.is_here:
        return owner.is_running_here()
    return time.time() - float(run.tags[Tag.HEARTBEAT]) < _SILENCE_OF_THE_DEAD


def is_requeueing(error: BaseException) -> bool:
    """When Slurm preempts a job, submitit queues it again and exits from a signal handler."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    return isinstance(error, SystemExit) and modules[-1].startswith("submitit.")


def _this_host() -> str:
    # Containers can share a host name without seeing each other's processes.
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else ''}"
