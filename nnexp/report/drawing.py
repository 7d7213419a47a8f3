"""This module has what all plots share: panels, style, fonts and tick labels."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from rich.cells import cell_len

from nnexp.utils.wording import printable

# In inches. Shrunk to fit a phone, a panel this wide still has text of 10 px.
PANEL_WIDTH = 4.2
_MOST_PANELS_ACROSS = 3
_WORD_END = re.compile(r"(\s+|(?<=[_/:|>]))")

INK, MUTED = "#1c2430", "#667085"  # the colours of main and of secondary text
# Paul Tol's colour-blind-safe hues.
COLOURS = (
    "#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499",
    "#33bbee", "#999933", "#332288", "#ee3377", "#117733",
)  # fmt: skip
_FONT = "DejaVu Sans"
_STYLE: Any = {
    "font.family": [_FONT, "sans-serif"],
    "font.size": 9.5,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#c5cad3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-8, 10),  # a factor such as 1e6 in a corner is easily missed
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceef2",
    "xtick.color": "#c5cad3",
    "ytick.color": "#c5cad3",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    # Write text as text, not as outlines, so that the browser can render any language.
    "svg.fonttype": "none",
    "svg.hashsalt": "nnexp",
}


@dataclass(frozen=True)
class Panel:
    """A Panel is one pair of axes. Its size is in inches."""

    draw: Callable[[Axes], None]
    height: float = 2.8
    width: float = PANEL_WIDTH

    def svg(self) -> str:
        figure = Figure((self.width, self.height), layout="constrained")
        self.draw(figure.add_subplot())
        page = io.StringIO()
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        _save(figure, page, format="svg", metadata=no_metadata, transparent=True)
        svg = page.getvalue()
        return svg[svg.index("<svg") :]


@dataclass(frozen=True)
class Plot:
    """A Plot groups panels: an SVG each in the HTML report, or one figure in a saved file."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[str, str] = field(default_factory=dict)  # names and their colours
    finding: str = ""  # what it shows, in a sentence

    def figure(self) -> Figure:
        rows = math.ceil(len(self.panels) / _MOST_PANELS_ACROSS)
        columns = math.ceil(len(self.panels) / rows)
        names = tick_names(list(self.legend), width=28)
        width = columns * max(panel.width for panel in self.panels)
        height = rows * max(panel.height for panel in self.panels)
        if names:  # Make room for the legend, in inches.
            width += 0.6 + width_of(names)
            height = max(height, 0.3 + 0.23 * len("\n".join(names).splitlines()))
        figure = Figure((width, height), layout="constrained")
        for place, panel in enumerate(self.panels, 1):
            panel.draw(figure.add_subplot(rows, columns, place))
        if names:
            dots = [Line2D([], [], color=c, marker="o", ls="") for c in self.legend.values()]
            figure.legend(dots, names, loc="outside right upper", handletextpad=0)
        return figure

    def save(self, path: Path) -> None:
        _save(self.figure(), path)


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The reader's browser may well have the font that this machine lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _save(figure: Figure, target: Any, **options: Any) -> None:
    texts = figure.findobj(Text)
    fallbacks = _fallback_fonts("".join(text.get_text() for text in texts))
    if fallbacks:
        for text in texts:
            text.set_fontfamily([_FONT, *fallbacks, "sans-serif"])
    # Publishers want PDF fonts of type 42 (TrueType), but most CJK fonts embed only as type 3.
    with matplotlib.rc_context({"pdf.fonttype": 3 if fallbacks else 42}):
        figure.savefig(target, **options)


def _fallback_fonts(text: str) -> list[str]:
    """Return the names of installed fonts that have the characters that `_FONT` lacks."""

    def not_in(font_file: str, characters: set[str]) -> set[str]:
        face = get_font(font_file)
        return {char for char in characters if not face.get_char_index(ord(char))}

    missing = not_in(findfont(_FONT), set(text) - {"\n"})
    upright = [f for f in fontManager.ttflist if f.style == "normal" and f.weight == 400]
    names = []
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name)):
        if not missing:
            break
        if "Last Resort" in font.name:  # which has only placeholder glyphs
            continue
        still_missing = not_in(font.fname, missing)
        if still_missing != missing:
            names.append(font.name)
            missing = still_missing
    return names


# Axes


def set_row_names(axes: Axes, names: Sequence[str]) -> None:
    """Put the names along the y axis, from the top down."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.yaxis.grid(False)
    axes.tick_params("y", length=0)


def thin_out_x_ticks(axes: Axes) -> None:
    """Take fewer ticks along the x axis where their numbers are long, such as 250000."""
    numbers = axes.xaxis.get_major_formatter().format_ticks(list(axes.get_xticks()))
    longest = max(map(len, numbers))
    if longest > 4:
        axes.locator_params(axis="x", nbins=max(30 // (longest + 2), 2))


def log_scale_if_skewed(axes: Axes, x_or_y: str, values: Sequence[float]) -> None:
    """Use a log scale if the values span more than a factor of 20 and crowd at the low end.

    The axis then says so after its label, which must have been set by now.
    """
    if min(values) > 0 and max(values) > max(20 * min(values), 3 * median_low(values)):
        axes.set(**{f"{x_or_y}scale": "log"})
        axis = axes.xaxis if x_or_y == "x" else axes.yaxis
        axis.set_label_text(f"{axis.get_label_text()} (log scale)".strip())
        steps = (1, 3) if max(values) < 200 * min(values) else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=6))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


# Measuring and shortening tick labels


def height_of_rows(names: Sequence[str]) -> float:
    """Return the inches that these names need, one above another."""
    return len(names) * (0.1 + 0.16 * max(name.count("\n") + 1 for name in names))


def width_of(names: Iterable[str]) -> float:
    """Return the inches that the widest line of these names needs."""
    return 0.08 * max(map(cell_len, "\n".join(names).splitlines()), default=0)


def tick_names(names: Sequence[str], width: int, lines: int = 3) -> list[str]:
    """Wrap names at `width`, and shorten them to `lines` lines but keep them distinct."""
    names = list(map(printable, names))
    if max(map(cell_len, names), default=0) > width:
        names = _without_shared_start(names, width)
    short = [_shortened(name, names, _characters_in(width, name) * lines) for name in names]
    if len(set(short)) < len(set(names)):
        short = [f"{name} ({place})" for place, name in enumerate(short, 1)]
    return [_wrapped(name, _characters_in(width, name)) for name in short]


def _characters_in(width: int, name: str) -> int:
    """Return how many of the name's characters fit in `width`. A CJK character counts twice."""
    return min(width, width * len(name) // max(cell_len(name), 1)) or width


def _without_shared_start(names: list[str], width: int) -> list[str]:
    """Drop the words that all the names begin with, if those would fill a line."""
    first, *others = (_WORD_END.split(name)[:-1] for name in names)
    shared_words = min((_shared_length(first, other) for other in others), default=0)
    start = len("".join(first[:shared_words]))
    return [f"…{name[start:]}" for name in names] if start > width else names


def _shortened(name: str, names: Sequence[str], limit: int) -> str:
    """Cut a name to `limit` characters, keeping where it differs from the most similar name."""
    if len(name) <= limit:
        return name
    shared = max((_shared_length(name, other) for other in names if other != name), default=0)
    if shared < limit * 2 // 3:
        return name[: limit - 1] + "…"
    head = limit // 3
    excerpt = limit - head - 2
    start = min(shared - excerpt // 3, len(name) - excerpt)
    ending = "…" if start + excerpt < len(name) else ""
    return f"{name[:head]}…{name[start : start + excerpt]}{ending}"


def _shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the items that two sequences both start with."""
    for position, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return position
    return min(len(first), len(second))


def _wrapped(name: str, width: int) -> str:
    wrapper = textwrap.TextWrapper(width, break_on_hyphens=False)
    wrapper.wordsep_simple_re = _WORD_END
    return wrapper.fill(name)
