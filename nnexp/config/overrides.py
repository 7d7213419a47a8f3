"""This module parses overrides in Hydra's syntax, but takes paths and names without quoting."""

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
from nnexp.data.options import name_list
from nnexp.errors import NnexpError

MAX_JOBS = 100_000

Axes = dict[str, list[Any]]
"""Axes map config keys to the values to try for each."""

PATH_KEYS = data.PATH_KEYS | {"model.embeddings", "model.encoder", "model.features.encoder"}
_METRIC_KEYS = {"select_by", "data.metric"}
# These keys' values are plain text, whatever Hydra's syntax would make of them.
_LITERAL_KEYS = PATH_KEYS | data.LITERAL_KEYS | _METRIC_KEYS | {"experiment"}
_COLUMN_LIST_KEYS = {"data.text_column", "data.feature_columns"}
_NAME_OR_LIST = re.compile(r"\[[^][]*\]|[^][,]+")
_RELABEL = "data.relabel"
# This matches each label of {OLD:NEW,...}, in single quotes, in double quotes or bare.
_LABEL = re.compile(
    r"""[{,:]\s*(?:'(?P<single>[^']*)'|"(?P<double>[^"]*)"|(?P<bare>[^,:]*?))\s*(?=[,:]|}$)"""
)


def for_hydra(argument: str) -> str:
    """Return the override as Hydra must be given it, with quotes around paths and names."""
    key, equals, value = argument.partition("=")
    if not equals:
        return argument
    if re.fullmatch(r"[\w,]+", value):
        key = canonical_key(key)
    name = key.lstrip("+")
    is_quoted = re.fullmatch(r"""(choice\()?(['"]).*\2\)?""", value, re.DOTALL)
    if is_quoted or value == "null":
        return f"{key}={value}"
    if name in _COLUMN_LIST_KEYS and _is_sweep_of_lists(value):
        value = ",".join(map(_columns_for_hydra, _NAME_OR_LIST.findall(value)))
    elif name in _LITERAL_KEYS:
        value = ",".join(_quoted(part) for part in _split_at_commas(name, value))
    elif name == _RELABEL:  # Hydra's own syntax has no way to write most labels as keys
        value = _quoted(value)
    return f"{key}={value}"


def _is_sweep_of_lists(value: str) -> bool:
    """Return whether a list stands beside other values, as in `title,[title,body]`.

    Without a list, a comma may be part of a column's name.
    """
    parts = _NAME_OR_LIST.findall(value)
    has_list = any(part.startswith("[") for part in parts)
    return has_list and len(parts) > 1 and ",".join(parts) == value


def _columns_for_hydra(typed: str) -> str:
    if typed in ("null", "[]"):
        return "null"
    if typed.startswith("["):
        return f"[{','.join(map(_quoted, name_list(typed)))}]"
    return _quoted(typed)


def _split_at_commas(key: str, value: str) -> list[str]:
    """Return the values to sweep over. A comma separates them only if the parts make more sense."""
    parts = value.split(",")
    if key in _METRIC_KEYS:
        # In f1:a,b the comma belongs to a label, while f1:a,f1:b is two metrics.
        comma_is_in_label = ":" in parts[0] and not all(":" in part for part in parts)
        return [value] if comma_is_in_label else parts
    if key not in PATH_KEYS or _exists(value):
        return [value]
    are_hub_names = key.startswith("model.") and all(re.fullmatch(r"[\w./-]+", p) for p in parts)
    if are_hub_names or all(_exists(part) for part in parts):
        return parts
    return [value]


def _parse_relabelling(text: str | None) -> dict[str, str | None] | None:
    """Parse `{OLD:NEW,OTHER:null}`, in which only a bare null means None."""
    if text is None or text == "{}":
        return None
    matches = list(_LABEL.finditer(text))
    if not re.fullmatch(r"\{.*\}", text) or len(matches) % 2 != 0:
        raise NnexpError(
            f"Cannot read {_RELABEL}={text}. Write '{_RELABEL}={{OLD:NEW,OTHER:null}}', with "
            "double quotes around a label that holds a comma or a colon."
        )

    def label(match: re.Match[str]) -> str:
        return match["single"] or match["double"] or match["bare"] or ""

    pairs = zip(matches[::2], matches[1::2], strict=True)
    return {label(old): None if new["bare"] == "null" else label(new) for old, new in pairs}


def canonical_key(key: str) -> str:
    """Return `model/features` for `model.features.name`, which is how MLflow shows that group.

    A key that names no such group is returned as it is.
    """
    group = key.removesuffix(".name").replace(".", "/")
    return group if "/" in group and group in GROUPS else key


def is_hydra_key(argument: str) -> bool:
    """Return whether a key or an override is about Hydra itself, such as its launcher."""
    return argument.lstrip("+~").startswith(("hydra.", "hydra/"))


def is_sweep(argument: str) -> bool:
    """Return whether an override gives several values, as `seed=0,1` and `seed=range(3)` do."""
    return _parse(argument).is_sweep_override()


def parse_axes(arguments: Sequence[str]) -> Axes:
    """Return each key's values. A key keeps its `+`, which says that it may be new."""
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
            raise unreadable_override(argument) from error
        if not values:
            raise NnexpError(f"{argument} gives no value.")
        if override.key_or_group == _RELABEL:
            values = [_parse_relabelling(text) for text in values]
        key = override.key_or_group
        if override.is_add() or override.is_force_add():
            key = f"+{key}"
        axes[key] = values
    return axes


def single_values(arguments: Sequence[str]) -> dict[str, Any]:
    """Return each key's value, and refuse an override that gives several."""
    axes = parse_axes(arguments)
    for key, values in axes.items():
        if len(values) != 1:
            raise NnexpError(f"Give {key} one value here. For several, use: nnexp train -m")
    return {key: values[0] for key, values in axes.items()}


def moved_paths(arguments: Sequence[str]) -> dict[str, Any]:
    """Parse overrides that say where a stored run's files are now, and refuse any other."""
    moved = single_values(arguments)
    if not moved.keys() <= PATH_KEYS:
        raise NnexpError(f"This command takes only the paths: {', '.join(sorted(PATH_KEYS))}.")
    return moved


def unreadable_override(argument: str | None) -> NnexpError:
    return NnexpError(
        f"Cannot read the override {argument!r}. Write KEY=VALUE, KEY=A,B for several values, "
        "or \"KEY='VALUE'\" for a value with unusual characters."
    )


def _parse(argument: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([for_hydra(argument)])[0]
    except HydraException as error:
        raise unreadable_override(argument) from error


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


def _quoted(text: str) -> str:
    """Return `text` in Hydra's quotes, with `${` escaped so that nothing is interpolated."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(escaped, Quote.single).with_quotes()
