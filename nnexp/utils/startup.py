"""Settings for the processes that nnexp itself starts."""

import atexit
import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from nnexp.utils.wording import printable_lines


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + record.message

    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def show_log() -> logging.Handler:
    """Messages go to standard error. Any of them may hold a label, a name or a server's answer."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log = logging.getLogger("nnexp")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    return handler


@contextmanager
def log_shown() -> Iterator[None]:
    """For a call from Python, unless its program has set up logging for itself."""
    log = logging.getLogger("nnexp")
    with ExitStack() as undo:
        if not (log.hasHandlers() or log.level):
            undo.callback(log.removeHandler, show_log())
            undo.callback(log.setLevel, logging.NOTSET)
            undo.callback(setattr, log, "propagate", True)
        yield


def collect_garbage_rarely() -> None:
    """Python's collector takes a third of the time to import MLflow, and most of that to exit."""
    gc.set_threshold(20_000, 5, 2)
    atexit.register(gc.freeze)


def preload(module: str) -> None:
    """Import a heavy module. Its objects never die, so the collector need never look at them."""
    if module in sys.modules:
        return
    gc.disable()
    try:
        import_module(module)
        gc.freeze()
    finally:
        gc.enable()
