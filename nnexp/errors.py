"""This module has the error that users are meant to read, and helpers for its messages."""

import importlib.util
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


@contextmanager
def collected_warnings(logger_name: str) -> Iterator[list[str]]:
    """Give a list that gets each distinct message that is logged meanwhile, instead of the log."""
    messages: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage() not in messages:
                messages.append(record.getMessage())

    log, collector = logging.getLogger(logger_name), Collector(logging.WARNING)
    log.addHandler(collector)
    log.propagate = False
    try:
        yield messages
    finally:
        log.removeHandler(collector)
        log.propagate = True


def how_to_set(option: str, value: str, **further: str) -> str:
    """Spell data options as keys of `train`, and as flags of `check`, `predict` and `grade`."""
    keys, flags = [], []
    for name, typed in {option: value, **further}.items():
        keys.append(f"data.{name}={typed}")
        flag = {"format": "input-format", "train_labels": "labels"}.get(name, name)
        flags.append(f"--{flag.replace('_', '-')}")
        if typed != "true":
            flags.append(typed.strip("[]"))
    return f"{' '.join(keys)} (or {' '.join(flags)})"
