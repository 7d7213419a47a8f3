"""The cells of a table that share a data set, which is what the plots and mistakes compare."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nnexp.data.sampling import sample_size
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Classified
from nnexp.grouping import group_by
from nnexp.report.drawing import COLOURS, MUTED
from nnexp.runs.keys import Choice, describe, of_data
from nnexp.tables.cell import Cell
from nnexp.tables.table import Table
from nnexp.tracking.run import Artifact, Run
from nnexp.tracking.store import Store
from nnexp.wording import printable

TRAIN_SIZE = "data.train_size"
MOST_CELLS_SHOWN = 10


@dataclass(eq=False)
class Chapter:
    """`every_size` has a learning curve's smaller training sets too. `cells` has the largest."""

    store: Store
    every_size: Sequence[Cell]
    colours: Mapping[str, str] = field(default_factory=dict)  # by `name_of`

    @cached_property
    def by_size(self) -> dict[int, list[Cell]]:
        """By the number of examples trained on, the fewest first."""
        return dict(sorted(group_by(self.every_size, self._examples_trained_on).items()))

    @property
    def cells(self) -> list[Cell]:
        return self.by_size[max(self.by_size)]

    @cached_property
    def name(self) -> str:
        return describe(self._shared)

    def name_of(self, cell: Cell) -> str:
        """The same for a model on any data set, and at any size."""
        own = (pair for pair in _choice(cell) if pair not in self._shared and pair[0] != TRAIN_SIZE)
        return describe(tuple(own)) or cell.runs[0].model

    def colour(self, cell: Cell) -> str:
        return self.colours[self.name_of(cell)] if cell in self.contenders else MUTED

    def legend(self, cells: Sequence[Cell]) -> dict[str, str]:
        return {self.name_of(cell): self.colour(cell) for cell in cells}

    @property
    def metric(self) -> Metric:
        return self.every_size[0].metric

    @property
    def split(self) -> str:
        return self.every_size[0].split

    def axis_title(self, split: str = "") -> str:
        return printable(f"{split or self.split} {self.metric.heading}")

    @cached_property
    def leading(self) -> list[Cell]:
        """As many as a plot can tell apart: the recommended, outside systems, the best on dev."""

        def rank(cell: Cell) -> tuple[bool, bool, float, bool]:
            merit = self.metric.merit(cell.dev)
            return not cell.recommended, not is_outside(cell), -merit, is_floor(cell)

        return sorted(self.cells, key=rank)[:MOST_CELLS_SHOWN]

    @cached_property
    def contenders(self) -> list[Cell]:
        """The leading in the table's order, less a floor that would squeeze the rest together."""
        shown = [cell for cell in self.cells if cell in self.leading]
        return [cell for cell in shown if cell.recommended or not is_floor(cell)] or shown

    @cached_property
    def answers(self) -> dict[Cell, Classified]:
        """Each contender's first seed, in the order of `leading`, over the same pooled folds."""
        folds = {run.fold for run in self.leading[0].runs}
        answers = {}
        for cell in (cell for cell in self.leading if cell in self.contenders):
            by_fold = group_by(cell.runs, lambda run: run.fold)
            if not by_fold.keys() >= folds:
                continue
            firsts = [runs[0] for fold, runs in by_fold.items() if fold in folds]
            try:
                parts = [
                    self.store.predictions(run, self.split, with_scores=run.has_class_scores)
                    for run in firsts
                ]
            except NnexpError:
                continue  # the table's notes say what is missing
            if isinstance(said := type(parts[0]).joined(parts), Classified):
                answers[cell] = said
        return answers

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        """What was found in the whole of the data, or with folds in the first of them."""
        found = (read(self.store, cell.runs[0], Artifact.DIAGNOSTICS) for cell in self.every_size)
        return next(filter(None, found), {})

    @cached_property
    def _shared(self) -> Choice:
        first, *others = (of_data(_choice(cell)) for cell in self.every_size)
        return tuple(pair for pair in first if all(pair in other for other in others))

    def _examples_trained_on(self, cell: Cell) -> int:
        whole = self.diagnostics["splits"]["train"]["examples"] if self.diagnostics else 0
        return sample_size(json.loads(cell.runs[0].params.get(TRAIN_SIZE, "null")), whole)


def chapters_of(store: Store, table: Table) -> list[Chapter]:
    same_data = group_by(table.cells, lambda cell: (_whole_data(cell), cell.metric))
    chapters = sorted((Chapter(store, cells) for cells in same_data.values()), key=lambda c: c.name)
    colours = _colours([[*map(chapter.name_of, chapter.contenders)] for chapter in chapters])
    for chapter in chapters:
        chapter.colours = colours
    return chapters


def _whole_data(cell: Cell) -> object:
    choice = of_data(_choice(cell))
    if TRAIN_SIZE in dict(choice):
        return tuple(pair for pair in choice if pair[0] != TRAIN_SIZE)
    return cell.fingerprint


def is_outside(cell: Cell) -> bool:
    return False


def is_floor(cell: Cell) -> bool:
    return cell.runs[0].model == "majority"


def read(store: Store, run: Run, artifact: str) -> dict[str, Any]:
    try:
        return store.read_json(run, artifact)
    except NnexpError:
        return {}  # the table's notes say when artifacts are missing


def _choice(cell: Cell) -> Choice:
    return cell.place.row + cell.place.column


def _colours(plotted_together: Sequence[Sequence[str]]) -> dict[str, str]:
    """One for each name. Once they run out, names that never meet in a plot share one."""
    colours: dict[str, str] = {}
    for name in dict.fromkeys(name for names in plotted_together for name in names):
        near = [
            colours.get(other) for names in plotted_together if name in names for other in names
        ]
        used = [*colours.values()]
        colours[name] = min(COLOURS, key=lambda colour: (near.count(colour), used.count(colour)))
    return colours
