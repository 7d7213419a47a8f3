"""Stored runs' scores in any metric, and the evidence behind them."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from statistics import fmean

from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import can_grade
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.uncertainty import Fold, paired_p_value
from nnexp.grouping import group_by
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store

Folds = dict[int | None, Fold]

# Every seed's score counts. More seeds' predictions would narrow an interval by next to nothing.
_MOST_SEEDS_READ = 10


def has_score(run: Run, split: str, metric: Metric) -> bool:
    return math.isfinite(run.metrics.get(metric.key(split), math.nan))


def mean_of(runs: Iterable[Run], key: str) -> float | None:
    """The mean of a logged metric, in which every fold weighs the same."""
    folds = group_by((run for run in runs if key in run.metrics), lambda run: run.fold).values()
    means = [fmean(run.metrics[key] for run in fold) for fold in folds]
    return fmean(means) if means else None


def fill_in(store: Store, runs: Iterable[Run], metric: Metric) -> None:
    """Add to `run.metrics` a metric that it did not log, where its predictions can give it."""
    for run in runs:
        for split in ("dev", "test") if run.finished else ():
            if has_score(run, split, run.metric) and metric.key(split) not in run.metrics:
                with suppress(NnexpError):
                    said = store.predictions(run, split, with_scores=metric.needs_scores)
                    if can_grade(metric, said):
                        run.metrics[metric.key(split)] = metric.value(said)


def read_folds(store: Store, runs: Sequence[Run], split: str, metric: Metric) -> Folds:
    def read(own: Sequence[Run]) -> Fold:
        first = own[:_MOST_SEEDS_READ]
        said = (store.predictions(run, split, with_scores=metric.needs_scores) for run in first)
        return Fold.of(metric, {run.seed: run.metrics[metric.key(split)] for run in own}, said)

    return {fold: read(own) for fold, own in group_by(runs, lambda run: run.fold).items()}


def p_value_between(first: Folds, second: Folds) -> float | None:
    """Over the folds that both have, if there are any."""
    shared = [fold for fold in first if fold in second]
    return (
        paired_p_value([first[f] for f in shared], [second[f] for f in shared]) if shared else None
    )
