"""Giving cells their intervals, and testing those that share their examples against each other."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product

from nnexp.errors import NnexpError
from nnexp.evaluation.uncertainty import ALPHA, holm, interval
from nnexp.grouping import group_by
from nnexp.runs.keys import describe, of_data
from nnexp.runs.scores import Folds, p_value_between, read_folds
from nnexp.tables.cell import Cell
from nnexp.tracking.store import Store

# Beyond this the pairs without the top cell count as p = 1: quick, and on the safe side.
_MOST_CELLS_ALL_TESTED = 30


def compare(store: Store, cells: Sequence[Cell], against: str | None) -> list[str]:
    """Fill in the cells' statistics, and return what stood in the way."""
    evidence: dict[Cell, Folds] = {}
    problems = []
    for cell in cells:
        try:
            evidence[cell] = read_folds(store, cell.runs, cell.split, cell.metric)
            cell.interval = interval(list(evidence[cell].values()), cell.metric)
        except NnexpError as error:
            problems.append(str(error))

    for rivals in group_by(cells, _contest).values():
        if len(rivals) > 1:
            _mark_best(rivals, evidence)
            if against:
                _test_against(against, rivals, evidence)
    return [f"No interval or test for {len(problems)} of the cells. {p}" for p in problems[:1]]


def is_named(cell: Cell, name: str) -> bool:
    return name in (cell.name, describe(cell.place.row))


def _contest(cell: Cell) -> object:
    """Cells of the same data compete down a column, or along a row that names only data."""
    row, column = cell.place.row, cell.place.column
    column = column if of_data(row) != row else of_data(column)
    return cell.fingerprint, cell.metric, of_data(row), column


def _mark_best(rivals: Sequence[Cell], evidence: Mapping[Cell, Folds]) -> None:
    on_dev = max(rivals, key=lambda cell: cell.metric.merit(cell.dev))
    for cell in rivals:
        tied = cell.metric.merit(cell.dev) == cell.metric.merit(on_dev.dev)
        cell.best_on_dev = tied and cell.dev is not None

    # Any pair could have turned out to hold the top cell, so the correction counts them all.
    top = max(rivals, key=lambda cell: cell.metric.merit(cell.mean))
    others = [cell for cell in rivals if cell is not top]
    among = list(combinations(others, 2)) if len(rivals) <= _MOST_CELLS_ALL_TESTED else []
    _test(top, [*product([top], others), *among], evidence, family=math.comb(len(rivals), 2))
    # A row that could not be tested would look worse for lacking its mark, so none gets one.
    for cell in rivals if all(cell.p_value is not None for cell in others) else ():
        cell.bold = cell.mean == top.mean or (cell.p_value or 0) >= ALPHA


def _test_against(name: str, rivals: Sequence[Cell], evidence: Mapping[Cell, Folds]) -> None:
    for cell in rivals:
        cell.against = cell.p_value = None
    if reference := next((cell for cell in rivals if is_named(cell, name)), None):
        pairs = [(reference, cell) for cell in rivals if cell is not reference]
        _test(reference, pairs, evidence, family=len(pairs))


def _test(
    reference: Cell, pairs: Sequence[tuple[Cell, Cell]], evidence: Mapping[Cell, Folds], family: int
) -> None:
    """Test the pairs, and give a corrected p to each cell that is paired with `reference`."""
    raw = {}
    for pair in pairs:
        if (p_value := p_value_between(*(evidence.get(cell, {}) for cell in pair))) is not None:
            raw[pair] = p_value
    for (one, other), p_value in zip(raw, holm(list(raw.values()), family), strict=True):
        if one is reference:
            other.against, other.p_value = reference, p_value
