"""A worker process on this machine. Both ends import this first, so it imports nothing heavy."""

import multiprocessing.resource_tracker
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, Self

import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor
from joblib.externals.loky.backend import resource_tracker

from nnexp.utils.startup import collect_garbage_rarely, preload, show_log

# Each job then raises the count to its own `threads`.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Process:
    """It keeps its imports and fitted features from one job to the next. `future` is its last."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(
            1, initializer=start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        with _interrupts_held():
            self.call(int)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        self.future: Future[Any] = self._pool.submit(function, *arguments)

    def kill(self) -> None:
        self._pool.shutdown(kill_workers=True)


def start_worker(launcher: int) -> None:
    """Leave Ctrl-C to the launcher, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_rarely()
    show_log()
    # loky would take torch and the feature cache for a leak, and restart the worker without them.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    # tqdm's own lock is a semaphore, which Python reports as leaked once the worker is killed.
    with suppress(ImportError):
        import_module("tqdm").tqdm.set_lock(threading.RLock())

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(launcher)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    preload("nnexp.sweeping.worker")


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process started in this block inherits the hold, so Ctrl-C cannot catch it importing."""
    if sys.platform == "win32":
        yield
        return
    # loky needs both, and starting either one later would lift the hold.
    resource_tracker.ensure_running()
    multiprocessing.resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
