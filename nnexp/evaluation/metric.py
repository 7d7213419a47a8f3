"""A metric scores predictions, says how each example moves that score, and prints it."""

import hashlib
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nnexp.errors import NnexpError, suggest
from nnexp.utils.arrays import Array


class Link(NamedTuple):
    """A link function takes scores to a scale where their noise is about normal, and back."""

    forward: Callable[[Any], Any]
    inverse: Callable[[float], float]


def _log(scores: Any) -> Any:
    return np.log(np.maximum(scores, 1e-300))


def _exp(value: float) -> float:
    # Past 700 the power overflows; a model is hopeless long before.
    return math.exp(min(value, 700))


UNBOUNDED = 1e300  # stands for infinity, which JSON lacks

IDENTITY = Link(lambda scores: scores, lambda value: value)
LOGARITHM = Link(_log, _exp)


@dataclass(frozen=True)
class Scale:
    """A scale says how scores are printed, and how their intervals are made.

    A score with `bounds` gets Wilson's interval. Any other gets Student's, through its `link`.
    """

    unit: int = 1  # 100 for a score that is printed in percent
    decimals: int = 3
    bounds: tuple[float, float] | None = None
    link: Link = IDENTITY
    has_label_units: bool = False  # as RMSE has, so that no fixed number of decimals suits it

    def decimals_for(self, score: float) -> int:
        """Return how many decimals to print. In the labels' units, the score's size decides."""
        if not self.has_label_units or score == 0 or not math.isfinite(score):
            return self.decimals
        magnitude = math.floor(math.log10(abs(score)))
        if magnitude < 0:
            return self.decimals - magnitude - 1
        return max(self.decimals - magnitude, 0)


PERCENT = Scale(unit=100, decimals=1, bounds=(0, 1))


@dataclass(frozen=True)
class Metric:
    """A Metric scores predictions by `value`, and without each example by `leave_one_out`."""

    name: str
    title: str = field(compare=False)
    value: Callable[[Any], float] = field(compare=False)
    leave_one_out: Callable[[Any], Array] = field(compare=False)
    scale: Scale = PERCENT
    higher_is_better: bool = True
    needs_scores: bool = False  # every class's, and not only the predicted labels
    has_heavy_tails: bool = False  # a few examples can make most of its variance
    label: str | None = None  # the one class that it is about
    version: str = field(default="", compare=False)  # a user's metric has its file's hash
    check_classes: Callable[[Collection[str]], None] | None = field(default=None, compare=False)

    @property
    def heading(self) -> str:
        return f"{self.title} (%)" if self.scale.unit == 100 else self.title

    def key(self, split: str) -> str:
        """Return its name among a run's metrics. MLflow refuses many characters of labels."""
        if re.fullmatch(r"\w+", self.name, re.ASCII):
            return f"{split}/{self.name}"
        safe_name = re.sub(r"\W+", "_", self.name, flags=re.ASCII)[:100]
        if not re.fullmatch(r"[a-z0-9_]+[:.]\w{1,80}", self.name, re.ASCII):
            # Names that differ only in what was replaced must keep different keys.
            safe_name += f"_{hashlib.sha256(self.name.encode()).hexdigest()[:6]}"
        return f"{split}/{safe_name}"

    def check(self, classes: Collection[str]) -> None:
        """Refuse classes that it cannot grade. A mistyped label would silently score 0."""
        if self.label is not None and self.label not in classes:
            raise NnexpError(
                f"The metric {self.name!r} names a class that the data lacks. "
                f"{suggest(self.label, classes)}"
            )
        if self.check_classes:
            self.check_classes(classes)

    def signed(self, score: float | None) -> float:
        """Return the score with the sign under which the best is the greatest."""
        if score is None or math.isnan(score):
            return -math.inf
        # Equal means of different scores can differ in their last bit.
        return round(score if self.higher_is_better else -score, 12)

    def text(self, score: float | None, like: float | None = None) -> str:
        """Format a score. For a spread or a bound, `like` is the score whose decimals to use."""
        if score is None:
            return ""
        if abs(score) >= (1e15 if self.scale.has_label_units else 1e6):
            return f"{score:.1e}"
        decimals = self.scale.decimals_for(score if like is None else like)
        return f"{score * self.scale.unit:z.{decimals}f}"  # z: never -0.0

    def interval_text(self, interval: tuple[float, float] | None) -> str:
        if not interval:
            return ""
        low, high = interval
        if high >= UNBOUNDED or low <= -UNBOUNDED:
            return "unbounded"
        dash = " to " if low < 0 else "–"  # a dash beside a minus sign is hard to read
        return f"{self.text(low, like=high)}{dash}{self.text(high)}"

    def influence(self, predictions: Any) -> Array:
        """Return the jackknife's value for each example, on the link scale. They sum to zero.

        Their variance, over their number, is the variance that the score owes to the sample.
        """
        if len(predictions) == 1:
            return np.zeros(1)
        scores = self.scale.link.forward(self.leave_one_out(predictions))
        return (len(scores) - 1) * (scores.mean() - scores)


def mean_metric(
    name: str,
    title: str,
    per_example: Callable[[Any], Array],
    formula: Callable[[Array], Any] = lambda mean: mean,
    **properties: Any,
) -> Metric:
    """Make a metric that is a `formula` of means, over the examples, of what `per_example` gives.

    `per_example` gives a value for each example, or several rows of such values.
    """

    def value(predictions: Any) -> float:
        return float(formula(per_example(predictions).mean(axis=-1)))

    def leave_one_out(predictions: Any) -> Array:
        values = per_example(predictions)
        sums_of_others = values.sum(axis=-1, keepdims=True) - values
        return formula(sums_of_others / (values.shape[-1] - 1))

    return Metric(name, title, value, leave_one_out, **properties)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Divide, with 0 wherever there is nothing to divide by."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0.0)
