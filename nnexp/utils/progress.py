"""A progress bar on standard error, shown only on a terminal or in a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, Self

from nnexp.utils.wording import printable

Update = Callable[[int, str], None]
"""Takes how many steps are done, and a note to show beside the bar."""

_shown: ContextVar[Any] = ContextVar("progress", default=None)
_SECONDS_BETWEEN_DRAWINGS = 0.2


def is_visible() -> bool:
    return sys.stderr.isatty() or _is_in_notebook()


@contextmanager
def progress_bar(title: str, total: int | None, *, visible: bool = True) -> Iterator[Update]:
    if not (visible and is_visible()):
        yield lambda done, note: None
        return

    with _NotebookBars() if _is_in_notebook() else _terminal_bars() as bar:
        token = _shown.set(bar)
        try:
            yield _add_line(bar, title, total)[1]
        finally:
            _shown.reset(token)


@contextmanager
def inner_bar(title: str, total: int | None) -> Iterator[Update]:
    """A further line under the bar that this process shows. A sweep's workers show none."""
    if (bar := _shown.get()) is None:
        yield lambda done, note: None
        return
    task, update = _add_line(bar, title, total)
    try:
        yield update
    finally:
        bar.remove_task(task)


def _add_line(bar: Any, title: str, total: int | None) -> tuple[int, Update]:
    task = bar.add_task(printable(title), total=total, note="")
    return task, lambda done, note: bar.update(task, completed=done, note=printable(note))


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def _terminal_bars() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


class _NotebookBars:
    """Lines of text in a cell's output, since rich's own bars need ipywidgets there."""

    def __enter__(self) -> Self:
        self._tasks: list[tuple[str, int | None]] = []
        self._lines: list[str] = []
        self._drawn = 0.0
        self._output = import_module("IPython.display").DisplayHandle()
        self._output.display({"text/plain": ""}, raw=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.clear()
        self._draw()

    def add_task(self, title: str, total: int | None, note: str) -> int:
        self._tasks.append((title, total))
        self._lines.append(title)
        self._drawn = 0.0
        self.update(task := len(self._tasks) - 1, 0, note)
        return task

    def update(self, task: int, completed: int, note: str) -> None:
        title, total = self._tasks[task]
        bar = f"{'█' * (20 * completed // total):░<20} {completed}/{total}" if total else completed
        self._lines[task] = f"{title} {bar}  {note}"
        if time.monotonic() - self._drawn > _SECONDS_BETWEEN_DRAWINGS:
            self._draw()

    def remove_task(self, task: int) -> None:
        del self._tasks[task], self._lines[task]

    def _draw(self) -> None:
        self._output.update({"text/plain": "\n".join(self._lines)}, raw=True)
        self._drawn = time.monotonic()
