"""A plot is some panels. On the page each is its own SVG, and in a file they stand together."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text

from nnexp.report.ticks import tick_names, width_of

# In inches. Shrunk to fit a phone, a panel this wide still has text of 10 px.
PANEL_WIDTH = 4.2
_MOST_PANELS_ACROSS = 3

INK, MUTED = "#1c2430", "#667085"
# Paul Tol's colour-blind-safe hues.
COLOURS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499"),
    *("#33bbee", "#999933", "#332288", "#ee3377", "#117733"),
)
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
    # Text stays text, for the browser to shape in whatever script it is.
    "svg.fonttype": "none",
    "svg.hashsalt": "nnexp",
}


@dataclass(frozen=True)
class Panel:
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
    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[str, str] = field(default_factory=dict)  # names and their colours

    def figure(self) -> Figure:
        down = math.ceil(len(self.panels) / _MOST_PANELS_ACROSS)
        across = math.ceil(len(self.panels) / down)
        names = tick_names(list(self.legend), 28)
        width = across * max(panel.width for panel in self.panels)
        height = down * max(panel.height for panel in self.panels)
        if names:
            width += 0.6 + width_of(names)
            height = max(height, 0.3 + 0.23 * len("\n".join(names).splitlines()))
        figure = Figure((width, height), layout="constrained")
        for place, panel in enumerate(self.panels, 1):
            panel.draw(figure.add_subplot(down, across, place))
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
    fallbacks = _fonts_for("".join(text.get_text() for text in texts))
    for text in texts if fallbacks else ():
        text.set_fontfamily([_FONT, *fallbacks, "sans-serif"])
    # Conferences ask for TrueType (42), in which most CJK fonts cannot be embedded.
    with matplotlib.rc_context({"pdf.fonttype": 3 if fallbacks else 42}):
        figure.savefig(target, **options)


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
