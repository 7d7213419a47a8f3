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
from nnexp.errors import NnexpError

VERSION_BASE = "1.3"
MAX_JOBS = 100_000

Axes = dict[str, list[Any]]

PATH_KEYS = {
    "data.train",
    "data.dev",
    "data.test",
    "model.embeddings",
    "model.encoder",
    "model.features.encoder",
}
_NAME_KEYS = {
    "experiment",
    "data.name",
    "data.text_column",
    "data.label_column",
    "data.group_column",
}


def for_hydra(argument: str) -> str:
    """The override as Hydra must be given it."""
    key, equals, value = argument.partition("=")
    if not equals:
        return argument
    if re.fullmatch(r"[\w,]+", value):
        key = as_group(key)
    is_quoted = re.fullmatch(r"""(choice\()?(['"]).*\2\)?|choice\(null\)""", value, re.DOTALL)
    if key.lstrip("+") in PATH_KEYS | _NAME_KEYS and value != "null" and not is_quoted:
        paths = value.split(",")
        are_several = key in PATH_KEYS and not _exists(value) and all(map(_exists, paths))
        value = ",".join(map(_literal, paths if are_several else [value]))
    return f"{key}={value}"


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
        if override.is_delete() or override.is_interval_sweep():
            raise NnexpError(
                f"A sweep cannot use {argument}. Give values: KEY=A,B or KEY=range(3)."
            )
        try:
            values = _values(override)
        except (HydraException, ValueError) as error:  # such as glob(), or a range's step of 0
            raise unreadable(argument) from error
        if not values:
            raise NnexpError(f"{argument} gives no value.")
        is_new = override.is_add() or override.is_force_add()
        axes["+" * is_new + override.key_or_group] = values
    return axes


def single_values(arguments: Sequence[str]) -> dict[str, Any]:
    axes = parse_axes(arguments)
    for key, values in axes.items():
        if len(values) != 1:
            raise NnexpError(f"Give {key} one value here. For several, use: nnexp train -m")
    return {key: values[0] for key, values in axes.items()}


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
