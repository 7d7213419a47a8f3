"""Choosing who carries a sweep's jobs: workers on this machine, or one of Hydra's launchers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import joblib
from omegaconf import DictConfig

from nnexp.runs.spec import RunSpec, as_jobs
from nnexp.sweeping.workers import Workers, visible_gpus

if TYPE_CHECKING:
    from nnexp.sweeping.execution import Executor


def executor_for(
    specs: Sequence[RunSpec], hydra: DictConfig | None, workers: int | None
) -> AbstractContextManager["Executor"]:
    if hydra is not None:
        from nnexp.sweeping.launching import Launcher

        return nullcontext(Launcher(hydra))
    count = min(workers or joblib.cpu_count(), len(as_jobs(specs)))
    gpus = visible_gpus() if any(spec.uses_gpu for spec in specs) else []
    return Workers(count, max(spec.values["threads"] for spec in specs), gpus)
