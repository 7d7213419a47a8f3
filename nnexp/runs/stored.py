"""The model that RUN names."""

import sys
from pathlib import Path
from typing import Any

from nnexp.config.workspace import Workspace
from nnexp.models.folder import MANIFEST, load_model
from nnexp.models.model import Model


def open_model(reference: str | Path, *, trust_code: bool = False) -> Model[Any]:
    """A model's folder, a run id or its start, `latest` or `best`."""
    folder = Path(reference).expanduser()
    if (folder / MANIFEST).exists() or (folder.is_dir() and reference not in ("latest", "best")):
        return _load(folder, trust_code)

    # A folder opens without the seconds that importing MLflow takes.
    from nnexp.tracking.lookup import find_run
    from nnexp.tracking.run import Artifact
    from nnexp.tracking.store import Store

    store = Store.open()
    with store.artifact(find_run(store, str(reference)), Artifact.MODEL) as folder:
        return _load(folder, trust_code)


def _load(folder: Path, trust_code: bool) -> Model[Any]:
    """A user's class comes from the copy logged with its weights, safe from later edits."""
    if not trust_code:
        return load_model(folder)
    Workspace.at()
    sys.path.insert(0, logged_source := str(folder.resolve() / "code" / "source.zip"))
    try:
        return load_model(folder, trust_code=True)
    finally:
        sys.path.remove(logged_source)
