"""A user's own metrics: the functions in their metrics.py, named as `metrics.cost`.

Only a file of that name is ever run, so a metric's name in a shared store cannot import others.
"""

import inspect
import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.metric import SHARE, Metric, Scale
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.utils.arrays import Array
from nnexp.utils.syntax import syntax_hash

PREFIX, FILE = "metrics.", "metrics.py"

_GROUPS = 200


_pinned: ContextVar["Source | None"] = ContextVar("metrics", default=None)


class Source(NamedTuple):
    file: Path
    content: bytes


def source_for(*names: str | None) -> Source | None:
    """If any is the user's: from the working directory, or else the folder of `--config-dir`."""
    if not (own := [name for name in names if name and name.startswith(PREFIX)]):
        return None
    if source := _pinned.get():
        return source
    files = (Path(folder, FILE) for folder in [str(Path.cwd()), *reversed(sys.path)])
    if not (file := next((file for file in files if file.is_file()), None)):
        raise NnexpError(f"The metric {own[0]!r} needs a file {FILE} in this folder to define it.")
    return Source(file, file.read_bytes())


@contextmanager
def pinned(source: Source | None) -> Iterator[None]:
    """So that a worker grades by the file as it was planned with, whatever is on its own disk."""
    token = _pinned.set(source)
    try:
        yield
    finally:
        _pinned.reset(token)


def own_metric(name: str) -> Metric:
    source, title = source_for(name), name.removeprefix(PREFIX)
    assert source
    functions = _functions(*source)
    if not (function := functions.get(title)):
        raise NnexpError(f"{source.file} has no function {title!r}. {suggest(title, functions)}")
    needs_scores = "scores" in inspect.signature(function).parameters

    def value(said: ClassPredictions) -> float:
        scores = {}
        if needs_scores:
            scores["scores"] = dict(zip(said.classes, said.scored()[1].T, strict=True))
        try:
            return float(function(list(said.gold), list(said.predicted), **scores))
        except Exception as error:
            raise NnexpError(
                f"{name}(gold, predicted) must return a number. It failed with "
                f"{type(error).__name__}: {error}"
            ) from error

    def leave_one_out(said: ClassPredictions) -> Array:
        is_exact = said.confusion is not None and not needs_scores
        return (_without_each_kind if is_exact else _without_each_group)(value, said)

    return Metric(
        name,
        title,
        value,
        leave_one_out,
        SHARE if getattr(function, "percent", False) else Scale(),
        higher_is_better=bool(getattr(function, "higher_is_better", True)),
        needs_scores=needs_scores,
        has_heavy_tails=needs_scores,
        version=syntax_hash(source.content)[:16],
    )


def facts_of(metric: Metric) -> str:
    """What a run keeps, so that its scores can be shown where there is no metrics.py."""
    facts = {
        name: getattr(metric, name) for name in ("higher_is_better", "needs_scores", "version")
    }
    return json.dumps(facts | {"percent": metric.scale == SHARE})


def as_logged(name: str, facts: str) -> Metric:
    """The file is run only once something must be graded."""
    known = json.loads(facts)
    metric = Metric(
        name,
        name.removeprefix(PREFIX),
        lambda said: own_metric(name).value(said),
        lambda said: own_metric(name).leave_one_out(said),
        SHARE if known.pop("percent") else Scale(),
    )
    return replace(metric, has_heavy_tails=known["needs_scores"], **known)


@lru_cache(maxsize=4)
def _functions(file: Path, source: bytes) -> dict[str, Callable[..., Any]]:
    module = sys.modules["nnexp_own_metrics"] = ModuleType("nnexp_own_metrics")
    module.__file__ = str(file)
    try:
        exec(compile(source, str(file), "exec"), vars(module))
    except Exception as error:
        raise NnexpError(f"{file} cannot be run. {type(error).__name__}: {error}") from error
    return {name: found for name, found in vars(module).items() if inspect.isfunction(found)}


def _without_each_kind(value: Callable[[ClassPredictions], float], said: ClassPredictions) -> Array:
    first, alike = said.outcomes
    everyone = np.arange(len(said))
    return _values(value, said, [everyone != example for example in first])[alike]


def _without_each_group(
    value: Callable[[ClassPredictions], float], said: ClassPredictions
) -> Array:
    """Leave out blocks of whole groups in turn, since a call for each example would take too long.

    Each block's effect is shared out among its examples, so that the variance is the blocks'.
    """
    size = len(said)
    group_of = said.group_numbers()
    if group_of is None:
        group_of = np.arange(size)
    group_sizes = np.bincount(group_of)
    groups = len(group_sizes)
    if groups == 1:
        return np.full(size, value(said))
    blocks = min(groups, _GROUPS)
    block_of_group = np.random.default_rng(0).permutation(groups) % blocks
    block_of = block_of_group[group_of]
    scores = _values(value, said, [block_of != block for block in range(blocks)])

    block_effects = (scores - scores.mean()) * np.sqrt((1 - 1 / blocks) / (1 - 1 / groups))
    group_effects = (block_effects / np.sqrt(np.bincount(block_of_group)))[block_of_group]
    example_effects = group_effects * (size - group_sizes) / group_sizes / (size - 1)
    return scores.mean() + example_effects[group_of]


def _values(
    value: Callable[[ClassPredictions], float], said: ClassPredictions, kept: list[Array]
) -> Array:
    values = [value(said.take(np.flatnonzero(own).tolist())) for own in kept]
    if not all(map(math.isfinite, values)):
        raise NnexpError("The metric has no value once some example is left out.")
    return np.array(values)
