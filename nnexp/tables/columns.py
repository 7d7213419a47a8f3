"""A column of a table, and the words that each kind of column has for a cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nnexp.evaluation.uncertainty import ALPHA
from nnexp.tables.cell import Cell
from nnexp.tables.notes import BETTER, RECOMMENDED, WORSE
from nnexp.tables.shape import TableShape
from nnexp.tables.verdict import p_text

_CHOSEN = "chosen on dev"


class Entry(NamedTuple):
    text: str
    bold: bool = False
    marks: str = ""


@dataclass(frozen=True)
class Column:
    title: str
    entries: list[Entry]
    is_number: bool = True


def score_columns(
    shape: TableShape, title: str, cells: Sequence[Cell | None], alone: bool
) -> list[Column]:
    """The scores, and the details beside them. A table of one column has room for more."""
    present = [cell for cell in cells if cell]
    wanted = ["n", "interval", "p", "tried", "setting"] if alone else []
    wanted += [*shape.extras, *["published"] * bool(shape.published)]
    if all(cell.chosen_from == 1 for cell in present):
        wanted = [name for name in wanted if name != "tried"]

    def detail(title: str, show: Callable[[Cell], str]) -> Column:
        entries = [Entry(show(cell) if cell else "") for cell in cells]
        return Column(title, entries, is_number=title != _CHOSEN)

    details = {name: detail(*kind) for name, kind in _DETAILS.items() if name in wanted}
    if "p" in details:
        details["p"] = detail(f"p vs {_reference(present)}", _p_value)
    metrics = [
        detail(metric.title, lambda cell: metric.text(cell.mean_in(metric)))  # noqa: B023
        for metric in present[0].other_metrics
    ]
    choice = [details.pop(name) for name in ("tried", "setting") if name in details]
    scores = [_score(cell, bool(shape.against)) if cell else Entry("–") for cell in cells]
    filled = (c for c in [*details.values(), *metrics, *choice] if any(e.text for e in c.entries))
    return [Column(title, scores), *filled]


def count_columns(rows: Sequence[Sequence[Cell]]) -> list[Column]:
    """Counts mostly hold for a whole row. Where they do not, each cell's is listed in turn."""

    def column(name: str) -> Column:
        counts = [list(map(_DETAILS[name][1], row)) for row in rows]
        texts = ("/".join(own if len(set(own)) > 1 else own[:1]) for own in counts)
        return Column(name, list(map(Entry, texts)))

    tuned = any(cell.chosen_from > 1 for row in rows for cell in row)
    return [column("n"), column("tried")] if tuned else [column("n")]


def _reference(cells: Sequence[Cell]) -> str:
    """Down a column of training sizes, it takes the size to tell the rows apart."""
    references = [cell.against for cell in cells if cell.against]
    sizes_differ = len({cell.train_size for cell in cells}) > 1
    names = {cell.name if sizes_differ else cell.short_name for cell in references}
    return names.pop() if len(names) == 1 else "best"


def _score(cell: Cell, with_arrows: bool) -> Entry:
    text = cell.metric.text(cell.mean)
    if cell.std is not None:
        text += f" ± {cell.metric.text(cell.std)}"
    marks = RECOMMENDED * cell.recommended
    if with_arrows and cell.against and cell.p_value is not None and cell.p_value < ALPHA:
        better = cell.metric.signed(cell.mean) > cell.metric.signed(cell.against.mean)
        marks += BETTER if better else WORSE
    return Entry(text, cell.not_worse and not cell.is_undecided, marks)


def _p_value(cell: Cell) -> str:
    return "" if cell.p_value is None else p_text(cell.p_value)


def _published(cell: Cell) -> str:
    if cell.published is None:
        return ""
    gap = round((cell.mean - cell.published) * cell.metric.scale.unit, 1) + 0.0  # never -0.0
    return f"{cell.metric.text(cell.published)} ({gap:+.1f})"


def _size(cell: Cell) -> str:
    size = cell.mean_logged("train/model_bytes") if cell.runs[0].has_model else None
    return "" if size is None else f"{_count_text(size)}B"


def _count_text(count: float | None) -> str:
    """Three significant digits at most: 0.04, 12.3, 27.2k, 1.74M."""
    if count is None:
        return ""
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return "<0.01" if 0 < count < 0.01 else f"{round(count, 2):.3g}"


_DETAILS: dict[str, tuple[str, Callable[[Cell], str]]] = {
    "n": ("n", lambda cell: str(len(cell.scores))),
    "interval": ("95% CI", lambda c: "–".join(map(c.metric.text, c.interval or ()))),
    "p": ("p", _p_value),
    "published": ("published", _published),
    "dev": ("dev", lambda cell: cell.metric.text(cell.dev)),
    "seconds": ("seconds", lambda cell: _count_text(cell.seconds)),
    "parameters": ("parameters", lambda c: _count_text(c.mean_logged("train/parameters"))),
    "size": ("size", _size),
    "speed": ("texts/s", lambda c: _count_text(c.median_logged("test/texts_per_second"))),
    "tried": ("tried", lambda cell: str(cell.chosen_from)),
    "setting": (_CHOSEN, lambda cell: cell.setting),
}
