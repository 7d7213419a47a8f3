"""This part of the report says how much a model could answer, if it declined where it is unsure."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnexp.errors import NnexpError
from nnexp.evaluation.predictions import NEVER, ClassPredictions
from nnexp.evaluation.promises import RISK, after_refit, answered_scores, find_cut
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import MUTED, Panel, Plot
from nnexp.tables.cell import Cell
from nnexp.tasks.classes import ClassTask
from nnexp.utils.arrays import Array
from nnexp.utils.wording import command_line

_GOALS = (0.9, 0.95, 0.99)
_POINTS_IN_A_LINE = 200
_LEAST_SHARE_DRAWN = 0.05  # The accuracy of fewer answers is mostly noise.


class Automation(NamedTuple):
    """Automation has a sentence for each goal, or none if the run has no dev to set it by."""

    sentences: dict[str, str]
    command: str
    risk: str = f"{RISK:.0%}"


def plot_accuracy_by_share(chapter: Chapter) -> list[Plot]:
    curves = _curves(chapter)
    if not curves:
        return []

    def draw(axes: Axes) -> None:
        for cell, (share, accuracy) in curves.items():
            width = 2 if cell is chapter.leader else 1
            axes.plot(share, accuracy, color=chapter.colour(cell), lw=width, zorder=2 + width)
        lowest = axes.get_ylim()[0]
        for goal in _GOALS:
            axes.axhline(100 * goal, color=MUTED, lw=0.8, ls="--")
        axes.set(xlim=(0, 100), ylim=(min(lowest, 98), 100.3))
        axes.set(xlabel="share answered (%)", ylabel="answers that are right (%)")

    caption = (
        f"Each model answers the {chapter.split} examples that it is surest of, and declines the "
        "rest. The dashed lines are accuracies of 90, 95 and 99%."
    )
    title = "Accuracy against the share answered"
    return [Plot("share-answered", title, caption, [Panel(draw, 3.1)], chapter.legend(curves))]


def _curves(chapter: Chapter) -> dict[Cell, tuple[Array, Array]]:
    """Return the shares that each model could answer, and their accuracies, both in percent."""
    shares = np.linspace(_LEAST_SHARE_DRAWN, 1, _POINTS_IN_A_LINE)
    curves = {}
    for cell, predictions in chapter.predictions.items():
        if predictions.probabilities is None:
            continue
        confidence = _confidence(chapter, predictions)
        order = np.argsort(-confidence)[: np.count_nonzero(confidence > NEVER)]
        ranked = confidence[order]
        if len(np.unique(ranked)) > 1:
            thresholds = np.quantile(ranked, 1 - shares, method="lower")
            answered = np.searchsorted(-ranked, -thresholds, side="right")
            right = predictions.is_right[order].cumsum()[answered - 1]
            curves[cell] = 100 * answered / len(predictions), 100 * right / answered
    return curves


def automation_of(chapter: Chapter) -> Automation | None:
    """Say what `export --accuracy` would make of the recommended run, at each of `_GOALS`."""
    if not _curves(chapter):
        return None
    run, sentences = chapter.leader.run_to_use, {}
    if run.has_class_scores and not run.is_added and chapter.split == "test":
        with suppress(NnexpError):  # The run may have no dev split.
            dev = chapter.store.predictions(run, "dev", with_scores=True)
            test = chapter.store.predictions(run, "test", with_scores=True)
            sentences = {f"{goal:.0%}": _at_goal(chapter, dev, test, goal) for goal in _GOALS}
    command = command_line(["export", run.id[:8], "-o", "DIR", "--accuracy", "0.95"])
    return Automation(sentences, command)


def _at_goal(chapter: Chapter, dev: Any, test: Any, goal: float) -> str:
    on_dev, on_test = _confidence(chapter, dev), _confidence(chapter, test)
    cut = find_cut(on_dev, dev.is_right, dev.group_numbers(), goal)
    # A handful of right answers at the top may be luck, and says nothing of a larger dev.
    is_luck = cut and cut.labels_needed and cut.chosen < _LEAST_SHARE_DRAWN * len(dev)
    if not cut or cut.labels_needed is None or is_luck:
        return "On dev, even its surest answers are not clearly that reliable."
    if cut.labels_needed:
        return (
            "Dev is too small to promise that for any texts. "
            f"It would take about {cut.labels_needed:,} more labelled ones."
        )
    threshold = cut.threshold
    if chapter.leader.runs[0].is_refitted:
        threshold = after_refit(threshold, on_dev, on_test)
    figures = [
        f"{metric.text(value)}% ({metric.interval_text((low, high))})"
        for metric, (value, low, high) in answered_scores(test, list(on_test >= threshold)).items()
    ]
    if len(figures) == 1:
        return "It answers none of the test examples."
    return f"It answers {figures[0]} of the texts, and {figures[1]} of those answers are right."


def _confidence(chapter: Chapter, predictions: ClassPredictions) -> Array:
    assert isinstance(chapter.task, ClassTask)
    unknown_label = chapter.leader.runs[0].params.get("data.unknown_label", "null")
    declined = None if unknown_label == "null" else unknown_label
    return chapter.task.confidence_in_answers(predictions, declined)
