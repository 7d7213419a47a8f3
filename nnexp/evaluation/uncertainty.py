"""Intervals and paired tests that allow for both the seeds and the sample of examples.

Each adds up the variance from both sources, and takes Student's t with Satterthwaite's degrees of
freedom, so that a spread known from three seeds is trusted less than one from 3,000 examples.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.utils.arrays import Array

ALPHA = 0.05


@dataclass(frozen=True)
class Fold:
    """One setting's results on one set of examples. They are on the link scale."""

    score_by_seed: Mapping[int, float]
    influence: Array

    @classmethod
    def of(
        cls, metric: Metric, score_by_seed: Mapping[int, float], predictions: Iterable[Predictions]
    ) -> "Fold":
        scores = {seed: metric.scale.link(score) for seed, score in score_by_seed.items()}
        return cls(scores, np.mean([metric.influence(said) for said in predictions], axis=0))

    def __len__(self) -> int:
        return len(self.influence)

    @property
    def score(self) -> float:
        return fmean(self.score_by_seed.values())


def pooled(folds: Sequence[Fold]) -> Fold:
    """One fold with the mean and the variance of them all, so that a data set can count as one."""
    mean, examples = fmean(fold.score for fold in folds), sum(map(len, folds))
    scores = {
        seed: mean + fmean(fold.score_by_seed.get(seed, fold.score) - fold.score for fold in folds)
        for seed in {seed for fold in folds for seed in fold.score_by_seed}
    }
    influence = [fold.influence * examples / len(fold) / len(folds) for fold in folds]
    return Fold(scores, np.concatenate(influence))


class Variance(NamedTuple):
    value: float
    freedom: float


def interval(folds: Sequence[Fold], metric: Metric) -> tuple[float, float]:
    """The 95% interval of the mean over `folds`."""
    mean, scale = fmean(fold.score for fold in folds), metric.scale
    influences = [fold.influence for fold in folds]
    of_examples = _from_examples(influences)
    if metric.needs_scores:
        of_examples = _with_heavy_tails(of_examples, np.concatenate(influences))
    variance = _add(of_examples, _from_seeds(folds))
    t = float(stdtrit(variance.freedom, 1 - ALPHA / 2))
    if scale.bounds is None:
        margin = t * math.sqrt(variance.value)
        return scale.inverse_link(mean - margin), scale.inverse_link(mean + margin)
    least, width = scale.bounds[0], scale.bounds[1] - scale.bounds[0]
    examples = sum(map(len, folds))
    low, high = _wilson((mean - least) / width, variance.value / width**2, t, examples)
    return least + width * low, least + width * high


def _wilson(share: float, variance: float, t: float, examples: int) -> tuple[float, float]:
    """Wilson's interval, for as many coin flips as would vary this much: it holds near 0 and 1."""
    spread = share * (1 - share)
    flips = spread / variance if spread > 0 and variance > 0 else examples
    pull = t**2 / flips
    margin = math.sqrt(pull * max(spread, 0) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * margin) / (1 + pull) for side in (-1, 1))
    return max(low, 0), min(high, 1)


def paired_p_value(first: Sequence[Fold], second: Sequence[Fold]) -> float:
    """The two-sided p for equal scores, given the same folds of two models in the same order."""
    pairs = list(zip(first, second, strict=True))
    gap = fmean(a.score - b.score for a, b in pairs)
    # With the gap left in, this is the variance if the models are equal, as in McNemar's test.
    differences = [a.influence - b.influence + gap for a, b in pairs]
    variance = _add(_from_examples(differences), _from_seeds(first), _from_seeds(second))
    if variance.value == 0 or abs(gap) < 1e-12:
        return 1.0
    return 2 * float(stdtr(variance.freedom, -abs(gap) / math.sqrt(variance.value)))


def holm(p_values: Sequence[float], family: int) -> list[float]:
    """Holm's adjusted p-values in a family of that size, whose other members count as p = 1."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        adjusted[index] = floor = min(max(floor, (family - rank) * p_values[index]), 1.0)
    return adjusted


def _from_examples(by_fold: Sequence[Array]) -> Variance:
    total = sum(float(values @ values) / len(values) ** 2 for values in by_fold)
    return Variance(total / len(by_fold) ** 2, max(sum(map(len, by_fold)) - 1, 1))


def _with_heavy_tails(variance: Variance, influence: Array) -> Variance:
    """A few confident mistakes can make most of a variance, which is then known only roughly."""
    if not (fourth := float((influence**4).sum())):
        return variance
    return Variance(variance.value, min(variance.freedom, (influence @ influence) ** 2 / fourth))


def _from_seeds(folds: Sequence[Fold]) -> Variance:
    """A seed's luck is summed over the folds first, since it may be the same luck in each."""
    luck: dict[int, float] = defaultdict(float)
    for fold in folds:
        mean, runs = fold.score, len(fold.score_by_seed)
        for seed, score in fold.score_by_seed.items():
            luck[seed] += (score - mean) / runs / len(folds)
    freedom = max(len(luck) - 1, 1)
    return Variance(sum(share**2 for share in luck.values()) * len(luck) / freedom, freedom)


def _add(*parts: Variance) -> Variance:
    if not (total := sum(part.value for part in parts)):
        return parts[0]
    # Three seeds that agree by chance would pass for a part too small to doubt, so each part
    # weighs in the degrees of freedom at its upper 75% confidence limit.
    freedoms = np.array([part.freedom for part in parts])
    weights = [part.value / total for part in parts] * freedoms / chdtri(freedoms, 0.75)
    return Variance(total, float(weights.sum() ** 2 / (weights**2 / freedoms).sum()))
