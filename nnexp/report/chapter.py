"""The report has a chapter for each data set, whose cells its plots and mistakes compare."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.report.drawing import COLOURS, tick_names
from nnexp.tables.cell import Cell
from nnexp.tables.table import Table
from nnexp.tables.verdict import verdicts
from nnexp.tasks.task import Task
from nnexp.tracking.run import Artifact, Run
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

MOST_CELLS_COMPARED = 10


@dataclass(eq=False)
class Chapter:
    """A Chapter holds the cells of one data set, and reads what their runs stored.

    `leader` is the cell that the table's verdict is about: the recommended one, if there is one.
    """

    store: Store
    name: str
    leader: Cell
    every_size: Sequence[Cell]  # with a learning curve's smaller training sets
    colours: Mapping[str, str] = field(default_factory=dict)
    trust_code: bool = False  # whether a model of the user's may be run

    @cached_property
    def cells(self) -> list[Cell]:
        """Return the cells at the leader's training size."""
        return [cell for cell in self.every_size if cell.examples == self.leader.examples]

    @property
    def metric(self) -> Metric:
        return self.leader.metric

    @property
    def task(self) -> Task:
        return self.leader.runs[0].task

    @property
    def split(self) -> str:
        return self.leader.split

    def axis_title(self, split: str = "") -> str:
        """Return the title of an axis of scores, wrapped, since it may name a long class."""
        return tick_names([f"{split or self.split} {self.metric.heading}"], 28, lines=2)[0]

    @cached_property
    def compared(self) -> list[Cell]:
        """Return the leader, the best baseline, outside systems and then the best on dev.

        They are as many as a plot can tell apart. The majority row would squeeze them together.
        """
        others = [c for c in self.cells if c is not self.leader and not c.runs[0].is_floor]
        others.sort(key=lambda c: (not c.best_baseline, not c.is_added, -self.metric.signed(c.dev)))
        return [self.leader, *others][:MOST_CELLS_COMPARED]

    @property
    def plotted(self) -> list[Cell]:
        """Return the `compared` cells in the table's order."""
        return [cell for cell in self.cells if cell in self.compared]

    def models_shown(self, count: int) -> str:
        """Return a sentence to end a caption with, if it is about only `count` of the models."""
        if count >= sum(not cell.runs[0].is_floor for cell in self.cells):
            return ""
        return f" This shows {count} of the {len(self.cells):,} models."

    def colour(self, cell: Cell) -> str:
        return self.colours[cell.short_name]

    def legend(self, cells: Iterable[Cell]) -> dict[str, str]:
        return {cell.short_name: self.colour(cell) for cell in cells}

    @cached_property
    def predictions(self) -> dict[Cell, Any]:
        """Return each `compared` cell's first seed's predictions, pooled over the same folds."""
        by_fold = self.predictions_by_fold
        return {cell: type(parts[0]).joined(parts) for cell, parts in by_fold.items()}

    @cached_property
    def predictions_by_fold(self) -> dict[Cell, list[Any]]:
        folds = {run.fold for run in self.leader.runs}
        predictions = {}
        for cell in self.compared:
            first_seeds = self.first_seeds(cell)
            if len(first_seeds) < len(folds):
                continue
            try:
                predictions[cell] = [
                    self.store.predictions(run, self.split, with_scores=run.has_class_scores)
                    for run in first_seeds
                ]
            except NnexpError:
                continue  # the table's notes say what is missing
        return predictions

    def first_seeds(self, cell: Cell) -> list[Run]:
        """Return a cell's first run in each of the leader's folds that it has."""
        folds = {run.fold for run in self.leader.runs}
        by_fold = group_by(cell.runs, lambda run: run.fold)
        return [runs[0] for fold, runs in by_fold.items() if fold in folds]

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        """Return the diagnostics of the leader's whole data or, with folds, of the first fold."""
        return self._diagnostics_by_source.get(self.leader.place.source, {})

    @cached_property
    def _diagnostics_by_source(self) -> dict[str, dict[str, Any]]:
        diagnostics = {}
        for cell in [*self.cells, *self.every_size]:
            if cell.place.source not in diagnostics:
                with suppress(NnexpError):
                    stored = self.store.read_json(cell.runs[0], Artifact.DIAGNOSTICS)
                    diagnostics[cell.place.source] = stored
        return diagnostics

    def training_examples(self, cell: Cell) -> int:
        """Count a cell's training examples. It needs `diagnostics`, as a size may be a share."""
        diagnostics = self._diagnostics_by_source.get(cell.place.source, self.diagnostics)
        whole, size = diagnostics["splits"]["train"]["examples"], cell.train_size
        if size < 1:
            size *= whole
        return max(round(min(size, whole)), 1)


def chapters_of(store: Store, table: Table, *, trust_code: bool = False) -> list[Chapter]:
    curves = group_by(table.cells, lambda cell: cell.curve)
    chapters = [Chapter(store, v.data, v.cell, curves[v.cell.curve]) for v in verdicts(table)]
    colours = _colours([[cell.short_name for cell in chapter.plotted] for chapter in chapters])
    for chapter in chapters:
        chapter.colours, chapter.trust_code = colours, trust_code
    return chapters


def _colours(plotted_together: Sequence[Sequence[str]]) -> dict[str, str]:
    """Give each name a colour. Once they run out, names that never meet in a plot share one."""
    colours: dict[str, str] = {}
    for name in dict.fromkeys(chain(*plotted_together)):
        neighbours = chain(*(names for names in plotted_together if name in names))
        near = [colours.get(neighbour) for neighbour in neighbours]
        used = list(colours.values())
        colours[name] = min(COLOURS, key=lambda colour: (near.count(colour), used.count(colour)))
    return colours
