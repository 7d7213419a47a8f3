"""This module finds what RUN names: an id or its start, `latest`, `best` or a model's folder."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnexp.config.workspace import Workspace
from nnexp.errors import NnexpError
from nnexp.models.folder import MANIFEST, load_model
from nnexp.models.model import Model
from nnexp.tracking.run import Artifact, Run, Tag

if TYPE_CHECKING:
    from nnexp.tracking.store import Store

log = logging.getLogger(__name__)


def open_model(reference: str | Path, *, trust_code: bool = False) -> Model[Any]:
    """Load the model of a folder, or else of the run that `reference` names."""
    if trust_code:
        Workspace.at()  # a model of format 1 may have been saved without its source
    folder = Path(reference).expanduser()
    is_keyword = reference in ("latest", "best")
    if (folder / MANIFEST).exists() or (folder.is_dir() and not is_keyword):
        return load_model(folder, trust_code=trust_code)

    # A folder opens without the seconds that importing MLflow takes.
    from nnexp.tracking.store import Store

    store = Store.open()
    return model_of(store, find_run(store, str(reference)), trust_code=trust_code)


def model_of(store: "Store", run: Run, *, trust_code: bool = False) -> Model[Any]:
    with model_folder(store, run) as folder:
        return load_model(folder, trust_code=trust_code)


def model_folder(store: "Store", run: Run) -> AbstractContextManager[Path]:
    """Return a context in which a run's model is a folder on this machine."""
    if not run.has_model:
        raise NnexpError(f"Run {run.id} ({run.name}) has no model. {run.tags[Tag.NO_MODEL]}")
    return store.artifact(run, Artifact.MODEL)


def find_run(store: "Store", reference: str) -> Run:
    """Return the finished run that an id or its start, `latest` or `best` names."""
    from nnexp.tracking.store import MissingRun, note_if_anothers

    if reference == "latest":
        latest = store.latest()
        note_if_anothers(latest)
        return latest
    if reference == "best":
        from nnexp.tables.table import best_run

        best = best_run(store)
        log.info("Recommended in %s: %s (run %s)", best.experiment, best.name, best.id)
        note_if_anothers(best)
        return best
    try:
        run = store.run(reference)
    except MissingRun:
        if Path(reference).is_dir():
            raise NnexpError(
                f"{reference} is a folder, and this needs a run: its id, latest or best."
            ) from None
        raise NnexpError(
            f"No training run's id starts with {reference!r}, and it is not a folder. "
            "Give a run id or its start, latest, best, or a model's folder."
        ) from None
    if not run.finished:
        state = "deleted" if run.deleted else run.status
        raise NnexpError(f"Run {run.id} is {state}. {run.tags.get(Tag.REASON, '')}".strip())
    return run
