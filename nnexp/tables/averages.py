"""A row's mean over several data sets, in which each weighs the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from nnexp.runs.keys import Choice, without
from nnexp.tables.cell import Cell
from nnexp.tables.pivot import Place
from nnexp.tracking.run import Run
from nnexp.utils.grouping import group_by

AVERAGE = "average"


@dataclass(eq=False, repr=False)
class Average(Cell):
    parts: Sequence[Cell] = ()

    @cached_property
    def runs(self) -> list[Run]:
        return [run for part in self.parts for run in part.runs]

    @property
    def fingerprint(self) -> str:
        return ""

    @property
    def leaks(self) -> None:
        return None

    @property
    def chosen_from(self) -> int:
        return max(part.chosen_from for part in self.parts)

    @property
    def setting(self) -> str:
        return ""

    @cached_property
    def scores(self) -> list[float]:
        """For each seed that all the data sets have."""
        by_seed = [
            group_by(zip(part.runs, part.scores, strict=True), lambda pair: pair[0].seed)
            for part in self.parts
        ]
        seeds = (seed for seed in by_seed[0] if all(seed in own for own in by_seed))
        return [fmean(fmean(score for _, score in own[seed]) for own in by_seed) for seed in seeds]

    @cached_property
    def mean(self) -> float:
        return fmean(part.mean for part in self.parts)

    @property
    def dev(self) -> float | None:
        return _mean([part.dev for part in self.parts])

    def mean_logged(self, key: str) -> float | None:
        return _mean([part.mean_logged(key) for part in self.parts])


def averages_of(cells: Sequence[Cell]) -> list[Average]:
    """For the rows that have every data set, if there are several and their metrics are alike."""
    data, metrics = {cell.place.data for cell in cells}, {cell.metric for cell in cells}
    if len(data) < 2 or len({(m.scale.unit, m.higher_is_better) for m in metrics}) > 1:
        return []
    metric = min(metrics, key=lambda metric: (metric.scale.bounds or (0, 0), metric.name))
    if len(metrics) > 1:
        metric = replace(metric, name=AVERAGE, title="")
    averages = []
    for parts in group_by(cells, lambda cell: without(cell.choice, "data")).values():
        if len(parts) == len(data):
            first = parts[0]
            place = Place(
                _over_data(first.place.row), _over_data(first.place.column), AVERAGE, metric
            )
            average = Average(place, first.split, (), parts=parts)
            average.published = _mean([part.published for part in parts])
            average.other_metrics = first.other_metrics
            averages.append(average)
    return averages


def _over_data(choice: Choice) -> Choice:
    return tuple((key, AVERAGE if key == "data" else value) for key, value in choice)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
