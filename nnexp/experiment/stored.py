"""The model that RUN names."""

from pathlib import Path
from typing import Any

from nnexp.experiment.workspace import Workspace
from nnexp.models.folder import MANIFEST, load_model
from nnexp.models.model import Model


def open_model(reference: str | Path, *, trust_code: bool = False) -> Model[Any]:
    """A model's folder, a run id or its start, `latest` or `best`."""
    if trust_code:
        Workspace.at()
    folder = Path(reference).expanduser()
    if (folder / MANIFEST).exists() or (folder.is_dir() and reference not in ("latest", "best")):
        return load_model(folder, trust_code=trust_code)

    # A folder opens without the seconds that importing MLflow takes.
    from nnexp.tracking.lookup import find_run
    from nnexp.tracking.run import Artifact
    from nnexp.tracking.store import Store

    store = Store.open()
    with store.artifact(find_run(store, str(reference)), Artifact.MODEL) as folder:
        return load_model(folder, trust_code=trust_code)
