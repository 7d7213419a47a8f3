"""Plots of the table's own cells: their intervals, their cost and how they learned."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnexp.report.chapter import MOST_CELLS_COMPARED, Chapter
from nnexp.report.drawing import Panel, Plot
from nnexp.report.ticks import (
    height_of_rows,
    name_rows,
    space_out_numbers,
    tick_names,
    use_log_scale,
)
from nnexp.tables.cell import Cell, Slice
from nnexp.tracking.run import Tag

_MOST_CURVES_READ = 20
_BAR: Any = {"lw": 8, "alpha": 0.25, "solid_capstyle": "butt"}

Curves = Mapping[Cell, Sequence[Sequence[float]]]
"""For each run of each cell, a value per epoch."""


def intervals(chapter: Chapter) -> Iterator[Plot]:
    cells, unit = chapter.plotted, chapter.metric.scale.unit
    names = tick_names([cell.short_name for cell in cells], 20, lines=4)

    def draw(axes: Axes) -> None:
        for row, cell in enumerate(cells):
            colour = chapter.colour(cell)
            draw_interval(axes, row, cell, unit, colour)
            axes.plot(np.multiply(cell.scores, unit), [row] * len(cell.scores), "|", color=colour)
        name_rows(axes, names)
        for name, cell in zip(axes.get_yticklabels(), cells, strict=True):
            name.set_fontweight("bold" if cell.recommended else "normal")
        axes.set_xlabel(chapter.axis_title())
        space_out_numbers(axes)

    caption = "Dots are means and ticks are runs. Bars are 95% intervals over seeds and examples."
    panel = Panel(draw, max(0.7 + height_of_rows(names), 2.7 if len(cells) > 1 else 1.2))
    yield Plot("intervals", "Scores and their uncertainty", caption + _omitted(chapter), [panel])


def draw_interval(axes: Axes, row: int, score: Cell | Slice, unit: int, colour: str) -> None:
    if score.interval:
        ends = np.multiply(score.interval, unit)
        axes.plot(ends, [row, row], color=colour, **_BAR)
    axes.plot((score.mean or 0) * unit, row, "o", color=colour)


def cost(chapter: Chapter) -> Iterator[Plot]:
    seconds = {cell: cell.seconds for cell in chapter.plotted if cell.seconds}
    # An old ensemble's time is that of the mixing alone, which would make it seem the fastest.
    seconds = {c: s for c, s in seconds.items() if not (c.runs[0].is_ensemble and _is_old(c))}
    if len(seconds) < 2:
        return

    def draw(axes: Axes) -> None:
        for cell, time in seconds.items():
            colour, unit = chapter.colour(cell), chapter.metric.scale.unit
            if cell.interval:
                axes.plot([time, time], np.multiply(cell.interval, unit), color=colour, **_BAR)
            axes.plot(time, cell.mean * unit, "o", color=colour, ms=8)
        use_log_scale(axes, "x", seconds.values())
        axes.margins(0.1)
        if axes.get_xscale() == "linear":
            axes.set_xlim(0, 1.1 * max(seconds.values()))
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set(xlabel="seconds to train", ylabel=chapter.axis_title())

    caption = "The median time of one run of the chosen setting"
    if any(map(_is_old, seconds)):
        caption += ". Runs by an older nnexp may count imports, and leave out making features."
    else:
        caption += ", with its features and without imports."
    caption += " An ensemble's includes its members'." * any(c.runs[0].is_ensemble for c in seconds)
    legend = chapter.legend([*seconds])
    yield Plot("time", "Score against training time", caption, [Panel(draw, 2.4)], legend)


def _is_old(cell: Cell) -> bool:
    return any(run.tags.get(Tag.FORMAT) == "1" for run in cell.runs)


def epochs(chapter: Chapter) -> Iterator[Plot]:
    titles = {"dev_score": "dev score", "train_loss": "training loss", "lr": "learning rate"}
    if {run.metric for cell in chapter.plotted for run in cell.runs} == {chapter.metric}:
        titles["dev_score"] = chapter.axis_title("dev")

    def draw(name: str, curves: Curves, axes: Axes) -> None:
        for cell, runs in curves.items():
            unit = cell.runs[0].metric.scale.unit if name == "dev_score" else 1
            _draw_band(axes, runs, unit, chapter.colour(cell))
        if name != "dev_score":
            use_log_scale(axes, "y", (v for runs in curves.values() for run in runs for v in run))
        axes.set(title=titles[name], xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))

    found = {name: curves for name in titles if (curves := _read_curves(chapter, name))}
    if not found:
        return
    panels = [Panel(partial(draw, name, curves)) for name, curves in found.items()]
    legend = chapter.legend([cell for curves in found.values() for cell in curves])
    caption = (
        "The mean over the runs of each chosen setting, in a band from the lowest to the highest. "
        "A line is dotted once some runs have stopped. Models differ in the loss they minimize."
    )
    yield Plot("curves", "Epoch by epoch", caption, panels, legend)


def _read_curves(chapter: Chapter, name: str) -> Curves:
    curves = {}
    for cell in chapter.plotted:
        if runs := [run for run in cell.runs if f"epoch/{name}" in run.metrics]:
            curves[cell] = [chapter.store.curve(run, name) for run in runs[:_MOST_CURVES_READ]]
    return curves


def _draw_band(axes: Axes, runs: Sequence[Sequence[float]], unit: int, colour: str) -> None:
    values = np.ma.masked_invalid(list(zip_longest(*runs, fillvalue=np.nan))) * unit
    numbers, mean, whole = np.arange(1, len(values) + 1), values.mean(1), min(map(len, runs))
    axes.fill_between(numbers, values.min(1), values.max(1), color=colour, alpha=0.18, linewidth=0)
    axes.plot(numbers[:whole], mean[:whole], color=colour, marker="o" if whole == 1 else "")
    axes.plot(numbers[whole - 1 :], mean[whole - 1 :], ":", color=colour)


def _omitted(chapter: Chapter) -> str:
    if len(chapter.compared) == len(chapter.cells):
        return ""
    if len(chapter.compared) < MOST_CELLS_COMPARED:
        return " The majority baseline is left out."
    return f" Plots show the {MOST_CELLS_COMPARED} leading rows of {len(chapter.cells):,}."
