"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from nnexp.wording import printable

Update = Callable[[int, str], None]
"""Takes how many steps are done, and a note to show beside the bar."""

_shown: ContextVar[Any] = ContextVar("progress", default=None)


def is_visible() -> bool:
    return sys.stderr.isatty()


@contextmanager
def progress_bar(title: str, total: int | None, *, visible: bool = True) -> Iterator[Update]:
    if not (visible and is_visible()):
        yield lambda done, note: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        token = _shown.set(bar)
        try:
            with inner_bar(title, total) as update:
                yield update
        finally:
            _shown.reset(token)


@contextmanager
def inner_bar(title: str, total: int | None) -> Iterator[Update]:
    """A further line under the bar that this process shows. A sweep's workers show none."""
    if (bar := _shown.get()) is None:
        yield lambda done, note: None
        return
    task = bar.add_task(printable(title), total=total, note="")
    try:
        yield lambda done, note: bar.update(task, completed=done, note=printable(note))
    finally:
        bar.remove_task(task)
