"""A sweep publishes its table in a parent run, under which MLflow's UI shows its other runs."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nnexp.runs.runner import Destination
from nnexp.runs.spec import RunSpec, digest
from nnexp.tables.formats import render
from nnexp.tables.shape import TableShape
from nnexp.tables.table import Table
from nnexp.tables.verdict import verdicts
from nnexp.tracking import pages
from nnexp.tracking.recording import Recorder, record
from nnexp.tracking.run import Artifact, Tag
from nnexp.tracking.store import is_own
from nnexp.tracking.ui import describe_experiment, runs_page, save_view


@contextmanager
def open_parent_run(
    destination: Destination, command: str, specs: Sequence[RunSpec]
) -> Iterator[Recorder]:
    """Open a sweep's parent run. A resumed sweep goes on with the one that it had."""
    store, sweep_id = destination.store, digest(command)
    parents = [run for run in store.groups([destination.experiment]) if is_own(run)]
    earlier = next((run for run in parents if run.tags[Tag.SWEEP] == sweep_id), None)
    datasets = {(spec.dataset.name, spec.dataset.fingerprint): spec.dataset for spec in specs}
    name = command.removeprefix("nnexp ")
    tags = {Tag.SWEEP: sweep_id, Tag.COMMAND: command}
    with record(
        store, destination.experiment_id, name, tags, data=datasets.values(), reopen=earlier
    ) as parent:
        parent.tags[Tag.DESCRIPTION] = earlier.tags.get(Tag.DESCRIPTION, "") if earlier else ""
        yield parent


def publish(table: Table, shape: TableShape, parent: Recorder, destination: Destination) -> None:
    """Store the table in the parent run, and link to it and to its runs in MLflow's UI."""
    store, experiment_id = destination.store, destination.experiment_id
    parent.write_json(Artifact.TABLE_SHAPE, shape.model_dump(mode="json"))
    parent.write_text(Artifact.TABLE, render(table, "markdown"))

    table_link = pages.link("The table", experiment_id, parent.run_id, Artifact.TABLE)
    links = f"{table_link} · [The runs, best on dev first]({runs_page(experiment_id)})"
    paragraphs = [links]
    for verdict in verdicts(table):
        run = verdict.cell.run_to_use
        run_link = pages.link(run.name, experiment_id, run.id)
        paragraphs.append(f"{pages.escaped(verdict.text)} Its run: {run_link}")
    # The UI draws a description's tables with no space between the columns, so this is plain text.
    paragraphs.append(textwrap.indent(render(table, "text"), " " * 4))
    parent.tags[Tag.DESCRIPTION] = pages.description(paragraphs, parent.tags[Tag.DESCRIPTION])

    sweep_link = pages.link("The last sweep", experiment_id, parent.run_id)
    describe_experiment(store, experiment_id, f"{sweep_link} · {links}")
    save_view(store, experiment_id, [run for run in table.runs if not run.deleted])
