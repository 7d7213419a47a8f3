"""Config keys and their values, as users write them and as runs store them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from nnexp.errors import NnexpError, suggest
from nnexp.tracking.run import Run

Choice = tuple[tuple[str, str], ...]
"""Keys with their values."""

TRAIN_SIZE = "data.train_size"

_NOT_A_SETTING = ("seed", "threads", "experiment", "model.members")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


@cache
def plain(key: str) -> str:
    """One spelling for `model/schedule`, `model.schedule` and `model.schedule.name`."""
    return key.strip().replace("/", ".").removesuffix(".name")


def value_of(run: Run, key: str) -> str | None:
    if key == "experiment":
        return run.experiment
    if key == TRAIN_SIZE:  # which runs of format 1 lack
        return run.params.get(key, "null")
    return run.params.get(f"{key}.name", run.params.get(key))


def choice_of(run: Run, keys: Iterable[str]) -> Choice:
    """The run's values for those of `keys` that it has."""
    return tuple((key, value) for key in keys if (value := value_of(run, key)) is not None)


def is_data_key(key: str) -> bool:
    return key.partition(".")[0] == "data"


def of_data(choice: Choice) -> Choice:
    return tuple(pair for pair in choice if is_data_key(pair[0]))


def without(choice: Choice, key: str) -> Choice:
    return tuple(pair for pair in choice if pair[0] != key)


def known_keys(runs: Iterable[Run]) -> set[str]:
    return {plain(key) for run in runs for key in run.params} | {"experiment"}


def check_keys(keys: Iterable[str], runs: Sequence[Run]) -> None:
    known = known_keys(runs)
    for key in keys:
        if plain(key) not in known:
            in_full = min((name for name in known if name.endswith(f".{key}")), default=key)
            raise NnexpError(f"No run has the key {key}. {suggest(in_full, known)}")


def is_value(stored: str | None, wanted: Any) -> bool:
    """Whether a param is `wanted`, however it is written: `1` is `1.0`, `[16,8]` is `[16, 8]`."""
    if stored is None:
        return False
    return stored == wanted or _parse(stored) == (_parse(wanted) if type(wanted) is str else wanted)


def meets(run: Run, condition: str) -> bool:
    """`condition` is KEY=VALUE, or KEY=VALUE,VALUE for either."""
    key, _, wanted = condition.partition("=")
    stored = value_of(run, plain(key))
    alternatives = re.split(r",(?![^\[]*\])", wanted)
    return any(is_value(stored, value) for value in [wanted, *alternatives])


def varying_keys(runs: Iterable[Run], *, data: bool = False) -> list[str]:
    """The keys that tell settings (or data sets) apart, less those that a group implies."""
    seen: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for run in {run.setting: run for run in runs}.values():
        for stored, value in run.params.items():
            key = plain(stored)
            seen[key, run.params.get(f"{key.rpartition('.')[0]}.name")].add(value)
    varying = {key for (key, _), values in seen.items() if len(values) > 1}
    return sorted(
        key for key in varying - {"data.fold", *_NOT_A_SETTING} if is_data_key(key) == data
    )


def describe(choice: Choice) -> str:
    """A name such as `mlp hidden_size=16`."""
    return " ".join(
        value if key in ("model", "data") else f"{short_key(key)}={short_value(value)}"
        for key, value in choice
    )


def short_key(key: str) -> str:
    return key.removeprefix("model.").removeprefix("data.")


def short_value(value: str) -> str:
    """A search draws numbers with 17 digits."""
    return f"{float(value):.4g}" if re.fullmatch(r"-?\d+\.\d{9,}(e[-+]\d+)?", value) else value


def size_text(train_size: str) -> str:
    """Such as 2,000, 25% or all."""
    if train_size == "null":
        return "all"
    return f"{int(train_size):,}" if train_size.isdecimal() else f"{100 * float(train_size):g}%"


def natural_order(value: str) -> tuple[str, list[float], str]:
    """A sort key under which 0.03 < 0.1 < 16 and [8, 8] < [16, 8]."""
    return _NUMBER.sub("", value), [float(number) for number in _NUMBER.findall(value)], value


@cache
def _parse(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return float(value) if re.fullmatch(r"-?\.\d+", value) else value
