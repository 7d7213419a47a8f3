"""A sweep's second stage: giving its ensembles the stored runs that did best on dev."""

from collections.abc import Iterator, Sequence

from nnexp.evaluation.catalogue import metric_named
from nnexp.runs.scores import fill_in
from nnexp.runs.selection import best_setting, ranked
from nnexp.runs.spec import RunSpec
from nnexp.tracking.run import Run, RunKey
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

MAX_MEMBERS = 5


def with_members(
    store: Store, waiting: Sequence[RunSpec], specs: Sequence[RunSpec], runs: Sequence[Run]
) -> Iterator[RunSpec]:
    """Each waiting ensemble whose members have finished their runs of its seed."""
    planned = {spec.key: spec for spec in specs}
    runs_on = group_by((r for r in runs if r.key in planned), lambda r: planned[r.key].split_key)
    for ensembles in group_by(waiting, lambda spec: (spec.setting, spec.split_key)).values():
        rows = _best_rows(store, ensembles[0], runs_on.get(ensembles[0].split_key, []))
        for ensemble in ensembles:
            chosen = [_of_seed(row, ensemble.seed, planned) for row in rows]
            if rows and all(chosen):
                yield ensemble.with_members([(planned[run.key], run) for run in chosen if run])


def _best_rows(store: Store, ensemble: RunSpec, tried: Sequence[Run]) -> list[Sequence[Run]]:
    """The best few models, each at its best setting."""
    metric = metric_named(ensemble.values["select_by"])
    tried = [run for run in tried if not (run.is_ensemble or run.is_floor)]
    tried = [run for run in tried if run.has_model or run.lost_model_to_pruning]
    fill_in(store, tried, metric)
    rows = (best_setting(own, metric) for own in group_by(tried, lambda run: run.model).values())
    by_name = sorted(filter(None, rows), key=lambda row: row[0].model)
    return ranked(by_name, tried, metric)[:MAX_MEMBERS]


def _of_seed(row: Sequence[Run], seed: int, planned: dict[RunKey, RunSpec]) -> Run | None:
    """A model that the sweep does not train with this seed lends its first."""
    if (row[0].setting, seed, row[0].fold) not in planned:
        return row[0]
    return next((run for run in row if run.seed == seed), None)
