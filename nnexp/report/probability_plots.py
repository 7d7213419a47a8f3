"""Whether a model's probabilities mean what they say, and what a threshold on them can give."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnexp.evaluation.predictions import ClassPredictions
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import MUTED, Panel, Plot
from nnexp.tables.cell import Cell
from nnexp.utils.arrays import Array

_BINS = 10
_FEWEST_IN_A_LINE = 20


class Reliability(NamedTuple):
    """For each bin that has answers: their number, mean probability, and share that is right."""

    size: Array
    promised: Array
    right: Array

    @classmethod
    def of(cls, said: ClassPredictions) -> "Reliability":
        """Each predicted label is an answer."""
        is_gold, probabilities = said.scored()
        answers = said.indicator_matrix(said.predicted, said.classes).nonzero()
        promised, right = probabilities[answers], is_gold[answers]
        bins = np.clip((promised * _BINS).astype(int), 0, _BINS - 1)
        _, bins, count = np.unique(bins, return_inverse=True, return_counts=True)
        return cls(count, np.bincount(bins, promised) / count, np.bincount(bins, right) / count)

    @property
    def expected_error(self) -> float:
        return float(np.average(abs(self.promised - self.right), weights=self.size))


def reliability(chapter: Chapter) -> Iterator[Plot]:
    models = {
        c: Reliability.of(said) for c, said in _scored(chapter).items() if any(said.predicted)
    }
    if not models:
        return
    leader = next(iter(models))

    def draw(axes: Axes) -> None:
        for cell, (count, promised, right) in models.items():
            full = count >= _FEWEST_IN_A_LINE
            axes.plot(promised[full], right[full], ".-", **_line(chapter, cell, leader))
        count, promised, right = models[leader]
        areas = 20 + 150 * count / count.max()
        axes.scatter(promised, right, areas, chapter.colour(leader), lw=0, zorder=4, clip_on=False)
        least = np.floor(10 * min(bins.promised.min() for bins in models.values())) / 10
        axes.axline((1, 1), slope=1, color=MUTED, lw=1, ls="--")
        least = min(least, 0.5)
        axes.set(xlim=(least, 1.02), ylim=(min(least, axes.get_ylim()[0]), 1.03))
        axes.set(xlabel="probability given to the answer", ylabel="share that is right")

    legend = {
        f"{cell.short_name}: ECE {bins.expected_error:.3f}": chapter.colour(cell)
        for cell, bins in models.items()
    }
    caption = (
        f"Answers in {_BINS} bins of probability. Below the dashed line a model is too sure. "
        "The expected calibration error (ECE) is an answer's mean distance from that line. "
        f"A larger dot of {leader.short_name} holds more answers. Lines join bins of "
        f"{_FEWEST_IN_A_LINE} or more."
    )
    caption += " Calibration saw these examples, which flatters it." * (chapter.split == "dev")
    yield Plot("reliability", "Reliability", caption, [Panel(draw, 3.1)], legend)


def precision_recall(chapter: Chapter) -> Iterator[Plot]:
    models = {cell: said for cell, said in _scored(chapter).items() if len(said.classes) == 2}
    if not models:
        return
    from sklearn.metrics import average_precision_score, precision_recall_curve

    leader, first = next(iter(models.items()))
    support = {name: scores.support for name, scores in first.per_class().items()}
    label = chapter.metric.label or min(reversed(first.classes), key=lambda c: support.get(c, 0))
    if not support.get(label):
        return
    ranked = {
        cell: [side[:, said.classes.index(label)] for side in said.scored()]
        for cell, said in models.items()
        if label in said.classes
    }

    def draw(axes: Axes) -> None:
        for cell, (is_gold, probability) in ranked.items():
            precision, recall, _ = precision_recall_curve(is_gold, probability)
            line = _line(chapter, cell, leader)
            precision[-1] = precision[-2]  # scikit-learn ends on a made-up precision of 1
            axes.plot(100 * recall, 100 * precision, drawstyle="steps-post", **line)
            own = models[cell].per_class()[label]
            axes.plot(100 * own.recall, 100 * own.precision, "o", ms=9, mec="white", **line)
        axes.axhline(100 * support[label] / len(first), color=MUTED, lw=1, ls="--")
        axes.set(xlabel="recall (%)", ylabel="precision (%)", xlim=(-1, 101))

    legend = {
        f"{cell.short_name}: AP {average_precision_score(*sides):.3f}": chapter.colour(cell)
        for cell, sides in ranked.items()
    }
    caption = (
        "What each threshold on this class's probability would give. A dot is the model's own "
        "threshold, and the dashed line is guessing. AP is the average precision."
    )
    title = f"Precision and recall of the class {label}"
    yield Plot("precision-recall", title, caption, [Panel(draw, 3.1)], legend)


def _scored(chapter: Chapter) -> dict[Cell, ClassPredictions]:
    return {cell: said for cell, said in chapter.answers.items() if said.probabilities is not None}


def _line(chapter: Chapter, cell: Cell, leader: Cell) -> dict[str, Any]:
    stress = {"lw": 2, "zorder": 3} if cell is leader else {"lw": 1, "alpha": 0.7}
    return {"color": chapter.colour(cell), **stress}
