"""Setting a class's threshold on dev, so that its precision reaches a goal."""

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
"""By class, the precision that is wanted."""


@dataclass(frozen=True)
class Threshold:
    """`probability` is reached by `chosen` dev examples, of which `right` are of the class."""

    label: str
    goal: float
    probability: float
    chosen: int
    right: int
    least_precision: float  # the lower end of its 95% interval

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
    """The lowest that dev shows to reach `goal`, or else the one that comes nearest to showing it.

    The lowest at which dev merely reaches the goal would miss it on new texts every other time.
    """
    if label not in dev.labels or label not in dev.classes:
        raise NnexpError(f"Dev has no {quote(label)} to set a threshold by. Give it some.")
    is_gold, scores = (side[:, list(dev.classes).index(label)] for side in dev.scored())
    values, group, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    chosen, right = sizes.cumsum(), np.bincount(group, is_gold).cumsum().astype(int)
    # A cut lies halfway to the next score, and is of use only if it adds a right answer.
    cuts = -(values + np.append(values[1:], 0)) / 2
    reaching = np.flatnonzero((np.diff(right, prepend=0) > 0) & (right / chosen >= goal))
    if not len(reaching):
        raise NnexpError(
            f"No threshold gives {quote(label)} a precision of {100 * goal:g}% on dev. The most is "
            f"{(right / chosen).max():.1%}. Ask for less, or train a better model."
        )
    # Clopper and Pearson's limit, which holds for few answers too.
    least = betaincinv(right[reaching], (chosen - right + 1)[reaching], ALPHA / 2)
    best = np.flatnonzero(least >= min(goal, least.max()))[-1]
    i = reaching[best]
    return Threshold(label, goal, float(cuts[i]), int(chosen[i]), int(right[i]), float(least[best]))
