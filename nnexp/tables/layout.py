"""A table as the words that every readable format prints, before any of them is escaped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nnexp.evaluation.label_metrics import MACRO_F1
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.grouping import group_by
from nnexp.runs.keys import Choice, describe, short_key, short_value
from nnexp.runs.scores import mean_of
from nnexp.tables.cell import Cell
from nnexp.tables.notes import BETTER, RECOMMENDED, WORSE, caption, notes
from nnexp.tables.pivot import in_order
from nnexp.tables.table import Table


class Entry(NamedTuple):
    text: str
    bold: bool = False
    marks: str = ""


@dataclass(frozen=True)
class Column:
    title: str
    entries: list[Entry]
    is_number: bool = True


@dataclass(frozen=True)
class Layout:
    caption: str
    names: Column
    groups: list[list[Column]]  # a column of scores, with the columns that belong to it
    notes: list[str]
    command: str

    @property
    def columns(self) -> list[Column]:
        return [self.names, *(column for group in self.groups for column in group)]


def lay_out(table: Table, bold: str = "Bold") -> Layout:
    """`bold` is what the notes call the way that the format marks the best cells."""
    cells = table.cells
    rows = list(dict.fromkeys(cell.place.row for cell in cells))
    by_column = group_by(cells, lambda cell: (cell.place.column, cell.metric))
    order = in_order(column for column, _ in by_column)
    titles = dict(zip(order, map(describe, _differences(order)), strict=True))
    metrics = list(dict.fromkeys(cell.metric for cell in cells))
    alone = len(by_column) == 1

    groups = []
    for column, metric in sorted(by_column, key=lambda key: (order.index(key[0]), key[1].name)):
        by_row = {cell.place.row: cell for cell in by_column[column, metric]}
        title = titles[column] if len(order) > 1 else ""
        if len(metrics) > 1 or not title:
            title = f"{title} {metric.title}".strip()
        groups.append(_score_columns(table, title, [by_row.get(row) for row in rows], alone))
    if len(by_column) > 1:
        groups[-1] += _counts(list(group_by(cells, lambda cell: cell.place.row).values()))
    names = _row_names(rows)
    return Layout(caption(table, metrics), names, groups, notes(table, bold), table.command)


def _differences(choices: Sequence[Choice], always: str = "") -> list[Choice]:
    """Names show only what differs."""
    shared = set.intersection(*map(set, choices)) if len(choices) > 1 else set()
    return [tuple(p for p in choice if p not in shared or p[0] == always) for choice in choices]


def _row_names(rows: Sequence[Choice]) -> Column:
    rows = _differences(rows, always="model")
    keys = list(dict.fromkeys(key for row in rows for key, _ in row))
    if len(keys) == 1:
        title, names = short_key(keys[0]), [short_value(row[0][1]) if row else "" for row in rows]
    else:
        title, names = "model" if "model" in keys else "setting", list(map(describe, rows))
    return Column(title, [Entry(name or "–") for name in names], is_number=False)


def _score_columns(
    table: Table, title: str, cells: Sequence[Cell | None], alone: bool
) -> list[Column]:
    """A table of one column has room for all that it knows."""
    shape = table.shape
    wanted = ["n", "interval", "p", "tried", "setting"] if alone else []
    wanted += [*shape.extras, *["published"] * bool(shape.published)]
    if not any(cell and cell.chosen_from > 1 for cell in cells):
        wanted = [name for name in wanted if name != "tried"]
    scores = [_score(cell, bool(shape.against)) if cell else Entry("–") for cell in cells]
    columns = [Column(title, scores)]
    for name, (heading, show) in _DETAILS.items():
        if name in wanted and any(texts := [show(cell) if cell else "" for cell in cells]):
            heading += " vs best" * (name == "p" and not shape.against)
            columns.append(Column(heading, list(map(Entry, texts)), name != "setting"))
    return columns


def _score(cell: Cell, with_arrows: bool) -> Entry:
    text = cell.metric.text(cell.mean)
    if cell.std is not None:
        text += f" ± {cell.metric.text(cell.std)}"
    marks = RECOMMENDED * cell.recommended
    if with_arrows and cell.against and cell.p_value is not None and cell.p_value < ALPHA:
        better = cell.metric.merit(cell.mean) > cell.metric.merit(cell.against.mean)
        marks += BETTER if better else WORSE
    return Entry(text, cell.bold, marks)


def _interval(cell: Cell) -> str:
    return "–".join(cell.metric.text(end) for end in cell.interval or ())


def _p_value(cell: Cell) -> str:
    if cell.p_value is None:
        return ""
    return "<0.001" if cell.p_value < 0.001 else f"{cell.p_value:.3f}"


def _published(cell: Cell) -> str:
    if cell.published is None:
        return ""
    gap = round((cell.mean - cell.published) * cell.metric.scale.unit, 1) + 0.0  # never -0.0
    return f"{cell.metric.text(cell.published)} ({gap:+.1f})"


def _macro_f1(cell: Cell) -> str:
    return MACRO_F1.text(mean_of(cell.runs, MACRO_F1.key(cell.split)))


_DETAILS: dict[str, tuple[str, Callable[[Cell], str]]] = {
    "n": ("n", lambda cell: str(len(cell.runs))),
    "interval": ("95% CI", _interval),
    "p": ("p", _p_value),
    "published": ("published", _published),
    "dev": ("dev", lambda cell: cell.metric.text(cell.dev)),
    "macro_f1": ("macro-F1", _macro_f1),
    "seconds": ("seconds", lambda cell: _count_text(cell.seconds)),
    "parameters": ("parameters", lambda cell: _count_text(mean_of(cell.runs, "train/parameters"))),
    "tried": ("tried", lambda cell: str(cell.chosen_from)),
    "setting": ("chosen on dev", lambda cell: cell.setting),
}


def _counts(rows: Sequence[Sequence[Cell]]) -> list[Column]:
    """Counts mostly hold for a whole row. Where they do not, each cell's is listed in turn."""

    def column(name: str) -> Column:
        title, show = _DETAILS[name]
        counts = [[show(cell) for cell in row] for row in rows]
        return Column(title, [Entry("/".join(c) if len(set(c)) > 1 else c[0]) for c in counts])

    tuned = any(cell.chosen_from > 1 for row in rows for cell in row)
    return [column("n"), column("tried")] if tuned else [column("n")]


def _count_text(count: float | None) -> str:
    """Three significant digits at most: 0.04, 12.3, 27.2k, 1.74M."""
    if count is None:
        return ""
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return "<0.01" if 0 < count < 0.01 else f"{round(count, 2):.3g}"
