"""The baseline table, made from stored runs alone."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nnexp.errors import NnexpError, suggest
from nnexp.grouping import group_by
from nnexp.runs.keys import check_keys, meets
from nnexp.runs.selection import recommend, without_reruns
from nnexp.tables.cell import Cell
from nnexp.tables.comparison import compare, is_named
from nnexp.tables.pivot import in_order, pivot
from nnexp.tables.shape import TableShape
from nnexp.tables.views import View, filled_from_sweep, last_command, published_figures
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store


@dataclass(frozen=True)
class Table:
    shape: TableShape
    runs: Sequence[Run]  # all that `where` let in, finished or not
    cells: list[Cell]  # row by row
    left_out: Counter[str]
    warnings: list[str]
    command: str

    def records(self) -> list[dict[str, Any]]:
        """A flat dictionary for each cell. Scores are as MLflow holds them, not in percent."""
        return [cell.record() | {"command": self.command} for cell in self.cells]

    def omissions(self) -> str:
        """A sentence that counts the runs left out, if there are any."""
        counts = ", ".join(f"{count:,} {why}" for why, count in sorted(self.left_out.items()))
        return counts and f"Runs left out: {counts}."


def build_table(store: Store, runs: Sequence[Run], shape: TableShape, command: str) -> Table:
    """The table of `runs`. It ends a long sweep, so it shows what it can and refuses nothing."""
    wanted, cells, left_out = _arrange(store, runs, shape)
    for cell in cells:
        cell.published = cell.find_published(shape.published)
        finished = [run for run in cell.candidates if run.finished]
        left_out["replaced by a rerun"] += len(finished) - len(without_reruns(finished))
    for same_data in group_by(cells, lambda cell: cell.examples).values():
        if chosen := _recommended(store, same_data):
            chosen.recommended = True
    warnings = compare(store, cells, shape.against) + _missing_folds(cells) + _leaks(cells)
    return Table(shape, wanted, cells, +left_out, warnings, command)


def table_of_view(store: Store, runs: Sequence[Run], view: View) -> Table:
    table = build_table(store, runs, view.shape, view.command)
    return replace(table, warnings=table.warnings + view.notes)


def read_table(
    store: Store, experiments: Sequence[str], shape: TableShape, *, like_sweep: bool = False
) -> Table:
    """The table of the named experiments, or else of the last command.

    With `like_sweep`, whatever `shape` leaves unset is as in the newest sweep's own table.
    """
    experiments, view, asked = list(dict.fromkeys(experiments)), None, shape
    if not experiments:
        last, view = last_command(store)
        experiments = [last.experiment]
    runs = store.runs(experiments)
    if any(run.finished for run in runs):
        check_keys(shape.config_keys(), runs)
    if "published" in shape.extras and not shape.published:
        shape = shape.model_copy(update={"published": published_figures(store, experiments)})
    named = experiments
    # Whoever asks for other rows or columns is asking about the whole experiment.
    if view and not asked.model_fields_set & {"rows", "columns", "where"}:
        named, runs = [], _shown(runs, view)
        shape = view.shape.model_copy(update=shape.model_dump(exclude_unset=True))
        table = table_of_view(store, runs, view.model_copy(update={"shape": shape}))
    else:
        shape = filled_from_sweep(store, experiments, shape, runs) if like_sweep else shape
        table = build_table(store, runs, shape, command="")
    if not table.cells:
        conditions = " and ".join(shape.where)
        raise NnexpError(
            f"There is no run to show in {', '.join(experiments)}"
            f"{conditions and f' with {conditions}'}. {table.omissions()}".strip()
        )
    if shape.against and not any(is_named(cell, shape.against) for cell in table.cells):
        if asked.against:
            names = {cell.name for cell in table.cells}
            raise NnexpError(f"No row is named {asked.against}. {suggest(asked.against, names)}")
        shape = shape.model_copy(update={"against": None})
    flags = (shape if named else asked).flags()
    command = shlex.join(["nnexp", "table", *named, *flags])
    return replace(table, command=command) if named or flags else table


def best_run(store: Store) -> Run:
    """The first run of the recommended row of a bare `nnexp table`, on the data last used."""
    last, view = last_command(store)
    runs = store.runs([last.experiment])
    if view:
        return best_of(store, _shown(runs, view), view.shape, view.data)
    return best_of(store, runs, TableShape(), last.fingerprint)


def best_of(store: Store, runs: Sequence[Run], shape: TableShape, fingerprint: str) -> Run:
    cells = _arrange(store, runs, shape)[1]
    cells = [cell for cell in cells if cell.fingerprint == fingerprint] or cells
    cells = [cell for cell in cells if cell.examples == cells[0].examples]
    chosen = _recommended(store, cells)
    if chosen and not chosen.runs[0].has_model:
        chosen = _recommended(store, [cell for cell in cells if cell.runs[0].has_model]) or chosen
    if not chosen:
        raise NnexpError("`best` goes by dev score, and these runs have no dev split. Use latest.")
    return chosen.runs[0]


def _shown(runs: Sequence[Run], view: View) -> list[Run]:
    ids = set(view.runs)
    return [run for run in runs if run.id in ids]


def _arrange(
    store: Store, runs: Sequence[Run], shape: TableShape
) -> tuple[list[Run], list[Cell], Counter[str]]:
    """The runs that the shape wants, their cells row by row, and how many were left out."""
    wanted = [run for run in runs if all(meets(run, condition) for condition in shape.where)]
    placed, left_out = pivot(store, wanted, shape)
    rows = {row: i for i, row in enumerate(in_order(where.row for where in placed))}
    columns = {column: i for i, column in enumerate(in_order(where.column for where in placed))}
    places = sorted(placed, key=lambda p: (rows[p.row], columns[p.column], p.metric.name))
    return wanted, [Cell(where, shape.split, placed[where]) for where in places], left_out


def _recommended(store: Store, cells: Sequence[Cell]) -> Cell | None:
    tried = [run for cell in cells for run in cell.candidates]
    row = recommend(store, [cell.runs for cell in cells], tried, cells[0].metric) if cells else None
    return next((cell for cell in cells if cell.runs is row), None)


def _leaks(cells: Sequence[Cell]) -> list[str]:
    found = {cell.place.data: cell.leaks for cell in cells if cell.leaks}
    return [f"{data}: {leaks}" for data, leaks in found.items()]


def _missing_folds(cells: Sequence[Cell]) -> list[str]:
    short = []
    for same_data in group_by(cells, lambda cell: cell.fingerprint).values():
        folds = same_data[0].runs[0].params.get("data.folds", "")
        for cell in same_data:
            found = len({run.fold for run in cell.runs})
            by_fold = "data.fold" in dict(cell.place.row + cell.place.column)
            if folds.isdigit() and found < int(folds) and not by_fold:
                short.append(f"{cell.name} on {cell.place.data} has {found} of {folds}")
    more = f", and {len(short) - 3} more" if len(short) > 3 else ""
    return [f"Folds are missing: {', '.join(short[:3])}{more}."] if short else []
