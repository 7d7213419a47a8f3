"""Settings for the processes that nnexp itself starts."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Python's collector takes a third of the time to import MLflow, and most of that to exit."""
    gc.set_threshold(20_000, 5, 2)
    atexit.register(gc.freeze)
