"""Score against the size of the training set, and whether more labels would help."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes

from nnexp.errors import NnexpError
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import Panel, Plot
from nnexp.runs.scores import p_value_between, read_folds
from nnexp.tables.cell import Cell

Curve = Mapping[int, Cell]
"""One model's cells by the number of examples trained on, the fewest first."""


def score_by_size(chapter: Chapter) -> Iterator[Plot]:
    if len(chapter.by_size) < 2:
        return
    curves = {cell: _curve(chapter, cell) for cell in chapter.contenders}
    unit = chapter.metric.scale.unit

    def draw(axes: Axes) -> None:
        for last, curve in curves.items():
            sizes, cells, colour = list(curve), curve.values(), chapter.colour(last)
            low, high = unit * np.transpose([cell.interval or [cell.mean] * 2 for cell in cells])
            axes.fill_between(sizes, low, high, color=colour, alpha=0.14, linewidth=0)
            axes.plot(sizes, [unit * cell.mean for cell in cells], "o-", color=colour, ms=4)
        axes.set(xscale="log", xlabel="training examples", ylabel=chapter.axis_title())
        ticks = _well_apart(list(chapter.by_size))
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.minorticks_off()

    caption = "Lines are means, and bands are 95% intervals over seeds, samples and examples."
    leader = next((c for c in chapter.leading if len(curves.get(c, ())) > 1), None)
    finding = _would_more_help(chapter, curves[leader]) if leader else ""
    legend = chapter.legend(chapter.contenders)
    yield Plot("train-size", "Would more labels help?", caption, [Panel(draw, 3)], legend, finding)


def _curve(chapter: Chapter, last: Cell) -> Curve:
    name, sizes = chapter.name_of(last), chapter.by_size.items()
    return {size: cell for size, cells in sizes for cell in cells if chapter.name_of(cell) == name}


def _would_more_help(chapter: Chapter, curve: Curve) -> str:
    """By the paired test of the last two sizes."""
    (fewer, before), (more, after) = list(curve.items())[-2:]
    metric = chapter.metric
    try:
        folds = [read_folds(chapter.store, c.runs, c.split, metric) for c in (before, after)]
    except NnexpError:
        return ""  # the table's notes say what is missing
    if (p_value := p_value_between(*folds)) is None:
        return ""
    if p_value >= ALPHA:
        answer, change = "There is no clear sign of it", "no significant change"
    elif metric.merit(after.mean) > metric.merit(before.mean):
        answer, change = "Probably", "a significant gain"
    else:
        answer, change = "Probably not", "a significant loss"
    return (
        f"{answer}. From {fewer:,} to {more:,} examples, the {metric.title} of "
        f"{chapter.name_of(after)} went from {metric.text(before.mean)} to "
        f"{metric.text(after.mean)}, {change} (paired test, "
        f"p {'< 0.001' if p_value < 0.001 else f'= {p_value:.3f}'})."
    )


def _well_apart(sizes: list[int]) -> list[int]:
    """The largest, and as many others as have room for their digits on a log scale."""
    least_ratio = (sizes[-1] / sizes[0]) ** (1 / 7)
    ticks = [sizes[-1]]
    for size in reversed(sizes):
        if ticks[-1] / size >= least_ratio:
            ticks.append(size)
    return ticks
