"""What runs in a worker, and what its launcher does about the runs of one that is gone."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nnexp.errors import NnexpError
from nnexp.runs.runner import run_job
from nnexp.runs.spec import Job
from nnexp.runs.storing import Destination
from nnexp.tracking.liveness import is_requeueing
from nnexp.tracking.recording import end_run, reason_for
from nnexp.tracking.run import Run, Status, Tag

log = logging.getLogger(__name__)


def attempt(job: Job, to: Destination) -> str | None:
    """Returns why the job failed, if it did."""
    try:
        run_job(job, to)
    except (Exception, SystemExit) as error:
        if is_requeueing(error):
            raise
        if not isinstance(error, NnexpError | OSError | MemoryError):
            log.exception("%s raised:", job[0].name)
        return reason_for(error)
    return None


@dataclass(frozen=True)
class Wave:
    """A Hydra launcher's task function. It carries the data, so a worker needs only the store."""

    jobs: Sequence[Job]
    to: Destination

    def __call__(self, config: Any) -> str | None:
        return attempt(self.jobs[config.job], self.to)


def runs_of_launch(to: Destination) -> list[Run]:
    return list(to.store.search([to.experiment], f"tags.`{Tag.LAUNCH}` = '{to.tags[Tag.LAUNCH]}'"))


def close_launch(to: Destination, status: Status, reason: str) -> None:
    for run in runs_of_launch(to):
        if run.status == Status.RUNNING:
            end_run(to.store, run.id, status, reason)
