"""This module times a fit as if it ran alone in a warm process, whichever job came before it."""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Stopwatch:
    """A Stopwatch has a block's `seconds`, and the cached work that they already include."""

    seconds: float = 0.0
    charged: set[Hashable] = field(default_factory=set)


_running: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


@contextmanager
def timed() -> Iterator[Stopwatch]:
    """Time a block. An enclosing block's stopwatch stands still meanwhile."""
    outer = _running.get()
    watch = Stopwatch()
    start = time.perf_counter()
    token = _running.set(watch)
    try:
        yield watch
    finally:
        _running.reset(token)
        elapsed = time.perf_counter() - start
        watch.seconds += elapsed
        if outer:
            outer.seconds -= elapsed


paused = timed
"""Stop the running stopwatch for what a process does only once, such as importing or compiling."""


def charge(work: Hashable, seconds: float) -> None:
    """Count work that comes from a cache at what it cost, once for each timed block."""
    watch = _running.get()
    if watch and work not in watch.charged:
        watch.charged.add(work)
        watch.seconds += seconds
