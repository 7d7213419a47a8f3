"""The cells of a table that share a data set, which is what a plot or an error list compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.one_label import LabelPredictions
from nnexp.grouping import group_by
from nnexp.report.drawing import COLOURS, MUTED
from nnexp.runs.keys import describe, of_data
from nnexp.tables.cell import Cell
from nnexp.tables.table import Table
from nnexp.tracking.store import Store

MOST_CELLS_SHOWN = 10


@dataclass(frozen=True)
class Study:
    store: Store
    cells: Sequence[Cell]

    @cached_property
    def name(self) -> str:
        first, *others = (of_data(cell.place.row + cell.place.column) for cell in self.cells)
        return describe(tuple(pair for pair in first if all(pair in other for other in others)))

    @property
    def metric(self) -> Metric:
        return self.cells[0].metric

    @property
    def split(self) -> str:
        return self.cells[0].split

    def axis_title(self, split: str) -> str:
        return f"{split} {self.metric.heading}"

    @cached_property
    def by_dev(self) -> list[Cell]:
        """The recommended first, then the best on dev. With no dev split, the floor comes last."""
        return sorted(
            self.cells, key=lambda c: (not c.recommended, -self.metric.merit(c.dev), is_floor(c))
        )

    @cached_property
    def shown(self) -> list[Cell]:
        """As many cells as a plot can tell apart, in the table's order."""
        return [cell for cell in self.cells if cell in self.by_dev[:MOST_CELLS_SHOWN]]

    @cached_property
    def contenders(self) -> list[Cell]:
        """Those shown, less the majority class, which would squeeze the rest together."""
        return [cell for cell in self.shown if not is_floor(cell)] or self.shown

    def colour(self, cell: Cell) -> str:
        return COLOURS[self.contenders.index(cell)] if cell in self.contenders else MUTED

    @cached_property
    def answers(self) -> dict[Cell, LabelPredictions]:
        """Each shown classifier's first seed, best on dev first, over the same pooled folds."""
        folds = {run.fold for run in self.by_dev[0].runs}
        answers = {}
        for cell in self.by_dev[:MOST_CELLS_SHOWN]:
            by_fold = group_by(cell.runs, lambda run: run.fold)
            if not by_fold.keys() >= folds:
                continue
            firsts = [runs[0] for fold, runs in by_fold.items() if fold in folds]
            try:
                parts = [self.store.predictions(run, self.split) for run in firsts]
            except NnexpError:
                continue  # the table's notes say what is missing
            if isinstance(said := type(parts[0]).joined(parts), LabelPredictions):
                answers[cell] = said
        return answers


def studies_of(store: Store, table: Table) -> list[Study]:
    same_data = group_by(table.cells, lambda cell: (cell.fingerprint, cell.metric))
    return sorted((Study(store, cells) for cells in same_data.values()), key=lambda s: s.name)


def is_floor(cell: Cell) -> bool:
    return cell.runs[0].model == "majority"
