"""Which runs count, and which setting is chosen. Nothing here looks at a test score."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.grouping import group_by
from nnexp.runs.keys import choice_of, natural_order, varying_keys
from nnexp.tracking.run import Run, RunKey


def has_score(run: Run, split: str, metric: Metric) -> bool:
    return math.isfinite(run.metrics.get(metric.key(split), math.nan))


def mean_of(runs: Iterable[Run], key: str) -> float | None:
    """The mean of a logged metric, in which every fold weighs the same."""
    folds = group_by((run for run in runs if key in run.metrics), lambda run: run.fold).values()
    means = [fmean(run.metrics[key] for run in fold) for fold in folds]
    return fmean(means) if means else None


def without_reruns(runs: Iterable[Run]) -> list[Run]:
    """The newest finished run of each setting, seed and fold."""
    newest: dict[RunKey, Run] = {}
    finished = (run for run in runs if run.finished)
    for run in sorted(finished, key=lambda run: (not run.is_trial, run.started, run.id)):
        newest[run.key] = run
    return list(newest.values())


def of_newest_code(runs: Sequence[Run]) -> list[Run]:
    """The runs of the code that each model was last run with."""

    def lineage(run: Run) -> object:
        # An ensemble's code includes its members', and those differ by data set and fold.
        return (
            (run.model, run.fingerprint, run.fold) if "model.members" in run.params else run.model
        )

    finished = sorted((run for run in runs if run.finished), key=lambda run: run.used)
    newest = {lineage(run): run.code for run in finished}
    return [run for run in runs if run.code == newest.get(lineage(run), run.code)]


def best_setting(runs: Iterable[Run], metric: Metric) -> list[Run]:
    """The finished runs, one a seed, of the setting with the best mean dev score.

    A search's trial has one seed and may owe its score to it, so trials compete only where there
    is nothing else. A tie goes to the smaller values, whatever the order of the runs.
    """
    runs = without_reruns(runs)
    keys = varying_keys(runs)

    def order(setting: list[Run]) -> tuple[Any, str]:
        return [natural_order(value) for _, value in choice_of(setting[0], keys)], setting[
            0
        ].setting

    settings = sorted(group_by(runs, lambda run: run.setting).values(), key=order)
    settings = [s for s in settings if not all(run.is_trial for run in s)] or settings
    if len(settings) > 1 and not any(has_score(s[0], "dev", metric) for s in settings):
        raise NnexpError(
            f"{settings[0][0].model} has several settings and no dev score to choose one by. "
            "Give data.dev, or a data.dev_fraction above 0."
        )
    best = max(settings, key=lambda s: metric.merit(mean_of(s, metric.key("dev"))), default=[])
    return sorted(best, key=lambda run: (run.fold or 0, run.seed))


def best_of_each_fold(runs: Iterable[Run], metric: Metric) -> list[Run]:
    """One fold's dev examples are another's test examples, so each fold chooses for itself."""
    folds = group_by(runs, lambda run: run.fold or 0)
    return [run for fold in sorted(folds) for run in best_setting(folds[fold], metric)]
