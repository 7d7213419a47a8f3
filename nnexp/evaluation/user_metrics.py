"""A user's metrics are the functions in their metrics.py, and have names such as `metrics.cost`.

Only a file of that name is ever run, so a metric's name in a shared store cannot import others.
"""

import inspect
import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.metric import PERCENT, Metric, Scale
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.utils.arrays import Array
from nnexp.utils.syntax import syntax_hash

PREFIX, FILE = "metrics.", "metrics.py"

_MOST_BLOCKS = 200

Scorer = Callable[[ClassPredictions], float]


class MetricsFile(NamedTuple):
    path: Path
    content: bytes


_pinned_file: ContextVar[MetricsFile | None] = ContextVar("metrics", default=None)


def file_for(*metric_names: str | None) -> MetricsFile | None:
    """Return the user's metrics.py, or None if none of these metrics is theirs.

    It is looked for in the working directory, and then in the folder of `--config-dir`.
    """
    user_names = [name for name in metric_names if name and name.startswith(PREFIX)]
    if not user_names:
        return None
    if file := _pinned_file.get():
        return file
    for folder in [str(Path.cwd()), *reversed(sys.path)]:
        path = Path(folder, FILE)
        if path.is_file():
            return MetricsFile(path, path.read_bytes())
    raise NnexpError(
        f"The metric {user_names[0]!r} needs a file {FILE} in this folder to define it."
    )


@contextmanager
def pinned(file: MetricsFile | None) -> Iterator[None]:
    """Grade by this file, so that a worker uses the planned one whatever is on its own disk."""
    token = _pinned_file.set(file)
    try:
        yield
    finally:
        _pinned_file.reset(token)


def user_metric(name: str) -> Metric:
    """Return the metric of the function that a name such as `metrics.cost` stands for."""
    file, title = file_for(name), name.removeprefix(PREFIX)
    assert file
    functions = _functions_in(file)
    if title not in functions:
        raise NnexpError(f"{file.path} has no function {title!r}. {suggest(title, functions)}")
    function = functions[title]
    needs_scores = "scores" in inspect.signature(function).parameters

    def value(predictions: ClassPredictions) -> float:
        keywords = {}
        if needs_scores:
            columns = predictions.model_scores().T
            keywords["scores"] = dict(zip(predictions.classes, columns, strict=True))
        try:
            return float(function(list(predictions.gold), list(predictions.predicted), **keywords))
        except Exception as error:
            raise NnexpError(
                f"{name}(gold, predicted) must return a number. It failed with "
                f"{type(error).__name__}: {error}"
            ) from error

    def leave_one_out(predictions: ClassPredictions) -> Array:
        if needs_scores or predictions.confusion is None:
            return _leave_blocks_out(value, predictions)
        # Examples with the same gold and predicted class have the same effect.
        representatives, outcome_of = predictions.outcomes
        positions = np.arange(len(predictions))
        masks = [positions != example for example in representatives]
        return _scores_on(masks, value, predictions)[outcome_of]

    return Metric(
        name,
        title,
        value,
        leave_one_out,
        PERCENT if getattr(function, "percent", False) else Scale(),
        higher_is_better=bool(getattr(function, "higher_is_better", True)),
        needs_scores=needs_scores,
        has_heavy_tails=needs_scores,
        version=syntax_hash(file.content)[:16],
    )


def facts_of(metric: Metric) -> str:
    """Return the JSON that a run keeps, so that its scores can be shown without metrics.py."""
    facts = {
        "higher_is_better": metric.higher_is_better,
        "needs_scores": metric.needs_scores,
        "version": metric.version,
        "percent": metric.scale == PERCENT,
    }
    return json.dumps(facts)


def as_logged(name: str, facts_json: str) -> Metric:
    """Return the metric that `facts_of` described. It runs metrics.py only when it must grade."""
    facts = json.loads(facts_json)
    return Metric(
        name,
        name.removeprefix(PREFIX),
        lambda predictions: user_metric(name).value(predictions),
        lambda predictions: user_metric(name).leave_one_out(predictions),
        PERCENT if facts["percent"] else Scale(),
        higher_is_better=facts["higher_is_better"],
        needs_scores=facts["needs_scores"],
        has_heavy_tails=facts["needs_scores"],
        version=facts["version"],
    )


@lru_cache(maxsize=4)
def _functions_in(file: MetricsFile) -> dict[str, Callable[..., Any]]:
    module = sys.modules["nnexp_user_metrics"] = ModuleType("nnexp_user_metrics")
    module.__file__ = str(file.path)
    try:
        exec(compile(file.content, str(file.path), "exec"), vars(module))
    except Exception as error:
        raise NnexpError(f"{file.path} cannot be run. {type(error).__name__}: {error}") from error
    return {name: member for name, member in vars(module).items() if inspect.isfunction(member)}


def _leave_blocks_out(value: Scorer, predictions: ClassPredictions) -> Array:
    """Leave out blocks of whole groups in turn, since a call for each example would take too long.

    Each block's effect is shared out among its examples, so that the variance is the blocks'.
    """
    size = len(predictions)
    group_of = predictions.group_numbers()
    if group_of is None:
        group_of = np.arange(size)
    group_sizes = np.bincount(group_of)
    groups = len(group_sizes)
    if groups == 1:
        return np.full(size, value(predictions))
    blocks = min(groups, _MOST_BLOCKS)
    block_of_group = np.random.default_rng(0).permutation(groups) % blocks
    block_of = block_of_group[group_of]
    scores = _scores_on([block_of != block for block in range(blocks)], value, predictions)

    block_effects = (scores - scores.mean()) * np.sqrt((1 - 1 / blocks) / (1 - 1 / groups))
    group_effects = (block_effects / np.sqrt(np.bincount(block_of_group)))[block_of_group]
    example_effects = group_effects * (size - group_sizes) / group_sizes / (size - 1)
    return scores.mean() + example_effects[group_of]


def _scores_on(masks: list[Array], value: Scorer, predictions: ClassPredictions) -> Array:
    """Score the examples that each mask keeps."""
    scores = [value(predictions.take(np.flatnonzero(mask).tolist())) for mask in masks]
    if not all(map(math.isfinite, scores)):
        raise NnexpError("The metric has no value once some example is left out.")
    return np.array(scores)
