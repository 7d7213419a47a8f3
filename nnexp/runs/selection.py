"""This is the one rule for which setting is shown and which model is recommended.

It never sees test. Tables, reports, `best`, searches and ensembles all choose through it.
"""

import math
from collections.abc import Iterable, Sequence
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
"""A Row holds the finished runs of one setting or, with folds, of each fold's setting."""


def without_reruns(runs: Iterable[Run]) -> list[Run]:
    """Return the newest finished run of each setting, seed and fold. Search trials rank last."""
    newest: dict[RunKey, Run] = {}
    finished = (run for run in runs if run.finished)
    for run in sorted(finished, key=lambda run: (not run.is_trial, run.started, run.id)):
        newest[run.key] = run
    return list(newest.values())


def of_newest_code(runs: Sequence[Run]) -> list[Run]:
    """Return the runs of the code that each model was last run with."""

    def model_key(run: Run) -> object:
        # An ensemble's code includes its members', and those differ by data set and fold.
        return (run.model, run.fingerprint, run.fold) if run.is_ensemble else run.model

    finished = sorted((run for run in runs if run.finished), key=lambda run: run.used)
    newest_code = {model_key(run): run.code for run in finished}
    return [run for run in runs if run.code == newest_code.get(model_key(run), run.code)]


def best_setting(runs: Sequence[Run], metric: Metric) -> list[Run]:
    """Return the finished runs, one for each seed, of the setting that is best on dev.

    A search's trial has one seed and may owe its score to it, so trials compete only where there
    is nothing else. A tie goes to the smaller values, whatever the order of the runs.
    """
    finished = without_reruns(runs)
    if not finished:
        return []
    keys = varying_keys(finished)

    def by_values(row: Row) -> tuple[Any, str]:
        values = [natural_order(value) for _, value in choice_of(row[0], keys)]
        return values, row[0].setting

    rows = sorted(group_by(finished, lambda run: run.setting).values(), key=by_values)
    beyond_trials = [row for row in rows if not all(run.is_trial for run in row)]
    rows = beyond_trials or rows
    if len(rows) > 1 and not any(has_score(row[0], "dev", metric) for row in rows):
        raise NnexpError(
            f"{rows[0][0].model} has several settings and no dev score to choose one by. "
            "Give data.dev, or a data.dev_fraction above 0."
        )
    best = _best_on_dev(_without_failures(rows, runs), metric)
    return sorted(best, key=lambda run: (run.fold or 0, run.seed))


def best_of_each_fold(runs: Iterable[Run], metric: Metric) -> list[Run]:
    """Return the runs of each fold's best setting.

    One fold's dev examples are another's test examples, so each fold chooses for itself.
    """
    folds = group_by(runs, lambda run: run.fold or 0)
    return [run for fold in sorted(folds) for run in best_setting(folds[fold], metric)]


def ranked(rows: Sequence[Row], tried: Sequence[Run], metric: Metric) -> list[Row]:
    """Return each model's best row, the best on dev first. `tried` has all runs, failed or not."""
    with_dev = [row for row in rows if has_score(row[0], "dev", metric)]
    best_of_each_model = [
        _best_on_dev(_without_failures(model_rows, tried), metric)
        for model_rows in group_by(with_dev, lambda row: row[0].model).values()
    ]
    remaining = _without_failures(best_of_each_model, tried)
    ranking = []
    while remaining:
        best = _best_on_dev(remaining, metric)
        remaining.remove(best)
        ranking.append(best)
    return ranking


def recommend(
    store: Store, rows: Sequence[Row], tried: Sequence[Run], metric: Metric
) -> Row | None:
    """Return the row to use, among rows that share their dev examples, or None if there are none.

    Dev is a small sample, so its leader is often only the luckiest. Of the rows that the leader
    does not beat significantly, this is the ensemble, or else the one with the least log loss.
    """
    ranking = ranked(rows, tried, metric)
    if not ranking:
        return None
    leader = ranking[0]

    def log_loss(row: Row) -> float:
        loss = mean_of(row, LOG_LOSS.key("dev"))
        return math.inf if loss is None else loss

    preferred = list(ranking)
    if mean_of(leader, LOG_LOSS.key("dev")) is not None:
        preferred.sort(key=log_loss)
    preferred.sort(key=lambda row: not row[0].is_ensemble)
    return next(row for row in preferred if row is leader or _ties(store, row, leader, metric))


def _ties(store: Store, row: Row, leader: Row, metric: Metric) -> bool:
    """Tell whether a paired test on dev finds no significant difference between the two."""
    try:
        row_folds = read_folds(store, row, "dev", metric)
        leader_folds = read_folds(store, leader, "dev", metric)
    except NnexpError:  # their artifacts are lost
        return False
    p_value = p_value_between(row_folds, leader_folds)
    return p_value is not None and p_value >= ALPHA


def _without_failures(rows: Sequence[Row], tried: Sequence[Run]) -> list[Row]:
    """Drop the rows with a seed that failed and has not finished since, unless all have one.

    The runs that survive a setting's failures flatter it, so it is only a last resort.
    """
    finished = {run.key for run in tried if run.finished}
    failed = {(run.setting, run.fold) for run in tried if run.failed and run.key not in finished}
    sound = [row for row in rows if not any((run.setting, run.fold) in failed for run in row)]
    return sound or list(rows)


def _best_on_dev(rows: Sequence[Row], metric: Metric) -> Row:
    """Compare each row in turn with the best so far, on the seeds and folds that both have."""

    def dev_score(row: Row, other: Row) -> float:
        of_other = {(run.seed, run.fold) for run in other}
        shared = [run for run in row if (run.seed, run.fold) in of_other]
        return metric.signed(mean_of(shared or row, metric.key("dev")))

    best, *rivals = sorted(rows, key=len, reverse=True)
    for rival in rivals:
        if dev_score(rival, best) > dev_score(best, rival):
            best = rival
    return best
