"""A cell's score on each group of examples that `data.slice_column` names."""

import math
from collections.abc import Sequence
from statistics import fmean

from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.evaluation.uncertainty import Fold, interval
from nnexp.runs.keys import natural_order
from nnexp.tables.cell import Cell, Slice
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by


def slices_of(store: Store, cell: Cell) -> list[Slice]:
    """Empty where the data has no slices. Folds are pooled, since a slice of one may be tiny."""
    if cell.runs[0].params.get("data.slice_column", "null") == "null":
        return []
    with_scores = cell.metric.needs_scores
    by_seed = []
    for runs in zip(*group_by(cell.runs, lambda run: run.fold).values(), strict=False):
        folds = [store.predictions(run, cell.split, with_scores=with_scores) for run in runs]
        by_seed.append(type(folds[0]).joined(folds))
    names = by_seed[0].slice
    groups = group_by(range(len(names)), names.__getitem__)
    return [
        _slice(name, [said.take(groups[name]) for said in by_seed], cell.metric)
        for name in sorted(groups, key=natural_order)
    ]


def _slice(name: str, by_seed: Sequence[Predictions], metric: Metric) -> Slice:
    scores = dict(enumerate(map(metric.value, by_seed)))
    if math.isnan(mean := fmean(scores.values())):
        return Slice(name, len(by_seed[0]), None, None)
    return Slice(name, len(by_seed[0]), mean, interval([Fold.of(metric, scores, by_seed)], metric))
