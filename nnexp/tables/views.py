"""What sweeps leave in the store when they end: the table that they showed, and its shape."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from nnexp.errors import NnexpError
from nnexp.runs.keys import known_keys, plain
from nnexp.tables.shape import EVERY_SETTING, TableShape
from nnexp.tracking.connection import store_errors
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store, is_own
from nnexp.utils.settings import Settings, validate


class View(Settings):
    """The table that a command printed. `data` is the fingerprint of its last data set."""

    command: str
    shape: TableShape
    runs: list[str]
    data: str
    notes: list[str] = []


@store_errors()
def remember(store: Store, run_id: str, view: View) -> None:
    store.client.log_text(run_id, view.model_dump_json(exclude_defaults=True), Artifact.VIEW)
    _mark_shown(store, run_id)


@store_errors()
def keep_view(store: Store, experiment: str, fingerprint: str) -> None:
    """After `add`: the experiment's last table is the last shown again, if it has this data."""
    if not (holder := next(filter(is_own, holders(store, [experiment])), None)):
        return
    trained = [run for run in store.runs([experiment]) if run.finished and not run.is_added]
    is_newest = all(run.started <= int(holder.tags[Tag.SHOWN]) for run in trained if is_own(run))
    view = view_of(store, holder) if is_newest else None
    if view and any(run.fingerprint == fingerprint and run.id in view.runs for run in trained):
        _mark_shown(store, holder.id)


def runs_in_view(store: Store, view: View, runs: Sequence[Run]) -> list[Run]:
    """Those of `runs` that it showed, and every outside system's on the same data."""
    ids = set(view.runs)
    shown = [run for run in runs if run.id in ids]
    data = {run.fingerprint for run in shown}
    added = store.runs([shown[0].experiment], f"tags.`{Tag.ADDED}` LIKE '%'") if shown else []
    return shown + [run for run in added if run.fingerprint in data]


def holders(store: Store, experiments: Sequence[str]) -> list[Run]:
    """The runs that hold a view, the last shown first."""
    found = store.search(experiments, f"tags.`{Tag.SHOWN}` LIKE '%'")
    return sorted((run for run in found if not run.deleted), key=_last_active, reverse=True)


def last_command(store: Store) -> tuple[Run, View | None]:
    """A run of the user's last command, and that command's table if it printed one."""
    latest = store.latest()
    runs = [*holders(store, list(store.experiments())), latest]
    last = max([*filter(is_own, runs)] or runs, key=_last_active)
    view = view_of(store, last) if Tag.SHOWN in last.tags else None
    return last if view else latest, view


def published_figures(store: Store, experiments: Sequence[str]) -> list[dict[str, Any]]:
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
    """`shape`, with what it leaves unset taken from the newest sweep."""
    # One sweep's conditions would hide the other experiments' runs.
    if len(experiments) > 1 or not (stored := next(sweep_shapes(store, experiments), None)):
        return shape
    # A sweep may have run only some of its models, and so lack some of its table's keys.
    known = known_keys(runs) | {EVERY_SETTING}
    rows, columns = (
        [k for k in keys if plain(k) in known] for keys in (stored.rows, stored.columns)
    )
    axes = {"rows": rows or ["model"], "columns": columns or ["data"]}
    return stored.model_copy(update=axes | shape.model_dump(exclude_unset=True))


def view_of(store: Store, holder: Run) -> View | None:
    try:
        return validate(View, store.read_json(holder, Artifact.VIEW))
    except NnexpError:  # its artifacts are lost
        return None


def sweep_shapes(store: Store, experiments: Sequence[str]) -> Iterator[TableShape]:
    """Newest first."""
    for group in store.groups(experiments):
        try:
            stored = store.read_json(group, Artifact.TABLE_SHAPE)
        except NnexpError:
            continue  # this sweep has not ended
        yield validate(TableShape, stored, "table")


def _mark_shown(store: Store, run_id: str) -> None:
    store.client.set_tag(run_id, Tag.SHOWN.value, str(int(time.time() * 1000)))


def _last_active(run: Run) -> int:
    return int(run.tags.get(Tag.SHOWN, run.started))
