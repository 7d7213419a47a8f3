"""What is said above and below a table, so that it can be read without the manual."""

from collections.abc import Iterator, Sequence

from nnexp.runs.keys import TRAIN_SIZE, size_text, value_of
from nnexp.tables.cell import Cell
from nnexp.tables.shape import BEST_BASELINE
from nnexp.tables.table import Table
from nnexp.utils.grouping import group_by

RECOMMENDED, BETTER, WORSE = "†", "↑", "↓"


def caption(table: Table) -> str:
    if not (cells := table.cells):
        return "No finished run to show."
    metrics = " and ".join(dict.fromkeys(cell.metric.heading for cell in cells))
    data = {cell.place.data for cell in cells}
    on = f" on {data.pop()}" if len(data) == 1 else ""
    folds = any(run.fold is not None for cell in cells for run in cell.runs)
    return (
        f"{table.shape.split.capitalize()} {metrics}{on}{_sizes(cells)}: "
        f"mean ± s.d. over n {'runs (seeds and folds)' if folds else 'seeds'}"
    )


def _sizes(cells: Sequence[Cell]) -> str:
    size, *others = {value_of(cell.runs[0], TRAIN_SIZE) or "null" for cell in cells}
    if others:
        return ", by training size"
    return "" if size == "null" else f", trained on {size_text(size)} of the examples"


def notes(table: Table, bold: str) -> list[str]:
    cells, against = table.cells, table.shape.against
    trained = [cell for cell in cells if not cell.is_added]
    tuned = any(cell.chosen_from > 1 for cell in cells)
    reference = "that column's best baseline" if against == BEST_BASELINE else against
    possible = {
        f"{bold}: the best, or not significantly worse (paired test, Holm, p ≥ 0.05).": any(
            cell.not_worse and not cell.is_undecided for cell in cells
        ),
        (undecided := _undecided(cells)): undecided,
        f"{RECOMMENDED}: recommended, by dev alone.": any(cell.recommended for cell in cells),
        f"{BETTER} {WORSE}: significantly better or worse than {reference}.": (
            against and any(cell.against for cell in cells)
        ),
        **dict.fromkeys(_members(cells), True),
        "Tried: the settings from which mean dev score chose the one shown.": tuned,
        "Published: in brackets, ours minus theirs.": any(c.published is not None for c in cells),
        "These dev scores also made that choice, so they flatter it.": (
            tuned and table.shape.split == "dev"
        ),
        "With one seed, intervals and tests cannot allow for the luck of the seed.": any(
            len({run.seed for run in cell.runs}) == 1 for cell in cells
        ),
        "With no dev split nothing is chosen: each setting has a row.": any(
            cell.dev is None and len(cell.place.row) > len(table.shape.rows) for cell in trained
        ),
    }
    shown = [note for note, applies in possible.items() if applies]
    return [*shown, *caveats(table)]


def caveats(table: Table) -> list[str]:
    """What a reader of the bare numbers must be told too."""
    refitted = [cell for cell in table.cells if cell.runs[0].is_refitted and cell.dev is not None]
    data = dict.fromkeys(cell.place.data for cell in refitted)
    is_everywhere = all(cell.place.data in data for cell in table.cells)
    where = "" if is_everywhere else f" for {', '.join(data)}"
    refits = f"Once dev had chosen, models{where} were trained again on train and dev together."
    return [*[refits] * bool(refitted), *filter(None, [table.omissions()]), *table.warnings]


def _undecided(cells: Sequence[Cell]) -> str:
    """Why some columns have no mark."""
    if not (unmarked := [cell for cell in cells if cell.is_undecided]):
        return ""
    where = (
        "No row is marked best" if len(unmarked) == len(cells) else "Where no row is marked best"
    )
    if any(cell.has_too_little_evidence for cell in unmarked):
        why = "there are too few examples or seeds to tell"
    else:
        why = "none is significantly worse than the top one"
    return f"{where}{':' if len(unmarked) == len(cells) else ','} {why}."


def _members(cells: Sequence[Cell]) -> Iterator[str]:
    for name, own in group_by((c for c in cells if c.members), lambda c: c.short_name).items():
        by_members = group_by(own, lambda cell: ", ".join(sorted(cell.members)))
        for members, alike in by_members.items():
            data = ", ".join(dict.fromkeys(cell.place.data for cell in alike))
            yield f"Members of {name}{f' on {data}' * (len(by_members) > 1)}: {members}."
