"""Score against the size of the training set."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from nnexp.report.chapter import Chapter
from nnexp.report.drawing import Panel, Plot
from nnexp.utils.grouping import group_by

_MOST_TICKS = 7


def score_by_size(chapter: Chapter) -> Iterator[Plot]:
    if len(chapter.every_size) == len(chapter.cells) or not chapter.diagnostics:
        return
    examples, unit = chapter.examples_learnt, chapter.metric.scale.unit
    if len(sizes := sorted(set(map(examples, chapter.every_size)))) < 2:
        return
    curves = group_by(sorted(chapter.every_size, key=examples), lambda cell: cell.short_name)
    legend = chapter.legend(chapter.plotted)

    def draw(axes: Axes) -> None:
        for name, colour in legend.items():
            cells = curves[name]
            places = list(map(examples, cells))
            low, high = unit * np.transpose([cell.interval or [cell.mean] * 2 for cell in cells])
            axes.fill_between(places, low, high, color=colour, alpha=0.14, linewidth=0)
            axes.plot(places, [unit * cell.mean for cell in cells], "o-", color=colour, ms=4)
        axes.set(xscale="log", xlabel="training examples", ylabel=chapter.axis_title())
        ticks = _well_apart(sizes)
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.minorticks_off()

    caption = (
        "Lines are means, and bands are 95% intervals over seeds and examples. "
        "Where a line still improves at its end, more labels should help. "
        f"The rest of the page is about the models that learnt from {sizes[-1]:,} examples."
    )
    yield Plot("train-size", "Score against training size", caption, [Panel(draw, 3)], legend)


def _well_apart(sizes: list[int]) -> list[int]:
    """The largest, and as many others as have room for their digits on a log scale."""
    least_ratio = (sizes[-1] / sizes[0]) ** (1 / _MOST_TICKS)
    ticks = [sizes[-1]]
    for size in reversed(sizes):
        if ticks[-1] / size >= least_ratio:
            ticks.append(size)
    return ticks
