"""Progress bars go to standard error, and are shown only on a terminal or in a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, Self

from nnexp.utils.wording import printable

ShowProgress = Callable[[int, str], None]
"""A ShowProgress function takes the number of steps done, and a note to show beside the bar."""

_current_bars: ContextVar[Any] = ContextVar("progress", default=None)
_SECONDS_BETWEEN_DRAWINGS = 0.2


def is_visible() -> bool:
    return sys.stderr.isatty() or _is_in_notebook()


@contextmanager
def progress_bar(title: str, total: int | None, *, visible: bool = True) -> Iterator[ShowProgress]:
    """Show a bar of `total` steps during the block, and yield the function that moves it."""
    if not (visible and is_visible()):
        yield _show_nothing
        return

    bars = _NotebookBars() if _is_in_notebook() else _terminal_bars()
    with bars:
        token = _current_bars.set(bars)
        try:
            _, show = _add_bar(bars, title, total)
            yield show
        finally:
            _current_bars.reset(token)


@contextmanager
def inner_bar(title: str, total: int | None) -> Iterator[ShowProgress]:
    """Add a bar under the open `progress_bar`. With none, as in a sweep's worker, show nothing."""
    bars = _current_bars.get()
    if bars is None:
        yield _show_nothing
        return
    task, show = _add_bar(bars, title, total)
    try:
        yield show
    finally:
        bars.remove_task(task)


def _show_nothing(done: int, note: str) -> None:
    pass


def _add_bar(bars: Any, title: str, total: int | None) -> tuple[int, ShowProgress]:
    task = bars.add_task(printable(title), total=total, note="")
    return task, lambda done, note: bars.update(task, completed=done, note=printable(note))


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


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
    """These plain-text bars replace rich's `Progress`, which needs ipywidgets in a notebook."""

    def __enter__(self) -> Self:
        self._tasks: list[tuple[str, int | None]] = []
        self._lines: list[str] = []
        self._last_drawn = 0.0
        self._output = import_module("IPython.display").DisplayHandle()
        self._output.display({"text/plain": ""}, raw=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.clear()
        self._draw()

    def add_task(self, title: str, total: int | None, note: str) -> int:
        self._tasks.append((title, total))
        self._lines.append(title)
        task = len(self._tasks) - 1
        self._last_drawn = 0.0  # so that the new bar is drawn at once
        self.update(task, 0, note)
        return task

    def update(self, task: int, completed: int, note: str) -> None:
        title, total = self._tasks[task]
        bar = str(completed)
        if total:
            filled = "█" * (20 * completed // total)
            bar = f"{filled.ljust(20, '░')} {completed}/{total}"
        self._lines[task] = f"{title} {bar}  {note}"
        if time.monotonic() - self._last_drawn > _SECONDS_BETWEEN_DRAWINGS:
            self._draw()

    def remove_task(self, task: int) -> None:
        del self._tasks[task], self._lines[task]

    def _draw(self) -> None:
        self._output.update({"text/plain": "\n".join(self._lines)}, raw=True)
        self._last_drawn = time.monotonic()
