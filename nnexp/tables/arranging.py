"""From runs to cells in their order, and which cell of each data set is recommended."""

from collections import Counter
from collections.abc import Sequence

from nnexp.runs.keys import meets
from nnexp.runs.selection import recommend
from nnexp.tables.cell import Cell
from nnexp.tables.pivot import in_order, pivot
from nnexp.tables.shape import TableShape
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by


def arrange(
    store: Store, runs: Sequence[Run], shape: TableShape
) -> tuple[list[Run], list[Cell], Counter[str]]:
    """The runs that the shape wants, their cells row by row, and how many were left out."""
    wanted = [run for run in runs if all(meets(run, condition) for condition in shape.where)]
    placed, left_out = pivot(store, wanted, shape)
    added = {where.row for where, own in placed.items() if own[0].is_added}
    rows = {row: (row in added, i) for i, row in enumerate(in_order(p.row for p in placed))}
    columns = {column: i for i, column in enumerate(in_order(p.column for p in placed))}
    places = sorted(placed, key=lambda p: (rows[p.row], columns[p.column], p.metric.name))
    return wanted, [Cell(where, shape.split, placed[where]) for where in places], left_out


def mark_recommended(store: Store, cells: Sequence[Cell]) -> None:
    """An added row can be recommended, but it never changes which baseline is."""
    for alike in group_by(cells, lambda cell: cell.examples).values():
        baselines = [cell for cell in alike if not cell.is_added]
        chosen = baseline = stored = _recommended(store, baselines)
        if len(baselines) < len(alike) and (overall := _recommended(store, alike)):
            chosen = overall if overall.is_added else baseline
        if baseline and not baseline.runs[0].has_model:
            stored = _recommended(store, [c for c in baselines if c.runs[0].has_model])
        for cell in alike:
            cell.recommended = cell is chosen
            cell.best_baseline = cell is baseline
            cell.best_stored = cell is stored


def at_largest_size(cells: Sequence[Cell]) -> list[Cell]:
    """Of one learning curve, the cells that learnt from most."""
    largest = max(cells, key=lambda cell: cell.train_size)
    return [cell for cell in cells if cell.examples == largest.examples]


def _recommended(store: Store, cells: Sequence[Cell]) -> Cell | None:
    tried = [run for cell in cells for run in cell.candidates]
    row = recommend(store, [cell.runs for cell in cells], tried, cells[0].metric) if cells else None
    return next((cell for cell in cells if cell.runs is row), None)
