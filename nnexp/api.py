"""nnexp from Python. Each function takes the same path as the command of its name."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from nnexp.errors import NnexpError
from nnexp.utils.startup import log_shown
from nnexp.utils.wording import command_line

if TYPE_CHECKING:
    import pandas

    from nnexp.config.in_memory import Call, Column
    from nnexp.models.classifier import Classifier
    from nnexp.runs.runner import Result
    from nnexp.shipping.card import Export
    from nnexp.study import Study

Data = Any
"""A pandas DataFrame, a Hugging Face Dataset, `nnexp.Examples` or a file's path."""


@log_shown()
def sweep(
    name: str | Path,
    *overrides: str,
    train: Data = None,
    dev: Data = None,
    test: Data = None,
    text: "Column | None" = None,
    label: "Column | None" = None,
    pair: str | None = None,
    id: str | None = None,
    models: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    minutes: float | None = None,
    force: bool = False,
    split: Literal["test", "dev"] | None = None,
    config_dir: str | Path | None = None,
) -> "Study":
    """Run a sweep on every core, skipping what is done: `sweep("strong", train=frame)`.

    `text`, `label`, `pair` and `id` name columns. `models` are further rows, by name: scikit-learn
    classifiers or pipelines, or nnexp's classifiers as classes or instances.
    """
    if not (jobs is None or jobs >= 1) or not (minutes is None or minutes > 0):
        raise NnexpError("jobs and minutes must be above 0. Leave them out for no limit.")
    deadline = time.monotonic() + 60 * (minutes or math.inf)

    from nnexp.config.in_memory import Call
    from nnexp.sweeping.workers import executor_for
    from nnexp.tables.shape import TableShape
    from nnexp.utils.settings import validate

    splits = {"train": train, "dev": dev, "test": test}
    columns = {"text": text, "label": label, "pair": pair, "id": id}
    call = Call(overrides, splits, columns, config_dir, models or {})
    request = call.request(str(name))
    specs, shape = request.specs(), request.file.table
    if split:
        shape = validate(TableShape, shape.model_dump(exclude_unset=True) | {"split": split})
    with executor_for(specs, request.launcher(jobs), jobs) as executor:
        # These import MLflow, as the workers are doing meanwhile.
        from nnexp.study import Study
        from nnexp.sweeping.sweep import Sweep

        whole = Sweep(specs, shape, _command(call, "sweep", str(name)))
        return Study(specs, request.maker, *whole.run(executor, force=force, deadline=deadline))


@log_shown()
def train(
    *overrides: str,
    train: Data = None,
    dev: Data = None,
    test: Data = None,
    text: "Column | None" = None,
    label: "Column | None" = None,
    pair: str | None = None,
    id: str | None = None,
    config_dir: str | Path | None = None,
) -> "Result":
    """Train one run and log it: `train("model=svm", "model.C=0.3", train=frame)`."""
    from nnexp.config.in_memory import Call
    from nnexp.sweeping import execution

    splits = {"train": train, "dev": dev, "test": test}
    call = Call(
        overrides, splits, {"text": text, "label": label, "pair": pair, "id": id}, config_dir
    )
    specs = call.request().one_run()
    if len(specs) > 1:
        raise NnexpError("This data is cross-validated: call train once for each data.fold=N.")
    results: list[Result] = []
    execution.train(specs, _command(call, "train"), results.append)
    return results[0]


def load(run: str | Path = "latest", *, trust_code: bool = False) -> "Classifier[Any] | Any":
    """The classifier or language model of a run id or its start, `latest`, `best` or a folder."""
    from nnexp.lookup import open_model

    return open_model(run, trust_code=trust_code)


def table(*experiments: str, **shape: Any) -> "pandas.DataFrame":
    """A row per cell of `nnexp table`, whose flags are the keywords: `rows=["model.lr"]`."""
    import pandas

    from nnexp.tables.shape import TableShape
    from nnexp.tables.table import read_table
    from nnexp.tracking.store import Store
    from nnexp.utils.settings import validate

    found = read_table(Store.open(), experiments, validate(TableShape, shape))
    return pandas.DataFrame(found.records())


@log_shown()
def export(
    run: str,
    folder: str | Path,
    *,
    all_data: bool = False,
    precision: Mapping[Any, float] | None = None,
    trust_code: bool = False,
) -> "Export":
    """Write a run's classifier to a folder to ship: `export("best", "filter")`."""
    from nnexp.config.workspace import Workspace
    from nnexp.lookup import find_run
    from nnexp.shipping.export import export_run
    from nnexp.tracking.store import Store

    Workspace.at()
    store = Store.open()
    found, goals = find_run(store, run), precision or {}
    return export_run(store, found, Path(folder), goals, all_data=all_data, trust_code=trust_code)


def _command(call: "Call", *words: str) -> str:
    """How to run it again: from the shell if that can be done."""
    if call.tables or call.models:
        return call.as_python(*words)
    return command_line([*words, *call.all_overrides()], call.config_dir)
