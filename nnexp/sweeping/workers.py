"""Sharing jobs among processes on this machine. They start before MLflow is imported here."""

import os
import shutil
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Self

import joblib
from joblib.externals.loky import BrokenProcessPool
from omegaconf import DictConfig

from nnexp.errors import NnexpError
from nnexp.runs.spec import Job, RunSpec, as_jobs
from nnexp.sweeping.process import Process
from nnexp.sweeping.schedule import DIED, TRIED_AGAIN, Executor, Schedule
from nnexp.tracking.run import Status, Tag
from nnexp.utils.progress import Update

if TYPE_CHECKING:
    from nnexp.runs.storing import Destination


def executor_for(
    specs: Sequence[RunSpec],
    hydra: DictConfig | None,
    workers: int | None,
    started: Process | None = None,
) -> AbstractContextManager[Executor]:
    """One of Hydra's launchers if `hydra` names it, else workers, the first of them `started`."""
    if hydra is not None:
        from nnexp.sweeping.launching import Launcher

        return nullcontext(Launcher(hydra))
    count = min(workers or joblib.cpu_count(), len(as_jobs(specs)))
    return Workers(count, _visible_gpus() if any(s.uses_gpu for s in specs) else [], started)


@dataclass(frozen=True)
class _Turn:
    job: Job
    to: "Destination"
    started: float


@dataclass
class _Worker:
    """`gpu` is None where the machine has none, and empty for a worker that gets none."""

    process: Process
    gpu: str | None
    turn: _Turn | None = None

    def give(self, job: Job, to: "Destination") -> None:
        self.turn = _Turn(job, to.tagged({Tag.LAUNCH: uuid.uuid4().hex}), time.monotonic())
        self.process.call(_attempt_on, self.gpu, job, self.turn.to)

    def stop(self, status: Status = Status.KILLED, reason: str = "Interrupted.") -> None:
        self.process.kill()
        if turn := self.turn:
            from nnexp.sweeping.worker import close_launch

            self.turn = None
            close_launch(turn.to, status, reason)

    def restart(self, status: Status, reason: str) -> None:
        self.stop(status, reason)
        self.process = Process()


class Workers:
    """Each GPU belongs to one worker, and jobs that would use a GPU go only to those."""

    def __init__(
        self, count: int, gpus: Sequence[str] = (), started: Process | None = None
    ) -> None:
        self._gpus = [*gpus, *["" if gpus else None] * count][:count]
        self._started = started

    def __enter__(self) -> Self:
        self._workers = [_Worker(self._started or Process(), self._gpus[0])]
        self._workers += [_Worker(Process(), gpu) for gpu in self._gpus[1:]]
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stops:
            for worker in self._workers:
                stops.callback(worker.stop)

    def run(self, schedule: Schedule, to: "Destination", show: Update) -> None:
        # A job may have died of its neighbours' hunger for memory, so it is tried again alone.
        if suspects := _share_out(self._workers, schedule, to, show):
            schedule.waiting[:0] = suspects
            _share_out(self._workers[:1], schedule, to, show)


def _share_out(
    workers: Sequence[_Worker], schedule: Schedule, to: "Destination", show: Update
) -> list[Job]:
    """Returns the jobs whose worker died while it had company."""
    suspects = []
    while True:
        for worker in workers:
            if worker.process.future.done():
                suspects += _collect(worker, schedule, is_alone=len(workers) == 1)
            elif worker.turn and schedule.is_overdue:
                worker.restart(Status.KILLED, "The sweep's time ran out.")
            is_free = worker.process.future.done() and not worker.turn
            if is_free and (job := _next_for(worker, schedule)):
                worker.give(job, to)
        names = [worker.turn.job[0].name for worker in workers if worker.turn]
        notes = schedule.time_left(len(workers)), names[0] if names else "starting workers"
        show(schedule.ended, "  ".join(filter(None, notes)))
        if not names and not schedule.has_time_for_more:
            return suspects
        busy = [w.process.future for w in workers if w.turn or not w.process.future.done()]
        wait(busy, timeout=1, return_when=FIRST_COMPLETED)


def _next_for(worker: _Worker, schedule: Schedule) -> Job | None:
    if worker.gpu == "":
        return schedule.take(gpu=False)
    return (schedule.take(gpu=True) if worker.gpu else None) or schedule.take()


def _collect(worker: _Worker, schedule: Schedule, *, is_alone: bool) -> list[Job]:
    turn = worker.turn
    try:
        reason = worker.process.future.result()
    except BrokenProcessPool as crash:
        if not turn:
            raise NnexpError(f"A worker died as it started. {crash}") from crash
        if not is_alone:
            worker.restart(Status.KILLED, TRIED_AGAIN)
            return [turn.job]
        worker.restart(Status.FAILED, reason := DIED)
    if turn:
        worker.turn = None
        schedule.end(turn.job, reason, time.monotonic() - turn.started)
    return []


def _attempt_on(gpu: str | None, job: Job, to: "Destination") -> str | None:
    from nnexp.sweeping.worker import attempt

    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    return attempt(job, to)


def _visible_gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):  # spares the seconds that importing torch takes
        return []
    count = import_module("torch").cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else list(map(str, range(count)))
