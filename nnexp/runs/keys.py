"""Read, compare and describe config keys, as users write them and as runs store them."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from nnexp.errors import NnexpError, suggest
from nnexp.tracking.run import Run

Choice = tuple[tuple[str, str], ...]
"""A Choice is a series of config keys, each with its value."""

TRAIN_SIZE = "data.train_size"
SHOTS = "data.shots"
FOLD = "data.fold"
INPUT_KEYS = ("data.text_column", "data.pair_column", "data.feature_columns")
UNSET = ("null", "false", "[]")

_NOT_A_SETTING = {"seed", "threads", "experiment", "model.members", FOLD}
_NOT_DATA_CONTENT = {"data.name", "data.metric", "data.downloads", FOLD, TRAIN_SIZE, SHOTS}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_LONG_DECIMAL = re.compile(r"-?\d+\.\d{9,}(e[-+]\d+)?")
_COMMA_OUTSIDE_LISTS = re.compile(r",(?![^\[]*\])")


@cache
def canonical_key(key: str) -> str:
    """Return `model.schedule` for any of `model/schedule`, `model.schedule.name` and itself."""
    return key.strip().replace("/", ".").removesuffix(".name")


def value_of(run: Run, key: str) -> str | None:
    """Return the run's value for a canonical key, or None if it has no such key."""
    if key == "experiment":
        return run.experiment
    if key in (TRAIN_SIZE, SHOTS):  # which older runs lack
        return run.params.get(key, "null")
    return run.params.get(f"{key}.name", run.params.get(key))


def shots_of(run: Run) -> float:
    """Return the run's `data.shots`, or infinity if it has none."""
    shots = run.params.get(SHOTS, "null")
    return math.inf if shots == "null" else int(shots)


def choice_of(run: Run, keys: Iterable[str]) -> Choice:
    """Return the run's values for those of `keys` that it has."""
    pairs = ((key, value_of(run, key)) for key in keys)
    return tuple((key, value) for key, value in pairs if value is not None)


def is_data_key(key: str) -> bool:
    return key.partition(".")[0] == "data"


def data_part(choice: Choice) -> Choice:
    return tuple((key, value) for key, value in choice if is_data_key(key))


def without(choice: Choice, *keys: str) -> Choice:
    return tuple((key, value) for key, value in choice if key not in keys)


def known_keys(runs: Iterable[Run]) -> set[str]:
    return {canonical_key(key) for run in runs for key in run.params} | {"experiment"}


def check_keys(keys: Iterable[str], runs: Sequence[Run]) -> None:
    """Raise an error for the first of `keys` that no run has."""
    known = known_keys(runs)
    for key in keys:
        if canonical_key(key) not in known:
            in_full = min((name for name in known if name.endswith(f".{key}")), default=key)
            raise NnexpError(f"No run has the key {key}. {suggest(in_full, known)}")


def has_value(run: Run, key: str, wanted: Any) -> bool:
    """Tell whether the run has this value, however it is written: `1` is `1.0`, for example."""
    stored = value_of(run, canonical_key(key))
    if stored is None:
        return False
    if type(wanted) is str:
        return wanted in (stored, as_typed(stored)) or _parse(stored) == _parse(wanted)
    return _parse(stored) == wanted


def meets_condition(run: Run, condition: str) -> bool:
    """Tell whether the run meets KEY=VALUE. In KEY=VALUE,VALUE, either value will do."""
    key, _, wanted = condition.partition("=")
    alternatives = [wanted, *_COMMA_OUTSIDE_LISTS.split(wanted)]
    return any(has_value(run, key, value) for value in alternatives)


def varying_keys(runs: Iterable[Run], *, data: bool = False) -> list[str]:
    """Return the keys that tell the runs' settings apart or, with `data`, their data sets.

    A key counts only if it varies within one option of its config group. So where two schedules
    have different defaults, this gives `model.schedule` and none of the keys under it.
    """
    values: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    one_per_setting = {run.setting: run for run in runs}
    for run in one_per_setting.values():
        for param, value in run.params.items():
            key = canonical_key(param)
            group = key.rpartition(".")[0]
            values[key, run.params.get(f"{group}.name")].add(value)
    varying = {key for (key, _), seen in values.items() if len(seen) > 1}
    return sorted(key for key in varying - _NOT_A_SETTING if is_data_key(key) == data)


def differing_data_keys(runs: Sequence[Run]) -> list[str]:
    """Return the keys in which the runs' data differs: input columns, then files, then the rest.

    A key that a run lacks, since it is older than the key, counts as unset.
    """
    keys = {key for run in runs for key in run.params if is_data_key(key)} - _NOT_DATA_CONTENT
    first = [*INPUT_KEYS, "data.train", "data.dev"]
    differing = []
    for key in [*first, *sorted(keys.difference(first))]:
        values = {run.params.get(key, "null") for run in runs}
        if len(values) > 1 and not values.issubset(UNSET):
            differing.append(key)
    return differing


def describe(choice: Choice) -> str:
    """Return a name such as `mlp hidden_size=16`."""
    return " ".join(
        value if key in ("model", "data") else f"{short_key(key)}={short_value(value)}"
        for key, value in choice
    )


def short_key(key: str) -> str:
    return key.removeprefix("model.").removeprefix("data.")


def short_value(value: str) -> str:
    """Round a long decimal to four digits, since a search draws numbers with 17."""
    return f"{float(value):.4g}" if _LONG_DECIMAL.fullmatch(value) else value


def as_typed(value: str) -> str:
    """Return a stored list of names as a user types it, such as `[title,body]`."""
    parsed = _parse(value)
    if isinstance(parsed, list) and all(isinstance(name, str) for name in parsed):
        return f"[{','.join(parsed)}]"
    return value


def size_text(train_size: str) -> str:
    """Return a value of `data.train_size` in words, such as `2,000`, `25%` or `all`."""
    if train_size == "null":
        return "all"
    if train_size.isdecimal():
        return f"{int(train_size):,}"
    return f"{100 * float(train_size):g}%"


def natural_order(value: str) -> tuple[str, list[float], str]:
    """Return a sort key under which 0.03 < 0.1 < 16 and [8, 8] < [16, 8]."""
    numbers = [float(number) for number in _NUMBER.findall(value)]
    return _NUMBER.sub("", value), numbers, value


@cache
def _parse(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return float(value) if re.fullmatch(r"-?\.\d+", value) else value  # JSON has no `.5`
