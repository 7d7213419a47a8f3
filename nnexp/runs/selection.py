"""The one rule for which setting is shown and which model is recommended. It never sees test.

Tables, reports, `best`, searches and ensembles all choose through it.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.score_metrics import LOG_LOSS
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.runs.keys import choice_of, natural_order, varying_keys
from nnexp.runs.scores import has_score, mean_of, p_value_between, read_folds
from nnexp.tracking.run import Run, RunKey
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

Row = Sequence[Run]
"""The finished runs of one setting or, with folds, of each fold's setting."""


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
        return (run.model, run.fingerprint, run.fold) if run.is_ensemble else run.model

    finished = sorted((run for run in runs if run.finished), key=lambda run: run.used)
    newest = {lineage(run): run.code for run in finished}
    return [run for run in runs if run.code == newest.get(lineage(run), run.code)]


def failed_settings(runs: Sequence[Run]) -> set[tuple[str, int | None]]:
    """The settings and folds with a seed that failed, and has not finished since."""
    finished = {run.key for run in runs if run.finished}
    return {(run.setting, run.fold) for run in runs if run.failed and run.key not in finished}


def best_setting(runs: Sequence[Run], metric: Metric) -> list[Run]:
    """The finished runs, one a seed, of the setting that is best on dev.

    A search's trial has one seed and may owe its score to it, so trials compete only where there
    is nothing else. A tie goes to the smaller values, whatever the order of the runs.
    """
    finished = without_reruns(runs)
    keys = varying_keys(finished)

    def order(setting: Row) -> tuple[Any, str]:
        first = setting[0]
        return [natural_order(value) for _, value in choice_of(first, keys)], first.setting

    settings = sorted(group_by(finished, lambda run: run.setting).values(), key=order)
    settings = [s for s in settings if not all(run.is_trial for run in s)] or settings
    if len(settings) > 1 and not any(has_score(s[0], "dev", metric) for s in settings):
        raise NnexpError(
            f"{settings[0][0].model} has several settings and no dev score to choose one by. "
            "Give data.dev, or a data.dev_fraction above 0."
        )
    best = _leader(_reliable(settings, runs), metric) if settings else []
    return sorted(best, key=lambda run: (run.fold or 0, run.seed))


def best_of_each_fold(runs: Iterable[Run], metric: Metric) -> list[Run]:
    """One fold's dev examples are another's test examples, so each fold chooses for itself."""
    folds = group_by(runs, lambda run: run.fold or 0)
    return [run for fold in sorted(folds) for run in best_setting(folds[fold], metric)]


def ranked(rows: Sequence[Row], tried: Sequence[Run], metric: Metric) -> list[Row]:
    """Each model's best row, the best on dev first. `tried` are all runs, failed ones too."""
    graded = [row for row in rows if has_score(row[0], "dev", metric)]
    by_model = group_by(graded, lambda row: row[0].model).values()
    left = _reliable([_leader(_reliable(own, tried), metric) for own in by_model], tried)
    order = []
    while left:
        order.append(left.pop(left.index(_leader(left, metric))))
    return order


def recommend(
    store: Store, rows: Sequence[Row], tried: Sequence[Run], metric: Metric
) -> Row | None:
    """Among rows on the same data, the one to use. Without a dev split there is none.

    Dev is a small sample, so its leader is often only the luckiest. Of the rows that the leader
    does not beat significantly, this is the ensemble, or else the one with the least log loss.
    """
    if not (order := ranked(rows, tried, metric)):
        return None
    leader = order[0]
    losses = [mean_of(row, LOG_LOSS.key("dev")) for row in order]

    def preference(rank: int) -> tuple[bool, float]:
        loss = losses[rank] if losses[0] is not None else rank
        return not order[rank][0].is_ensemble, math.inf if loss is None else loss

    preferred = (order[rank] for rank in sorted(range(len(order)), key=preference))
    return next(row for row in preferred if row is leader or _holds_up(store, row, leader, metric))


def _holds_up(store: Store, row: Row, leader: Row, metric: Metric) -> bool:
    try:
        p_value = p_value_between(*(read_folds(store, r, "dev", metric) for r in (row, leader)))
    except NnexpError:  # its artifacts are lost
        return False
    return p_value is not None and p_value >= ALPHA


def _reliable(rows: Sequence[Row], tried: Sequence[Run]) -> list[Row]:
    """The runs that survive a setting's failures flatter it, so it is only a last resort."""
    failed = failed_settings(tried)
    sound = [row for row in rows if not any((run.setting, run.fold) in failed for run in row)]
    return sound or list(rows)


def _leader(rows: Sequence[Row], metric: Metric) -> Row:
    """Each row in turn meets the best so far, on the seeds and folds that both have."""

    def better(best: Row, rival: Row) -> Row:
        shared = {(r.seed, r.fold) for r in best} & {(r.seed, r.fold) for r in rival}

        def merit(row: Row) -> float:
            runs = [run for run in row if (run.seed, run.fold) in shared] or row
            return metric.signed(mean_of(runs, metric.key("dev")))

        return max(best, rival, key=merit)

    return reduce(better, sorted(rows, key=lambda row: -len(row)))
