"""These intervals and paired tests allow for both the seeds and the sample of examples.

Each adds up the variance from both sources, and takes Student's t with Satterthwaite's degrees of
freedom, so that a spread known from three seeds is trusted less than one from 3,000 examples.
Where the examples come in groups, a group is the unit that is sampled.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

from nnexp.evaluation.metric import UNBOUNDED, Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.utils.arrays import Array

ALPHA = 0.05


@dataclass(frozen=True)
class Fold:
    """A Fold holds one setting's results on one set of examples, on the metric's link scale.

    `influence` has a value for each example. `groups` numbers each example's group from 0, or is
    None where every example stands alone.
    """

    score_by_seed: Mapping[int, float]
    influence: Array
    groups: Array | None = None

    @classmethod
    def of(
        cls, metric: Metric, score_by_seed: Mapping[int, float], predictions: Iterable[Predictions]
    ) -> "Fold":
        scores = {seed: metric.scale.link.forward(score) for seed, score in score_by_seed.items()}
        influences, groups = [], None
        for seed_predictions in predictions:
            influences.append(metric.influence(seed_predictions))
            if groups is None:
                groups = seed_predictions.group_numbers()
        return cls(scores, np.mean(influences, axis=0), groups)

    def __len__(self) -> int:
        return len(self.influence)

    @property
    def score(self) -> float:
        return fmean(self.score_by_seed.values())

    @property
    def unit_sizes(self) -> Array:
        """Return the size of each independent unit, which is a group or else an example."""
        return np.ones(len(self)) if self.groups is None else np.bincount(self.groups)

    @cached_property
    def unit_errors(self) -> Array:
        """Return how far each unit moves the score. The squares add up to its variance.

        A group's is the jackknife's, which leaves out all of its examples at once. That is exact
        for a mean, and true to the first order for any other metric.
        """
        if self.groups is None:
            return self.influence / len(self)
        sizes, sums = self.unit_sizes, np.bincount(self.groups, self.influence)
        if len(sizes) == 1:
            return np.zeros(1)
        return sums / (len(self) - sizes) * math.sqrt(1 - 1 / len(sizes))


def pooled(folds: Sequence[Fold]) -> Fold:
    """Return one fold with the mean and variance of them all, so that a data set counts once."""
    mean = fmean(fold.score for fold in folds)
    scores = {}
    for seed in {seed for fold in folds for seed in fold.score_by_seed}:
        deviations = [fold.score_by_seed.get(seed, fold.score) - fold.score for fold in folds]
        scores[seed] = mean + fmean(deviations)
    examples = sum(map(len, folds))
    influence = [fold.influence * examples / len(fold) / len(folds) for fold in folds]
    if all(fold.groups is None for fold in folds):
        return Fold(scores, np.concatenate(influence))
    groups, first_free = [], 0
    for fold in folds:
        numbers = np.arange(len(fold)) if fold.groups is None else fold.groups
        groups.append(first_free + numbers)
        first_free += len(fold.unit_errors)
    return Fold(scores, np.concatenate(influence), np.concatenate(groups))


class Variance(NamedTuple):
    """A Variance is an estimate, with its degrees of freedom."""

    value: float
    freedom: float


def interval(folds: Sequence[Fold], metric: Metric) -> tuple[float, float]:
    """Return the 95% interval of the mean score over `folds`."""
    mean, scale = fmean(fold.score for fold in folds), metric.scale
    units = sum(len(fold.unit_errors) for fold in folds)
    of_examples = _from_examples(folds)
    if metric.has_heavy_tails:
        of_examples = _with_heavy_tails(of_examples, folds)
    variance = _add(of_examples, _from_seeds(folds))
    t = float(stdtrit(variance.freedom, 1 - ALPHA / 2))
    # One unit says nothing of how others would differ from it, however well the seeds agree.
    if scale.bounds is None:
        margin = t * math.sqrt(variance.value) if units > 1 else UNBOUNDED
        return scale.link.inverse(mean - margin), scale.link.inverse(mean + margin)
    least, width = scale.bounds[0], scale.bounds[1] - scale.bounds[0]
    share_variance = variance.value / width**2 if units > 1 else 0
    low, high = _wilson((mean - least) / width, share_variance, t, units)
    return least + width * low, least + width * high


def score_with_interval(metric: Metric, predictions: Predictions) -> tuple[float, float, float]:
    """Return one set of predictions' score, and the two ends of its interval."""
    value = metric.value(predictions)
    return value, *interval([Fold.of(metric, {0: value}, [predictions])], metric)


def _wilson(share: float, variance: float, t: float, units: int) -> tuple[float, float]:
    """Return Wilson's interval, which holds near 0 and 1, for coin flips that vary this much."""
    spread = share * (1 - share)
    flips = spread / variance if spread > 0 and variance > 0 else units
    pull = t**2 / flips
    margin = math.sqrt(pull * max(spread, 0) + pull**2 / 4)
    centre = share + pull / 2
    return max((centre - margin) / (1 + pull), 0), min((centre + margin) / (1 + pull), 1)


def paired_p_value(first: Sequence[Fold], second: Sequence[Fold]) -> float:
    """Return the two-sided p for equal scores, given two models' folds in the same order."""
    pairs = list(zip(first, second, strict=True))
    gap = fmean(a.score - b.score for a, b in pairs)
    differences = [_difference(a, b) for a, b in pairs]
    of_examples = _from_examples(differences)
    # With the gap's own part, this is the variance if the models are equal, as in McNemar's test.
    of_gap = gap**2 * sum(1 / len(fold) for fold in differences) / len(differences) ** 2
    of_examples = Variance(of_examples.value + of_gap, of_examples.freedom)
    variance = _add(of_examples, _from_seeds(first), _from_seeds(second))
    units = sum(len(difference.unit_errors) for difference in differences)
    if variance.value == 0 or abs(gap) < 1e-12 or units == 1:
        return 1.0
    return 2 * float(stdtr(variance.freedom, -abs(gap) / math.sqrt(variance.value)))


def holm(p_values: Sequence[float], family: int) -> list[float]:
    """Return Holm's adjusted p-values in a `family` of tests, whose others count as p = 1."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        floor = max(floor, (family - rank) * p_values[index])
        adjusted[index] = min(floor, 1.0)
    return adjusted


def _difference(first: Fold, second: Fold) -> Fold:
    """Set two models' influences against each other, in the groups that either one knows of."""
    grouped = second if first.groups is None else first
    return replace(grouped, influence=first.influence - second.influence)


def _from_examples(folds: Sequence[Fold]) -> Variance:
    errors = np.concatenate([fold.unit_errors for fold in folds]) / len(folds)
    sizes = np.concatenate([fold.unit_sizes for fold in folds])
    # Groups of unequal size carry less information. This is Kish's effective number of groups.
    effective_units = float(sizes.sum() ** 2 / (sizes @ sizes))
    return Variance(float(errors @ errors), max(effective_units - 1, 1))


def _with_heavy_tails(variance: Variance, folds: Sequence[Fold]) -> Variance:
    """Lower the degrees of freedom where a few units make most of the variance."""
    squares = np.concatenate([fold.unit_errors for fold in folds]) ** 2
    if not squares.any():
        return variance
    shares = squares / squares.sum()
    return Variance(variance.value, min(variance.freedom, 1 / float(shares @ shares)))


def _from_seeds(folds: Sequence[Fold]) -> Variance:
    """Sum each seed's deviations over the folds first, since it may have the same luck in each."""
    deviations: dict[int, float] = defaultdict(float)
    for fold in folds:
        mean, runs = fold.score, len(fold.score_by_seed)
        for seed, score in fold.score_by_seed.items():
            deviations[seed] += (score - mean) / runs / len(folds)
    seeds = len(deviations)
    freedom = max(seeds - 1, 1)
    return Variance(sum(value**2 for value in deviations.values()) * seeds / freedom, freedom)


def _add(*parts: Variance) -> Variance:
    """Add variances, with Satterthwaite's degrees of freedom."""
    total = sum(part.value for part in parts)
    if total == 0:
        return parts[0]
    # Three seeds that agree by chance would pass for a part too small to doubt, so each part
    # weighs in the degrees of freedom at its upper 75% confidence limit.
    freedoms = np.array([part.freedom for part in parts])
    shares = np.array([part.value / total for part in parts])
    weights = shares * freedoms / chdtri(freedoms, 0.75)
    return Variance(total, float(weights.sum() ** 2 / (weights**2 / freedoms).sum()))
