"""Command-line overrides: Hydra's syntax, made to take paths and names as the shell gives them."""

import os
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from nnexp.config.workspace import GROUPS
from nnexp.data import settings as data
from nnexp.errors import NnexpError

MAX_JOBS = 100_000

Axes = dict[str, list[Any]]

PATH_KEYS = data.PATH_KEYS | {"model.embeddings", "model.encoder", "model.features.encoder"}
_METRIC_KEYS = {"select_by", "data.metric"}
_LITERAL_KEYS = PATH_KEYS | data.LITERAL_KEYS | _METRIC_KEYS | {"experiment"}
_RELABEL = "data.relabel"
_LABEL = re.compile(r"""[{,:]\s*(?:'([^']*)'|"([^"]*)"|([^,:]*?))\s*(?=[,:]|}$)""")


def for_hydra(argument: str) -> str:
    """The override as Hydra must be given it."""
    key, equals, value = argument.partition("=")
    if not equals:
        return argument
    if re.fullmatch(r"[\w,]+", value):
        key = as_group(key)
    name = key.lstrip("+")
    is_quoted = re.fullmatch(r"""(choice\()?(['"]).*\2\)?""", value, re.DOTALL)
    if is_quoted or value == "null":
        return f"{key}={value}"
    if name in _LITERAL_KEYS:
        return f"{key}={','.join(map(_literal, _alternatives(name, value)))}"
    # Hydra's own syntax has no way to write most labels as keys.
    return f"{key}={_literal(value) if name == _RELABEL else value}"


def _alternatives(key: str, value: str) -> list[str]:
    """A comma is part of a name or a path, unless the parts make more sense than the whole."""
    parts = value.split(",")
    if key in _METRIC_KEYS:
        return parts if ":" not in parts[0] or all(":" in part for part in parts) else [value]
    are_hub_names = key.startswith("model.") and all(re.fullmatch(r"[\w./-]+", p) for p in parts)
    are_several = key in PATH_KEYS and (are_hub_names or all(map(_exists, parts)))
    return parts if are_several and not _exists(value) else [value]


def _relabelling(text: str) -> dict[str, str | None]:
    items = list(_LABEL.finditer(text))
    if not re.fullmatch(r"\{.*\}", text) or len(items) % 2:
        raise NnexpError(
            f"Cannot read {_RELABEL}={text}. Write {{OLD:NEW,OTHER:null}}, with quotes around a "
            "label that holds a comma or a colon."
        )
    labels = [item[1] or item[2] or item[3] or "" for item in items]
    return {
        labels[i]: None if items[i + 1][3] == "null" else labels[i + 1]
        for i in range(0, len(items), 2)
    }


def as_group(key: str) -> str:
    """Users write `model/features` as MLflow shows it too: `model.features.name`."""
    group = key.removesuffix(".name").replace(".", "/")
    return group if "/" in group and group in GROUPS else key


def is_hydras_own(argument: str) -> bool:
    return argument.lstrip("+~").startswith(("hydra.", "hydra/"))


def is_sweep(argument: str) -> bool:
    return _parse(argument).is_sweep_override()


def parse_axes(arguments: Sequence[str]) -> Axes:
    """Each key's values. A key keeps its `+`, which says that it may be new."""
    axes = {}
    for argument in arguments:
        override = _parse(argument)
        if override.is_delete():
            axes[f"~{override.key_or_group}"] = [None]
            continue
        if override.is_interval_sweep():
            raise NnexpError(
                f"A sweep cannot use {argument}. Give values: KEY=A,B or KEY=range(3)."
            )
        try:
            values = _values(override)
        except (HydraException, ValueError) as error:  # such as glob(), or a range's step of 0
            raise unreadable(argument) from error
        if not values:
            raise NnexpError(f"{argument} gives no value.")
        if override.key_or_group == _RELABEL:
            values = [None if text in (None, "{}") else _relabelling(text) for text in values]
        is_new = override.is_add() or override.is_force_add()
        axes["+" * is_new + override.key_or_group] = values
    return axes


def single_values(arguments: Sequence[str]) -> dict[str, Any]:
    axes = parse_axes(arguments)
    for key, values in axes.items():
        if len(values) != 1:
            raise NnexpError(f"Give {key} one value here. For several, use: nnexp train -m")
    return {key: values[0] for key, values in axes.items()}


def moved_paths(arguments: Sequence[str]) -> dict[str, Any]:
    """Where a stored run's files are now."""
    if not (moved := single_values(arguments)).keys() <= PATH_KEYS:
        raise NnexpError(f"This command takes only the paths: {', '.join(sorted(PATH_KEYS))}.")
    return moved


def unreadable(argument: str | None) -> NnexpError:
    return NnexpError(
        f"Cannot read the override {argument!r}. Write KEY=VALUE, KEY=A,B for several values, "
        "or \"KEY='VALUE'\" for a value with unusual characters."
    )


def _parse(argument: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([for_hydra(argument)])[0]
    except HydraException as error:
        raise unreadable(argument) from error


def _values(override: Override) -> list[Any]:
    if not override.is_sweep_override():
        return [override.value()]
    # One past the limit is enough to refuse a range of any length.
    return [_unquoted(value) for value in islice(override.sweep_iterator(), MAX_JOBS + 1)]


def _unquoted(value: Any) -> Any:
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    if isinstance(value, dict):
        return {key: _unquoted(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111  (never raises)


def _literal(text: str) -> str:
    return QuotedString(_without_interpolation(text), Quote.single).with_quotes()


def _without_interpolation(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
