"""This module starts a worker process. Both ends import it first, so it imports nothing heavy."""

import multiprocessing.forkserver
import multiprocessing.resource_tracker
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, Literal, Self

import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor
from joblib.externals.loky.backend import resource_tracker

from nnexp.utils.startup import collect_garbage_rarely, environment, preload, show_log

StartMethod = Literal["loky", "forkserver", "fork"]

# Each job then raises the count to its own `threads`, except in macOS's vecLib, which cannot.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class WorkerProcess:
    """A WorkerProcess runs one call at a time, and keeps its imports and features between calls.

    By default it is a new Python, which starts at once. With the `method` "forkserver" it is a copy
    of the running `fork_server`, made at the first call, and with "fork" it is a copy of this
    process, to help it plan. `future` is the result of the latest call.
    """

    def __init__(self, method: StartMethod = "loky") -> None:
        self.method: StartMethod = method
        self._pool = ProcessPoolExecutor(
            1,
            context=multiprocessing.get_context(method),
            initializer=_set_up_local_worker,
            initargs=(os.getpid(), os.environ | _ONE_THREAD, method),
            env=_ONE_THREAD,
        )
        if method == "forkserver":
            _start_fork_server()  # again, if it was killed
            self.future: Future[Any] = Future()
            self.future.set_result(None)
            return
        with _interrupts_blocked():
            # The pool starts its process at the first call. This one does nothing.
            self.call(int)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        try:
            self.future = self._pool.submit(function, *arguments)
        except (BrokenProcessPool, EOFError, ConnectionError) as death:  # its own, or the server's
            self.future = Future()
            self.future.set_exception(BrokenProcessPool(death))

    def kill(self) -> None:
        calls = self._pool._call_queue
        self._pool.shutdown(kill_workers=True)
        # loky does not wait for the daemon thread that feeds this queue, and that frees its
        # semaphores last. If Python exits in the middle of that, loky reports them as leaked.
        if calls and calls._thread:
            calls._thread.join(timeout=1)


@contextmanager
def fork_server() -> Iterator[bool]:
    """Run a process that imports the workers' libraries once for all. Yield whether there is one.

    It is a new Python that never opens a store or a GPU, so it is safe to fork, except on macOS.
    A forked worker imports the main script again, so this does not suit a user's own program.
    """
    server: Any = multiprocessing.forkserver._forkserver
    try:
        if sys.platform == "linux":
            with suppress(OSError):  # TMPDIR may be too long a path for its socket
                _start_fork_server()
        yield server._forkserver_pid is not None
    finally:
        if server._forkserver_pid:
            os.kill(server._forkserver_pid, signal.SIGKILL)  # it would first finish its imports
            with suppress(FileNotFoundError):  # a cleaner of TMPDIR may have taken its socket
                server._stop()


def _start_fork_server() -> None:
    multiprocessing.set_forkserver_preload(["nnexp.sweeping.preloaded"])
    # By itself it would import from the working folder first, and not from this process's path.
    import_path = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    with _interrupts_blocked(), environment(_ONE_THREAD | import_path):
        multiprocessing.forkserver.ensure_running()


def _set_up_local_worker(parent_pid: int, variables: Mapping[str, str], method: str) -> None:
    """Undo what a forked worker has inherited, and prepare it for jobs."""
    for name in "PYTHONSAFEPATH", "PYTHONPATH":
        os.environ.pop(name, None)
    os.environ.update(variables)
    import_module("numpy").random.seed()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    set_up_worker(parent_pid, runs_jobs=method != "fork")


def set_up_worker(parent_pid: int, *, runs_jobs: bool = True) -> None:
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
    if runs_jobs:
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
