"""This is the task of giving each text a number."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nnexp.data.cells import is_number, parse_numbers
from nnexp.data.examples import Examples, Label, place_among_labels
from nnexp.data.label_cells import LabelColumn
from nnexp.data.splits import Strata
from nnexp.errors import NnexpError, how_to_set
from nnexp.evaluation import number_metrics
from nnexp.evaluation.predictions import LabelledPredictions
from nnexp.tasks.task import LabelTask, TargetScale, Thresholds
from nnexp.utils.arrays import Array
from nnexp.utils.wording import listing

_MOST_STRATA, _FEWEST_IN_A_STRATUM = 10, 20
_MOST_MISTAKES = 100
# A label this many interquartile ranges from the median is more often a code or a slip.
_FAR_OUT = 100


class NumberPredictions(LabelledPredictions):
    metrics = (
        number_metrics.RMSE,
        number_metrics.MAE,
        number_metrics.PEARSON,
        number_metrics.SPEARMAN,
        number_metrics.R2,
    )

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.predicted).all())

    def model_scores(self) -> Array:
        return np.array(self.predicted)[:, None]

    def mistakes(self) -> list[int]:
        """Return the positions of only the largest errors, since nearly every answer is off."""
        errors = abs(np.subtract(self.predicted, self.gold))
        furthest = np.argsort(-errors, kind="stable")[:_MOST_MISTAKES]
        return furthest[errors[furthest] > 0].tolist()


class Regression(LabelTask):
    """A label, a target, a score and a logit are all just the number."""

    name = "regression"
    description = "a regressor"
    label_columns = "score", "rating", "stars", "value"
    predictions = NumberPredictions
    usual_model = "ridge"
    report_topics = ("errors",)
    report_metrics = number_metrics.RMSE, number_metrics.MAE, number_metrics.PEARSON
    loss = "squared_error"
    stored_dtype = float
    served_type = "double"

    def suits(self, labels: Sequence[Label]) -> bool:
        return bool(labels) and not isinstance(labels[0], tuple)

    def require_classes(self, option: str) -> None:
        raise NnexpError(f"A regressor gives numbers, and has no classes. Leave out {option}.")

    def read_labels(self, column: LabelColumn) -> Sequence[Label]:
        return column.texts()

    def parse_labels(self, labels: Sequence[Label], place: Callable[[int], str]) -> list[float]:
        try:
            return parse_numbers(list(map(str, labels)), place)
        except NnexpError as error:
            raise NnexpError(f"{error} In regression, every label is a plain number.") from None

    def classes_of(self, label: Label) -> tuple[str, ...]:
        return ()

    def strata(self, labels: Sequence[Label], size: int) -> Strata:
        """Stratify by quantile, so that every split has the whole range of labels."""
        count = min(max(size // _FEWEST_IN_A_STRATUM, 1), _MOST_STRATA)
        numbers = self._numbers(labels)
        edges = np.quantile(numbers, np.arange(1, count) / count, method="lower")
        return Strata([(str(quantile),) for quantile in edges.searchsorted(numbers).tolist()])

    def check_training_labels(self, labels: Sequence[Label]) -> None:
        if len(set(labels)) == 1:
            raise NnexpError(
                f"every training label is {labels[0]:g}, so there is nothing to learn."
            )

    def warnings(self, labels: Sequence[Label]) -> Iterator[str]:
        numbers = self._numbers(labels)
        low, median, high = np.percentile(numbers, [25, 50, 75])
        furthest = numbers[abs(numbers - median).argmax()]
        if high > low and abs(furthest - median) > _FAR_OUT * (high - low):
            yield (
                f"the label {furthest:g} lies far from the middle half, {low:g} to {high:g}, and "
                "will dominate the errors. Check it, or give the labels' logarithms."
            )

    def describe(self, labels: Sequence[Label]) -> dict[str, Any]:
        numbers = self._numbers(labels)
        facts = dict(
            zip(["min", "median", "max"], np.percentile(numbers, [0, 50, 100]), strict=True)
        )
        facts |= {"mean": numbers.mean(), "std": numbers.std()}
        return {"labels": {}, "numbers": {name: float(value) for name, value in facts.items()}}

    def summary(self, described: dict[str, Any]) -> str:
        line = "{min:g} to {max:g}, median {median:g}, mean {mean:.4g} ± {std:.4g}"
        return line.format(**described["numbers"])

    def targets(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        return self._numbers(labels)

    def target_scores(self, targets: Array) -> Array:
        return targets[:, None]

    def gold_scores(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        return self._numbers(labels)[:, None]

    def balancing_weights(self, labels: Sequence[Label]) -> Array:
        raise NnexpError("Numbers have no classes to balance. Leave out model.class_weight.")

    def target_scale(self, targets: Array) -> TargetScale:
        return TargetScale(float(targets.mean()), float(targets.std()) or 1.0)

    def score_count(self, classes: Sequence[str]) -> int:
        return 1

    def to_scores(self, logits: Array) -> Array:
        return logits.astype(float)

    def to_logits(self, scores: Array) -> Array:
        return scores.astype(float)

    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[float]:
        return scores[:, 0].tolist()

    def losses(self, scores: Array, gold_scores: Array) -> Array:
        return ((scores - gold_scores) ** 2 / 2).sum(axis=1)

    def fit_mix(
        self, logits: Array, gold_scores: Array, sample_weight: Array, pull_to_equal: float
    ) -> tuple[Array, float]:
        """Fit in units of the typical error, where the loss is a log loss, as for classes."""
        errors = logits.mean(axis=2) - gold_scores
        scale = TargetScale(float(gold_scores.mean()), float(np.sqrt((errors**2).mean())) or 1.0)
        weights, shift = super().fit_mix(
            scale.standardize(logits), scale.standardize(gold_scores), sample_weight, pull_to_equal
        )
        return weights, float(shift * scale.std + scale.mean * (1 - weights.sum()))

    def graded(
        self, examples: Examples, classes: Sequence[str], scores: Array, chosen: Sequence[Label]
    ) -> NumberPredictions:
        gold = self._numbers(examples.labels).tolist()
        return NumberPredictions(examples.texts, gold, chosen, metadata=examples.metadata)

    def label_text(self, label: Label, escape: Callable[[str], str], separator: str = ",") -> str:
        """Print seven digits, and at least three decimals, since large labels may lie close."""
        assert isinstance(label, float)
        return repr(round(label, 3) if abs(label) >= 1e4 else float(f"{label:.7g}"))

    def describe_answers(self, classes: Sequence[str]) -> str:
        return "a number"

    def _numbers(self, labels: Sequence[Label]) -> Array:
        """Return the labels as floats. `Examples` that were made in Python hold them as text."""
        if set(map(type, labels)) != {float}:
            labels = self.parse_labels(labels, place_among_labels)
        return np.array(labels)


def measurement_warning(counts: Mapping[str, int]) -> str | None:
    """Warn where what was read as classes, with these counts, looks more like measurements."""
    numbers = [name for name in counts if is_number(name)]
    if len(numbers) < max(0.9 * len(counts), 5):
        return None
    values = {float(name.replace(",", ".").replace("−", "-")) for name in numbers}
    if all(value.is_integer() for value in values):
        # Numbered classes count up from 0 or 1, and few of them are rare.
        is_numbering = min(values) >= -1 and max(values) <= 1.1 * len(values)
        rare = sum(counts[name] < 3 for name in numbers)
        if len(values) <= 11 or (is_numbering and rare < len(values) / 10):
            return None
    examples = sorted(numbers)[:: len(numbers) // 3][:3]
    return (
        f"the {len(counts):,} labels, such as {listing(examples)}, "
        "look like measurements, but each is read as a class. "
        f"To predict them as numbers, use {how_to_set('task', 'regression')}."
    )
