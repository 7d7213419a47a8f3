"""These are nnexp's Python functions. Each takes the same steps as the command of its name."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from nnexp.errors import NnexpError
from nnexp.utils.startup import log_shown

if TYPE_CHECKING:
    import pandas

    from nnexp.config.in_memory import Column
    from nnexp.models.predictor import Predictor
    from nnexp.runs.runner import Result
    from nnexp.shipping.card import Export
    from nnexp.study import Study

Data = Any
"""Data is a pandas or polars DataFrame, a Hugging Face Dataset, `nnexp.Examples` or a path."""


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

    Args:
        name: A sweep that `nnexp list` shows, or the path of a sweep file.
        *overrides: Config keys as on the command line, such as `"seed=0,1"` or `"data=sst2"`.
        train: The examples to learn from: a pandas or polars DataFrame, a Hugging Face Dataset,
            `nnexp.Examples` or a file's path. A DatasetDict brings its dev and test too. Without
            it, the sweep and overrides name the data.
        dev: The examples to choose settings on, in any of those forms. By default they are cut
            from `train`.
        test: The examples to report scores on. By default they too are cut from `train`.
        text: The column of texts, by name or number, or several columns to join. By default nnexp
            looks for it.
        label: The column of labels, likewise. Several columns give each text several labels.
        pair: The column of second texts, if each example is a pair of texts.
        id: The column of ids, which are stored with the predictions.
        models: Further rows for the table, by name. Each is a scikit-learn estimator or pipeline,
            or one of nnexp's models as a class or an instance.
        jobs: How many jobs run at once. By default, one for each core.
        minutes: A time limit. The most needed runs come first, and a second call trains the rest.
        force: Whether to train again the runs that have already finished.
        split: The split whose scores the table shows. By default it is the sweep file's, or test.
        config_dir: The folder of your own configs, sweeps and models. By default nnexp looks in
            conf/ and sweeps/ in the working directory.

    Returns:
        A `Study`, which has the table and the recommended model.
    """
    jobs_is_valid = jobs is None or jobs >= 1
    minutes_is_valid = minutes is None or minutes > 0
    if not (jobs_is_valid and minutes_is_valid):
        raise NnexpError("jobs and minutes must be above 0. Leave them out for no limit.")
    deadline = time.monotonic() + 60 * (minutes or math.inf)

    from nnexp.config.in_memory import PythonCall
    from nnexp.sweeping.sweep import Sweep

    splits = {"train": train, "dev": dev, "test": test}
    columns = {"text": text, "label": label, "pair": pair, "id": id}
    call = PythonCall(overrides, splits, columns, config_dir, models or {})
    request = call.request(str(name))
    planned = Sweep.plan(request, call.command("sweep", str(name)), split)
    result_table, outcome = planned.run(jobs=jobs, force=force, deadline=deadline)

    from nnexp.study import Study  # which imports MLflow, so it must not delay the workers

    return Study(planned.specs, request.maker, result_table, outcome)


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
    """Train one run in this process and log it: `train("model=svm", "model.C=0.3", train=frame)`.

    Args:
        *overrides: Config keys as on the command line, each with one value.
        train: The examples to learn from: a pandas or polars DataFrame, a Hugging Face Dataset,
            `nnexp.Examples` or a file's path. A DatasetDict brings its dev and test too. Without
            it, the overrides name the data.
        dev: The examples to choose the best epoch on, in any of those forms. By default they are
            cut from `train`.
        test: The examples to report scores on. By default they too are cut from `train`.
        text: The column of texts, by name or number, or several columns to join. By default nnexp
            looks for it.
        label: The column of labels, likewise. Several columns give each text several labels.
        pair: The column of second texts, if each example is a pair of texts.
        id: The column of ids, which are stored with the predictions.
        config_dir: The folder of your own configs and models. By default nnexp looks in conf/ in
            the working directory.

    Returns:
        The run's `run_id`, `name`, `scores` and fitted `model`, as attributes.
    """
    from nnexp.config.in_memory import PythonCall
    from nnexp.sweeping import execution

    splits = {"train": train, "dev": dev, "test": test}
    columns = {"text": text, "label": label, "pair": pair, "id": id}
    call = PythonCall(overrides, splits, columns, config_dir)
    specs = call.request().one_run()
    if len(specs) > 1:
        raise NnexpError("This data is cross-validated: call train once for each data.fold=N.")
    results: list[Result] = []
    execution.train(specs, call.command("train"), results.append)
    return results[0]


def load(run: str | Path = "latest", *, trust_code: bool = False) -> "Predictor[Any] | Any":
    """Return the trained model of a run or of a folder.

    Args:
        run: A run's id or the start of it, `latest`, `best`, or the path of a model's folder.
        trust_code: Whether to import a model class from outside nnexp, which runs its code.
    """
    from nnexp.lookup import open_model

    return open_model(run, trust_code=trust_code)


def table(*experiments: str, **shape: Any) -> "pandas.DataFrame":
    """Return what `nnexp table` prints, as a DataFrame with a row for each cell.

    Args:
        *experiments: The experiments whose runs to join. By default, the one last run.
        **shape: The flags of `nnexp table`, which are the keywords below.

    Keyword Args:
        rows: The config keys that tell rows apart, such as `["model.lr"]`. The default is `model`,
            and `settings` stands for every key that varies within a model.
        columns: The config keys that tell columns apart. The default is `data`.
        metric: The metric to choose by and to show. By default, the runs' own.
        split: `test`, which is the default, or `dev`.
        where: Conditions that a run must meet, such as `["model=svm,logreg"]`.
        against: The row to test every other against, or `best-baseline`.
        extras: Further details, such as `seconds`, or further metrics.
        average: Whether to add each row's mean over the data sets.
        slices: Whether to score each group of `data.slice_column` too.
        published: Figures to compare with, such as `[{"model": "svm", "value": 77.7}]`.
    """
    import pandas

    from nnexp.tables.shape import TableShape
    from nnexp.tables.table import read_table
    from nnexp.tracking.store import Store
    from nnexp.utils.settings import validate

    records = read_table(Store.open(), experiments, validate(TableShape, shape)).records()
    return pandas.DataFrame(records)


@log_shown()
def export(
    run: str,
    folder: str | Path,
    *,
    all_data: bool = False,
    accuracy: float | None = None,
    compact: bool = False,
    precision: Mapping[Any, float] | None = None,
    trust_code: bool = False,
) -> "Export":
    """Write a run's model to a folder to ship: `export("best", "filter")`.

    Args:
        run: A run's id or the start of it, `latest` or `best`.
        folder: A new folder, or an earlier export to replace.
        all_data: Whether to train the model again on train, dev and test together.
        accuracy: The share of its answers that must be right, such as 0.98. The model then says
            `unsure` for the texts of which it is not sure enough.
        compact: Whether to prune the model and round it to 8 bits, so that it needs no torch.
        precision: The precision that some classes must reach, such as `{"spam": 0.95}`. Each of
            them gets a threshold, which is set on dev.
        trust_code: Whether to import a model class from outside nnexp, which runs its code.

    Returns:
        The export's `folder`, `scores`, `thresholds` and `warnings`, as attributes.
    """
    from nnexp.config.workspace import Workspace
    from nnexp.lookup import find_run
    from nnexp.shipping.export import export_run
    from nnexp.shipping.thresholds import Goals
    from nnexp.tracking.store import Store

    Workspace.at()  # makes the user's modules importable
    store = Store.open()
    stored_run = find_run(store, run)
    goals = Goals(precision or {}, accuracy)
    return export_run(
        store,
        stored_run,
        Path(folder),
        goals,
        all_data=all_data,
        compact=compact,
        trust_code=trust_code,
    )
