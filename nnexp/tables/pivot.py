"""Give each run a row and a column, so that no cell holds runs that do not belong together."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from nnexp.data.loading import source_of
from nnexp.evaluation.metric import Metric
from nnexp.runs.keys import (
    FOLD,
    SHOTS,
    TRAIN_SIZE,
    UNSET,
    Choice,
    canonical_key,
    choice_of,
    data_part,
    meets_condition,
    natural_order,
    value_of,
    varying_keys,
    without,
)
from nnexp.runs.scores import fill_in, has_score, metric_among
from nnexp.runs.selection import of_newest_code
from nnexp.tables.cell import Cell, Place
from nnexp.tables.data_sets import column_key, data_differences, example_ids, name_columns
from nnexp.tables.shape import EVERY_SETTING, TableShape
from nnexp.tracking.run import Run, Status, Tag
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

_USUAL_ORDER = (
    "majority", "perceptron", "online_perceptron", "naive_bayes", "svm", "logreg", "nbsvm",
    "mlp", "torch_mlp", "nbow", "dan", "ngram_lm", "ffnn_lm",
)  # fmt: skip

RunsByPlace = dict[Place, list[Run]]


class Arrangement(NamedTuple):
    runs: list[Run]  # all that meet the shape's conditions, finished or not
    cells: list[Cell]  # row by row
    left_out: Counter[str]  # the number of runs that no cell shows, by reason


def arrange(store: Store, runs: Sequence[Run], shape: TableShape) -> Arrangement:
    """Sort the runs into the cells of a table of this shape. The cells have no statistics yet."""
    wanted = [run for run in runs if all(meets_condition(run, c) for c in shape.where)]
    # An added row that was deleted has only been replaced, so it does not count as left out.
    counted = [run for run in wanted if not (run.is_added and run.deleted)]
    left_out = Counter(_why_unfinished(run) for run in counted if not run.finished)
    # Two runs may be linked only through a third, so this looks at the unwanted ones too.
    ids = {split: example_ids(runs, split) for split in ("test", "dev")}
    placed = _place_runs(store, counted, shape, ids, left_out)
    placed = _add_differences(placed)
    placed = _split_by_setting(placed, always=EVERY_SETTING in shape.rows)
    cells = [Cell(place, shape.split, placed[place]) for place in _row_by_row(placed)]
    return Arrangement(wanted, cells, +left_out)


def in_order(choices: Iterable[Choice]) -> list[Choice]:
    """Sort rows or columns: models from the simplest to the ensemble, and numbers upward."""

    def sort_key(choice: Choice) -> list[tuple[str, int, object]]:
        return [
            (key, _model_rank(value) if key == "model" else 0, natural_order(value))
            for key, value in choice
        ]

    return sorted(set(choices), key=sort_key)


def _model_rank(model: str) -> int:
    for family in model, model.rpartition("_")[0]:  # nbsvm_chars goes beside nbsvm
        if family in _USUAL_ORDER:
            return _USUAL_ORDER.index(family)
    return len(_USUAL_ORDER) + 1 if model == "ensemble" else len(_USUAL_ORDER)


def _row_by_row(placed: RunsByPlace) -> list[Place]:
    """Sort the places as they are read. Added rows come last."""
    added_rows = {place.row for place, runs in placed.items() if runs[0].is_added}
    rows = {row: i for i, row in enumerate(in_order(place.row for place in placed))}
    columns = {column: i for i, column in enumerate(in_order(place.column for place in placed))}

    def position(place: Place) -> tuple[bool, int, int, str]:
        return place.row in added_rows, rows[place.row], columns[place.column], place.metric.name

    return sorted(placed, key=position)


def _place_runs(
    store: Store,
    runs: Sequence[Run],
    shape: TableShape,
    ids: Mapping[str, Mapping[str, str]],
    left_out: Counter[str],
) -> RunsByPlace:
    """Return each place's finished, pruned and failed runs, and count the rest in `left_out`.

    `ids` has the result of `example_ids` for each split.
    """
    asked_metric = metric_among(runs, shape.metric) if shape.metric else None
    tried = [run for run in runs if run.finished or run.was_stopped_early or run.failed]
    tried.sort(key=lambda run: run.started)
    row_keys, column_keys = _axes(shape, tried)
    examples = ids[shape.split]
    dev_examples = _choosing_examples(tried, examples, ids["dev"])
    data_names = name_columns(tried, examples, row_keys + column_keys, shape.split)
    # Runs on the same examples share the metric last used there, so that they compare.
    by_use = sorted(tried, key=lambda run: (run.finished, not run.is_added, run.used))
    last_used = {column_key(run, examples): run.metric.name for run in by_use}
    metrics = {data: asked_metric or metric_among(tried, name) for data, name in last_used.items()}

    def values(run: Run, keys: Sequence[str]) -> Choice:
        return tuple(
            (key, data_names[run.id] if key == "data" else value)
            for key, value in choice_of(run, keys)
        )

    def place_of(run: Run) -> Place:
        row, column = values(run, row_keys), values(run, column_keys)
        if run.is_added and "model" not in row_keys + column_keys:
            row = (("model", run.model), *row)
        return Place(
            row=row,
            column=column,
            data=data_names[run.id],
            metric=metrics[column_key(run, examples)],
            examples_id=examples[run.id],
            dev_id=dev_examples[run.id],
            source=source_of(run.fingerprint),
        )

    placed = {}
    for row_runs in group_by(tried, lambda run: choice_of(run, row_keys)).values():
        current = of_newest_code(row_runs)
        left_out["of older code"] += _count_finished(row_runs) - _count_finished(current)
        for place, cell_runs in group_by(current, place_of).items():
            candidates = _candidates(store, cell_runs, shape, place.metric, left_out)
            if _count_finished(candidates):
                placed[place] = candidates
    return placed


def _axes(shape: TableShape, runs: Sequence[Run]) -> tuple[list[str], list[str]]:
    """Return the keys of the rows and of the columns. Data and training sizes never mix."""
    rows = ["model" if key == EVERY_SETTING else canonical_key(key) for key in shape.rows]
    columns = [key for key in map(canonical_key, shape.columns) if key not in rows]
    if "data" not in rows + columns:
        columns.insert(0, "data")
    for key in TRAIN_SIZE, SHOTS:
        if key not in rows and len({value_of(run, key) for run in runs}) > 1:
            columns.append(key)
    return list(dict.fromkeys(rows)), list(dict.fromkeys(columns))


def _choosing_examples(
    runs: Sequence[Run], examples: Mapping[str, str], dev_examples: Mapping[str, str]
) -> dict[str, str]:
    """Return the id of each run's dev examples, by the run's id.

    Where no run has a score on them they choose nothing, so they need no verdict of their own.
    Such runs join others that were graded on the same examples.
    """
    with_dev = [run for run in runs if "dev" in run.splits]
    scored = {dev_examples[run.id] for run in with_dev}
    fallback = {examples[run.id]: dev_examples[run.id] for run in with_dev}
    ids = {}
    for run in runs:
        is_scored = dev_examples[run.id] in scored
        ids[run.id] = dev_examples[run.id] if is_scored else fallback.get(examples[run.id], "")
    return ids


def _candidates(
    store: Store, runs: Sequence[Run], shape: TableShape, metric: Metric, left_out: Counter[str]
) -> list[Run]:
    """Return the runs that one cell chooses from, and count the rest in `left_out`."""
    distinct = runs if EVERY_SETTING in shape.rows else _prefer_selected_by(metric, runs)
    repeats = _count_finished(runs) - _count_finished(distinct)
    left_out["repeated with another select_by"] += repeats
    fill_in(store, distinct, metric)
    candidates = []
    for run in distinct:
        if run.finished and not has_score(run, shape.split, metric):
            left_out[_why_unscored(run, shape.split, metric)] += 1
        else:
            candidates.append(run)
    return candidates


def _prefer_selected_by(metric: Metric, runs: Sequence[Run]) -> list[Run]:
    """Where a setting was run with several values of `select_by`, keep only this metric's runs."""
    if len({run.tags[Tag.METRIC] for run in runs}) == 1:
        return list(runs)
    keys = [key for key in varying_keys(runs) if key != "select_by"]
    covered = {choice_of(run, keys) for run in runs if run.finished and run.metric == metric}
    return [run for run in runs if run.metric == metric or choice_of(run, keys) not in covered]


def _count_finished(runs: Iterable[Run]) -> int:
    return sum(run.finished for run in runs)


def _why_unfinished(run: Run) -> str:
    if run.deleted:
        return "deleted"
    if run.was_stopped_early:
        return "pruned"
    return "still running" if run.status == Status.RUNNING else run.status.lower()


def _why_unscored(run: Run, split: str, metric: Metric) -> str:
    if metric.needs_scores and not run.has_class_scores:
        return f"that kept no class scores, which {metric.name} needs"
    return f"with no {split} {metric.name}"


def _add_differences(placed: RunsByPlace) -> RunsByPlace:
    """Record how the data differs between places that share their examples, and name their rows.

    A key that the user put in the rows is there already. Any other difference is added to the row,
    unless its value is unset, so `svm` stands beside `svm phrases=true`.
    """

    def data_keys(axis: Choice) -> Choice:
        return without(data_part(axis), "data", TRAIN_SIZE, FOLD)

    def named_together(place: Place) -> object:
        # An added row needs telling apart only from another of its name.
        run = placed[place][0]
        return data_keys(place.row), run.model if run.is_added else None

    result = {}
    for column in group_by(placed, lambda p: (p.examples_id, data_keys(p.column))).values():
        in_every_row = set.intersection(*(set(place.row) for place in column))
        for places in group_by(column, named_together).values():
            differences = data_differences([run for place in places for run in placed[place]])
            for place in places:
                in_row = tuple(pair for pair in data_keys(place.row) if pair not in in_every_row)
                unnamed = differences[place.source]
                suffix = tuple((key, value) for key, value in unnamed if value not in UNSET)
                named = replace(place, row=place.row + suffix, difference=in_row + unnamed)
                result[named] = placed[place]
    return result


def _split_by_setting(placed: RunsByPlace, *, always: bool) -> RunsByPlace:
    """Give each setting a row, where that is asked for or no dev score can choose between them."""

    def must_split(place: Place) -> bool:
        return always or not any(has_score(run, "dev", place.metric) for run in placed[place])

    result = {}
    for places in group_by(placed, lambda place: place.row).values():
        to_split = [place for place in places if must_split(place)]
        keys = sorted({key for place in to_split for key in varying_keys(placed[place])})
        for place in places:
            if place not in to_split:
                result[place] = placed[place]
                continue
            for setting, runs in _by_setting(placed[place], keys).items():
                result[replace(place, row=place.row + setting)] = runs
    return result


def _by_setting(runs: Sequence[Run], keys: Sequence[str]) -> dict[Choice, list[Run]]:
    """Group the finished runs by their values for `keys`, each with its setting's failed runs."""
    settings: dict[Choice, list[Run]] = {}
    finished = [run for run in runs if run.finished]
    for choice, choice_runs in group_by(finished, lambda run: choice_of(run, keys)).items():
        # Equal params can hide a difference, such as the content of a file of embeddings.
        folds = {run.fold for run in choice_runs}
        is_ambiguous = len({(run.setting, run.fold) for run in choice_runs}) > len(folds)
        for run in choice_runs:
            name = (*choice, ("setting", run.setting[:8])) if is_ambiguous else choice
            settings.setdefault(name, []).append(run)
    failed = group_by((run for run in runs if run.failed), lambda run: run.setting)
    return {name: group + failed.get(group[0].setting, []) for name, group in settings.items()}
