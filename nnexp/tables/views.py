"""A sweep leaves a view in the store: the runs and the shape of the table that it printed."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from nnexp.errors import NnexpError
from nnexp.runs.keys import canonical_key, known_keys
from nnexp.tables.data_sets import column_key, example_ids
from nnexp.tables.shape import EVERY_SETTING, TableShape
from nnexp.tracking.connection import store_errors
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store, is_own
from nnexp.utils.settings import Settings, validate


class View(Settings):
    """A View records the table that a command printed, so that it can be printed again."""

    command: str
    shape: TableShape
    runs: list[str]  # their ids
    data: str  # the fingerprint of the command's last data set
    notes: list[str] = []


@store_errors()
def store_view(store: Store, run_id: str, view: View) -> None:
    """Store the view with this run, and make it the one that a bare `nnexp table` prints."""
    store.client.log_text(run_id, view.model_dump_json(exclude_defaults=True), Artifact.VIEW)
    _mark_shown(store, run_id)


def view_of(store: Store, run: Run) -> View | None:
    try:
        return validate(View, store.read_json(run, Artifact.VIEW))
    except NnexpError:  # its artifacts are lost
        return None


def runs_with_views(store: Store, experiments: Sequence[str]) -> list[Run]:
    """Return the runs that hold a view, starting with the one that was shown last."""
    runs = store.search(experiments, f"tags.`{Tag.SHOWN}` LIKE '%'")
    return sorted((run for run in runs if not run.deleted), key=_last_active, reverse=True)


def runs_in_view(store: Store, view: View, runs: Sequence[Run]) -> list[Run]:
    """Return those of `runs` that the view showed, and the added runs on their test examples.

    An added run must have one of their training sizes too, or it would start a learning curve.
    """
    ids = set(view.runs)
    shown = [run for run in runs if run.id in ids]
    if not shown:
        return []
    added = store.runs([shown[0].experiment], f"tags.`{Tag.ADDED}` LIKE '%'")
    examples = example_ids([*shown, *added], "test")
    columns = {column_key(run, examples) for run in shown}
    return shown + [run for run in added if column_key(run, examples) in columns]


@store_errors()
def keep_view(store: Store, experiment: str, fingerprint: str) -> None:
    """Make the experiment's last view the current one again, after a row was added on this data.

    Nothing changes if the view would not show that row, or if the user has trained since.
    """
    view_run = next(filter(is_own, runs_with_views(store, [experiment])), None)
    if not view_run:
        return
    trained = [run for run in store.runs([experiment]) if run.finished and not run.is_added]
    if any(run.started > _last_active(view_run) for run in trained if is_own(run)):
        return
    view = view_of(store, view_run)
    shown = runs_in_view(store, view, trained) if view else []
    if any(run.fingerprint == fingerprint for run in shown):
        _mark_shown(store, view_run.id)


def last_command(store: Store) -> tuple[Run, View | None]:
    """Return a run of the user's last command, and that command's view if it printed a table."""
    latest = store.latest()
    runs = [*runs_with_views(store, list(store.experiments())), latest]
    users_runs = [run for run in runs if is_own(run)]
    last = max(users_runs or runs, key=_last_active)
    view = view_of(store, last) if Tag.SHOWN in last.tags else None
    if view:
        return last, view
    return latest, None


def sweep_shapes(store: Store, experiments: Sequence[str]) -> Iterator[TableShape]:
    """Yield the shape of each sweep's table, starting with the newest."""
    for group in store.groups(experiments):
        try:
            stored = store.read_json(group, Artifact.TABLE_SHAPE)
        except NnexpError:
            continue  # this sweep has not ended
        yield validate(TableShape, stored, "table")


def published_figures(store: Store, experiments: Sequence[str]) -> list[dict[str, Any]]:
    """Return the figures that the experiments' sweeps quote, or raise an error if none does."""
    figures = [figure for shape in sweep_shapes(store, experiments) for figure in shape.published]
    if not figures:
        raise NnexpError(
            f"No sweep of {', '.join(experiments)} has stored published figures. List them "
            "under table.published in the sweep's file and run it again."
        )
    return figures


def filled_from_sweep(
    store: Store, experiments: Sequence[str], shape: TableShape, runs: Sequence[Run]
) -> TableShape:
    """Return `shape`, with whatever it leaves unset taken from the newest sweep."""
    if len(experiments) > 1:  # one sweep's conditions would hide the other experiments' runs
        return shape
    sweep_shape = next(sweep_shapes(store, experiments), None)
    if not sweep_shape:
        return shape
    # A sweep may have run only some of its models, and so lack some of its table's keys.
    known = known_keys(runs) | {EVERY_SETTING}
    rows = [key for key in sweep_shape.rows if canonical_key(key) in known]
    columns = [key for key in sweep_shape.columns if canonical_key(key) in known]
    axes = {"rows": rows or ["model"], "columns": columns or ["data"]}
    return sweep_shape.model_copy(update=axes | shape.model_dump(exclude_unset=True))


def _mark_shown(store: Store, run_id: str) -> None:
    store.client.set_tag(run_id, Tag.SHOWN.value, str(int(time.time() * 1000)))


def _last_active(run: Run) -> int:
    """Return when the run's view was last shown, or else when it started, in milliseconds."""
    return int(run.tags.get(Tag.SHOWN, run.started))
