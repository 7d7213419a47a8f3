"""This module has the error that users are meant to read, and helpers for its messages."""

import importlib.util
from collections.abc import Iterable
from difflib import get_close_matches

OUT_OF_MEMORY = "There is not enough memory. Try fewer features (min_count), classes or --jobs."


class NnexpError(Exception):
    """An NnexpError is a problem that the user can fix. Its message names the cause and the fix."""


def suggest(given: str, valid: Iterable[str]) -> str:
    """Return a sentence that offers the nearest valid name, or all of them where none is near."""
    by_lower_case = {name.casefold(): name for name in valid}
    if not by_lower_case:
        return "There are none to choose from."
    if nearest := get_close_matches(given.casefold(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"Choose from: {', '.join(sorted(by_lower_case.values()))}."


def require_extra(module: str, extra: str) -> None:
    """Fail unless `module` is installed, naming the `extra` of nnexp's that brings it."""
    if importlib.util.find_spec(module) is None:
        raise NnexpError(
            f"This needs {module}, from nnexp's '{extra}' extra. "
            f"In a clone of nnexp, run: pip install '.[{extra}]'"
        )


def how_to_set(option: str, value: str) -> str:
    """Spell a data option as a key of `train`, and as a flag of `check`, `predict` and `grade`."""
    flag = {"format": "input-format", "train_labels": "labels"}.get(option, option)
    argument = "" if value == "true" else f" {value.strip('[]')}"
    return f"data.{option}={value} (or --{flag.replace('_', '-')}{argument})"
