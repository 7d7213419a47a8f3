"""Which classes the models confuse, and how well they do on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from nnexp.evaluation.predictions import NO_ANSWER, ClassScores, Confusion
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import INK, PANEL_WIDTH, Panel, Plot
from nnexp.report.ticks import height_of_rows, name_rows, tick_names, width_of
from nnexp.runs.keys import natural_order

_MOST_CLASSES_SIDE_BY_SIDE = 8
_MOST_MODELS_SIDE_BY_SIDE = 3
_MOST_CLASSES_IN_FULL = 20
_CLASSES_IN_AN_EXCERPT = 10


@dataclass(frozen=True)
class ClassRow:
    label: str
    support: int
    scores: list[ClassScores | None]  # in the order of `Chapter.answers`


def class_rows(chapter: Chapter) -> list[ClassRow]:
    """The first model's weakest classes come first, and those with no example last."""
    per_class = [said.per_class() for said in chapter.answers.values()]
    support = {name: scores.support for model in per_class for name, scores in model.items()}
    rows = [
        ClassRow(name, support[name], [model.get(name) for model in per_class])
        for name in sorted(support, key=natural_order)
    ]
    return sorted(rows, key=lambda row: (not row.support, row.scores[0].f1 if row.scores[0] else 0))


def confusion_matrices(chapter: Chapter) -> Iterator[Plot]:
    models = {
        cell.short_name: said.confusion
        for cell, said in islice(chapter.answers.items(), _MOST_MODELS_SIDE_BY_SIDE)
        if said.confusion
    }
    if not models:
        return
    found = {name for confusion in models.values() for name in confusion.labels} - {NO_ANSWER}
    labels = sorted(found, key=natural_order)
    caption = "Rows are gold labels and columns predictions, shaded by their share of the row."
    if len(labels) > _MOST_CLASSES_SIDE_BY_SIDE:
        models = dict(islice(models.items(), 1))
    if len(labels) > _MOST_CLASSES_IN_FULL:
        caption += f" These are the most confused of {len(labels)} classes."
        labels = _most_confused(*models.values())
    if any(NO_ANSWER in confusion.labels for confusion in models.values()):
        caption += " The column – counts the answers that are no class."

    fits_a_phone = len(labels) <= _CLASSES_IN_AN_EXCERPT
    rows = columns = tick_names(labels, 16) if fits_a_phone else tick_names(labels, 34, lines=1)
    if width_of(rows) * (len(labels) + 1) > PANEL_WIDTH - 0.4:
        columns = [str(number) for number in range(1, len(labels) + 1)]
        rows = [f"{name} · {number}" for name, number in zip(rows, columns, strict=True)]
    most = max(count for confusion in models.values() for count in confusion.counts.values())
    width = max(PANEL_WIDTH, width_of(rows) + max(width_of([str(most)]), 0.23) * len(labels) + 0.1)
    titles = tick_names([*models], 24)
    panels = [
        Panel(
            partial(_draw_matrix, confusion, labels, rows, columns, title),
            0.45 + height_of_rows(rows) + height_of_rows([title]) + height_of_rows(columns[:1]),
            width,
        )
        for title, confusion in zip(titles, models.values(), strict=True)
    ]
    heading = "Confusion matrices" if len(panels) > 1 else "Confusion matrix"
    yield Plot("confusion", heading, caption, panels)


def _most_confused(confusion: Confusion) -> list[str]:
    """The labels of the commonest mistakes, so that both sides of each are in the picture."""
    counts = confusion.counts
    pairs = sorted((p for p in counts if p[0] != p[1]), key=lambda pair: (-counts[pair], pair))
    labels: set[str] = set()
    for names in [*pairs, *([name] for name in confusion.labels)]:
        if len(more := labels.union(names) - {NO_ANSWER}) <= _CLASSES_IN_AN_EXCERPT:
            labels = more
    return sorted(labels, key=natural_order)


def _draw_matrix(
    confusion: Confusion,
    labels: Sequence[str],
    rows: Sequence[str],
    columns: Sequence[str],
    title: str,
    axes: Axes,
) -> None:
    guesses = labels
    if NO_ANSWER in confusion.labels:
        guesses, columns = [*labels, NO_ANSWER], [*columns, "–"]
    counts = np.array([[confusion.counts[gold, guess] for guess in guesses] for gold in labels])
    shares = counts / [[confusion.support[gold] or 1] for gold in labels]
    across, down = range(len(guesses)), range(len(labels))
    axes.pcolormesh(across, down, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="w", lw=0.5)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else INK
        text = axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        text.set_in_layout(False)
    name_rows(axes, rows)
    axes.set_xticks(across, columns)
    axes.set(title=title, xlabel="predicted")
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
