"""The baseline table, made from stored runs alone."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nnexp.data.loading import source_of
from nnexp.errors import NnexpError, suggest
from nnexp.runs.keys import check_keys
from nnexp.runs.scores import fill_in, metric_among, stored_scores
from nnexp.runs.selection import without_reruns
from nnexp.tables.arranging import arrange, at_largest_size, mark_recommended
from nnexp.tables.averages import Average, averages_of
from nnexp.tables.cell import Cell
from nnexp.tables.comparison import compare, is_named
from nnexp.tables.origins import commands_behind, data_sources
from nnexp.tables.published import Figure, published_for, quoted_systems
from nnexp.tables.records import records_of
from nnexp.tables.shape import BEST_BASELINE, TableShape
from nnexp.tables.slices import slices_of
from nnexp.tables.views import (
    View,
    filled_from_sweep,
    last_command,
    published_figures,
    runs_in_view,
)
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import command_line


@dataclass(frozen=True)
class Table:
    shape: TableShape
    runs: Sequence[Run]  # all that `where` let in, finished or not
    cells: list[Cell]  # row by row
    averages: list[Average]
    quoted: dict[str, list[Figure]]  # published systems that have no run
    left_out: Counter[str]
    warnings: list[str]
    command: str  # prints this table again
    made_by: list[str]  # the commands that trained or added its runs
    sources: dict[str, str]  # where each data set is from
    best: str | None = None  # the id of the run that `best` names, if that is known

    def records(self) -> list[dict[str, Any]]:
        """A flat dictionary for each cell. Scores are as MLflow holds them, not in percent."""
        cells = [*self.cells, *self.averages]
        return [record | {"command": self.command} for c in cells for record in records_of(c)]

    def omissions(self) -> str:
        """A sentence that counts the runs left out, if there are any."""
        counts = ", ".join(f"{count:,} {why}" for why, count in sorted(self.left_out.items()))
        return counts and f"Runs left out: {counts}."


def build_table(store: Store, runs: Sequence[Run], shape: TableShape, command: str) -> Table:
    """The table of `runs`. It ends a long sweep, so it shows what it can and refuses nothing."""
    wanted, cells, left_out = arrange(store, runs, shape)
    for cell in cells:
        _add_details(store, cell, shape, runs)
        finished = [run for run in cell.candidates if run.finished]
        left_out["replaced by a rerun"] += len(finished) - len(without_reruns(finished))
    mark_recommended(store, cells)
    averages = averages_of(cells) if shape.average else []
    warnings = compare(store, cells, averages, shape.against) + _missing_folds(cells)
    if shape.average and not averages:
        warnings.append("No average: it needs a row on several data sets, in metrics of one scale.")
    warnings += {f"{cell.place.data}: {cell.leaks}": None for cell in cells if cell.leaks}
    quoted = quoted_systems(shape.published, {run.model for run in runs})
    origins = commands_behind(cells) or [command], data_sources(store, cells)
    return Table(shape, wanted, cells, averages, quoted, +left_out, warnings, command, *origins)


def table_of_view(store: Store, runs: Sequence[Run], view: View) -> Table:
    runs = runs_in_view(store, view, runs)
    table = build_table(store, runs, view.shape, view.command)
    return replace(
        table,
        warnings=table.warnings + view.notes,
        made_by=[view.command, *commands_behind(cell for cell in table.cells if cell.is_added)],
        best=next(
            (c.runs[0].id for c in _last_used(table.cells, view.data) if c.best_stored), None
        ),
    )


def read_table(
    store: Store, experiments: Sequence[str], shape: TableShape, *, like_sweep: bool = False
) -> Table:
    """The table of the named experiments, or else of the last command.

    With `like_sweep`, whatever `shape` leaves unset is as in the newest sweep's own table.
    """
    named, view, asked = list(dict.fromkeys(experiments)), None, shape
    if not (experiments := named):
        last, view = last_command(store)
        experiments = [last.experiment]
    runs = store.runs(experiments)
    _check_shape(shape, runs)
    if "published" in shape.extras and not shape.published:
        shape = shape.model_copy(update={"published": published_figures(store, experiments)})
    # Whoever asks for other rows or columns is asking about the whole experiment.
    if view and not asked.model_fields_set & {"rows", "columns", "where"}:
        shape = view.shape.model_copy(update=shape.model_dump(exclude_unset=True))
        table = table_of_view(store, runs, view.model_copy(update={"shape": shape}))
        words = asked.flags()
    else:
        shape = filled_from_sweep(store, experiments, shape, runs) if like_sweep else shape
        table = build_table(store, runs, shape, command="")
        words = [*experiments, *shape.flags()]
    _refuse_unmet(store, table, asked, experiments)
    if not words:
        return table
    command = command_line(["table", *words])
    made_by = [made or command for made in table.made_by]
    return replace(table, command=command, made_by=made_by, best=_best_among(store, runs))


def best_run(store: Store) -> Run:
    """The first run of the recommended row of a bare `nnexp table`, on the data last used."""
    last, view = last_command(store)
    return _best_after(store, store.runs([last.experiment]), last, view)


def best_of(store: Store, runs: Sequence[Run], shape: TableShape, fingerprint: str) -> Run:
    cells = _last_used(arrange(store, runs, shape)[1], fingerprint)
    if not cells:
        raise NnexpError("`best` needs a run that nnexp trained. Try: nnexp sweep baselines")
    mark_recommended(store, cells)
    chosen = max(cells, key=lambda cell: (cell.best_stored, cell.best_baseline))
    if not (chosen.best_stored or chosen.best_baseline):
        raise NnexpError("`best` goes by dev score, and these runs have no dev split. Use latest.")
    return chosen.runs[0]


def _best_after(store: Store, runs: Sequence[Run], last: Run, view: View | None) -> Run:
    if view:
        return best_of(store, runs_in_view(store, view, runs), view.shape, view.data)
    return best_of(store, runs, TableShape(), last.fingerprint)


def _best_among(store: Store, runs: Sequence[Run]) -> str | None:
    with suppress(NnexpError):
        last, view = last_command(store)
        if own := [run for run in runs if run.experiment == last.experiment]:
            return _best_after(store, own, last, view).id
    return None


def _last_used(cells: Sequence[Cell], fingerprint: str) -> list[Cell]:
    """The trained cells that `best` chooses from."""
    cells = [cell for cell in cells if not cell.is_added]
    cells = [cell for cell in cells if cell.source == source_of(fingerprint)] or cells
    return cells and at_largest_size([cell for cell in cells if cell.curve == cells[0].curve])


def _add_details(store: Store, cell: Cell, shape: TableShape, runs: Sequence[Run]) -> None:
    cell.published = published_for(cell, shape.published)
    cell.other_metrics = [metric_among(runs, name) for name in shape.other_metrics]
    for metric in cell.other_metrics:
        fill_in(store, cell.runs, metric)
    if shape.slices:
        with suppress(NnexpError):  # lost predictions are reported with the statistics
            cell.slices = slices_of(store, cell)


def _check_shape(shape: TableShape, runs: Sequence[Run]) -> None:
    shape.check_metrics(known={run.metric.name for run in runs})
    if any(run.finished for run in runs):
        check_keys(shape.config_keys(), runs)


def _refuse_unmet(store: Store, table: Table, asked: TableShape, names: Sequence[str]) -> None:
    """Whatever was asked for and is nowhere in the table."""
    for name in filter(None, [asked.metric, *asked.other_metrics]):
        metric, finished = metric_among(table.runs, name), [r for r in table.runs if r.finished]
        if finished and not any(metric.key("test") in run.metrics for run in finished):
            stored_scores(store, finished[0], metric)  # raises the reason, if there is one
    if not table.cells:
        conditions = " and ".join(table.shape.where)
        raise NnexpError(
            f"There is no run to show in {', '.join(names)}"
            f"{conditions and f' with {conditions}'}. {table.omissions()}".strip()
        )
    if asked.against and not any(is_named(cell, asked.against) for cell in table.cells):
        if asked.against == BEST_BASELINE:
            raise NnexpError("The best baseline goes by dev score, and no trained row has one.")
        rows = {BEST_BASELINE, *(cell.name for cell in table.cells)}
        raise NnexpError(f"No row is named {asked.against}. {suggest(asked.against, rows)}")
    if asked.slices and not any(cell.slices for cell in table.cells):
        raise NnexpError("These runs have no slices. Train them with data.slice_column=NAME.")


def _missing_folds(cells: Sequence[Cell]) -> list[str]:
    short = []
    for same_data in group_by(cells, lambda cell: cell.fingerprint).values():
        folds = same_data[0].runs[0].params.get("data.folds", "")
        for cell in same_data:
            found = len({run.fold for run in cell.runs})
            if folds.isdigit() and found < int(folds) and "data.fold" not in dict(cell.choice):
                short.append(f"{cell.name} on {cell.place.data} has {found} of {folds}")
    more = f", and {len(short) - 3} more" if len(short) > 3 else ""
    return [f"Folds are missing: {', '.join(short[:3])}{more}."] if short else []
