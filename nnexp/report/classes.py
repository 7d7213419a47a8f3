"""This part shows each class's scores, the confusions, and whether probabilities can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnexp.evaluation.predictions import NO_ANSWER, ClassPredictions, ClassScores, Confusion
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import (
    INK,
    MUTED,
    PANEL_WIDTH,
    Panel,
    Plot,
    height_of_rows,
    set_row_names,
    tick_names,
    width_of,
)
from nnexp.runs.keys import natural_order
from nnexp.tables.cell import Cell
from nnexp.utils.arrays import Array

_MOST_CLASSES_SIDE_BY_SIDE = 8
_MOST_MODELS_SIDE_BY_SIDE = 3
_MOST_CLASSES_IN_FULL = 20
_CLASSES_IN_AN_EXCERPT = 10
_BINS = 10
_FEWEST_IN_A_LINE = 20
_SMALL_CALIBRATION_ERROR = 0.03


@dataclass(frozen=True)
class ClassRow:
    label: str
    support: int
    scores: list[ClassScores | None]  # in the order of `Chapter.predictions`


def class_rows(chapter: Chapter) -> list[ClassRow]:
    """Return a row for each class: the first model's weakest first, those with no example last."""
    per_class = [predictions.per_class() for predictions in chapter.predictions.values()]
    support = {name: scores.support for model in per_class for name, scores in model.items()}
    rows = [
        ClassRow(name, support[name], [model.get(name) for model in per_class])
        for name in sorted(support, key=natural_order)
    ]
    return sorted(rows, key=lambda row: (not row.support, row.scores[0].f1 if row.scores[0] else 0))


# Confusion matrices


def plot_confusion_matrices(chapter: Chapter) -> list[Plot]:
    matrices = {
        cell.short_name: predictions.confusion
        for cell, predictions in islice(chapter.predictions.items(), _MOST_MODELS_SIDE_BY_SIDE)
        if predictions.confusion
    }
    if not matrices:
        return []
    names = {name for confusion in matrices.values() for name in confusion.labels}
    labels = sorted(names - {NO_ANSWER}, key=natural_order)
    caption = "Rows are gold labels and columns predictions, shaded by their share of the row."
    if len(labels) > _MOST_CLASSES_SIDE_BY_SIDE:
        matrices = dict(islice(matrices.items(), 1))
    if len(labels) > _MOST_CLASSES_IN_FULL:
        caption += f" Of {len(labels)} classes, these {_CLASSES_IN_AN_EXCERPT} are most confused."
        labels = _most_confused(*matrices.values())
    if any(NO_ANSWER in confusion.labels for confusion in matrices.values()):
        caption += " The column – counts the answers that are no class."
    caption += chapter.models_shown(len(matrices))

    rows, columns = _row_and_column_names(labels)
    largest_count = max(max(confusion.counts.values()) for confusion in matrices.values())
    cell_width = max(width_of([str(largest_count)]), 0.23)
    width = max(PANEL_WIDTH, width_of(rows) + cell_width * len(labels) + 0.1)
    panels = []
    for title, confusion in zip(tick_names(list(matrices), 24), matrices.values(), strict=True):
        height = 0.45 + height_of_rows(rows) + height_of_rows([title]) + height_of_rows(columns[:1])
        draw = partial(_draw_matrix, confusion, labels, rows, columns, title)
        panels.append(Panel(draw, height, width))
    heading = "Confusion matrices" if len(panels) > 1 else "Confusion matrix"
    return [Plot("confusion", heading, caption, panels)]


def _most_confused(confusion: Confusion) -> list[str]:
    """Return the labels of the commonest mistakes, with both sides of each."""
    mistakes = [(gold, predicted) for gold, predicted in confusion.counts if gold != predicted]
    mistakes.sort(key=lambda pair: (-confusion.counts[pair], pair))
    single_labels = [(name,) for name in confusion.labels]  # to fill any room that is left
    labels: set[str] = set()
    for names in [*mistakes, *single_labels]:
        extended = labels.union(names) - {NO_ANSWER}
        if len(extended) <= _CLASSES_IN_AN_EXCERPT:
            labels = extended
    return sorted(labels, key=natural_order)


def _row_and_column_names(labels: Sequence[str]) -> tuple[list[str], list[str]]:
    """Name a matrix's rows and columns. Where the columns' names do not fit, they get numbers."""
    fits_a_phone = len(labels) <= _CLASSES_IN_AN_EXCERPT
    names = tick_names(labels, 16) if fits_a_phone else tick_names(labels, 34, lines=1)
    if width_of(names) * (len(labels) + 1) <= PANEL_WIDTH - 0.4:
        return names, names
    numbers = [str(number) for number in range(1, len(labels) + 1)]
    return [f"{name} · {number}" for name, number in zip(names, numbers, strict=True)], numbers


def _draw_matrix(
    confusion: Confusion,
    labels: Sequence[str],
    rows: Sequence[str],
    columns: Sequence[str],
    title: str,
    axes: Axes,
) -> None:
    answers = labels
    if NO_ANSWER in confusion.labels:
        answers, columns = [*labels, NO_ANSWER], [*columns, "–"]
    counts = np.array([[confusion.counts[gold, answer] for answer in answers] for gold in labels])
    shares = counts / [[confusion.support[gold] or 1] for gold in labels]
    xs, ys = range(len(answers)), range(len(labels))
    axes.pcolormesh(xs, ys, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="w", lw=0.5)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else INK
        text = axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        text.set_in_layout(False)
    set_row_names(axes, rows)
    axes.set_xticks(xs, columns)
    axes.set(title=title, xlabel="predicted")
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


# Probabilities


class Reliability(NamedTuple):
    """Reliability has, for each bin with answers, their count, mean probability and accuracy."""

    size: Array
    probability: Array
    accuracy: Array

    @classmethod
    def of(cls, predictions: ClassPredictions) -> "Reliability":
        """Sort the answers into bins. Each predicted label is an answer."""
        is_gold, probabilities = predictions.scored()
        answers = predictions.indicator_matrix(predictions.predicted, predictions.classes).nonzero()
        probability, is_right = probabilities[answers], is_gold[answers]
        bins = np.clip((probability * _BINS).astype(int), 0, _BINS - 1)
        _, bins, size = np.unique(bins, return_inverse=True, return_counts=True)
        return cls(size, np.bincount(bins, probability) / size, np.bincount(bins, is_right) / size)

    @property
    def expected_error(self) -> float:
        return float(np.average(abs(self.probability - self.accuracy), weights=self.size))

    @property
    def error_by_chance(self) -> float:
        """Return the error that true probabilities would stay under in 95% of such samples."""
        shape = 1000, len(self.size)
        right = np.random.default_rng(0).binomial(self.size, self.probability.clip(0, 1), shape)
        errors = np.average(abs(self.probability - right / self.size), axis=1, weights=self.size)
        return float(np.quantile(errors, 0.95))

    def finding(self, model: str) -> str:
        """Say whether the probabilities can be taken at face value, and how they err if not."""
        error = self.expected_error
        gap = f"they are off by {100 * error:.1f} percentage points on average"
        if error <= self.error_by_chance:
            return f"No fault shows in the probabilities of {model}: {gap}, which could be chance."
        if error < _SMALL_CALIBRATION_ERROR:
            return f"The probabilities of {model} are close to the truth: {gap}."
        excess = np.average(self.probability - self.accuracy, weights=self.size)
        fault = "too high" if excess > 0 else "too low"
        if abs(excess) < error / 2:
            fault = "too high for some answers and too low for others"
        return f"The probabilities of {model} are {fault}: {gap}, which is more than chance."


def plot_reliability(chapter: Chapter) -> list[Plot]:
    models = {
        cell: Reliability.of(predictions)
        for cell, predictions in chapter.predictions.items()
        if predictions.probabilities is not None and any(predictions.predicted)
    }
    if not models:
        return []
    leader = next(iter(models))

    def draw(axes: Axes) -> None:
        for cell, bins in models.items():
            is_full = bins.size >= _FEWEST_IN_A_LINE
            line = _line_style(chapter, cell, leader)
            axes.plot(bins.probability[is_full], bins.accuracy[is_full], ".-", **line)
        dots, colour = models[leader], chapter.colour(leader)
        areas = 20 + 150 * dots.size / dots.size.max()
        colours = [(colour, 1 if size >= _FEWEST_IN_A_LINE else 0.35) for size in dots.size]
        axes.scatter(dots.probability, dots.accuracy, areas, colours, lw=0, zorder=4, clip_on=False)
        axes.axline((1, 1), slope=1, color=MUTED, lw=1, ls="--")
        least = min(bins.probability.min() for bins in models.values())
        left = min(np.floor(10 * least) / 10, 0.5)
        axes.set(xlim=(left, 1.02), ylim=(min(left, axes.get_ylim()[0]), 1.03))
        axes.set(xlabel="probability given to the answer", ylabel="share that is right")

    legend = {
        f"{cell.short_name}: ECE {bins.expected_error:.3f}": chapter.colour(cell)
        for cell, bins in models.items()
    }
    caption = (
        f"Answers in {_BINS} bins of probability. Below the dashed line a model is too sure. "
        "The expected calibration error (ECE) is an answer's mean distance from that line. "
        f"A larger dot of {leader.short_name} holds more answers, and a pale one fewer than "
        f"{_FEWEST_IN_A_LINE}. Lines leave out bins that small."
    )
    if chapter.split == "dev":
        caption += " Calibration saw these examples, which flatters it."
    finding = models[leader].finding(leader.short_name)
    return [Plot("reliability", "Reliability", caption, [Panel(draw, 3.1)], legend, finding)]


def plot_precision_recall(chapter: Chapter) -> list[Plot]:
    """Plot, of two classes, the curve of the one that the metric names, or else of the rarer."""
    models = {
        cell: predictions
        for cell, predictions in chapter.predictions.items()
        if predictions.probabilities is not None and len(predictions.classes) == 2
    }
    if not models:
        return []
    from sklearn.metrics import average_precision_score, precision_recall_curve

    leader, first = next(iter(models.items()))
    support = {name: scores.support for name, scores in first.per_class().items()}
    label = chapter.metric.label or min(reversed(first.classes), key=lambda c: support.get(c, 0))
    if not support.get(label):
        return []
    gold_and_scores, legend = {}, {}
    for cell, predictions in models.items():
        if label in predictions.classes:
            column = predictions.classes.index(label)
            is_gold, scores = predictions.scored()
            gold_and_scores[cell] = is_gold[:, column], scores[:, column]
            area = average_precision_score(*gold_and_scores[cell])
            legend[f"{cell.short_name}: AP {area:.3f}"] = chapter.colour(cell)

    def draw(axes: Axes) -> None:
        for cell, (is_gold, scores) in gold_and_scores.items():
            precision, recall, _ = precision_recall_curve(is_gold, scores)
            line = _line_style(chapter, cell, leader)
            precision[-1] = precision[-2]  # scikit-learn ends on a made-up precision of 1
            axes.plot(100 * recall, 100 * precision, drawstyle="steps-post", **line)
            actual = models[cell].per_class()[label]
            axes.plot(100 * actual.recall, 100 * actual.precision, "o", ms=9, mec="white", **line)
        axes.axhline(100 * support[label] / len(first), color=MUTED, lw=1, ls="--")
        axes.set(xlabel="recall (%)", ylabel="precision (%)", xlim=(-1, 101))

    caption = (
        "What each threshold on this class's probability would give. A dot is the model's own "
        "threshold, and the dashed line is guessing. AP is the average precision."
    )
    title = f"Precision and recall of the class {label}"
    return [Plot("precision-recall", title, caption, [Panel(draw, 3.1)], legend)]


def _line_style(chapter: Chapter, cell: Cell, leader: Cell) -> dict[str, Any]:
    emphasis = {"lw": 2, "zorder": 3} if cell is leader else {"lw": 1, "alpha": 0.7}
    return {"color": chapter.colour(cell), **emphasis}
