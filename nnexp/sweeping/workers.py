"""Running jobs in processes on this machine. They start while the launcher still imports MLflow."""

import os
import shutil
import signal
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor
from joblib.externals.loky.backend import resource_tracker

from nnexp.errors import NnexpError
from nnexp.progress import Update
from nnexp.runs.spec import Job
from nnexp.startup import collect_garbage_rarely, preload, show_log
from nnexp.sweeping.schedule import Schedule
from nnexp.tracking.liveness import Owner
from nnexp.tracking.run import Status, Tag

if TYPE_CHECKING:
    from nnexp.runs.runner import Destination

DIED = "Its worker died, most often for lack of memory."
TRIED_AGAIN = "A worker died while this ran, so it was tried again."
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class _Turn:
    job: Job
    to: "Destination"
    started: float
    is_alone: bool


class _Worker:
    """A process that keeps its imports and fitted features from one job to the next."""

    def __init__(self, environment: dict[str, str], gpu: str | None) -> None:
        self.environment, self.gpu = environment, gpu
        self.start()

    def start(self) -> None:
        self.turn: _Turn | None = None
        self._pool = ProcessPoolExecutor(
            1, initializer=start_worker, initargs=(Owner.this_process(),), env=self.environment
        )
        with _interrupts_held():
            self.future: Future[Any] = self._pool.submit(int)

    def give(self, turn: _Turn) -> None:
        from nnexp.sweeping.worker import attempt

        self.turn, self.future = turn, self._pool.submit(attempt, turn.job, turn.to)

    def stop(self, status: Status = Status.KILLED, reason: str = "Interrupted.") -> None:
        self._pool.shutdown(kill_workers=True)
        if turn := self.turn:
            from nnexp.sweeping.worker import close_launch

            self.turn = None
            close_launch(turn.to, status, reason)


class Workers:
    """Each GPU belongs to one worker, and jobs that would use a GPU go only to those."""

    def __init__(self, count: int, threads: int, gpus: Sequence[str] = ()) -> None:
        self.count, self._threads, self._gpus = count, threads, gpus[:count]

    def __enter__(self) -> Self:
        self._workers = []
        for gpu in [*self._gpus, *[None] * (self.count - len(self._gpus))]:
            environment = dict.fromkeys(_THREAD_COUNTS, str(self._threads))
            environment |= {"CUDA_VISIBLE_DEVICES": gpu or ""} if self._gpus else {}
            self._workers.append(_Worker(environment, gpu))
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stops:
            for worker in self._workers:
                stops.callback(worker.stop)

    def run(self, schedule: Schedule, to: "Destination", show: Update) -> None:
        suspects = self._work(schedule, to, show, self._workers)
        # A job may have died of its neighbours' hunger for memory, so it is tried alone.
        schedule.waiting[:0] = suspects
        self._work(schedule, to, show, self._workers[:1] if suspects else [])

    def _work(
        self, schedule: Schedule, to: "Destination", show: Update, workers: Sequence[_Worker]
    ) -> list[Job]:
        """Returns the jobs whose worker died while others were at work."""
        suspects = []
        while True:
            for worker in workers:
                if worker.turn and schedule.is_overdue and not worker.future.done():
                    worker.stop(reason="The sweep's time ran out.")
                    worker.start()
                elif worker.future.done():
                    suspects += self._collect(worker, schedule)
                    if worker.future.done() and (job := self._next(worker, schedule)):
                        launch = to.tagged({Tag.LAUNCH: uuid.uuid4().hex})
                        worker.give(_Turn(job, launch, time.monotonic(), len(workers) == 1))
            names = [worker.turn.job[0].name for worker in workers if worker.turn]
            busy = [worker.future for worker in workers if worker.turn or not worker.future.done()]
            notes = [
                schedule.time_left(len(workers) or 1),
                names[0] if names else "starting workers",
            ]
            show(schedule.ended, "  ".join(filter(None, notes)))
            if not names and not (workers and schedule.has_time_for_more):
                return suspects
            wait(busy, timeout=1, return_when=FIRST_COMPLETED)

    def _next(self, worker: _Worker, schedule: Schedule) -> Job | None:
        if worker.gpu:
            return schedule.take(gpu=True) or schedule.take()
        return schedule.take(gpu=False if self._gpus else None)

    def _collect(self, worker: _Worker, schedule: Schedule) -> list[Job]:
        turn = worker.turn
        try:
            reason = worker.future.result()
        except BrokenProcessPool as crash:
            if not turn:
                raise NnexpError(f"A worker cannot start. {crash}") from crash
            worker.stop(*((Status.FAILED, DIED) if turn.is_alone else (Status.KILLED, TRIED_AGAIN)))
            worker.start()
            if not turn.is_alone:
                return [turn.job]
            reason = DIED
        if turn:
            worker.turn = None
            schedule.end(turn.job, reason, time.monotonic() - turn.started)
        return []


def visible_gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):  # spares the seconds that importing torch takes
        return []
    count = import_module("torch").cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else list(map(str, range(count)))


def start_worker(launcher: Owner) -> None:
    """Leave Ctrl-C to the launcher, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_rarely()
    show_log()
    # loky would take torch and the feature cache for a leak, and restart the worker without them.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize

    def watch() -> None:
        while launcher.is_running_here():
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    preload("nnexp.sweeping.worker")


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process started in this block inherits the hold, so Ctrl-C cannot catch it importing."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting this later would lift the hold
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
