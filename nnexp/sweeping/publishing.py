"""A sweep publishes its table in a parent run, under which MLflow's UI shows its other runs."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nnexp.runs.runner import Destination
from nnexp.runs.spec import RunSpec, digest
from nnexp.tables.formats import render
from nnexp.tables.shape import TableShape
from nnexp.tables.table import Table
from nnexp.tables.verdict import Verdict, verdicts
from nnexp.tracking import pages
from nnexp.tracking.connection import store_errors
from nnexp.tracking.recording import Recorder, record
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import is_own
from nnexp.tracking.ui import describe_experiment, listed_runs, save_view, saved_view_page

_STAR = "★"
_MOST_RUN_LINKS = 10
_NO_TABLE_YET = "This sweep is still running, or it stopped before it could make its table.\n"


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
        if not earlier:
            with store_errors():
                store.client.log_text(parent.run_id, _NO_TABLE_YET, Artifact.TABLE)
        describe_experiment(store, destination.experiment_id, _sweep_link(destination, parent))
        yield parent


def publish(table: Table, shape: TableShape, parent: Recorder, destination: Destination) -> None:
    """Store the table in the parent run, and link to it and to its runs in MLflow's UI."""
    parent.write_json(Artifact.TABLE_SHAPE, shape.model_dump(mode="json"))
    parent.write_text(Artifact.TABLE, render(table, "markdown"))

    answers = verdicts(table)
    # A long description is folded, and then only the links in its first line can be clicked.
    links = _links(destination, parent.run_id, answers)
    paragraphs = [links, *(pages.escaped(verdict.text) for verdict in answers)]
    # The UI draws a description's tables with no space between the columns, so this is plain text.
    paragraphs.append(textwrap.indent(render(table, "text"), " " * 4))
    parent.tags[Tag.DESCRIPTION] = pages.description(paragraphs, parent.tags[Tag.DESCRIPTION])

    # The sweep's own runs are at hand, and are slow to read again.
    older = destination.store.runs([destination.experiment], f"start_time < {parent.opened}")
    runs = list({run.id: run for run in [*older, *table.runs] if not run.deleted}.values())
    _link_runs(destination, runs, table, parent.run_id)
    _update_list(destination, runs, answers, f"{_sweep_link(destination, parent)} · {links}")


@store_errors()
def publish_in_run(table: Table, run_id: str, destination: Destination) -> None:
    """Store the table of a sweep that has no parent run in one of its own runs, and link to it."""
    store, answers = destination.store, verdicts(table)
    store.client.log_text(run_id, render(table, "markdown"), Artifact.TABLE)
    runs = listed_runs(store, destination.experiment)
    _update_list(destination, runs, answers, _links(destination, run_id, answers))


def _sweep_link(destination: Destination, parent: Recorder) -> str:
    return pages.link("The last sweep", destination.experiment_id, parent.run_id)


def _links(destination: Destination, run_id: str, answers: Sequence[Verdict]) -> str:
    """Return links to the table that a run holds, to the recommended runs and to the list."""
    experiment_id = destination.experiment_id
    links = [pages.link("The table", experiment_id, run_id, Artifact.TABLE)]
    for verdict in answers[:_MOST_RUN_LINKS]:
        if verdict.cell.recommended:
            run = verdict.cell.run_to_use
            links.append(pages.link(f"{_STAR} {verdict.data}: {run.name}", experiment_id, run.id))
    links.append(f"[The runs, best on dev first]({saved_view_page(experiment_id)})")
    return " · ".join(links)


@store_errors()
def _update_list(
    destination: Destination, runs: Sequence[Run], answers: Sequence[Verdict], links: str
) -> None:
    """Put the links above the list, and move its stars to the runs that are now recommended."""
    store = destination.store
    describe_experiment(store, destination.experiment_id, links)
    save_view(store, destination.experiment_id, runs)
    chosen = [verdict.cell.run_to_use for verdict in answers if verdict.cell.recommended]
    for run in runs:
        if any(run.id == other.id for other in chosen):
            store.client.set_tag(run.id, Tag.RECOMMENDED.value, _STAR)
        elif Tag.RECOMMENDED in run.tags and any(map(run.shares_test_with, chosen)):
            store.client.delete_tag(run.id, Tag.RECOMMENDED.value)


@store_errors()
def _link_runs(destination: Destination, runs: Sequence[Run], table: Table, parent_id: str) -> None:
    """Make the table's runs link to it, and no others. It may have reused runs, or dropped some."""
    link = pages.table_link(destination.experiment_id, parent_id)
    in_table = {run.id for run in table.runs if run.finished}
    for run in runs:
        text = run.tags.get(Tag.DESCRIPTION, "")
        should_link = run.id in in_table
        if should_link != (link in text):
            text = pages.with_table_link(text, link if should_link else "")
            destination.store.client.set_tag(run.id, Tag.DESCRIPTION.value, text)
