"""Settings for the processes that nnexp itself starts."""

import atexit
import gc
import sys
from importlib import import_module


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
