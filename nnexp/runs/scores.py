"""Stored runs' scores in any metric, and the evidence behind them."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from statistics import fmean

from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.uncertainty import Fold, paired_p_value
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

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


def metric_among(runs: Iterable[Run], name: str) -> Metric:
    """A user's own metric need not be defined here, if one of the runs has logged it."""
    try:
        return metric_named(name)
    except NnexpError:
        if logged := next((run.metric for run in runs if run.metric.name == name), None):
            return logged
        raise


def fill_in(store: Store, runs: Iterable[Run], metric: Metric) -> None:
    """Add to `run.metrics` a metric that it did not log, where its predictions can give it."""
    for run in runs:
        was_edited = metric.name == run.metric.name and metric.version != run.metric.version
        if run.finished and (was_edited or metric.key("test") not in run.metrics):
            with suppress(NnexpError):
                run.metrics.update(stored_scores(store, run, metric))


def stored_scores(store: Store, run: Run, metric: Metric) -> dict[str, float]:
    """From its predictions, under the keys that it would have logged. Empty if they cannot say."""
    if not run.task.can_grade(metric) or (metric.needs_scores and not run.has_class_scores):
        return {}
    said = {s: store.predictions(run, s, with_scores=metric.needs_scores) for s in run.splits}
    metric.check(sorted({name for own in said.values() for name in own.labels}))
    scores = {metric.key(split): metric.value(own) for split, own in said.items()}
    return {key: score for key, score in scores.items() if math.isfinite(score)}


def read_folds(store: Store, runs: Sequence[Run], split: str, metric: Metric) -> Folds:
    def read(own: Sequence[Run]) -> Fold:
        first = own[:_MOST_SEEDS_READ]
        said = (store.predictions(run, split, with_scores=metric.needs_scores) for run in first)
        return Fold.of(metric, {run.seed: run.metrics[metric.key(split)] for run in own}, said)

    return {fold: read(own) for fold, own in group_by(runs, lambda run: run.fold).items()}


def p_value_between(first: Folds, second: Folds) -> float | None:
    """Over the folds that both have, if there are any."""
    shared = [f for f in first if f in second and len(first[f]) == len(second[f])]
    return (
        paired_p_value([first[f] for f in shared], [second[f] for f in shared]) if shared else None
    )
