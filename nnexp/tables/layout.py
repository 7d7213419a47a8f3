"""A table as the words that every readable format prints, before any of them is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from nnexp.runs.keys import TRAIN_SIZE, Choice, describe, short_key, short_value, size_text, without
from nnexp.tables.averages import Average
from nnexp.tables.cell import Cell
from nnexp.tables.columns import Column, Entry, count_columns, score_columns
from nnexp.tables.notes import caption, notes
from nnexp.tables.pivot import in_order
from nnexp.tables.published import Figure, published_for
from nnexp.tables.table import Table
from nnexp.tables.verdict import Verdict, verdicts
from nnexp.utils.grouping import group_by

_MOST_COMMANDS_LISTED = 6


@dataclass(frozen=True)
class Grid:
    caption: str
    names: Column
    groups: list[list[Column]]  # a column of scores, with the columns that belong to it

    @property
    def columns(self) -> list[Column]:
        return [self.names, *(column for group in self.groups for column in group)]


@dataclass(frozen=True)
class Layout(Grid):
    quoted_rows: int  # so many of the last rows are published figures alone
    slices: list[Grid]
    notes: list[str]
    command: str  # prints this table again
    reproduce: list[str]  # the commands that train
    sources: list[str]
    verdicts: list[Verdict]


def lay_out(table: Table, bold: str = "Bold") -> Layout:
    """`bold` is what the notes call the way that the format marks the best cells."""
    cells = [*table.cells, *table.averages]
    rows = list(dict.fromkeys(cell.place.row for cell in cells))
    by_column = _by_column(table)
    quoted = _quoted_rows(table, list(by_column.values()))

    groups = []
    for i, (title, own) in enumerate(by_column.items()):
        by_row = {cell.place.row: cell for cell in own}
        in_rows = [by_row.get(row) for row in rows]
        scores, *details = score_columns(table.shape, title, in_rows, alone=len(by_column) == 1)
        groups.append([_extended(scores, [row[i] for row in quoted.values()]), *details])
    if len(by_column) > 1:
        by_rows = group_by(table.cells, lambda cell: cell.place.row)
        groups[-1] += count_columns([by_rows.get(row, []) for row in rows])
    for group in groups:
        group[1:] = (_extended(column, [""] * len(quoted)) for column in group[1:])
    return Layout(
        caption(table),
        _extended(_row_names(rows), [f"{name} (published)" for name in quoted]),
        groups,
        len(quoted),
        _slices(table),
        notes(table, bold),
        table.command,
        _shortened(table.made_by),
        [f"{data} from {source}" for data, source in table.sources.items()],
        verdicts(table),
    )


def _by_column(table: Table) -> dict[str, list[Cell]]:
    """By title, from left to right."""
    parts: list[Sequence[Cell]] = [table.cells, table.averages]
    order = [column for own in parts for column in _columns_in_order(own)]
    titles = dict(zip(order, map(_title, _differences(order)), strict=True))
    metrics_differ = len({cell.metric for cell in table.cells}) > 1

    def title(cell: Cell) -> str:
        name = titles[cell.place.column] if len(order) > 1 else ""
        return f"{name} {cell.metric.title}".strip() if metrics_differ or not name else name

    cells = [*table.cells, *table.averages]
    return group_by(sorted(cells, key=lambda c: (order.index(c.place.column), title(c))), title)


def _columns_in_order(cells: Sequence[Cell]) -> list[Choice]:
    """A share of train takes the place of its count."""
    counted = {
        cell.place.column: tuple(
            (key, str(cell.train_size) if key == TRAIN_SIZE else value)
            for key, value in cell.place.column
        )
        for cell in cells
    }
    order = in_order(counted.values())
    return sorted(counted, key=lambda column: order.index(counted[column]))


def _title(column: Choice) -> str:
    sizes = (size_text(value) for key, value in column if key == TRAIN_SIZE)
    return " ".join([describe(without(column, TRAIN_SIZE)), *sizes]).strip()


def _differences(choices: Sequence[Choice], always: str = "") -> list[Choice]:
    """Names show only what differs."""
    shared = set.intersection(*map(set, choices)) if len(choices) > 1 else set()
    return [tuple(p for p in choice if p not in shared or p[0] == always) for choice in choices]


def _row_names(rows: Sequence[Choice]) -> Column:
    rows = _differences(rows, always="model")
    keys = list(dict.fromkeys(key for row in rows for key, _ in row))
    if len(keys) == 1:
        text = size_text if keys == [TRAIN_SIZE] else short_value
        title, names = short_key(keys[0]), [text(row[0][1]) if row else "" for row in rows]
    else:
        title, names = "model" if "model" in keys else "setting", list(map(describe, rows))
    return Column(title, [Entry(name or "–") for name in names], is_number=False)


def _quoted_rows(table: Table, columns: Sequence[Sequence[Cell]]) -> dict[str, list[str]]:
    def figure(cell: Cell, figures: Sequence[Figure]) -> float | None:
        parts = cell.parts if isinstance(cell, Average) else [cell]
        found = [value for part in parts if (value := published_for(part, figures)) is not None]
        return fmean(found) if len(found) == len(parts) else None

    if any("model" not in dict(cell.place.row) for cell in table.cells):
        return {}
    rows = {
        name: [own[0].metric.text(figure(own[0], figures)) for own in columns]
        for name, figures in table.quoted.items()
    }
    return {name: [text or "–" for text in row] for name, row in rows.items() if any(row)}


def _extended(column: Column, texts: Sequence[str]) -> Column:
    return replace(column, entries=[*column.entries, *map(Entry, texts)])


def _slices(table: Table) -> list[Grid]:
    """For each data set, a line per slice and row."""
    grids = []
    for cells in group_by((c for c in table.cells if c.slices), lambda c: c.curve).values():
        first, metric = cells[0], cells[0].metric
        every = ((cell, part) for cell in cells for part in cell.slices)
        lines = [
            (
                part.name * (i == 0),
                cell.name,
                f"{part.examples:,}",
                metric.text(part.mean) or "–",
                "–".join(map(metric.text, part.interval or ())),
            )
            for alike in group_by(every, lambda pair: pair[1].name).values()
            for i, (cell, part) in enumerate(alike)
        ]
        titles = "slice", "model", "examples", metric.title, "95% CI"
        names, *rest = (
            Column(title, [Entry(line[i]) for line in lines], is_number=i > 1)
            for i, title in enumerate(titles)
        )
        heading = f"{first.split.capitalize()} {metric.heading} on {first.place.data}, by slice"
        grids.append(Grid(heading, names, [rest]))
    return grids


def _shortened(commands: Sequence[str]) -> list[str]:
    more = len(commands) - _MOST_COMMANDS_LISTED
    return [*commands[:_MOST_COMMANDS_LISTED], *[f"# and {more:,} more"] * (more > 0)]
