"""Which job goes next, whether there is time for it, and how much is left to do."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Protocol

from nnexp.runs.spec import Job, RunSpec
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import Update

if TYPE_CHECKING:
    from nnexp.runs.storing import Destination

DIED = "Its worker died, most often for lack of memory."
TRIED_AGAIN = "A worker died while this ran, so it was tried again."

# What a job costs beside its fit: logging, and a share of its worker's imports.
_OVERHEAD_SECONDS = 1.0


@dataclass(frozen=True)
class Failure:
    spec: RunSpec
    reason: str


class Schedule:
    """`deadline` is a time on the monotonic clock."""

    def __init__(self, jobs: Sequence[Job], deadline: float = math.inf) -> None:
        self.waiting = list(jobs) if deadline == math.inf else _most_needed_first(jobs)
        self.deadline = deadline
        self.total = sum(map(len, jobs))
        self.finished = 0
        self.failures: list[Failure] = []
        self._paces: dict[str, list[float]] = {}
        self._unfinished = {id(job): job for job in jobs}
        self._has_begun = False
        self._work_left: dict[str, float] = defaultdict(float)
        for job in jobs:
            self._work_left[job[0].model] += _work(job)

    def take(self, *, gpu: bool | None = None) -> Job | None:
        """The next job that should end in time; with `gpu`, among those that do or do not use one.

        The very first is taken whatever the time, so that there is always a table.
        """
        for i, job in enumerate(self.waiting):
            if gpu in (None, job[0].uses_gpu) and self._fits(job):
                self._has_begun = True
                return self.waiting.pop(i)
        return None

    def end(self, job: Job, reason: str | None, seconds: float | None = None) -> None:
        """`reason` is why the job failed, if it did."""
        del self._unfinished[id(job)]
        self._work_left[job[0].model] -= _work(job)
        if reason:
            self.failures += [Failure(spec, reason) for spec in job]
            return
        self.finished += len(job)
        if seconds:
            paces = self._paces.setdefault(job[0].model, [])
            paces[:] = [*paces[-9:], seconds / _work(job)]

    @property
    def ended(self) -> int:
        return self.finished + len(self.failures)

    @property
    def has_time_for_more(self) -> bool:
        return any(map(self._fits, self.waiting))

    @property
    def is_overdue(self) -> bool:
        return self.finished > 0 and time.monotonic() > self.deadline

    @property
    def left_out(self) -> list[RunSpec]:
        return [spec for job in self._unfinished.values() for spec in job]

    def _pace(self, model: str) -> float:
        """Seconds taken for each one guessed, by this model's jobs or else by the others'."""
        return median(self._paces.get(model) or [min(own) for own in self._paces.values()] or [1])

    def _fits(self, job: Job) -> bool:
        end = time.monotonic() + _work(job) * self._pace(job[0].model)
        return end <= self.deadline or not self._has_begun

    def time_left(self, workers: int) -> str:
        if not self._paces:
            return ""
        work = sum(left * self._pace(model) for model, left in self._work_left.items()) / workers
        seconds = max(min(work, self.deadline - time.monotonic()), 1)
        return (
            f"about {seconds / 60:.0f} min left" if seconds > 90 else f"about {seconds:.0f} s left"
        )


class Executor(Protocol):
    def run(self, schedule: Schedule, to: "Destination", show: Update) -> None:
        """Take jobs from the schedule until it gives no more, and tell it how each one ends."""


def _work(job: Job) -> float:
    return job[0].effort + _OVERHEAD_SECONDS


def _most_needed_first(jobs: Sequence[Job]) -> list[Job]:
    """A first setting of each model, cheapest first; then the other settings; then more seeds."""
    place = {}
    for of_model in group_by(jobs, lambda job: (job[0].model, job[0].split_key)).values():
        for nth_setting, own in enumerate(group_by(of_model, lambda job: job[0].setting).values()):
            for nth_seed, job in enumerate(own):
                place[id(job)] = nth_seed, nth_setting, job[0].effort
    return sorted(jobs, key=lambda job: place[id(job)])
