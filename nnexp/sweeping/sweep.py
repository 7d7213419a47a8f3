"""A sweep: its runs, grouped under one run, and then its table."""

import logging
import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from nnexp.errors import NnexpError
from nnexp.runs.identity import digest
from nnexp.runs.spec import RunSpec
from nnexp.runs.storing import Destination
from nnexp.sweeping.execution import Outcome, open_destination, run_specs
from nnexp.sweeping.schedule import Executor
from nnexp.tables.formats import render
from nnexp.tables.notes import verdicts
from nnexp.tables.shape import TableShape
from nnexp.tables.table import Table, table_of_view
from nnexp.tables.views import View, store_view
from nnexp.tracking import pages
from nnexp.tracking.recording import Recorder, record
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.saved_view import describe_experiment, runs_page, save_view
from nnexp.tracking.store import is_own
from nnexp.utils.grouping import group_by

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """`trials` are further runs for the table. With `grouped`, one run holds the others."""

    specs: Sequence[RunSpec]
    shape: TableShape
    command: str
    grouped: bool = True
    trials: Sequence[Run] = ()

    def run(
        self, executor: Executor, *, force: bool = False, deadline: float = math.inf
    ) -> tuple[Table | None, Outcome]:
        to = open_destination(self.specs[0].experiment, {Tag.COMMAND: self.command}, force=force)
        table = None
        try:
            with self._group(to) as group:
                nested = to.tagged({Tag.PARENT: group.run_id} if group else {})
                outcome = run_specs(self.specs, executor, nested, deadline)
                if finished := [run for run in outcome.runs if run.finished]:
                    runs = outcome.runs + [run for run in self.trials if run not in outcome.runs]
                    view = self._view(runs, outcome.left_out)
                    table = table_of_view(to.store, runs, view)
                    store_view(to.store, group.run_id if group else finished[0].id, view)
                if group and table:
                    group.write_json(Artifact.TABLE_SHAPE, self.shape.model_dump(mode="json"))
                    _publish(table, group, to)
        except (NnexpError, OSError) as error:
            if table is None:
                raise
            log.warning("The table could not be stored. %s", error)
        return table, outcome

    def _view(self, runs: Sequence[Run], left_out: Sequence[RunSpec]) -> View:
        counts = group_by(left_out, lambda spec: spec.model)
        listed = ", ".join(f"{len(specs)} of {model}" for model, specs in counts.items())
        note = f"Runs that there was no time for: {listed}. Run the sweep again to go on."
        return View(
            command=self.command,
            shape=self.shape,
            runs=[run.id for run in runs],
            data=self.specs[-1].dataset.fingerprint,
            notes=[note] if left_out else [],
        )

    @contextmanager
    def _group(self, to: Destination) -> Iterator[Recorder | None]:
        """A resumed sweep goes on with its own."""
        if not self.grouped:
            yield None
            return
        tags = {Tag.SWEEP: digest(self.command), Tag.COMMAND: self.command}
        groups = filter(is_own, to.store.groups([to.experiment]))
        earlier = next((run for run in groups if run.tags[Tag.SWEEP] == tags[Tag.SWEEP]), None)
        data = {(s.dataset.name, s.dataset.fingerprint): s.dataset for s in self.specs}.values()
        name = self.command.removeprefix("nnexp ")
        with record(to.store, to.experiment_id, name, tags, data=data, reopen=earlier) as group:
            group.tags[Tag.DESCRIPTION] = earlier.tags.get(Tag.DESCRIPTION, "") if earlier else ""
            yield group


def _publish(table: Table, group: Recorder, to: Destination) -> None:
    """For MLflow's UI: the sweep's own page, and the ways to it and to its runs."""
    table = replace(table, best=None)  # after the next sweep, `best` will name another run
    group.write_text(Artifact.TABLE, render(table, "markdown"))
    link = partial(pages.link, experiment_id=to.experiment_id)
    sorted_runs = f"[The runs, best on dev first]({runs_page(to.experiment_id)})"
    parts = [f"{link('The table', run_id=group.run_id, artifact=Artifact.TABLE)} · {sorted_runs}"]
    for _, cell, text, _ in verdicts(table):
        run = cell.runs[0]
        parts.append(f"{pages.escaped(text)} Its run: {link(run.name, run_id=run.id)}")
    # The UI draws a description's tables with no space between the columns.
    parts.append(textwrap.indent(render(table, "text"), " " * 4))
    earlier = group.tags[Tag.DESCRIPTION]
    group.tags[Tag.DESCRIPTION] = pages.description(parts, earlier)
    last_sweep = link("The last sweep", run_id=group.run_id)
    describe_experiment(to.store, to.experiment_id, f"{last_sweep} · {parts[0]}")
    save_view(to.store, to.experiment_id, [run for run in table.runs if not run.deleted])
