"""How the leading models do on each group of examples that `data.slice_column` names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes

from nnexp.errors import NnexpError
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import MUTED, Panel, Plot
from nnexp.report.score_plots import draw_interval
from nnexp.report.ticks import height_of_rows, name_rows, space_out_numbers, tick_names
from nnexp.tables.cell import Cell, Slice
from nnexp.tables.comparison import slices_of

_MOST_MODELS_UNASKED = 3
_MOST_SLICES_DRAWN = 15

Slices = Mapping[Cell, Sequence[Slice]]


def slice_scores(chapter: Chapter) -> Slices:
    """Those that the table has, or else the first few models'."""
    found = {cell: cell.slices for cell in chapter.compared}
    for cell in chapter.compared[:_MOST_MODELS_UNASKED]:
        with suppress(NnexpError):  # the table's notes say what is missing
            found[cell] = cell.slices or slices_of(chapter.store, cell)
    names = [part.name for part in found[chapter.leader]]
    return {cell: own for cell, own in found.items() if own and [p.name for p in own] == names}


def slice_intervals(chapter: Chapter, scores: Slices) -> Iterator[Plot]:
    cell, unit = chapter.leader, chapter.metric.scale.unit
    scored = [part for part in scores.get(cell, ()) if part.mean is not None]
    largest = sorted(scored, key=lambda part: -part.examples)[:_MOST_SLICES_DRAWN]
    if not (parts := sorted(largest, key=lambda part: chapter.metric.signed(part.mean))):
        return
    names = tick_names([part.name for part in parts], 18, lines=2)
    least, most = _reach_of_axis(cell, parts)

    def draw(axes: Axes) -> None:
        axes.axvline(cell.mean * unit, color=MUTED, lw=1, ls="--")
        for row, part in enumerate(parts):
            if part.interval:
                low, high = part.interval
                part = part._replace(interval=(max(low, least), min(high, most)))
            draw_interval(axes, row, part, unit, chapter.colour(cell))
        axes.set_xlim(*np.clip(axes.get_xlim(), least * unit, most * unit))
        space_out_numbers(axes)
        name_rows(axes, names)
        axes.set_xlabel(chapter.axis_title())

    caption = "Dots are means, bars are 95% intervals, and the dashed line is the overall score."
    caption += f" These are the {len(parts)} largest slices." * (len(parts) < len(scored))
    panel = Panel(draw, 0.8 + height_of_rows(names))
    yield Plot("slices", f"{cell.short_name} by slice, weakest first", caption, [panel])


def _reach_of_axis(cell: Cell, parts: Sequence[Slice]) -> tuple[float, float]:
    """Return where to cut the bars off. A tiny slice's could squeeze the others into a dot."""
    if cell.metric.scale.bounds:
        return -np.inf, np.inf
    scores = [cell.mean, *(cell.interval or ())]
    scores += [part.mean for part in parts if part.mean is not None]
    margin = 2 * (max(scores) - min(scores)) or 1
    return min(scores) - margin, max(scores) + margin
