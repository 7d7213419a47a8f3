"""The baseline table, made from stored runs alone."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nnexp.errors import NnexpError, suggest
from nnexp.grouping import group_by
from nnexp.runs.keys import check_keys, meets
from nnexp.runs.selection import without_reruns
from nnexp.tables.cell import Cell
from nnexp.tables.comparison import compare, is_named
from nnexp.tables.pivot import in_order, place
from nnexp.tables.shape import TableShape
from nnexp.tables.stored_shapes import filled_from_sweep, published_figures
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
    wanted = [run for run in runs if all(meets(run, condition) for condition in shape.where)]
    placed, left_out = place(wanted, shape)
    rows = {row: i for i, row in enumerate(in_order(where.row for where in placed))}
    columns = {column: i for i, column in enumerate(in_order(where.column for where in placed))}
    cells = [
        Cell(where, shape.split, placed[where])
        for where in sorted(placed, key=lambda p: (rows[p.row], columns[p.column], p.metric.name))
    ]
    for cell in cells:
        cell.published = cell.find_published(shape.published)
        finished = [run for run in cell.candidates if run.finished]
        left_out["replaced by a rerun"] += len(finished) - len(without_reruns(finished))
    warnings = compare(store, cells, shape.against) + _missing_folds(cells)
    return Table(shape, wanted, cells, +left_out, warnings, command)


def read_table(
    store: Store, experiments: Sequence[str], shape: TableShape, *, like_sweep: bool = False
) -> Table:
    """The table of the named experiments, or of the one last run.

    With `like_sweep`, whatever `shape` leaves unset is as in the newest sweep's own table.
    """
    experiments = list(dict.fromkeys(experiments)) or [store.last_used().experiment]
    runs = store.runs(experiments)
    if any(run.finished for run in runs):
        check_keys(shape.config_keys(), runs)
    asked = shape
    if "published" in shape.extras and not shape.published:
        shape = shape.model_copy(update={"published": published_figures(store, experiments)})
    if like_sweep:
        shape = filled_from_sweep(store, experiments, shape, runs)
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
    return replace(table, command=shlex.join(["nnexp", "table", *experiments, *shape.flags()]))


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
