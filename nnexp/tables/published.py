"""Figures from papers: beside the row of the same model, or in a row of their own."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from nnexp.runs.keys import is_value, plain, value_of
from nnexp.tables.cell import Cell
from nnexp.tracking.run import Run
from nnexp.utils.grouping import group_by

Figure = Mapping[str, Any]


def published_for(cell: Cell, figures: Sequence[Figure]) -> float | None:
    """The most specific figure whose keys match the chosen runs, in the unit of `cell.mean`."""

    def matches(figure: Figure, run: Run) -> bool:
        keys = figure.keys() - {"value", "metric"}
        same_metric = figure.get("metric", run.metric.name) == cell.metric.name
        return same_metric and all(is_value(value_of(run, plain(k)), figure[k]) for k in keys)

    found = [figure for figure in figures if all(matches(figure, run) for run in cell.runs)]
    if not found or cell.split != "test":
        return None
    return round(max(found, key=len)["value"] / cell.metric.scale.unit, 10)


def quoted_systems(figures: Sequence[Figure], models: Collection[str]) -> dict[str, list[Figure]]:
    """The figures of each system that is none of `models`, ready to match any cell's data."""
    alone = (f for f in figures if "model" in f and str(f["model"]) not in models)
    return {
        name: [{key: value for key, value in f.items() if key != "model"} for f in own]
        for name, own in group_by(alone, lambda figure: str(figure["model"])).items()
    }
