"""nnexp from Python: train a config, load a model, get a table."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnexp.config.workspace import Workspace
from nnexp.errors import NnexpError
from nnexp.lookup import open_model
from nnexp.models.model import Model

if TYPE_CHECKING:
    import pandas

    from nnexp.runs.runner import Result


def train(*overrides: str) -> "Result":
    """Train one run and log it, as `nnexp train` does: `train("model=svm", "model.C=0.3")`."""
    from nnexp.config.composer import Composer
    from nnexp.config.request import Request
    from nnexp.sweeping import execution

    specs = Request(overrides, Composer(Workspace.at())).one_run()
    if len(specs) > 1:
        raise NnexpError("This data is cross-validated: call train once for each data.fold=N.")
    results: list[Result] = []
    execution.train(specs, shlex.join(["nnexp", "train", *overrides]), results.append)
    return results[0]


def load(run: str | Path = "latest", *, trust_code: bool = False) -> Model[Any]:
    """The model of a run id or its start, `latest`, `best` or a model's folder."""
    return open_model(run, trust_code=trust_code)


def table(*experiments: str, **shape: Any) -> "pandas.DataFrame":
    """A row per cell of `nnexp table`, whose flags are the keywords: `rows=["model.lr"]`."""
    import pandas

    from nnexp.settings import validate
    from nnexp.tables.shape import TableShape
    from nnexp.tables.table import read_table
    from nnexp.tracking.store import Store

    found = read_table(Store.open(), experiments, validate(TableShape, shape))
    return pandas.DataFrame(found.records())
