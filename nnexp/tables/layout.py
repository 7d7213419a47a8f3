"""Lay a table out as the words that every readable format prints, before any is escaped."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from nnexp.evaluation.metric import Metric
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.runs.keys import (
    TRAIN_SIZE,
    Choice,
    data_part,
    describe,
    short_key,
    short_value,
    size_text,
    without,
)
from nnexp.tables.cell import Average, Cell, mean_if_complete
from nnexp.tables.notes import BETTER, RECOMMENDED, TEXT_ONLY, WORSE, caption, notes, p_text
from nnexp.tables.pivot import in_order
from nnexp.tables.shape import TableShape
from nnexp.tables.table import Figure, Table, published_for
from nnexp.tables.verdict import Verdict, verdicts
from nnexp.utils.grouping import group_by

_MOST_COMMANDS_LISTED = 6
_LONGEST_NAME_IN_A_TITLE = 16
_MISSING = "–"


class Entry(NamedTuple):
    """An Entry is what one row shows in one column."""

    text: str
    bold: bool = False
    marks: str = ""


@dataclass(frozen=True)
class Column:
    title: str
    entries: list[Entry]
    is_number: bool = True


@dataclass(frozen=True)
class Grid:
    """A Grid is a caption over some columns: the main table, or that of a data set's slices."""

    caption: str
    names: Column
    groups: list[list[Column]]  # each is a column of scores, with the columns that belong to it

    @property
    def columns(self) -> list[Column]:
        return [self.names, *(column for group in self.groups for column in group)]


@dataclass(frozen=True)
class Layout(Grid):
    """A Layout is the main grid, with everything that is printed below it."""

    quoted_rows: int  # how many of the last rows have only published figures
    slices: list[Grid]
    notes: list[str]
    command: str  # prints this table again
    reproduce: list[str]  # the commands that train
    sources: list[str]
    leaks: list[str]
    verdicts: list[Verdict]


def lay_out(table: Table, bold: str = "Bold") -> Layout:
    """Return the table's layout. `bold` is what the notes call the mark of the best cells."""
    by_row = group_by([*table.cells, *table.averages], lambda cell: cell.place.row)
    by_column = _cells_by_column(table)
    quoted = _quoted_rows(table, list(by_column.values()))

    # The mark goes beside a row's name or, if it holds for only some of its cells, beside those.
    text_only_rows = {row for row in by_row if all(cell.reads_only_text for cell in by_row[row])}

    groups = []
    for title, column_cells in by_column.items():
        cell_in_row = {cell.place.row: cell for cell in column_cells}
        cells = [cell_in_row.get(row) for row in by_row]
        scores = Column(title, [_score_entry(cell, table.shape, text_only_rows) for cell in cells])
        groups.append([scores, *_detail_columns(cells, table.shape, alone=len(by_column) == 1)])
    if len(by_column) > 1:
        groups[-1] += _count_columns(list(by_row.values()))

    # Published systems go in the last rows, and have nothing but their scores.
    names = _row_names(list(by_row), text_only_rows)
    names = _extended(names, [f"{name} (published)" for name in quoted])
    for i, (scores, *details) in enumerate(groups):
        groups[i] = [_extended(scores, [figures[i] for figures in quoted.values()])]
        groups[i] += [_extended(column, [""] * len(quoted)) for column in details]

    return Layout(
        caption=caption(table),
        names=names,
        groups=groups,
        quoted_rows=len(quoted),
        slices=_slice_grids(table),
        notes=notes(table, bold),
        command=table.command,
        reproduce=_shortened(table.made_by),
        sources=[f"{data} from {source}" for data, source in table.sources.items()],
        leaks=[f"Warning: {leak}" for leak in table.leaks],
        verdicts=verdicts(table),
    )


def _extended(column: Column, texts: Sequence[str]) -> Column:
    return replace(column, entries=[*column.entries, *map(Entry, texts)])


def _shortened(commands: Sequence[str]) -> list[str]:
    shown = list(commands[:_MOST_COMMANDS_LISTED])
    if len(commands) > len(shown):
        shown.append(f"# and {len(commands) - len(shown):,} more")
    return shown


# The names of rows and columns


def _row_names(rows: Sequence[Choice], text_only_rows: Collection[Choice]) -> Column:
    shown = _without_shared(rows, keep="model")
    if not all(shown) and all(data_part(row) == row for row in rows):
        shown = _without_shared(rows, keep="data")  # or a row would have no name
    keys = list(dict.fromkeys(key for row in shown for key, _ in row))
    if len(keys) == 1:
        [key] = keys
        as_text = size_text if key == TRAIN_SIZE else short_value
        title = short_key(key)
        names = [as_text(dict(row)[key]) if row else "" for row in shown]
    else:
        title = "model" if "model" in keys else "setting"
        names = [describe(row) for row in shown]
    entries = []
    for row, name in zip(rows, names, strict=True):
        mark = f" {TEXT_ONLY}" if row in text_only_rows else ""
        entries.append(Entry((name or _MISSING) + mark))
    return Column(title, entries, is_number=False)


def _cells_by_column(table: Table) -> dict[str, list[Cell]]:
    """Return the cells under each column's title, from left to right."""
    order = _columns_in_order(table.cells) + _columns_in_order(table.averages)
    names = dict(zip(order, map(_column_name, _without_shared(order)), strict=True))
    metrics_differ = len({cell.metric for cell in table.cells}) > 1

    def title(cell: Cell) -> str:
        name = names[cell.place.column] if len(order) > 1 else ""
        if name and not metrics_differ:
            return name
        return f"{name} {cell.metric.title}".strip()

    cells = [*table.cells, *table.averages]
    cells.sort(key=lambda cell: (order.index(cell.place.column), title(cell)))
    return group_by(cells, title)


def _columns_in_order(cells: Sequence[Cell]) -> list[Choice]:
    """Return the cells' columns in order. A share of train is sorted as the count that it is."""
    with_counts = {}
    for cell in cells:
        with_counts[cell.place.column] = tuple(
            (key, str(cell.train_size) if key == TRAIN_SIZE else value)
            for key, value in cell.place.column
        )
    order = in_order(with_counts.values())
    return sorted(with_counts, key=lambda column: order.index(with_counts[column]))


def _column_name(column: Choice) -> str:
    sizes = [size_text(value) for key, value in column if key == TRAIN_SIZE]
    return " ".join([describe(without(column, TRAIN_SIZE)), *sizes]).strip()


def _without_shared(choices: Sequence[Choice], keep: str = "") -> list[Choice]:
    """Drop the keys whose value all choices share, but for `keep`, so names show what differs."""
    if len(choices) < 2:
        return list(choices)
    shared = set(choices[0]).intersection(*choices[1:])
    dropped = [key for key, _ in shared if key != keep]
    return [without(choice, *dropped) for choice in choices]


# Scores, and the details beside them


def _score_entry(cell: Cell | None, shape: TableShape, text_only_rows: Collection[Choice]) -> Entry:
    if not cell:
        return Entry(_MISSING)
    metric = cell.metric
    text = metric.text(cell.mean)
    if cell.std is not None:
        text += f" ± {metric.text(cell.std, like=cell.mean)}"
    marks = RECOMMENDED if cell.recommended else ""
    if shape.against and cell.against and cell.p_value is not None and cell.p_value < ALPHA:
        marks += BETTER if metric.signed(cell.mean) > metric.signed(cell.against.mean) else WORSE
    if cell.reads_only_text and cell.place.row not in text_only_rows:
        marks += TEXT_ONLY
    return Entry(text, cell.is_bold, marks)


def _detail_columns(cells: Sequence[Cell | None], shape: TableShape, alone: bool) -> list[Column]:
    """Return the columns beside one column of scores. One that is `alone` has room for more."""
    present = [cell for cell in cells if cell]

    def column(title: str, text_of: Callable[[Cell], str], is_number: bool = True) -> Column:
        return Column(title, [Entry(text_of(cell) if cell else "") for cell in cells], is_number)

    def metric_column(metric: Metric) -> Column:
        return column(metric.title, lambda cell: metric.text(cell.mean_in(metric)))

    wanted = set(shape.extras)
    if alone:
        wanted |= {"n", "interval", "p"}
    if shape.published:
        wanted.add("published")
    titles = {"interval": "95% CI", "p": f"p vs {_reference_name(present)}", "speed": "texts/s"}
    columns = [
        column(titles.get(name, name), _DETAILS[name]) for name in _DETAILS if name in wanted
    ]
    columns += map(metric_column, present[0].other_metrics)
    if alone:
        if any(cell.chosen_from > 1 for cell in present):
            columns.append(column("tried", lambda cell: str(cell.chosen_from)))
        columns.append(column("chosen on dev", lambda cell: cell.setting, is_number=False))
    return [column for column in columns if any(entry.text for entry in column.entries)]


def _count_columns(rows: Sequence[Sequence[Cell]]) -> list[Column]:
    """Return `n` and `tried` for whole rows. Where a row's cells differ, each is listed in turn."""

    def column(title: str, count_of: Callable[[Cell], int]) -> Column:
        entries = []
        for row in rows:
            counts = [str(count_of(cell)) for cell in row if not isinstance(cell, Average)]
            if len(set(counts)) == 1:
                counts = counts[:1]
            entries.append(Entry("/".join(counts)))
        return Column(title, entries)

    columns = [column("n", lambda cell: len(cell.scores))]
    if any(cell.chosen_from > 1 for row in rows for cell in row):
        columns.append(column("tried", lambda cell: cell.chosen_from))
    return columns


def _reference_name(cells: Sequence[Cell]) -> str:
    """Return the name of the cell that a column's p-values compare with."""
    references = [cell.against for cell in cells if cell.against]
    # Down a column of training sizes, it takes the size to tell the rows apart.
    sizes_differ = len({cell.train_size for cell in cells}) > 1
    names = {cell.name if sizes_differ else cell.short_name for cell in references}
    if len(names) != 1:
        return "best"
    [name] = names
    is_top = all(cell is cell.top for cell in references)
    return "best" if is_top and len(name) > _LONGEST_NAME_IN_A_TITLE else name


def _published_text(cell: Cell) -> str:
    if cell.published is None:
        return ""
    scale = cell.metric.scale
    gap = (cell.mean - cell.published) * scale.unit
    decimals = scale.decimals_for(cell.published)
    return f"{cell.metric.text(cell.published)} ({gap:+z.{decimals}f})"  # z: never -0.0


def _novel_text(cell: Cell) -> str:
    if not cell.novel or cell.novel.share is None:
        return _MISSING
    return f"{cell.metric.text(cell.novel.mean) or _MISSING} ({cell.novel.share:.0%})"


def _model_size_text(cell: Cell) -> str:
    size = cell.mean_logged("train/model_bytes")
    if size is None or not cell.runs[0].has_model:
        return ""
    return f"{_count_text(size)}B"


def _count_text(count: float | None) -> str:
    """Return the number with three significant digits at most: 0.04, 12.3, 27.2k or 1.74M."""
    if count is None:
        return ""
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return "<0.01" if 0 < count < 0.01 else f"{round(count, 2):.3g}"


# What each detail shows of a cell, from left to right.
_DETAILS: dict[str, Callable[[Cell], str]] = {
    "n": lambda cell: str(len(cell.scores)),
    "interval": lambda cell: cell.metric.interval_text(cell.interval),
    "p": lambda cell: "" if cell.p_value is None else p_text(cell.p_value),
    "published": _published_text,
    "novel": _novel_text,
    "dev": lambda cell: cell.metric.text(cell.dev),
    "seconds": lambda cell: _count_text(cell.seconds),
    "parameters": lambda cell: _count_text(cell.mean_logged("train/parameters")),
    "size": _model_size_text,
    "speed": lambda cell: _count_text(cell.median_logged("test/texts_per_second")),
}


# Published systems and slices


def _quoted_rows(table: Table, columns: Sequence[Sequence[Cell]]) -> dict[str, list[str]]:
    """Return each column's figure for the published systems that have no run, by their names."""
    if any("model" not in dict(cell.place.row) for cell in table.cells):
        return {}
    rows = {}
    for name, figures in table.quoted.items():
        texts = [_figures_text(cells, figures) for cells in columns]
        if any(texts):
            rows[name] = [text or _MISSING for text in texts]
    return rows


def _figures_text(column: Sequence[Cell], figures: Sequence[Figure]) -> str:
    """Return a system's figure in one column. It may have one for each of several training sets."""
    first = column[0]
    same_examples = [cell for cell in column if cell.graded_on == first.graded_on]
    texts = []
    for cell, *_ in group_by(same_examples, lambda cell: cell.place.source).values():
        parts = cell.parts if isinstance(cell, Average) else [cell]
        figure = mean_if_complete([published_for(part, figures) for part in parts])
        if figure is not None:
            texts.append(cell.metric.text(figure))
    return " / ".join(dict.fromkeys(texts))


def _slice_grids(table: Table) -> list[Grid]:
    sliced = [cell for cell in table.cells if cell.slices]
    return [_slice_grid(cells) for cells in group_by(sliced, lambda cell: cell.graded_on).values()]


def _slice_grid(cells: Sequence[Cell]) -> Grid:
    """Return the slices of one data set, with a line for each slice and cell."""
    first, metric = cells[0], cells[0].metric
    columns = [
        Column("slice", [], is_number=False),
        Column("model", [], is_number=False),
        Column("examples", []),
        Column(metric.title, []),
        Column("95% CI", []),
    ]
    scores = [(cell, part) for cell in cells for part in cell.slices]
    for name, slice_scores in group_by(scores, lambda score: score[1].name).items():
        for i, (cell, part) in enumerate(slice_scores):
            line = [
                name if i == 0 else "",
                f"{cell.name} {TEXT_ONLY}" if cell.reads_only_text else cell.name,
                f"{part.examples:,}",
                metric.text(part.mean) or _MISSING,
                metric.interval_text(part.interval),
            ]
            for column, text in zip(columns, line, strict=True):
                column.entries.append(Entry(text))
    heading = f"{first.split.capitalize()} {metric.heading} on {first.place.data}, by slice"
    return Grid(heading, columns[0], [columns[1:]])
