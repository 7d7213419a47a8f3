"""What all plots share: a style, fonts for any script, and ways to be saved."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from nnexp.wording import printable

INK, MUTED = "#1c2430", "#667085"
# Paul Tol's colour-blind-safe hues.
COLOURS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499"),
    *("#33bbee", "#999933", "#332288", "#ee3377", "#117733"),
)
_FONT = "DejaVu Sans"
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#c5cad3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceef2",
    "xtick.color": "#c5cad3",
    "ytick.color": "#c5cad3",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    # Text stays text, for the browser to shape in whatever script it is.
    "svg.fonttype": "none",
    "svg.hashsalt": "nnexp",
}


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    figure: Figure

    def svg(self) -> str:
        page = io.StringIO()
        self._save(
            page, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
        svg = page.getvalue()
        return svg[svg.index("<svg") :]

    def save(self, path: Path) -> None:
        self._save(path)

    def _save(self, target: Any, **options: Any) -> None:
        texts = self.figure.findobj(Text)
        fallbacks = _fonts_for("".join(text.get_text() for text in texts))
        for text in texts:
            text.set_fontfamily([_FONT, *fallbacks, "sans-serif"])
        # Conferences ask for TrueType (42), in which most CJK fonts cannot be embedded.
        with matplotlib.rc_context({"pdf.fonttype": 3 if fallbacks else 42}):
            self.figure.savefig(target, **options)


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The reader's browser may well have the font that this machine lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(count: int, width: float, height: float, across: int = 4) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each of the given size in inches."""
    down = math.ceil(count / across)
    across = math.ceil(count / down)
    figure = Figure((width * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, i + 1) for i in range(count)]


def label(text: str, most: int = 32) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def wrapped(name: str) -> str:
    """A row's name in full, since any of its keys may be the one that differs."""
    return textwrap.fill(printable(name), 30, max_lines=4, placeholder="…")


def name_columns(axes: Axes, names: Sequence[str], *, slant: bool) -> None:
    slanted: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slant else {}
    axes.set_xticks(range(len(names)), names, **slanted)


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


def _fonts_for(text: str) -> list[str]:
    """Installed fonts that hold the characters which the usual font lacks."""

    def lacking(characters: set[str], font: str) -> set[str]:
        face = get_font(font)
        return {char for char in characters if not face.get_char_index(ord(char))}

    missing = lacking(set(text) - {"\n"}, findfont(_FONT))
    upright = [f for f in fontManager.ttflist if f.style == "normal" and f.weight == 400]
    names = []
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name)):
        if not missing:
            break
        if "Last Resort" not in font.name and (left := lacking(missing, font.fname)) != missing:
            names.append(font.name)
            missing = left
    return names
