"""What runs in a launcher's worker."""

import logging
import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from omegaconf import DictConfig, open_dict

from nnexp.errors import NnexpError
from nnexp.runs.runner import run_job
from nnexp.runs.spec import Job
from nnexp.tracking.recording import reason_for
from nnexp.tracking.run import Tag
from nnexp.tracking.store import Store

log = logging.getLogger(__name__)
_connect = cache(Store)


@dataclass(frozen=True)
class Task:
    """The launcher's task function. It carries the data, so a worker needs only the store."""

    jobs: Sequence[Job]
    store_uri: str
    experiment_id: str
    tags: Mapping[Tag, str]

    def __call__(self, config: DictConfig) -> str | None:
        """Returns why the job failed, if it did."""
        job = self.jobs[config.job]
        try:
            if job.sources:
                _unpack(tuple(job.sources.items()))
            run_job(job, _connect(self.store_uri), self.experiment_id, self.tags)
        except (Exception, SystemExit) as error:
            if not isinstance(error, NnexpError | OSError):
                log.exception("%s raised:", job.name)
            return reason_for(error)
        return None


class JobNumbers:
    """Stands in for Hydra's config loader, which would compose each planned job again."""

    def load_sweep_config(self, config: DictConfig, overrides: list[str]) -> DictConfig:
        with open_dict(numbered := deepcopy(config)):
            numbered.job = int(overrides[0].removeprefix("job="))
        return numbered


@cache
def _unpack(sources: tuple[tuple[str, str], ...]) -> TemporaryDirectory[str]:
    """Make the user's modules importable on a worker that lacks the launcher's folder."""
    folder = TemporaryDirectory(prefix="nnexp-")
    for name, text in sources:
        Path(folder.name, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder.name, name).write_text(text, encoding="utf-8")
    sys.path.append(folder.name)
    return folder
