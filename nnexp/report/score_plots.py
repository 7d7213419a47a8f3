"""Plots of the table's own cells: their intervals, their cost and how they learned."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from nnexp.report.drawing import Plot, panels, use_log_scale, wrapped
from nnexp.report.study import Study
from nnexp.tables.cell import Cell

_MOST_CURVES_READ = 20


def intervals(study: Study) -> Iterator[Plot]:
    cells, scale = study.contenders, study.metric.scale.unit
    figure, (axes,) = panels(1, 5.4, _height(cells))
    for row, cell in enumerate(cells):
        colour = study.colour(cell)
        if cell.interval:
            ends = np.multiply(cell.interval, scale)
            axes.plot(
                ends, [row, row], color=colour, linewidth=7, alpha=0.25, solid_capstyle="butt"
            )
        axes.plot(np.multiply(cell.scores, scale), [row] * len(cell.scores), "|", color=colour)
        axes.plot(cell.mean * scale, row, "o", color=colour)
    axes.set_yticks(range(len(cells)), [wrapped(cell.name) for cell in cells])
    axes.set(ylim=(len(cells) - 0.5, -0.5), xlabel=study.axis_title(study.split))
    axes.yaxis.grid(False)
    caption = "Dots are means and ticks are runs. Bars are 95% intervals over seeds and examples."
    yield Plot("intervals", "Scores and their uncertainty", caption + _omitted(study), figure)


def cost(study: Study) -> Iterator[Plot]:
    seconds = {cell: cell.seconds for cell in study.contenders if cell.seconds}
    if len(seconds) < 2:
        return
    figure, (axes,) = panels(1, 5.4, _height(list(seconds)))
    for cell, time in seconds.items():
        axes.plot(time, cell.mean * study.metric.scale.unit, "o", color=study.colour(cell), ms=7)
    use_log_scale(axes, "x", seconds.values())
    axes.margins(0.1, 0.15)
    axes.set(xlabel="seconds to train", ylabel=study.axis_title(study.split))
    figure.legend(axes.lines, [wrapped(cell.name) for cell in seconds], loc="outside right upper")
    caption = "The median time of one run of the chosen setting, without the search for it."
    yield Plot("time", "Score against training time", caption, figure)


def learning_curves(study: Study) -> Iterator[Plot]:
    titles = {"dev_score": "dev score", "train_loss": "training loss", "lr": "learning rate"}
    if len(selected_by := {run.metric for cell in study.shown for run in cell.runs}) == 1:
        titles["dev_score"] = (
            study.axis_title("dev") if study.metric in selected_by else "dev score"
        )
    curves = {
        name: {cell: found for cell in study.shown if (found := _read_curves(study, cell, name))}
        for name in titles
    }
    if not (curves := {name: by_cell for name, by_cell in curves.items() if by_cell}):
        return
    cells = [cell for cell in study.shown if any(cell in by_cell for by_cell in curves.values())]
    figure, all_axes = panels(len(curves), 11 / max(len(curves), 2), max(_height(cells), 2.8))
    for axes, (name, by_cell) in zip(all_axes, curves.items(), strict=True):
        for cell, runs in by_cell.items():
            scale = study.metric.scale.unit if name == "dev_score" else 1
            _draw_band(axes, runs, scale, study.colour(cell))
        if name != "dev_score":
            use_log_scale(axes, "y", (v for runs in by_cell.values() for run in runs for v in run))
        axes.set(title=titles[name], xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    handles = [Line2D([], [], color=study.colour(cell)) for cell in cells]
    names = [wrapped(cell.name) for cell in cells]
    figure.legend(handles, names, loc="outside right upper")
    caption = (
        "The mean over the runs of each chosen setting, in a band from the lowest to the highest. "
        "A line is dotted once some runs have stopped. Models differ in the loss they minimize."
    )
    yield Plot("curves", "Learning curves", caption, figure)


def _read_curves(study: Study, cell: Cell, name: str) -> list[list[float]]:
    runs = [run for run in cell.runs if f"epoch/{name}" in run.metrics]
    return [study.store.curve(run, name) for run in runs[:_MOST_CURVES_READ]]


def _draw_band(axes: Axes, runs: Sequence[Sequence[float]], scale: int, colour: str) -> None:
    values = np.ma.masked_invalid(list(zip_longest(*runs, fillvalue=np.nan))) * scale
    epochs, mean, whole = np.arange(1, len(values) + 1), values.mean(1), min(map(len, runs))
    axes.fill_between(epochs, values.min(1), values.max(1), color=colour, alpha=0.18, linewidth=0)
    axes.plot(epochs[:whole], mean[:whole], color=colour, marker="o" if whole == 1 else "")
    axes.plot(epochs[whole - 1 :], mean[whole - 1 :], ":", color=colour)


def _omitted(study: Study) -> str:
    if len(study.shown) < len(study.cells):
        which = "best on dev" if study.cells[0].dev is not None else "first"
        return f" Plots show the {len(study.shown)} {which} of {len(study.cells):,} rows."
    return " The majority class is left out." * (study.contenders != study.shown)


def _height(cells: Sequence[Cell]) -> float:
    lines = max(wrapped(cell.name).count("\n") for cell in cells) + 1
    return max(1.0 + (0.12 + 0.15 * lines) * len(cells), 2.2 if len(cells) > 1 else 0)
