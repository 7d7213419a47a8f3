"""What is said above and below a table, so that it can be read without the manual."""

from collections.abc import Sequence

from nnexp.evaluation.metric import Metric
from nnexp.tables.table import Table

RECOMMENDED, BETTER, WORSE = "†", "↑", "↓"


def caption(table: Table, metrics: Sequence[Metric]) -> str:
    if not table.cells:
        return "No finished run to show."
    data = {cell.place.data for cell in table.cells}
    on = f" on {data.pop()}" if len(data) == 1 else ""
    folds = any(run.fold is not None for cell in table.cells for run in cell.runs)
    return (
        f"{table.shape.split.capitalize()} {' and '.join(m.heading for m in metrics)}{on}: "
        f"mean ± s.d. over n {'runs (seeds and folds)' if folds else 'seeds'}"
    )


def notes(table: Table, bold: str) -> list[str]:
    cells, against = table.cells, table.shape.against
    tuned = any(cell.chosen_from > 1 for cell in cells)
    possible = {
        f"{bold}: the best, or not significantly worse (paired test, Holm, p ≥ 0.05).": any(
            cell.bold for cell in cells
        ),
        f"{BETTER} {WORSE}: significantly better or worse than {against}; p is against that row.": (
            against and any(cell.against for cell in cells)
        ),
        f"{RECOMMENDED}: recommended, by dev alone.": any(cell.recommended for cell in cells),
        "Once dev had chosen, models were trained again on train and dev together.": any(
            cell.runs[0].is_refitted and cell.dev is not None for cell in cells
        ),
        "Tried: the settings from which mean dev score chose the one shown.": tuned,
        "Published: in brackets, ours minus theirs.": any(c.published is not None for c in cells),
        "These dev scores also made that choice, so they flatter it.": (
            tuned and table.shape.split == "dev"
        ),
        "With one seed, intervals and tests cannot allow for the luck of the seed.": any(
            len({run.seed for run in cell.runs}) == 1 for cell in cells
        ),
        "With no dev split nothing is chosen: each setting has a row.": any(
            cell.dev is None and len(cell.place.row) > len(table.shape.rows) for cell in cells
        ),
    }
    shown = [note for note, applies in possible.items() if applies]
    return [*shown, *filter(None, [table.omissions()]), *table.warnings]
