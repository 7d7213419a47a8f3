"""This module finds the confidence from which a model's answers reach a goal, such as 98% right.

Taking the loosest threshold whose interval clears the goal would be many tests, and one of them
would too often pass by luck. So thresholds are tested in turn from the strictest, each by an exact
binomial test, and a failure ends the sequence (Learn then Test, Angelopoulos et al. 2021). One
early mistake would then end everything. So the risk is shared among several starting points, and a
threshold that passes hands its share on to the next (Wiens's fallback procedure).
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, betaincinv

from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.evaluation.metric import Metric, mean_metric
from nnexp.evaluation.predictions import NEVER, Predictions
from nnexp.evaluation.uncertainty import score_with_interval
from nnexp.utils.arrays import Array

RISK = 0.05
"""A promise is false with at most this chance."""
ANSWERED_ACCURACY = replace(ACCURACY, name="answered_accuracy", title="accuracy of the answers")

Scores = dict[Metric, tuple[float, float, float]]
"""Scores give each metric's value, and the two ends of its interval."""

_STARTS_PER_DOUBLING = 2
_GROWTHS = np.geomspace(1.1, 1000, 128).tolist()  # how many times larger dev might be made


@dataclass(frozen=True)
class Cut:
    """A Cut is a `threshold` that `chosen` dev examples reach, of which `right` are right.

    `labels_needed` is 0 if the goal is promised. Otherwise it is about how many more dev examples
    a promise would take, if they were answered as well as these, or None if no number would do.
    """

    threshold: float
    chosen: int
    right: int
    labels_needed: int | None


def find_cut(
    confidence: Array, is_right: Array, groups: Array | None, goal: float, risk: float = RISK
) -> Cut | None:
    """Return the loosest cut at which dev shows that a share `goal` of the answers are right.

    If dev is too small to show it, return the cut that comes nearest, which promises nothing.
    Return None if no threshold reaches the goal even on dev. `groups` numbers each example's group.
    """
    order = np.argsort(-confidence, kind="stable")[: np.count_nonzero(confidence > NEVER)]
    if not len(order):
        return None
    ranked = confidence[order]
    # No threshold can part equal confidences, so each candidate takes the last of its equals.
    last = np.flatnonzero(np.diff(ranked, append=NEVER))
    chosen, right = last + 1, is_right[order].cumsum()[last]
    units = chosen if groups is None else _independent_units(groups[order])[last]
    accuracy = right / chosen
    if accuracy.max() < goal:
        return None
    # If the confidences are probabilities, no larger share than this could reach the goal.
    reach = min(ranked.mean() / goal, 1)

    def passed_with(growth: float) -> list[int]:
        return _passed(growth * units, accuracy, reach, goal, risk)

    labels_needed: int | None = 0
    if passed := passed_with(1):
        best = np.searchsorted(right, right[passed[-1]])  # looser ones add only mistakes
    else:
        usable = np.flatnonzero(accuracy >= goal)
        hits = (accuracy * units)[usable]
        best = usable[betaincinv(hits, units[usable] - hits + 1, risk).argmax()]
        labels_needed = None
        if passed_with(_GROWTHS[-1]):
            least = bisect_left(_GROWTHS, True, key=lambda growth: bool(passed_with(growth)))
            labels_needed = _rounded((_GROWTHS[least] - 1) * len(confidence))
    halfway_to_next = (ranked + np.append(ranked[1:], 0))[last] / 2
    return Cut(float(halfway_to_next[best]), int(chosen[best]), int(right[best]), labels_needed)


def _passed(units: Array, accuracy: Array, reach: float, goal: float, risk: float) -> list[int]:
    """Test the candidates from the strictest on, and return the positions of those that pass."""
    if goal == 1:
        return []
    starts = _starts(reach * units.max(), goal, risk)
    positions = np.searchsorted(np.maximum.accumulate(units), starts)
    fresh_risk = np.bincount(positions, minlength=len(units)) * risk / len(starts)
    hits = accuracy * units
    p_values = np.where(hits > 0, betainc(hits, units - hits + 1, goal), 1)
    passed, level = [], 0.0
    for position, p_value in enumerate(p_values.tolist()):
        level += fresh_risk[position]
        if p_value < level:
            passed.append(position)
        else:
            level = 0.0
    return passed


def _starts(most: float, goal: float, risk: float) -> Array:
    """Return the numbers of answers at which a sequence starts: from the fewest that could pass."""
    fewest = math.log(risk) / math.log(goal)
    count = 1 + int(_STARTS_PER_DOUBLING * math.log2(max(most / fewest, 1)))
    fewest = math.log(risk / count) / math.log(goal)
    return np.geomspace(fewest, max(most, fewest), count)


def _independent_units(groups: Array) -> Array:
    """Return Kish's effective number of groups among the first 1, 2, 3… examples.

    That many answers would tell as much, if those of a group were all right or all wrong together.
    """
    sizes = np.zeros(groups.max() + 1)
    sums_of_squares, total = [], 0.0
    for group in groups.tolist():
        total += 2 * sizes[group] + 1
        sizes[group] += 1
        sums_of_squares.append(total)
    return np.arange(1, len(groups) + 1) ** 2 / np.array(sums_of_squares)


def _rounded(count: float) -> int:
    return int(float(f"{math.ceil(count):.2g}"))


def after_refit(threshold: float, before: Array, after: Array) -> float:
    """Raise a threshold until a refitted model reaches it no more often than it did before.

    More data makes a model surer, and some, such as naive Bayes, more than it makes them right.
    `before` and `after` are the two models' confidences for like texts. No label is looked at.
    """
    allowed = math.ceil(np.mean(before >= threshold) * len(after))
    ranked = np.sort(after)[::-1]
    if not 0 < allowed < np.count_nonzero(ranked >= threshold):
        return threshold
    # The answers that tie with the last one allowed stay too.
    lowest = ranked[allowed - 1]
    return max(threshold, float(lowest + ranked[ranked < lowest].max(initial=0)) / 2)


def word_for_declining(classes: Collection[str]) -> str:
    """Return what a model says where it declines: `unsure` or, if that is a class, `_unsure`."""
    word = "unsure"
    while word in classes:
        word = f"_{word}"
    return word


def answered_scores(predictions: Predictions, is_answered: Sequence[bool]) -> Scores:
    """Return the share answered, and the accuracy of any answers, each with its interval."""
    share = mean_metric("answered", "answered", lambda _: np.array(is_answered))
    scores = {share: score_with_interval(share, predictions)}
    if any(is_answered):
        answers = predictions.take(np.flatnonzero(is_answered).tolist())
        scores[ANSWERED_ACCURACY] = score_with_interval(ANSWERED_ACCURACY, answers)
    return scores
