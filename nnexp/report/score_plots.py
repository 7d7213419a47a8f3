"""These plots show the table's scores: with intervals, and by time, size, slice and epoch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnexp.errors import NnexpError
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import (
    MUTED,
    Panel,
    Plot,
    height_of_rows,
    log_scale_if_skewed,
    set_row_names,
    thin_out_x_ticks,
    tick_names,
)
from nnexp.tables.cell import Cell, Slice
from nnexp.tables.comparison import slices_of
from nnexp.tracking.run import Tag
from nnexp.utils.grouping import group_by

_MOST_SIZE_TICKS = 7
_MOST_MODELS_SLICED_UNASKED = 3
_MOST_SLICES_DRAWN = 15
_MOST_CURVES_READ = 20
_DOT_SHARE_OF_AXES = 0.025, 0.05  # across and up
_BAR: Any = {"lw": 8, "alpha": 0.25, "solid_capstyle": "butt"}

SlicesByCell = Mapping[Cell, Sequence[Slice]]
Curves = Mapping[Cell, Sequence[Sequence[float]]]  # for each run, a value per epoch


def plot_intervals(chapter: Chapter) -> list[Plot]:
    cells, unit = chapter.plotted, chapter.metric.scale.unit
    names = tick_names([cell.short_name for cell in cells], 20, lines=4)

    def draw(axes: Axes) -> None:
        for row, cell in enumerate(cells):
            colour = chapter.colour(cell)
            if cell.interval:
                axes.plot(np.multiply(cell.interval, unit), [row, row], color=colour, **_BAR)
            axes.plot(cell.mean * unit, row, "o", color=colour)
            axes.plot(np.multiply(cell.scores, unit), [row] * len(cell.scores), "|", color=colour)
        set_row_names(axes, names)
        for name, cell in zip(axes.get_yticklabels(), cells, strict=True):
            name.set_fontweight("bold" if cell.recommended else "normal")
        axes.set_xlabel(chapter.axis_title())
        thin_out_x_ticks(axes)

    caption = "Dots are means and ticks are runs. Bars are 95% intervals over seeds and examples."
    if len(chapter.cells) > len(cells):
        caption += chapter.models_shown(len(cells)) or " The majority baseline is left out."
    panel = Panel(draw, max(0.7 + height_of_rows(names), 2.7 if len(cells) > 1 else 1.2))
    return [Plot("intervals", "Scores and their uncertainty", caption, [panel])]


# By training time


def plot_training_time(chapter: Chapter) -> list[Plot]:
    seconds = {}
    for cell in chapter.plotted:
        # An old ensemble's time is that of the mixing alone, which would make it seem the fastest.
        if cell.seconds and not (cell.runs[0].is_ensemble and _is_old(cell)):
            seconds[cell] = cell.seconds
    if len(seconds) < 2:
        return []

    def draw(axes: Axes) -> None:
        unit = chapter.metric.scale.unit
        for cell, time in seconds.items():
            colour = chapter.colour(cell)
            if cell.interval:
                axes.plot([time, time], np.multiply(cell.interval, unit), color=colour, **_BAR)
            axes.plot(time, cell.mean * unit, "o", color=colour, ms=8, mec="white")
        axes.set(xlabel="seconds to train", ylabel=chapter.axis_title())
        log_scale_if_skewed(axes, "x", list(seconds.values()))
        axes.margins(0.1)
        if axes.get_xscale() == "linear":
            axes.set_xlim(0, 1.1 * max(seconds.values()))
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        _enlarge_covered_dots(axes)

    caption = "The median time of one run of the chosen setting"
    if any(map(_is_old, seconds)):
        caption += ". Runs by an older nnexp may count imports, and leave out making features."
    else:
        caption += ", with its features and without imports."
    if any(cell.runs[0].is_ensemble for cell in seconds):
        caption += " An ensemble's time includes that of its members."
    legend = chapter.legend(seconds)
    return [Plot("time", "Score against training time", caption, [Panel(draw, 2.4)], legend)]


def _enlarge_covered_dots(axes: Axes) -> None:
    """Make a dot that later ones would hide large enough to show as a ring around them."""
    axes.autoscale_view()
    to_share_of_axes = axes.transScale + axes.transLimits
    dots = [line for line in axes.lines if line.get_marker() == "o"]
    places = to_share_of_axes.transform(np.vstack([dot.get_xydata() for dot in dots]))
    for i in reversed(range(len(dots))):
        for later, place in zip(dots[i + 1 :], places[i + 1 :], strict=True):
            if (abs(place - places[i]) < _DOT_SHARE_OF_AXES).all():
                dots[i].set_markersize(max(dots[i].get_markersize(), later.get_markersize() + 6))


def _is_old(cell: Cell) -> bool:
    return any(run.tags.get(Tag.FORMAT) == "1" for run in cell.runs)


# By training size


def plot_learning_curve(chapter: Chapter) -> list[Plot]:
    if len(chapter.every_size) == len(chapter.cells) or not chapter.diagnostics:
        return []
    size_of, unit = chapter.training_examples, chapter.metric.scale.unit
    sizes = sorted(set(map(size_of, chapter.every_size)))
    if len(sizes) < 2:
        return []
    curves = group_by(sorted(chapter.every_size, key=size_of), lambda cell: cell.short_name)
    legend = chapter.legend(chapter.plotted)

    def draw(axes: Axes) -> None:
        for name, colour in legend.items():
            cells = curves[name]
            xs = list(map(size_of, cells))
            intervals = [cell.interval or (cell.mean, cell.mean) for cell in cells]
            lows, highs = unit * np.transpose(intervals)
            axes.fill_between(xs, lows, highs, color=colour, alpha=0.14, linewidth=0)
            axes.plot(xs, [unit * cell.mean for cell in cells], "o-", color=colour, ms=4)
        axes.set(xscale="log", xlabel="training examples (log scale)", ylabel=chapter.axis_title())
        ticks = _size_ticks(sizes)
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.minorticks_off()

    caption = (
        "Lines are means, and bands are 95% intervals over seeds and examples. "
        "Where a line still improves at its end, more labels should help. "
        f"The rest of the page is about the models that learnt from {sizes[-1]:,} examples."
    )
    return [Plot("train-size", "Score against training size", caption, [Panel(draw, 3)], legend)]


def _size_ticks(sizes: list[int]) -> list[int]:
    """Return the largest size, and as many others as have room for their digits on a log scale."""
    least_ratio = (sizes[-1] / sizes[0]) ** (1 / _MOST_SIZE_TICKS)
    ticks = [sizes[-1]]
    for size in reversed(sizes):
        if ticks[-1] / size >= least_ratio:
            ticks.append(size)
    return ticks


# By slice


def slice_scores(chapter: Chapter) -> SlicesByCell:
    """Return the table's slices, or else the first few models', the leader's weakest first."""
    by_cell = {cell: cell.slices for cell in chapter.compared}
    for cell in chapter.compared[:_MOST_MODELS_SLICED_UNASKED]:
        with suppress(NnexpError):  # the table's notes say what is missing
            by_cell[cell] = cell.slices or slices_of(chapter.store, cell)

    def names(cell: Cell) -> list[str]:
        return [part.name for part in by_cell[cell]]

    def strength(place: int) -> float:
        mean = by_cell[chapter.leader][place].mean
        return np.inf if mean is None else chapter.metric.signed(mean)

    order = sorted(range(len(names(chapter.leader))), key=strength)
    comparable = [cell for cell in by_cell if names(cell) == names(chapter.leader)]
    return {cell: [by_cell[cell][place] for place in order] for cell in comparable if order}


def plot_slices(chapter: Chapter, by_cell: SlicesByCell) -> list[Plot]:
    cell, unit = chapter.leader, chapter.metric.scale.unit
    scored = [part for part in by_cell.get(cell, ()) if part.mean is not None]
    if not scored:
        return []
    parts = sorted(scored, key=lambda part: -part.examples)[:_MOST_SLICES_DRAWN]
    parts.sort(key=lambda part: chapter.metric.signed(part.mean))
    names = tick_names([part.name for part in parts], 18, lines=2)
    least, most = _slice_axis_limits(cell, parts)

    def draw(axes: Axes) -> None:
        colour = chapter.colour(cell)
        axes.axvline(cell.mean * unit, color=MUTED, lw=1, ls="--")
        for row, part in enumerate(parts):
            if part.interval:
                ends = unit * np.clip(part.interval, least, most)
                axes.plot(ends, [row, row], color=colour, **_BAR)
            axes.plot((part.mean or 0) * unit, row, "o", color=colour)
        axes.set_xlim(*np.clip(axes.get_xlim(), least * unit, most * unit))
        thin_out_x_ticks(axes)
        set_row_names(axes, names)
        axes.set_xlabel(chapter.axis_title())

    caption = "Dots are means, bars are 95% intervals, and the dashed line is the overall score."
    if len(parts) < len(scored):
        caption += f" These are the {len(parts)} largest of {len(scored):,} slices."
    panel = Panel(draw, 0.8 + height_of_rows(names))
    return [Plot("slices", f"{cell.short_name} by slice, weakest first", caption, [panel])]


def _slice_axis_limits(cell: Cell, parts: Sequence[Slice]) -> tuple[float, float]:
    """Return where to cut the bars off. A tiny slice's could squeeze the others into a dot."""
    if cell.metric.scale.bounds:
        return -np.inf, np.inf
    scores = [cell.mean, *(cell.interval or ())]
    scores += [part.mean for part in parts if part.mean is not None]
    margin = 2 * (max(scores) - min(scores)) or 1
    return min(scores) - margin, max(scores) + margin


# By epoch


def plot_epochs(chapter: Chapter) -> list[Plot]:
    titles = {"dev_score": "dev score", "train_loss": "training loss", "lr": "learning rate"}
    if {run.metric for cell in chapter.plotted for run in cell.runs} == {chapter.metric}:
        titles["dev_score"] = chapter.axis_title("dev")

    def draw(name: str, curves: Curves, axes: Axes) -> None:
        for cell, runs in curves.items():
            unit = cell.runs[0].metric.scale.unit if name == "dev_score" else 1
            _draw_band(axes, runs, unit, chapter.colour(cell))
        if name != "dev_score":
            values = [value for run in chain(*curves.values()) for value in run]
            log_scale_if_skewed(axes, "y", values)
        axes.set(title=titles[name], xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))

    panels = []
    legend: dict[str, str] = {}
    for name in titles:
        if curves := _read_curves(chapter, name):
            panels.append(Panel(partial(draw, name, curves)))
            legend |= chapter.legend(curves)
    if not panels:
        return []
    caption = (
        "The mean over the runs of each chosen setting, in a band from the lowest to the highest. "
        "A line is dotted once some runs have stopped. Models differ in the loss they minimize."
    )
    if any(len(cell.runs) > _MOST_CURVES_READ for cell in chapter.plotted):
        caption += f" Only a setting's first {_MOST_CURVES_READ} runs are drawn."
    return [Plot("curves", "Epoch by epoch", caption, panels, legend)]


def _read_curves(chapter: Chapter, name: str) -> Curves:
    curves = {}
    for cell in chapter.plotted:
        runs = [run for run in cell.runs if f"epoch/{name}" in run.metrics]
        if runs:
            curves[cell] = [chapter.store.curve(run, name) for run in runs[:_MOST_CURVES_READ]]
    return curves


def _draw_band(axes: Axes, runs: Sequence[Sequence[float]], unit: int, colour: str) -> None:
    values = np.ma.masked_invalid(list(zip_longest(*runs, fillvalue=np.nan))) * unit
    epochs, mean = np.arange(1, len(values) + 1), values.mean(1)
    shortest = min(map(len, runs))
    axes.fill_between(epochs, values.min(1), values.max(1), color=colour, alpha=0.18, linewidth=0)
    axes.plot(epochs[:shortest], mean[:shortest], color=colour, marker="o" if shortest == 1 else "")
    axes.plot(epochs[shortest - 1 :], mean[shortest - 1 :], ":", color=colour)
