"""Thresholds are set on dev, so that a model's accuracy or a class's precision reaches a goal."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from nnexp.data.cells import as_text, one_line, plain
from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.predictions import NEVER, ClassPredictions
from nnexp.evaluation.promises import (
    ANSWERED_ACCURACY,
    RISK,
    Scores,
    after_refit,
    answered_scores,
    find_cut,
    word_for_declining,
)
from nnexp.evaluation.uncertainty import score_with_interval
from nnexp.models.predictor import Predictor
from nnexp.tasks.classes import ClassTask
from nnexp.tasks.task import Declining, LabelTask
from nnexp.utils.arrays import Array
from nnexp.utils.wording import counted, quote

Refit = tuple[Any, Any]
"""These are a model's predictions for like texts, before and after it was trained again."""


@dataclass(frozen=True)
class Goals:
    """Goals give the `precision` that is wanted, by class, and the `accuracy` of all answers."""

    precision: Mapping[Any, float] = field(default_factory=dict)
    accuracy: float | None = None

    def __len__(self) -> int:
        return len(self.precision) + (self.accuracy is not None)


@dataclass(frozen=True)
class Threshold:
    """A Threshold is the `probability` from which the class `label`, or else any answer, is given.

    On dev, `chosen` examples reached it, and `right` of those answers were right. If
    `labels_needed` is 0, it promises `goal`, and the chance that this is false is at most `risk`.
    """

    label: str | None
    goal: float
    probability: float
    chosen: int
    right: int
    risk: float
    labels_needed: int | None
    otherwise: str  # what becomes of a text that falls short, in words
    is_carried_over: bool  # to a model that has learnt from dev since

    def __str__(self) -> str:
        given = "It answers" if self.label is None else f"{quote(self.label)} is predicted"
        text = (
            f"{given} from a probability of {self.probability:.4g}, and below that "
            f"{self.otherwise}. On dev, {self.right:,} of {counted(self.chosen, 'such answer')} "
            "were right."
        )
        if self.labels_needed != 0:
            return f"{text} That promises nothing."
        text += (
            f" That promises {self.aim} on texts like dev's. "
            f"The chance that the promise fails is at most {100 * self.risk:.3g}%."
        )
        if self.is_carried_over:
            text += (
                " That is exact for the model before it learnt from dev too. For this one, it "
                "rests on simulations."
            )
        return text

    @property
    def aim(self) -> str:
        return _describe_goal(self.label, self.goal)

    @property
    def metric_name(self) -> str:
        return ANSWERED_ACCURACY.name if self.label is None else f"precision:{self.label}"

    @property
    def warning(self) -> str | None:
        if self.labels_needed == 0:
            return None
        fix = "More labels are unlikely to help: ask for less."
        if self.labels_needed:
            fix = (
                f"About {self.labels_needed:,} more labelled texts in dev would do, if they were "
                "answered as well: label more, raise data.dev_fraction if dev is cut from train, "
                "or ask for less."
            )
        return f"Dev is too small to promise {self.aim}. {fix}"


def _describe_goal(label: str | None, goal: float) -> str:
    if label is None:
        return f"an accuracy of {100 * goal:g}%"
    return f"a precision of {100 * goal:g}% for {quote(label)}"


def checked_goals(goals: Goals, task: LabelTask, classes: Sequence[str]) -> Goals:
    """Return the goals with each class under its name, and refuse any that make no sense."""
    accuracy = goals.accuracy
    if accuracy is not None:
        task.require_classes("--accuracy")
        if not (isinstance(accuracy, Real) and 0 < accuracy < 1):
            raise NnexpError(f"An accuracy is above 0 and below 1, such as 0.98, not {accuracy!r}.")
        accuracy = float(accuracy)
    precision: dict[str, float] = {}
    for given, goal in goals.precision.items():
        task.require_classes("--precision")
        label = one_line(as_text(plain(given), "label"))
        if label not in classes:
            raise NnexpError(f"There is no class {quote(label)}. {suggest(label, classes)}")
        if not (isinstance(goal, Real) and 0 < float(goal) <= 1):
            raise NnexpError(f"A precision is above 0 and at most 1, such as 0.95, not {goal!r}.")
        precision[label] = float(goal)
    task.check_thresholds(precision, classes)
    return Goals(precision, accuracy)


def set_thresholds(
    model: Predictor[Any], dev: ClassPredictions, goals: Goals, refit: Refit | None = None
) -> dict[str | None, Threshold]:
    """Give the model a threshold for each goal, and return them by class. Accuracy's has none.

    `refit` is for a model that has been trained again since it gave `dev`.
    """
    task = model.task
    assert isinstance(task, ClassTask)
    declining = Declining(model.unknown_label or word_for_declining(model.classes))
    says_so = f"it says {quote(declining.label)}"
    fit = partial(_fit_threshold, dev=dev, refit=refit, risk=RISK / len(goals))
    thresholds: dict[str | None, Threshold] = {}

    for label, goal in goals.precision.items():
        if label not in dev.labels or label not in dev.classes:
            raise NnexpError(f"Dev has no {quote(label)} to set a threshold by. Give it some.")
        instead = (
            "" if model.unknown_label else task.instead_of(label, goals.precision, model.classes)
        )
        trials = partial(_trials_of_class, label, where_predicted=not instead)
        thresholds[label] = fit(label, goal, trials, instead or says_so)
        probability = {label: thresholds[label].probability}
        if instead:
            merged = {**model.calibration.thresholds, **probability}
            model.calibration = replace(model.calibration, thresholds=merged)
        else:
            declining = replace(declining, thresholds={**declining.thresholds, **probability})
            model.declining = declining

    if goals.accuracy is not None:

        def trials_of_answers(predictions: ClassPredictions) -> tuple[Array, Array]:
            answers = _with_thresholds(predictions, model, goals)
            return task.confidence_in_answers(answers, declining.label), answers.is_right

        thresholds[None] = fit(None, goals.accuracy, trials_of_answers, says_so)
        model.declining = replace(declining, least_confidence=thresholds[None].probability)
    return thresholds


def scores_with_thresholds(
    test: ClassPredictions, model: Predictor[Any], goals: Goals
) -> tuple[ClassPredictions, Scores]:
    """Return test's predictions under the model's thresholds, and the scores for the goals."""
    test = _with_thresholds(test, model, goals)
    task = model.task
    scores: Scores = {}
    if model.declining:
        labels = task.without_answers(test.predicted, model.declining.label)
        scores |= answered_scores(test, [label != task.no_answer for label in labels])
        if not model.unknown_label:  # which may well be the right answer
            test = replace(test, predicted=labels)
    for name in goals.precision:
        # An interval over the whole of test would be too narrow where every answer is right.
        given = [i for i, label in enumerate(test.predicted) if name in task.classes_of(label)]
        precision, recall = metric_named(f"precision:{name}"), metric_named(f"recall:{name}")
        if given:
            scores[precision] = score_with_interval(precision, test.take(given))
        scores[recall] = score_with_interval(recall, test)
    return test, scores


def _with_thresholds(
    predictions: ClassPredictions, model: Predictor[Any], goals: Goals
) -> ClassPredictions:
    """Return stored predictions as the model would give them with its thresholds for `goals`."""
    scores, classes, labels = predictions.model_scores(), predictions.classes, predictions.predicted
    # Otherwise the stored labels stand, since an estimator may have chosen them its own way.
    if goals.precision and model.calibration.thresholds:
        labels = model.task.choose(scores, classes, model.calibration.thresholds)
    return replace(
        predictions, predicted=model.task.decline(labels, scores, classes, model.declining)
    )


def _trials_of_class(
    label: str, predictions: ClassPredictions, *, where_predicted: bool
) -> tuple[Array, Array]:
    """Return each example's probability of a class, and whether it is of that class."""
    column = list(predictions.classes).index(label)
    is_gold, scores = predictions.scored()
    probability = scores[:, column]
    if where_predicted:
        is_predicted = [answer == label for answer in predictions.predicted]
        probability = np.where(is_predicted, probability, NEVER)
    return probability, is_gold[:, column]


def _fit_threshold(
    label: str | None,
    goal: float,
    trials: Callable[[ClassPredictions], tuple[Array, Array]],
    otherwise: str,
    *,
    dev: ClassPredictions,
    refit: Refit | None,
    risk: float,
) -> Threshold:
    """Fit one threshold. `trials` gives each example's confidence, and whether it is right."""
    cut = find_cut(*trials(dev), dev.group_numbers(), goal, risk)
    if not cut:
        raise NnexpError(
            f"No threshold gives {_describe_goal(label, goal)}, even on dev. "
            "Ask for less, or train a better model."
        )
    probability = cut.threshold
    if refit:
        before, after = (trials(predictions)[0] for predictions in refit)
        probability = after_refit(probability, before, after)
    evidence = cut.chosen, cut.right, risk, cut.labels_needed
    return Threshold(label, goal, probability, *evidence, otherwise, is_carried_over=bool(refit))
