"""What stands along a plot's axes: names that fit and still differ, and scales."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq
from statistics import median_low
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from rich.cells import cell_len

from nnexp.utils.wording import printable

_WORD_END = re.compile(r"(\s+|(?<=[_/:|>]))")


def tick_names(names: Sequence[str], width: int, lines: int = 3) -> list[str]:
    """Wrapped to `width` characters. One too long for `lines` keeps the part that sets it apart."""
    names = list(map(printable, names))
    if max(map(cell_len, names), default=0) > width:
        names = _without_shared_start(names, width)
    short = [_shortened(name, names, _narrowed(width, name) * lines) for name in names]
    if len(set(short)) < len(set(names)):
        short = [f"{name} ({place})" for place, name in enumerate(short, 1)]
    return [_wrapped(name, _narrowed(width, name)) for name in short]


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """From the top down."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.yaxis.grid(False)
    axes.tick_params("y", length=0)


def height_of_rows(names: Sequence[str]) -> float:
    """In inches."""
    return len(names) * (0.1 + 0.16 * max(name.count("\n") + 1 for name in names))


def width_of(names: Iterable[str]) -> float:
    """In inches."""
    return 0.08 * max(map(cell_len, "\n".join(names).splitlines()), default=0)


def name_columns(axes: Axes, names: Sequence[str], *, slant: bool) -> None:
    slanted: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slant else {}
    axes.set_xticks(range(len(names)), names, **slanted)


def space_out_numbers(axes: Axes) -> None:
    """Take fewer ticks along the x axis where their numbers are long, such as 250000."""
    numbers = axes.xaxis.get_major_formatter().format_ticks(list(axes.get_xticks()))
    longest = max(map(len, numbers))
    if longest > 4:
        axes.locator_params(axis="x", nbins=max(30 // (longest + 2), 2))


def use_log_scale(axes: Axes, which: str, values: Iterable[float]) -> None:
    """Where the values span more than a factor of 20 and crowd at the low end."""
    values = list(values)
    if min(values) > 0 and max(values) > max(20 * min(values), 3 * median_low(values)):
        axes.set(**{f"{which}scale": "log"})
        axis = axes.xaxis if which == "x" else axes.yaxis
        steps = (1, 3) if max(values) < 200 * min(values) else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=6))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def _narrowed(width: int, name: str) -> int:
    """A Chinese character takes the room of two Latin ones."""
    return min(width, width * len(name) // max(cell_len(name), 1)) or width


def _without_shared_start(names: list[str], width: int) -> list[str]:
    """Where all begin with the same words, and those would fill a line."""
    words = [_WORD_END.split(name) for name in names]
    shared = min(_agreement(words[0][:-1], other[:-1]) for other in words)
    start = len("".join(words[0][:shared]))
    return [f"…{name[start:]}" for name in names] if len(names) > 1 and start > width else names


def _shortened(name: str, names: Sequence[str], most: int) -> str:
    if len(name) <= most:
        return name
    shared = max((_agreement(name, other) for other in names if other != name), default=0)
    if shared < most * 2 // 3:
        return name[: most - 1] + "…"
    head, rest = most // 3, most - most // 3 - 2
    start = min(shared - rest // 3, len(name) - rest)
    return f"{name[:head]}…{name[start : start + rest]}" + "…" * (start + rest < len(name))


def _agreement(one: Sequence[str], other: Sequence[str]) -> int:
    """For how many items they start alike."""
    return sum(takewhile(bool, map(eq, one, other)))


def _wrapped(name: str, width: int) -> str:
    wrapper = textwrap.TextWrapper(width, break_on_hyphens=False)
    wrapper.wordsep_simple_re = _WORD_END
    return wrapper.fill(name)
