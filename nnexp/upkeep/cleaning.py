"""Which runs to delete or prune, and training a pruned model again."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nnexp.errors import NnexpError
from nnexp.runs.reproduce import fit_again, spec_of
from nnexp.runs.spec import SpecMaker
from nnexp.runs.storing import tags_for, write_model
from nnexp.tables.pivot import arrange
from nnexp.tables.shape import TableShape
from nnexp.tables.views import runs_in_view, runs_with_views, sweep_shapes, view_of
from nnexp.tracking import removal
from nnexp.tracking.liveness import is_in_progress
from nnexp.tracking.recording import artifact_folder
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store, is_own
from nnexp.utils.wording import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Removal:
    """Nothing is removed until it is carried out. `freed` is in bytes."""

    store: Store
    runs: Sequence[Run]
    freed: int
    remove: Callable[[Store, Run], None]

    def carry_out(self) -> None:
        for run in self.runs:
            self.remove(self.store, run)


def deletion(store: Store, runs: Sequence[Run]) -> Removal:
    if busy := next(filter(is_in_progress, runs), None):
        raise NnexpError(f"Run {busy.id} ({busy.name}) is still running. Stop it first.")
    files = {run.id: removal.files_of(store, run) for run in runs}
    left = [run for run in runs if files[run.id] or not run.deleted]
    if others := sum(not is_own(run) for run in left):
        log.warning("Other users made %s of these.", counted(others, "run"))
    return Removal(store, left, removal.freed_by(files.values()), removal.delete)


def pruning(store: Store, experiments: Sequence[str]) -> Removal:
    """One's own models that no table shows, among them those of runs deleted in MLflow's UI."""
    unshown = [run for name in dict.fromkeys(experiments) for run in _unshown(store, name)]
    in_use = removal.registered(store) if unshown else set()
    unshown = [run for run in unshown if run.id not in in_use]
    if others := sum(not is_own(run) for run in unshown):
        log.info("Other users' runs are left alone: %s.", counted(others, "run"))
    files = {
        run.id: removal.files_of(store, run, Artifact.MODEL) for run in filter(is_own, unshown)
    }
    runs = [run for run in unshown if files.get(run.id)]
    return Removal(store, runs, removal.freed_by(files.values()), removal.prune)


def restore(store: Store, run: Run, moved: Mapping[str, Any], *, trust_code: bool) -> None:
    """The run gets the new model only if that is the one that its scores describe."""
    if not (run.finished and run.lost_model_to_pruning):
        raise NnexpError(f"Run {run.id} is not a finished run whose model was pruned.")
    afresh = f"For a new run, use: {run.tags[Tag.COMMAND]}"
    spec = spec_of(store, run, moved, SpecMaker(), trust_code=trust_code)
    fitted = fit_again(run, spec)
    before, now = store.predictions(run, "test"), fitted.predictions["test"]
    if [*before.text, *before.answers] != [*now.text, *now.answers]:
        raise NnexpError(
            f"Trained again, run {run.id} gives other test predictions, so its model stays pruned. "
            f"To see what has changed, run: nnexp reproduce {run.id}\n{afresh}"
        )
    with artifact_folder(store, run.id, run.artifact_uri) as folder:
        write_model(fitted.model, folder, spec)
    removal.unprune(store, run, tags_for(fitted.model))


def _unshown(store: Store, experiment: str) -> list[Run]:
    """The tables are the experiment's own, and the last that each of its sweeps printed."""
    runs = store.runs([experiment])
    try:
        tables = [(runs, TableShape())]
        for holder in runs_with_views(store, [experiment]):
            if view := view_of(store, holder):
                tables.append((runs_in_view(store, view, runs), view.shape))
        # A sweep of format 1 kept only its table's shape, and a report still takes that shape.
        tables += [(runs, shape) for shape in sweep_shapes(store, [experiment])]
        cells = [cell for own, shape in tables for cell in arrange(store, own, shape).cells]
        shown = {run.id for cell in cells for run in cell.runs}
    except NnexpError as error:
        log.warning("%s is left alone, since it has no table. %s", experiment, error)
        return []
    return [run for run in runs if run.id not in shown and not is_in_progress(run)]
