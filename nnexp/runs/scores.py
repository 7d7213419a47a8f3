"""Stored runs are scored in any metric here, and their predictions read for intervals and tests."""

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
    """Return the mean of a logged metric, in which every fold weighs the same."""
    scored = [run for run in runs if key in run.metrics]
    folds = group_by(scored, lambda run: run.fold).values()
    means = [fmean(run.metrics[key] for run in fold) for fold in folds]
    return fmean(means) if means else None


def metric_among(runs: Iterable[Run], name: str) -> Metric:
    """Return the named metric. A user's need not be defined here, if a run has logged it."""
    try:
        return metric_named(name)
    except NnexpError:
        for run in runs:
            if run.metric.name == name:
                return run.metric
        raise


def fill_in(store: Store, runs: Iterable[Run], metric: Metric) -> None:
    """Add to `run.metrics` a metric that it did not log, where its predictions can give it."""
    for run in runs:
        was_edited = metric.name == run.metric.name and metric.version != run.metric.version
        if run.finished and (was_edited or metric.key("test") not in run.metrics):
            with suppress(NnexpError):
                run.metrics.update(stored_scores(store, run, metric))


def stored_scores(store: Store, run: Run, metric: Metric) -> dict[str, float]:
    """Score a run's stored predictions, by the keys that it would have logged, if they allow it."""
    if not run.task.can_grade(metric) or (metric.needs_scores and not run.has_class_scores):
        return {}
    by_split = {s: store.predictions(run, s, with_scores=metric.needs_scores) for s in run.splits}
    metric.check(sorted({name for predictions in by_split.values() for name in predictions.labels}))
    scores = {metric.key(split): metric.value(by_split[split]) for split in by_split}
    return {key: score for key, score in scores.items() if math.isfinite(score)}


def read_folds(store: Store, runs: Sequence[Run], split: str, metric: Metric) -> Folds:
    """Read, for each fold of these runs, what intervals and paired tests are computed from."""
    folds = {}
    for fold, fold_runs in group_by(runs, lambda run: run.fold).items():
        score_by_seed = {run.seed: run.metrics[metric.key(split)] for run in fold_runs}
        read = fold_runs[:_MOST_SEEDS_READ]
        if split == "dev" and read[0].params.get("data.dev_folds", "null") != "null":
            # Dev is then each seed's own sample of train, and only those of one size line up.
            size = read[0].metrics.get("train/examples")  # An added run has none.
            read = [run for run in read if run.metrics.get("train/examples") == size]
        predictions = (
            store.predictions(run, split, with_scores=metric.needs_scores) for run in read
        )
        folds[fold] = Fold.of(metric, score_by_seed, predictions)
    return folds


def p_value_between(first: Folds, second: Folds) -> float | None:
    """Return a paired test's p-value over the folds that both have, if there are any."""
    shared = [fold for fold in first if fold in second and len(first[fold]) == len(second[fold])]
    if not shared:
        return None
    return paired_p_value([first[fold] for fold in shared], [second[fold] for fold in shared])
