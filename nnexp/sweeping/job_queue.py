"""The queue of a sweep's jobs decides which goes next, and whether there is time for it."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Protocol

from nnexp.runs.spec import Job, RunSpec
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import ShowProgress

if TYPE_CHECKING:
    from nnexp.runs.runner import Destination

WORKER_DIED = "Its worker died, most often for lack of memory."
TRIED_AGAIN = "A worker died while this ran, so it was tried again."

# What a job costs beside its fit: logging, and a share of its worker's imports.
_OVERHEAD_SECONDS = 1.0
_PACES_KEPT = 10


@dataclass(frozen=True)
class Failure:
    spec: RunSpec
    reason: str


class JobQueue:
    """A JobQueue hands out jobs until its `deadline`, a time on the monotonic clock.

    It expects a job to take its estimated seconds times a pace. A pace is the ratio of the seconds
    that a finished job took to its estimate.
    """

    def __init__(self, jobs: Sequence[Job], deadline: float = math.inf) -> None:
        self.deadline = deadline
        self.failures: list[Failure] = []
        self._waiting = list(jobs) if deadline == math.inf else _most_needed_first(jobs)
        self._unfinished = {id(job): job for job in jobs}
        self._finished_runs = 0
        self._has_begun = False
        # Both are by model.
        self._paces: dict[str, deque[float]] = {}
        self._estimate_left: dict[str, float] = defaultdict(float)
        for job in jobs:
            self._estimate_left[job[0].model] += _estimated_seconds(job)

    def take(self, *, gpu: bool | None = None) -> Job | None:
        """Return the next job that should end in time, or None if there is none.

        With `gpu`, only the jobs that do or do not use a GPU are considered.
        """
        for i, job in enumerate(self._waiting):
            is_suitable = gpu is None or gpu == job[0].uses_gpu
            if is_suitable and self._has_time_for(job):
                self._has_begun = True
                return self._waiting.pop(i)
        return None

    def put_back(self, jobs: Sequence[Job]) -> None:
        """Put jobs that were taken, and have not ended, at the front of the queue."""
        self._waiting = [*jobs, *self._waiting]

    def end(self, job: Job, reason: str | None, seconds: float | None = None) -> None:
        """Record that a job ended after `seconds`. `reason` is why it failed, if it did."""
        model = job[0].model
        del self._unfinished[id(job)]
        self._estimate_left[model] -= _estimated_seconds(job)
        if reason:
            self.failures += [Failure(spec, reason) for spec in job]
            return
        self._finished_runs += len(job)
        if seconds:
            paces = self._paces.setdefault(model, deque(maxlen=_PACES_KEPT))
            paces.append(seconds / _estimated_seconds(job))

    @property
    def ended_runs(self) -> int:
        return self._finished_runs + len(self.failures)

    @property
    def has_time_for_more(self) -> bool:
        return any(self._has_time_for(job) for job in self._waiting)

    @property
    def is_overdue(self) -> bool:
        return self._finished_runs > 0 and time.monotonic() > self.deadline

    @property
    def left_out(self) -> list[RunSpec]:
        """Return the specs whose jobs have not ended."""
        return [spec for job in self._unfinished.values() for spec in job]

    def time_left(self, workers: int) -> str:
        """Return a note such as "about 3 min left", which is empty until a job has been timed."""
        if not self._paces:
            return ""
        work = sum(left * self._pace(model) for model, left in self._estimate_left.items())
        seconds = max(min(work / workers, self.deadline - time.monotonic()), 1)
        if seconds > 90:
            return f"about {seconds / 60:.0f} min left"
        return f"about {seconds:.0f} s left"

    def _pace(self, model: str) -> float:
        """Return the usual pace of this model's jobs, or else estimate it from other models'."""
        if model in self._paces:
            return median(self._paces[model])
        if self._paces:
            return median(min(paces) for paces in self._paces.values())
        return 1

    def _has_time_for(self, job: Job) -> bool:
        if not self._has_begun:
            return True  # the first job runs whatever the time, so that there is always a table
        expected_seconds = _estimated_seconds(job) * self._pace(job[0].model)
        return time.monotonic() + expected_seconds <= self.deadline


class Executor(Protocol):
    """An Executor runs jobs: in this process, in local workers or on a Hydra launcher."""

    def run(self, queue: JobQueue, destination: "Destination", show: ShowProgress) -> None:
        """Take jobs from the queue until it gives no more, and tell it how each one ends."""


def _estimated_seconds(job: Job) -> float:
    return job[0].effort + _OVERHEAD_SECONDS


def _most_needed_first(jobs: Sequence[Job]) -> list[Job]:
    """Order jobs for a time limit: each model's first setting, other settings, further seeds.

    Among equals, the cheapest job comes first.
    """
    priority = {}
    for model_jobs in group_by(jobs, lambda job: (job[0].model, job[0].split_key)).values():
        by_setting = group_by(model_jobs, lambda job: job[0].setting)
        for setting_number, setting_jobs in enumerate(by_setting.values()):
            for seed_number, job in enumerate(setting_jobs):
                priority[id(job)] = seed_number, setting_number, job[0].effort
    return sorted(jobs, key=lambda job: priority[id(job)])
