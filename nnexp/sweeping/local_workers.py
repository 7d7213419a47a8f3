"""joblib's worker processes. They import this first, so it imports nothing heavy."""

import os
import signal
import sys
import threading
import time

from nnexp.startup import collect_garbage_rarely, preload
from nnexp.tracking.liveness import Owner


def joblib_overrides(workers: int) -> list[str]:
    """joblib would run a lone worker inside this process, so two then take turns."""
    ahead = 2 * workers if workers > 1 else 1
    options = {"n_jobs": max(workers, 2), "pre_dispatch": ahead, "batch_size": 1}
    return ["hydra/launcher=joblib", *(f"hydra.launcher.{k}={v}" for k, v in options.items())]


def start_worker(launcher: Owner) -> None:
    """Leave Ctrl-C to the launcher, and end when it does, however it ends."""
    from joblib.externals.loky import process_executor

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_rarely()
    # loky would take torch and the feature cache for a leak, and restart the worker without them.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize

    def watch() -> None:
        while launcher.is_running_here():
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    preload("nnexp.sweeping.worker")
