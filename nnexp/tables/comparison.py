"""Giving cells their intervals, and testing those that share their examples against each other."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise, product

from nnexp.errors import NnexpError
from nnexp.evaluation.uncertainty import ALPHA, holm, interval, pooled
from nnexp.runs.keys import TRAIN_SIZE, describe, of_data, without
from nnexp.runs.scores import Folds, p_value_between, read_folds
from nnexp.tables.averages import Average
from nnexp.tables.cell import Cell
from nnexp.tables.shape import BEST_BASELINE
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

# Beyond this the pairs without the top cell count as p = 1: quick, and on the safe side.
_MOST_CELLS_ALL_TESTED = 30

Evidence = Mapping[Cell, Folds]


def compare(
    store: Store, cells: Sequence[Cell], averages: Sequence[Average], against: str | None
) -> list[str]:
    """Fill in the statistics, and return what stood in the way."""
    evidence: dict[Cell, Folds] = {}
    problems = []
    for cell in cells:
        try:
            evidence[cell] = read_folds(store, cell.runs, cell.split, cell.metric)
        except NnexpError as error:
            problems.append(str(error))
    for average in averages:
        if all(part in evidence for part in average.parts):
            parts = (pooled(list(evidence[part].values())) for part in average.parts)
            evidence[average] = dict(enumerate(parts))
    for cell, folds in evidence.items():
        cell.interval = interval(list(folds.values()), cell.metric)

    for rivals in group_by([*cells, *averages], _contest).values():
        if len(rivals) > 1:
            _mark_best(rivals, evidence)
            if against:
                _test_against(against, rivals, evidence)
    _test_growth(cells, evidence)
    return [f"No interval or test for {len(problems)} of the cells. {p}" for p in problems[:1]]


def is_named(cell: Cell, name: str) -> bool:
    if name == BEST_BASELINE:
        return cell.best_baseline
    return name in (cell.name, describe(cell.place.row))


def _contest(cell: Cell) -> object:
    """Cells of the same examples compete down a column, or along a row that names only data."""
    row, column = cell.place.row, cell.place.column
    rows_data = without(of_data(row), TRAIN_SIZE)
    return cell.source, cell.metric, rows_data, column if rows_data != row else of_data(column)


def _mark_best(rivals: Sequence[Cell], evidence: Evidence) -> None:
    on_dev = max(rivals, key=lambda cell: cell.metric.signed(cell.dev))
    for cell in rivals:
        tied = cell.metric.signed(cell.dev) == cell.metric.signed(on_dev.dev)
        cell.best_on_dev = tied and cell.dev is not None
        cell.rivals = rivals

    # Any pair could have turned out to hold the top cell, so the correction counts them all.
    top = rivals[0].top
    others = [cell for cell in rivals if cell is not top]
    among = list(combinations(others, 2)) if len(rivals) <= _MOST_CELLS_ALL_TESTED else []
    _test(top, [*product([top], others), *among], evidence, family=math.comb(len(rivals), 2))
    # A row that could not be tested would look worse for lacking its mark, so none gets one.
    for cell in rivals if all(cell.p_value is not None for cell in others) else ():
        cell.not_worse = cell.mean == top.mean or (cell.p_value or 0) >= ALPHA


def _test_against(name: str, rivals: Sequence[Cell], evidence: Evidence) -> None:
    for cell in rivals:
        cell.against = cell.p_value = None
    if named := [cell for cell in rivals if is_named(cell, name)]:
        reference = max(named, key=lambda cell: cell.train_size)
        pairs = [(reference, cell) for cell in rivals if cell is not reference]
        _test(reference, pairs, evidence, family=len(pairs))


def _test_growth(cells: Sequence[Cell], evidence: Evidence) -> None:
    for sizes in group_by(cells, lambda c: (c.curve, without(c.choice, TRAIN_SIZE))).values():
        for smaller, cell in pairwise(sorted(sizes, key=lambda cell: cell.train_size)):
            cell.smaller, cell.p_value_of_growth = smaller, _p_value(evidence, smaller, cell)


def _test(
    reference: Cell, pairs: Sequence[tuple[Cell, Cell]], evidence: Evidence, family: int
) -> None:
    """Test the pairs, and give a corrected p to each cell that is paired with `reference`."""
    raw = {pair: p for pair in pairs if (p := _p_value(evidence, *pair)) is not None}
    for (one, other), p_value in zip(raw, holm(list(raw.values()), family), strict=True):
        if one is reference:
            other.against, other.p_value = reference, p_value


def _p_value(evidence: Evidence, one: Cell, other: Cell) -> float | None:
    return p_value_between(evidence.get(one, {}), evidence.get(other, {}))
