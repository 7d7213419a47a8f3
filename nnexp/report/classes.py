"""Which classes the models confuse, and how well they do on each."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes

from nnexp.evaluation.confusion import Confusion
from nnexp.evaluation.predictions import ClassScores
from nnexp.report.drawing import INK, Plot, label, name_columns, panels
from nnexp.report.study import Study
from nnexp.runs.keys import natural_order

_MOST_CLASSES_DRAWN = 20
_MOST_CLASSES_SIDE_BY_SIDE = 8


@dataclass(frozen=True)
class ClassRow:
    label: str
    support: int
    scores: list[ClassScores | None]


def confusions(study: Study) -> dict[str, Confusion]:
    cells = [cell for cell in study.contenders if cell in study.answers]
    return {cell.name: study.answers[cell].confusion for cell in cells}


def class_rows(study: Study) -> list[ClassRow]:
    per_class = [study.answers[c].per_class() for c in study.contenders if c in study.answers]
    support = {name: scores.support for model in per_class for name, scores in model.items()}
    rows = [
        ClassRow(name, support[name], [model.get(name) for model in per_class])
        for name in sorted(support, key=natural_order)
    ]
    return sorted(rows, key=lambda row: fmean(scores.f1 for scores in row.scores if scores))


def confusion_matrices(study: Study) -> Iterator[Plot]:
    if not (models := confusions(study)):
        return
    labels = sorted({name for c in models.values() for name in c.labels}, key=natural_order)
    caption = "Rows are gold labels and columns predictions, shaded by their share of the row."
    if len(labels) > _MOST_CLASSES_SIDE_BY_SIDE:
        leader, answers = next(iter(study.answers.items()))
        models = {leader.name: answers.confusion}
    if len(labels) > _MOST_CLASSES_DRAWN:
        caption += f" These are the {_MOST_CLASSES_DRAWN} most confused of {len(labels)} classes."
        labels = _most_confused(*models.values())
    margin = 0.065 * max(len(label(name, 18)) for name in labels)
    side = 1.1 + 0.3 * len(labels) + margin
    figure, all_axes = panels(len(models), side, side, across=int(13 // side) or 1)
    for axes, (name, confusion) in zip(all_axes, models.items(), strict=True):
        _draw_matrix(axes, confusion, labels)
        axes.set_title(textwrap.fill(label(name, 90), int(side * 9)))
    all_axes[0].set(ylabel="gold", xlabel="predicted")
    yield Plot("confusion", "Confusion matrices", caption, figure)


def _most_confused(confusion: Confusion) -> list[str]:
    """The labels of the commonest mistakes, so that both sides of each are in the picture."""
    pairs = Counter({pair: n for pair, n in confusion.counts.items() if pair[0] != pair[1]})
    labels = dict.fromkeys(
        [*(n for pair, _ in pairs.most_common() for n in pair), *confusion.labels]
    )
    return sorted(list(labels)[:_MOST_CLASSES_DRAWN], key=natural_order)


def _draw_matrix(axes: Axes, confusion: Confusion, labels: Sequence[str]) -> None:
    counts = np.array([[confusion.counts[gold, guess] for guess in labels] for gold in labels])
    shares = counts / [[confusion.support[gold] or 1] for gold in labels]
    places, names = range(len(labels)), [label(name, 18) for name in labels]
    axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, counts[row, column], ha="center", va="center", size=8, color=colour)
    name_columns(axes, names, slant=max(map(len, names)) > (6 if len(labels) == 2 else 3))
    axes.set_yticks(places, names)
    axes.invert_yaxis()
    axes.set_aspect("equal")
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
