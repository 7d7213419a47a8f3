"""These are the steps of a sweep, which `sweep`, `search`, `train -m` and Python all take.

MLflow takes seconds to import. This module imports it only once the workers have started, so that
they and this process import it at the same time.
"""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import joblib
from joblib.externals.loky import BrokenProcessPool
from omegaconf import DictConfig

from nnexp.config.request import Request
from nnexp.data.diagnostics import diagnose
from nnexp.data.loading import Dataset
from nnexp.errors import OUT_OF_MEMORY, NnexpError
from nnexp.runs.spec import RunSpec, as_jobs
from nnexp.sweeping.advice import few_label_notes
from nnexp.sweeping.job_queue import Executor
from nnexp.sweeping.process import WorkerProcess
from nnexp.sweeping.workers import LocalWorkers, visible_gpus
from nnexp.tables.shape import TableShape
from nnexp.tracking.run import Run, Tag
from nnexp.utils.settings import validate
from nnexp.utils.startup import preload

if TYPE_CHECKING:
    from nnexp.sweeping.execution import Outcome
    from nnexp.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """A Sweep holds the runs to train, and the shape of the table to make of them."""

    request: Request
    specs: Sequence[RunSpec]
    shape: TableShape
    command: str  # runs the sweep again
    trials: Sequence[Run] = ()  # a search's runs, which join the table
    has_parent_run: bool = True  # which holds the other runs, and the table, in MLflow

    def __post_init__(self) -> None:
        if not all(spec.dataset.test for spec in self.specs):
            raise NnexpError(
                "A table needs labelled examples: give data.train=FILE or data.test=FILE. "
                "For a model of the descriptions alone, use nnexp train model=zero_shot."
            )

    @classmethod
    def plan(cls, request: Request, command: str, split: str | None = None) -> Self:
        """Check every config and read the data. `split` replaces that of the file's table."""
        specs, shape = request.specs(), request.file.table
        if split:
            shape = validate(TableShape, shape.model_dump(exclude_unset=True) | {"split": split})
        return cls(request, specs, shape, command)

    def run(
        self,
        *,
        jobs: int | None = None,
        force: bool = False,
        deadline: float = math.inf,
        launcher_config: DictConfig | None = None,
        fork: bool = False,
        use_preload: bool = False,
    ) -> "tuple[Table | None, Outcome]":
        """Train the runs, and return their table and outcome. There is no table if none finished.

        Args:
            jobs: How many jobs run at once. By default, one for each core.
            force: Whether to train the specs that have a finished run too.
            deadline: When to stop, on the monotonic clock.
            launcher_config: Hydra's config, whose launcher runs the jobs. By default the request's
                overrides choose one, and if they do not, local workers run the jobs.
            fork: Whether local workers are copies of a `fork_server`, which must be running.
            use_preload: Whether to import MLflow with `preload`. That is faster, but it changes
                the garbage collector's state, so it does not suit a user's own program.
        """
        if launcher_config is None:
            launcher_config = self.request.launcher_config(jobs)
        with self._executor(launcher_config, jobs, fork=fork) as executor:
            if use_preload:
                preload("nnexp.sweeping.publishing")
            return self._train_and_tabulate(executor, force=force, deadline=deadline)

    def _executor(
        self, launcher_config: DictConfig | None, jobs: int | None, *, fork: bool
    ) -> AbstractContextManager[Executor]:
        if launcher_config is not None:
            from nnexp.sweeping.launchers import HydraLauncher

            return nullcontext(HydraLauncher(launcher_config))
        count = min(jobs or joblib.cpu_count(), len(as_jobs(self.specs)))
        gpus = visible_gpus() if any(spec.uses_gpu for spec in self.specs) else []
        return LocalWorkers(count, gpus, fork=fork)

    def _train_and_tabulate(
        self, executor: Executor, *, force: bool, deadline: float
    ) -> "tuple[Table | None, Outcome]":
        from nnexp.sweeping.execution import open_destination, run_specs
        from nnexp.sweeping.publishing import open_parent_run, publish, publish_in_run
        from nnexp.tables.table import table_of_view
        from nnexp.tables.views import View, store_view

        experiment = self.specs[0].experiment
        destination = open_destination(experiment, {Tag.COMMAND: self.command}, force=force)
        table = None
        try:
            with ExitStack() as stack:
                parent = None
                if self.has_parent_run:
                    parent = stack.enter_context(
                        open_parent_run(destination, self.command, self.specs)
                    )
                    destination = destination.tagged({Tag.PARENT: parent.run_id})
                outcome = run_specs(self.specs, executor, destination, deadline)
                finished = [run for run in outcome.runs if run.finished]
                if not finished:
                    return None, outcome
                runs = outcome.runs + [run for run in self.trials if run not in outcome.runs]
                view = View(
                    command=self.command,
                    shape=self.shape,
                    runs=[run.id for run in runs],
                    data=self.specs[-1].dataset.fingerprint,
                    notes=self._notes(outcome),
                )
                table = table_of_view(destination.store, runs, view)
                store_view(destination.store, parent.run_id if parent else finished[0].id, view)
                if parent:
                    publish(table, self.shape, parent, destination)
                else:
                    publish_in_run(table, finished[0].id, destination)
        except (NnexpError, OSError) as error:
            if table is None:
                raise
            log.warning("The table could not be stored. %s", error)
        return table, outcome

    def _notes(self, outcome: "Outcome") -> list[str]:
        """Return the sentences that tell which runs the table lacks and why, and any advice."""
        notes = self.request.notes() + few_label_notes(self.specs)
        if outcome.left_out:
            counts = Counter(spec.model for spec in outcome.left_out)
            runs = ", ".join(f"{count} of {model}" for model, count in counts.items())
            notes.append(f"Runs that there was no time for: {runs}. Run the sweep again to go on.")
        return notes


def diagnose_in(helper: WorkerProcess, dataset: Dataset) -> dict[str, Any]:
    """Diagnose a data set in another process, while this one imports MLflow."""
    helper.call(diagnose, dataset)
    preload("nnexp.sweeping.publishing")
    try:
        return helper.future.result()
    except BrokenProcessPool as death:
        raise NnexpError(OUT_OF_MEMORY) from death
