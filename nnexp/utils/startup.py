"""This module sets up logging, the environment and garbage collection in the processes of nnexp."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from nnexp.utils.wording import printable_lines


class _Formatter(logging.Formatter):
    """This makes messages harmless, since any may hold a label, a name or a server's answer."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + record.message

    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def show_log() -> logging.Handler:
    """Send nnexp's messages to standard error, and return the handler that does so."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log = logging.getLogger("nnexp")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    return handler


@contextmanager
def log_shown() -> Iterator[None]:
    """Show nnexp's messages during a call from Python, unless its program has set up logging."""
    log = logging.getLogger("nnexp")
    if log.hasHandlers() or log.level != logging.NOTSET:
        yield
        return
    handler = show_log()
    try:
        yield
    finally:
        log.propagate = True
        log.setLevel(logging.NOTSET)
        log.removeHandler(handler)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for as long as the block."""
    old_values = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(old_values)


def collect_garbage_rarely() -> None:
    """Make Python's garbage collector run seldom, and not at all on exit.

    It would otherwise take a third of the time to import MLflow, and most of the time to exit.
    """
    gc.set_threshold(20_000, 5, 2)
    atexit.register(gc.freeze)


def preload(module: str) -> None:
    """Import a heavy module. Its objects never die, so the collector need never look at them."""
    if module in sys.modules:
        return
    # MLflow would import all of Polars for a reader that nnexp never calls, and does without it.
    sys.modules.setdefault("mlflow.data.polars_dataset", None)  # type: ignore[arg-type]
    gc.disable()
    try:
        import_module(module)
        gc.freeze()
    finally:
        gc.enable()
