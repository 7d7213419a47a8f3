"""Work out a table's statistics: the recommended cells, intervals, tests and partial scores."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations, pairwise
from statistics import fmean

from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.evaluation.uncertainty import ALPHA, Fold, holm, interval, pooled
from nnexp.runs.keys import TRAIN_SIZE, data_part, describe, natural_order, without
from nnexp.runs.scores import Folds, p_value_between, read_folds
from nnexp.runs.selection import recommend
from nnexp.tables.cell import Average, Cell, Novel, Slice
from nnexp.tables.shape import BEST_BASELINE
from nnexp.tracking.run import Artifact, Run
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

# Beyond this the pairs without the top cell count as p = 1: quick, and on the safe side.
_MOST_CELLS_ALL_TESTED = 30
# On fewer examples than this, luck alone moves an accuracy of 85% by five points or more.
_ENOUGH_DEV_EXAMPLES = 200

FoldsByCell = Mapping[Cell, Folds]


def mark_recommended(store: Store, cells: Sequence[Cell]) -> None:
    """Set `recommended`, `best_baseline` and `best_stored` on the cells that dev chooses.

    An added row can be recommended, but it never changes which baseline is.
    """
    for group in group_by(cells, lambda cell: cell.examples).values():
        baselines = [cell for cell in group if not cell.is_added]
        recommended = best_baseline = best_stored = _recommend(store, baselines)
        if len(baselines) < len(group):
            overall = _recommend(store, group)
            if overall and overall.is_added:
                recommended = overall
        if best_baseline and not best_baseline.runs[0].has_model:
            best_stored = _recommend(store, [c for c in baselines if c.runs[0].has_model])
        for cell in group:
            cell.recommended = cell is recommended
            cell.best_baseline = cell is best_baseline
            cell.best_stored = cell is best_stored


def _recommend(store: Store, cells: Sequence[Cell]) -> Cell | None:
    if not cells:
        return None
    tried = [run for cell in cells for run in cell.candidates]
    row = recommend(store, [cell.runs for cell in cells], tried, cells[0].metric)
    return next((cell for cell in cells if cell.runs is row), None)


def mark_too_small_dev(store: Store, cells: Sequence[Cell]) -> None:
    """Mark each recommended cell whose dev split is small, and cannot tell it from another."""
    for chosen in (cell for cell in cells if cell.recommended):
        group = [cell for cell in cells if cell.examples == chosen.examples]
        others = [cell for cell in group if cell is not chosen and cell.dev is not None]
        with suppress(NnexpError):  # lost predictions are reported with the statistics
            folds = read_folds(store, chosen.runs, "dev", chosen.metric)
            size = sum(map(len, folds.values()))
            rivals = (read_folds(store, cell.runs, "dev", cell.metric) for cell in others)
            ties = ((p_value_between(folds, rival) or 0) >= ALPHA for rival in rivals)
            if size < _ENOUGH_DEV_EXAMPLES and any(ties):
                chosen.too_small_dev = size


def compare(
    store: Store, cells: Sequence[Cell], averages: Sequence[Average], against: str | None
) -> list[str]:
    """Give the cells their intervals and paired tests. Return a warning if some have none."""
    folds: dict[Cell, Folds] = {}
    errors = []
    for cell in cells:
        try:
            folds[cell] = read_folds(store, cell.runs, cell.split, cell.metric)
        except NnexpError as error:
            errors.append(error)
    for average in averages:
        if all(part in folds for part in average.parts):
            # Each data set counts as one fold of the average.
            data_sets = [pooled(list(folds[part].values())) for part in average.parts]
            folds[average] = dict(enumerate(data_sets))
    for cell, cell_folds in folds.items():
        cell.interval = interval(list(cell_folds.values()), cell.metric)

    for rivals in group_by([*cells, *averages], _rivals_key).values():
        if len(rivals) > 1:
            _mark_best_on_dev(rivals)
            _test_against_top(rivals, folds)
            if against:
                _test_against_named(against, rivals, folds)
    _test_growth(cells, folds)
    if errors:
        return [f"No interval or test for {len(errors)} of the cells. {errors[0]}"]
    return []


def is_named(cell: Cell, name: str) -> bool:
    """Tell whether `--against NAME` means this cell."""
    if name == BEST_BASELINE:
        return cell.best_baseline
    return name in (cell.name, describe(cell.place.row))


def _rivals_key(cell: Cell) -> object:
    """Return a key for the cells that are tested against each other.

    Cells of the same examples compete down a column, or along a row that names only data.
    """
    row, column = cell.place.row, cell.place.column
    names_only_data = without(data_part(row), TRAIN_SIZE) == row
    return cell.graded_on, data_part(column) if names_only_data else column


def _mark_best_on_dev(rivals: Sequence[Cell]) -> None:
    for same_dev in group_by(rivals, lambda cell: cell.place.dev_id).values():
        best = max(cell.metric.signed(cell.dev) for cell in same_dev)
        for cell in same_dev:
            cell.best_on_dev = cell.dev is not None and cell.metric.signed(cell.dev) == best


def _test_against_top(rivals: Sequence[Cell], folds: FoldsByCell) -> None:
    for cell in rivals:
        cell.rivals = rivals
    top = rivals[0].top
    others = [cell for cell in rivals if cell is not top]
    pairs = [(top, cell) for cell in others]
    if len(rivals) <= _MOST_CELLS_ALL_TESTED:
        pairs += combinations(others, 2)
    # Any pair could have turned out to hold the top cell, so the correction counts them all.
    _test_pairs(top, pairs, folds, family=math.comb(len(rivals), 2))

    # A row that could not be tested would look worse for lacking its mark, so none gets one.
    if all(cell.p_value is not None for cell in others):
        for cell in rivals:
            cell.not_worse = cell.mean == top.mean or (cell.p_value or 0) >= ALPHA


def _test_against_named(name: str, rivals: Sequence[Cell], folds: FoldsByCell) -> None:
    for cell in rivals:
        cell.against = cell.p_value = None
    named = [cell for cell in rivals if is_named(cell, name)]
    if named:
        # Each training size, and each dev split, has its own best baseline.
        reference = max(named, key=lambda c: (c.train_size, c.mean_logged("train/examples") or 0))
        pairs = [(reference, cell) for cell in rivals if cell is not reference]
        _test_pairs(reference, pairs, folds, family=len(pairs))


def _test_growth(cells: Sequence[Cell], folds: FoldsByCell) -> None:
    """Test each cell of a learning curve against the same row at the size before."""
    rows = group_by(cells, lambda cell: (cell.curve, without(cell.choice, TRAIN_SIZE)))
    for row in rows.values():
        for smaller, cell in pairwise(sorted(row, key=lambda cell: cell.train_size)):
            cell.smaller = smaller
            cell.p_value_of_growth = _p_value(smaller, cell, folds)


def _test_pairs(
    reference: Cell, pairs: Sequence[tuple[Cell, Cell]], folds: FoldsByCell, family: int
) -> None:
    """Test the pairs, and give a corrected p to each cell that is paired with `reference`."""
    uncorrected = {}
    for first, second in pairs:
        p_value = _p_value(first, second, folds)
        if p_value is not None:
            uncorrected[first, second] = p_value
    corrected = holm(list(uncorrected.values()), family)
    for (first, second), p_value in zip(uncorrected, corrected, strict=True):
        if first is reference:
            second.against, second.p_value = reference, p_value


def _p_value(first: Cell, second: Cell, folds: FoldsByCell) -> float | None:
    return p_value_between(folds.get(first, {}), folds.get(second, {}))


def slices_of(store: Store, cell: Cell) -> list[Slice]:
    """Return the cell's score on each group of examples that `data.slice_column` names, if any.

    Folds are pooled, since a slice of one may be tiny.
    """
    if cell.runs[0].params.get("data.slice_column", "null") == "null":
        return []
    with_scores = cell.metric.needs_scores
    runs_by_fold = group_by(cell.runs, lambda run: run.fold).values()
    by_seed = []
    for seed_runs in zip(*runs_by_fold, strict=False):
        folds = [store.predictions(run, cell.split, with_scores=with_scores) for run in seed_runs]
        by_seed.append(type(folds[0]).joined(folds))
    names = by_seed[0].slice
    indices = group_by(range(len(names)), lambda i: names[i])
    return [
        _slice(name, [predictions.take(indices[name]) for predictions in by_seed], cell.metric)
        for name in sorted(indices, key=natural_order)
    ]


def _slice(name: str, by_seed: Sequence[Predictions], metric: Metric) -> Slice:
    scores = dict(enumerate(map(metric.value, by_seed)))
    mean = fmean(scores.values())
    if math.isnan(mean):
        return Slice(name, len(by_seed[0]), None, None)
    return Slice(name, len(by_seed[0]), mean, interval([Fold.of(metric, scores, by_seed)], metric))


def novel_of(store: Store, cell: Cell) -> Novel:
    """Return the cell's score on the examples with no near copy in what each run trained on.

    As in the cell's own mean, every fold weighs the same.
    """
    by_fold = []
    for runs in group_by(cell.runs, lambda run: run.fold).values():
        by_fold.append(Novel.mean_of([_novel(store, run, cell) for run in runs]))
    return Novel.mean_of(by_fold)


def _novel(store: Store, run: Run, cell: Cell) -> Novel:
    try:
        copied = store.read_json(run, Artifact.DIAGNOSTICS)["copied"][cell.split]
        predictions = store.predictions(run, cell.split, with_scores=cell.metric.needs_scores)
    except (NnexpError, KeyError):  # its artifacts are lost, or an earlier release stored it
        return Novel()
    seen = set(copied["train"])
    if run.is_refitted:
        seen.update(copied.get("dev", ()))
    rest = [i for i in range(len(predictions)) if i not in seen]
    score = cell.metric.value(predictions.take(rest)) if rest else math.nan
    return Novel(score if math.isfinite(score) else None, len(rest) / len(predictions))
