"""What a metric is: its name, direction and scale, its value, and each example's part in it."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnexp.data.examples import Label
from nnexp.data.labels import classes_in
from nnexp.errors import NnexpError, suggest
from nnexp.utils.arrays import Array


@dataclass(frozen=True)
class Scale:
    """How scores are printed, and where their noise is about normal."""

    unit: int = 1
    decimals: int = 3
    bounds: tuple[float, float] | None = None
    is_logarithmic: bool = False

    def link(self, scores: Any) -> Any:
        return np.log(np.maximum(scores, 1e-300)) if self.is_logarithmic else scores

    def inverse_link(self, value: float) -> float:
        # Past 700 the power overflows; a model is hopeless long before.
        return math.exp(min(value, 700)) if self.is_logarithmic else value


SHARE = Scale(unit=100, decimals=1, bounds=(0, 1))


@dataclass(frozen=True)
class Metric:
    """`value` takes a task's predictions. `leave_one_out` gives it with each example left out."""

    name: str
    title: str = field(compare=False)
    value: Callable[[Any], float] = field(compare=False)
    leave_one_out: Callable[[Any], Array] = field(compare=False)
    scale: Scale = SHARE
    higher_is_better: bool = True
    needs_scores: bool = False  # every class's, and not only the predicted labels
    label: str | None = None  # the one class that it is about
    version: str = field(default="", compare=False)  # a checksum, for a user's own

    @property
    def heading(self) -> str:
        return self.title + " (%)" * (self.scale.unit == 100)

    def key(self, split: str) -> str:
        """Its name among a run's metrics. MLflow refuses many characters that a label may hold."""
        if re.fullmatch(r"\w+", self.name, re.ASCII):
            return f"{split}/{self.name}"
        plain = re.sub(r"\W+", "_", self.name, flags=re.ASCII)[:100]
        if not re.fullmatch(r"[a-z0-9_]+[:.]\w{1,80}", self.name, re.ASCII):
            plain += f"_{hashlib.sha256(self.name.encode()).hexdigest()[:6]}"
        return f"{split}/{plain}"

    def check(self, gold: Sequence[Label]) -> None:
        """A mistyped label would silently score 0."""
        if self.label is not None and self.label not in (classes := classes_in(gold)):
            raise NnexpError(
                f"The metric {self.name!r} names a class that the data lacks. "
                f"{suggest(self.label, classes)}"
            )

    def signed(self, score: float | None) -> float:
        """A sort key under which the best score is the greatest."""
        if score is None or math.isnan(score):
            return -math.inf
        # Equal means of different scores can differ in their last bit.
        return round(score if self.higher_is_better else -score, 12)

    def text(self, score: float | None) -> str:
        if score is None:
            return ""
        return (
            f"{score * self.scale.unit:.{self.scale.decimals}f}" if score < 1e6 else f"{score:.1e}"
        )

    def influence(self, predictions: Any) -> Array:
        """The jackknife: a value per example, summing to zero, on the link scale.

        Their variance, over their number, is the variance that the score owes to the sample.
        """
        if len(predictions) == 1:
            return np.zeros(1)
        without = self.scale.link(self.leave_one_out(predictions))
        return (len(without) - 1) * (without.mean() - without)


def mean_metric(name: str, title: str, each: Callable[[Any], Array], **facts: Any) -> Metric:
    """The mean of a number that each example has."""

    def leave_one_out(predictions: Any) -> Array:
        values = each(predictions)
        return (values.sum() - values) / (len(values) - 1)

    return Metric(name, title, lambda said: float(each(said).mean()), leave_one_out, **facts)
