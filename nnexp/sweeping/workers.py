"""Local workers share a sweep's jobs among processes on this machine.

They start before the parent process imports MLflow, so this module does not import it.
"""

import os
import shutil
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Self

from joblib.externals.loky import BrokenProcessPool

from nnexp.errors import NnexpError
from nnexp.runs.spec import Job
from nnexp.sweeping.job_queue import TRIED_AGAIN, WORKER_DIED, JobQueue
from nnexp.sweeping.process import StartMethod, WorkerProcess
from nnexp.tracking.run import Status, Tag
from nnexp.utils.progress import ShowProgress

if TYPE_CHECKING:
    from nnexp.runs.runner import Destination

_NO_GPU = ""  # as CUDA_VISIBLE_DEVICES, this hides them all


class LocalWorkers:
    """LocalWorkers is an executor with `count` processes, which live as long as its `with` block.

    Each of `gpus` belongs to one worker, and jobs that would use a GPU go only to those workers.
    With `fork`, the processes are copies of the running `fork_server`.
    """

    def __init__(self, count: int, gpus: Sequence[str] = (), *, fork: bool = False) -> None:
        self._gpus: list[str | None] = list(gpus[:count])
        while len(self._gpus) < count:
            self._gpus.append(_NO_GPU if gpus else None)
        self._method: StartMethod = "forkserver" if fork else "loky"

    def __enter__(self) -> Self:
        self._workers = [_Worker(WorkerProcess(self._method), gpu) for gpu in self._gpus]
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stack:  # which stops them all, even if stopping one fails
            for worker in self._workers:
                stack.callback(worker.stop)

    def run(self, queue: JobQueue, destination: "Destination", show: ShowProgress) -> None:
        # A job may have died because its neighbours took the memory, so it is tried again alone.
        if crashed_jobs := _distribute(self._workers, queue, destination, show):
            queue.put_back(crashed_jobs)
            _distribute(self._workers[:1], queue, destination, show)


def visible_gpus() -> list[str]:
    """Return the ids of the GPUs that this process may use, as CUDA_VISIBLE_DEVICES takes them."""
    if not shutil.which("nvidia-smi"):  # spares the seconds that importing torch takes
        return []
    count = import_module("torch").cuda.device_count()
    if ids := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return ids.split(",")[:count]
    return [str(number) for number in range(count)]


@dataclass(frozen=True)
class _Assignment:
    job: Job
    destination: "Destination"
    started: float


@dataclass
class _Worker:
    """A _Worker is a process, its GPU and the job that it is running.

    `gpu` is None where no GPUs are shared out, and `_NO_GPU` for a worker that gets none of them.
    """

    process: WorkerProcess
    gpu: str | None
    assignment: _Assignment | None = None

    @property
    def is_idle(self) -> bool:
        return self.process.future.done() and not self.assignment

    def start_next_job(self, queue: JobQueue, destination: "Destination") -> None:
        if job := self._take_from(queue):
            destination = destination.tagged({Tag.LAUNCH: uuid.uuid4().hex})
            self.assignment = _Assignment(job, destination, time.monotonic())
            self.process.call(_attempt_on_gpu, self.gpu, job, destination)

    def collect(self, queue: JobQueue, *, is_alone: bool) -> Job | None:
        """Tell the queue how the job ended, or return the job if it should be tried again alone."""
        assignment = self.assignment
        try:
            reason = self.process.future.result()
        except BrokenProcessPool as crash:
            if not assignment:
                raise NnexpError(f"A worker died as it started. {crash}") from crash
            if not is_alone:
                self.restart(Status.KILLED, TRIED_AGAIN)
                return assignment.job
            reason = WORKER_DIED
            self.restart(Status.FAILED, reason)
        if assignment:
            self.assignment = None
            queue.end(assignment.job, reason, time.monotonic() - assignment.started)
        return None

    def stop(self, status: Status = Status.KILLED, reason: str = "Interrupted.") -> None:
        """Kill the process, and end the runs that it had open with `status` and `reason`."""
        self.process.kill()
        if assignment := self.assignment:
            from nnexp.sweeping.execution import close_launch

            self.assignment = None
            close_launch(assignment.destination, status, reason)

    def restart(self, status: Status, reason: str) -> None:
        self.stop(status, reason)
        self.process = WorkerProcess(self.process.method)

    def _take_from(self, queue: JobQueue) -> Job | None:
        if self.gpu is None:
            return queue.take()
        if self.gpu == _NO_GPU:
            return queue.take(gpu=False)
        return queue.take(gpu=True) or queue.take()


def _distribute(
    workers: Sequence[_Worker], queue: JobQueue, destination: "Destination", show: ShowProgress
) -> list[Job]:
    """Keep the workers busy until the queue is done, and return the jobs to try again alone."""
    crashed_jobs = []
    while True:
        for worker in workers:
            if worker.process.future.done():
                if crashed_job := worker.collect(queue, is_alone=len(workers) == 1):
                    crashed_jobs.append(crashed_job)
            elif worker.assignment and queue.is_overdue:
                worker.restart(Status.KILLED, "The sweep's time ran out.")
            if worker.is_idle:
                worker.start_next_job(queue, destination)

        running = [worker.assignment.job for worker in workers if worker.assignment]
        note = running[0][0].name if running else "starting workers"
        if time_left := queue.time_left(len(workers)):
            note = f"{time_left}  {note}"
        show(queue.ended_runs, note)
        if not running and not queue.has_time_for_more:
            return crashed_jobs
        futures = [worker.process.future for worker in workers if not worker.is_idle]
        wait(futures, timeout=1, return_when=FIRST_COMPLETED)


def _attempt_on_gpu(gpu: str | None, job: Job, destination: "Destination") -> str | None:
    """Run a job inside a worker process, and return why it failed, if it did."""
    from nnexp.sweeping.execution import attempt

    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    return attempt(job, destination)
