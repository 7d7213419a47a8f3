"""This module starts a worker process. Both ends import it first, so it imports nothing heavy."""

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

# Each job then raises the count to its own `threads`, except in macOS's vecLib, which cannot.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class WorkerProcess:
    """A WorkerProcess runs one call at a time, and keeps its imports and features between calls.

    `future` is the result of the latest call.
    """

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(
            1, initializer=set_up_worker, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        with _interrupts_blocked():
            # The pool starts its process at the first call. This one does nothing.
            self.call(int)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        self.future: Future[Any] = self._pool.submit(function, *arguments)

    def kill(self) -> None:
        calls = self._pool._call_queue
        self._pool.shutdown(kill_workers=True)
        # loky does not wait for the daemon thread that feeds this queue, and that frees its
        # semaphores last. If Python exits in the middle of that, loky reports them as leaked.
        if calls and calls._thread:
            calls._thread.join(timeout=1)


def set_up_worker(parent_pid: int) -> None:
    """Prepare a new worker for jobs. It leaves Ctrl-C to its parent, and ends when that does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_rarely()
    show_log()
    # loky would take torch and the feature cache for a leak, and restart the worker without them.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    # tqdm's own lock is a semaphore, which Python reports as leaked once the worker is killed.
    with suppress(ImportError):
        import_module("tqdm").tqdm.set_lock(threading.RLock())
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    preload("nnexp.sweeping.execution")


def _exit_with_parent(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Block Ctrl-C. A process started meanwhile inherits that, and so is safe while it imports."""
    if sys.platform == "win32":
        yield
        return
    # loky needs both, and starting either one later would lift the block.
    resource_tracker.ensure_running()
    multiprocessing.resource_tracker.ensure_running()
    old_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, old_mask)
