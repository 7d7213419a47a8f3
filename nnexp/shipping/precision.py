"""A class's threshold is set on dev, so that its precision reaches a goal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betaincinv

from nnexp.data.cells import as_text, one_line, plain
from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.tasks.task import LabelTask
from nnexp.utils.wording import counted, quote

Goals = Mapping[Any, float]
"""Goals give, by class, the precision that is wanted."""


@dataclass(frozen=True)
class Threshold:
    """A Threshold is the `probability` from which the class `label` is predicted.

    On dev, `chosen` examples reach it, and `right` of those are of the class.
    """

    label: str
    goal: float
    probability: float
    chosen: int
    right: int
    least_precision: float  # the lower end of the 95% interval of dev's precision

    def __str__(self) -> str:
        return (
            f"{quote(self.label)} is predicted from a probability of {self.probability:.4g}. "
            f"On dev, {self.right:,} of {counted(self.chosen, 'such answer')} were right."
        )

    @property
    def warning(self) -> str | None:
        if self.least_precision >= self.goal:
            return None
        fix = "No amount of data can promise 100%."
        if self.goal < 1:
            needed = math.ceil(math.log(ALPHA / 2) / math.log(self.goal))
            fix = (
                f"A promise takes at least {needed:,} right answers, and more if some are wrong: "
                "label more texts, or raise data.dev_fraction."
            )
        return (
            f"Dev is too small to promise a precision of {100 * self.goal:g}% for "
            f"{quote(self.label)}: it may be as low as {self.least_precision:.1%}. {fix}"
        )


def checked_goals(goals: Goals, task: LabelTask, classes: Sequence[str]) -> dict[str, float]:
    """Return the goals by their class's name, and refuse any that make no sense."""
    if goals:
        task.require_classes("--precision")
    named = {one_line(as_text(plain(label), "label")): goal for label, goal in goals.items()}
    for label, goal in named.items():
        if label not in classes:
            raise NnexpError(f"There is no class {quote(label)}. {suggest(label, classes)}")
        if not (isinstance(goal, Real) and 0 < float(goal) <= 1):
            raise NnexpError(f"A precision is above 0 and at most 1, such as 0.95, not {goal!r}.")
    task.check_thresholds(named, classes)
    return {label: float(goal) for label, goal in named.items()}


def fit_threshold(dev: ClassPredictions, label: str, goal: float) -> Threshold:
    """Return the lowest threshold whose whole interval of dev precision reaches `goal`.

    If there is none, return the one that comes nearest. The lowest at which dev's precision
    merely reaches the goal would miss it on new texts every other time.
    """
    if label not in dev.labels or label not in dev.classes:
        raise NnexpError(f"Dev has no {quote(label)} to set a threshold by. Give it some.")
    column = list(dev.classes).index(label)
    is_gold, scores = dev.scored()

    # Each distinct score is a candidate, highest first. It chooses the examples that reach it.
    negated, rank, counts = np.unique(-scores[:, column], return_inverse=True, return_counts=True)
    candidates = -negated
    chosen = counts.cumsum()
    right = np.bincount(rank, weights=is_gold[:, column]).cumsum().astype(int)
    precision = right / chosen
    adds_right_answer = np.diff(right, prepend=0) > 0
    usable = np.flatnonzero(adds_right_answer & (precision >= goal))
    if not len(usable):
        raise NnexpError(
            f"No threshold gives {quote(label)} a precision of {100 * goal:g}% on dev. The most is "
            f"{precision.max():.1%}. Ask for less, or train a better model."
        )

    # This is Clopper and Pearson's lower limit, which holds for few answers too.
    lower_limits = betaincinv(right[usable], (chosen - right + 1)[usable], ALPHA / 2)
    last = np.flatnonzero(lower_limits >= min(goal, lower_limits.max()))[-1]
    best = usable[last]
    halfway_to_next = (candidates + np.append(candidates[1:], 0)) / 2
    return Threshold(
        label,
        goal,
        probability=float(halfway_to_next[best]),
        chosen=int(chosen[best]),
        right=int(right[best]),
        least_precision=float(lower_limits[last]),
    )
