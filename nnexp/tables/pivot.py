"""Giving each run a row and a column, so that no cell holds runs that do not belong together."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from nnexp.evaluation.metric import Metric
from nnexp.runs.keys import (
    TRAIN_SIZE,
    Choice,
    choice_of,
    natural_order,
    plain,
    value_of,
    varying_keys,
)
from nnexp.runs.scores import fill_in, has_score, metric_among
from nnexp.runs.selection import of_newest_code
from nnexp.tables.data_names import name_data
from nnexp.tables.shape import EVERY_SETTING, TableShape
from nnexp.tracking.run import Run, Status, Tag
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

_USUAL_ORDER = (
    *("majority", "perceptron", "online_perceptron", "naive_bayes", "svm", "logreg", "nbsvm"),
    *("mlp", "torch_mlp", "nbow", "dan", "ngram_lm", "ffnn_lm"),
)


@dataclass(frozen=True)
class Place:
    row: Choice
    column: Choice
    data: str
    metric: Metric


def pivot(
    store: Store, runs: Sequence[Run], shape: TableShape
) -> tuple[dict[Place, list[Run]], Counter[str]]:
    """Each cell's finished, pruned and failed runs, and how many were left out for which reason."""
    runs = [run for run in runs if not (run.is_added and run.deleted)]  # a row that was replaced
    asked = metric_among(runs, shape.metric) if shape.metric else None
    left_out = Counter(_why_unfinished(run) for run in runs if not run.finished)
    tried = (run for run in runs if run.finished or run.was_stopped_early or run.failed)
    runs = sorted(tried, key=lambda run: run.started)
    rows, columns = _axes(shape, runs)
    data_names = name_data(runs, [*rows, *columns])
    # Runs on the same data share the metric last used there, so that they compare.
    by_use = sorted(runs, key=lambda run: (run.finished, not run.is_added, run.used))
    last = {run.fingerprint: run.metric.name for run in by_use}
    metrics = {data: asked or metric_among(runs, name) for data, name in last.items()}

    def place_of(run: Run) -> Place:
        names = {"data": data_names[run.id]}
        row, column = (
            tuple((key, names.get(key, value)) for key, value in choice_of(run, keys))
            for keys in (rows, columns)
        )
        if run.is_added and "model" not in rows + columns:
            row = (("model", run.model), *row)
        return Place(row, column, names["data"], metrics[run.fingerprint])

    cells: dict[Place, list[Run]] = {}
    for row in group_by(runs, lambda run: choice_of(run, rows)).values():
        current = of_newest_code(row)
        left_out["of older code"] += _finished(row) - _finished(current)
        for where, found in group_by(current, place_of).items():
            alike = found if EVERY_SETTING in shape.rows else _selected_by(found, where.metric)
            left_out["repeated with another select_by"] += _finished(found) - _finished(alike)
            fill_in(store, alike, where.metric)
            kept = []
            for run in alike:
                if run.finished and not has_score(run, shape.split, where.metric):
                    left_out[_why_unscored(run, shape.split, where.metric)] += 1
                else:
                    kept.append(run)
            if _finished(kept):
                cells[where] = kept
    return _part_settings(cells, EVERY_SETTING in shape.rows), +left_out


def in_order(choices: Iterable[Choice]) -> list[Choice]:
    """Models run from the simplest to the ensemble, and numbers upward."""

    def rank(key: str, value: str) -> int:
        for family in value, value.rpartition("_")[0]:  # nbsvm_chars goes beside nbsvm
            if key == "model" and family in _USUAL_ORDER:
                return _USUAL_ORDER.index(family)
        return len(_USUAL_ORDER) + (key == "model" and value == "ensemble")

    return sorted(set(choices), key=lambda c: [(k, rank(k, v), natural_order(v)) for k, v in c])


def _axes(shape: TableShape, runs: Sequence[Run]) -> tuple[list[str], list[str]]:
    rows = ["model" if key == EVERY_SETTING else plain(key) for key in shape.rows]
    columns = [key for key in map(plain, shape.columns) if key not in rows]
    if "data" not in rows + columns:
        columns.insert(0, "data")
    if TRAIN_SIZE not in rows and len({value_of(run, TRAIN_SIZE) for run in runs}) > 1:
        columns.append(TRAIN_SIZE)
    return list(dict.fromkeys(rows)), list(dict.fromkeys(columns))


def _why_unfinished(run: Run) -> str:
    if run.deleted:
        return "deleted"
    if run.was_stopped_early:
        return "pruned"
    return "still running" if run.status == Status.RUNNING else run.status.lower()


def _finished(runs: Iterable[Run]) -> int:
    return sum(run.finished for run in runs)


def _why_unscored(run: Run, split: str, metric: Metric) -> str:
    if metric.needs_scores and not run.has_class_scores:
        return f"that kept no class scores, which {metric.name} needs"
    return f"with no {split} {metric.name}"


def _selected_by(runs: Sequence[Run], metric: Metric) -> list[Run]:
    """Where a setting was run under several metrics, only the runs under the table's own."""
    if len({run.tags[Tag.METRIC] for run in runs}) == 1:
        return list(runs)
    keys = [key for key in varying_keys(runs) if key != "select_by"]
    own = {choice_of(run, keys) for run in runs if run.finished and run.metric == metric}
    return [run for run in runs if run.metric == metric or choice_of(run, keys) not in own]


def _part_settings(cells: dict[Place, list[Run]], always: bool) -> dict[Place, list[Run]]:
    """A row for each setting, where that is asked for or no dev score can choose between them."""
    parted: dict[Place, list[Run]] = {}
    for places in group_by(cells, lambda where: where.row).values():
        to_part = [
            where
            for where in places
            if always or not any(has_score(run, "dev", where.metric) for run in cells[where])
        ]
        keys = sorted({key for where in to_part for key in varying_keys(cells[where])})
        for where in places:
            parts = _by_setting(cells[where], keys) if where in to_part else {(): cells[where]}
            parted |= {replace(where, row=where.row + more): runs for more, runs in parts.items()}
    return parted


def _by_setting(runs: Sequence[Run], keys: Sequence[str]) -> dict[Choice, list[Run]]:
    parts: dict[Choice, list[Run]] = {}
    finished = (run for run in runs if run.finished)
    for choice, alike in group_by(finished, lambda run: choice_of(run, keys)).items():
        # Equal params can hide a difference, such as the content of a file of embeddings.
        if len({(run.setting, run.fold) for run in alike}) > len({run.fold for run in alike}):
            parts |= group_by(alike, lambda run: (*choice, ("setting", run.setting[:8])))  # noqa: B023
        else:
            parts[choice] = alike
    failed = group_by((run for run in runs if run.failed), lambda run: run.setting)
    return {choice: own + failed.get(own[0].setting, []) for choice, own in parts.items()}
