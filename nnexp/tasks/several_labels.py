"""This is the task of giving each text any number of labels, none included."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from statistics import fmean
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from nnexp.data.examples import Label
from nnexp.data.label_cells import LabelColumn
from nnexp.data.labels import Rename
from nnexp.data.splits import OverlappingStrata, Strata
from nnexp.evaluation import label_metrics, score_metrics
from nnexp.evaluation.label_metrics import Counts
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import NO_ANSWER, ClassPredictions
from nnexp.tasks.classes import ClassTask, separator_key
from nnexp.tasks.task import SMALLEST_SCORE, Thresholds
from nnexp.utils.arrays import Array
from nnexp.utils.wording import listing

_SHARED_THRESHOLDS_TRIED = 40
# A label with this many dev examples gets a threshold halfway between its own and the shared one.
_PULL_TO_SHARED = 30
_MARGIN = 1e-12
_FORMULAS = {
    label_metrics.MICRO_F1: label_metrics.micro_f1,
    label_metrics.MACRO_F1: label_metrics.macro_f1,
    label_metrics.WEIGHTED_F1: label_metrics.weighted_f1,
}


class LabelSetPredictions(ClassPredictions):
    metrics = label_metrics.MICRO_F1, label_metrics.MACRO_F1, label_metrics.EXACT_MATCH

    @staticmethod
    def names_in(label: tuple[str, ...]) -> Iterable[str]:
        return () if NO_ANSWER in label else label

    def gold_probabilities(self) -> Array:
        is_gold, probabilities = self.scored()
        return np.where(is_gold, probabilities, 1 - probabilities)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[Any]]) -> Self:
        as_tuples = {side: tuple(map(tuple, columns[side])) for side in ("gold", "predicted")}
        return super().from_columns({**columns, **as_tuples})


class SeveralLabels(ClassTask):
    """A label is a sorted tuple of classes, and a target is a row with a 1 for each of them.

    Each score runs from 0 to 1 on its own.
    """

    name = "multi_label"
    description = "a classifier of several labels"
    has_label_sets = True
    predictions = LabelSetPredictions
    further_metrics = (
        label_metrics.ACCURACY,
        label_metrics.WEIGHTED_F1,
        label_metrics.MACRO_RECALL,
        score_metrics.ROC_AUC,
        score_metrics.AVERAGE_PRECISION,
        score_metrics.LOG_LOSS,
    )
    loss = "binary_cross_entropy"
    needs_dev = True
    fits_thresholds = True
    no_answer = (NO_ANSWER,)

    @property
    def data_keys(self) -> dict[str, str]:
        return {"data.multi_label": "true"}

    def suits(self, labels: Sequence[Label]) -> bool:
        return bool(labels) and isinstance(labels[0], tuple)

    def read_labels(self, column: LabelColumn) -> Sequence[Label]:
        return column.sets()

    def rename(self, label: Label, new_name: Rename) -> Label:
        """Rename each class in the set. One renamed to None is dropped, but its example is not."""
        return tuple(sorted({renamed for renamed in map(new_name, label) if renamed}))

    def classes_of(self, label: Label) -> tuple[str, ...]:
        return label

    def strata(self, labels: Sequence[Label], size: int) -> Strata:
        return OverlappingStrata(labels)

    def describe(self, labels: Sequence[Label]) -> dict[str, Any]:
        sizes = list(map(len, labels))
        label_sets = {"mean_size": fmean(sizes), "empty": sizes.count(0)}
        return super().describe(labels) | {"label_sets": label_sets}

    def summary(self, described: dict[str, Any]) -> str:
        return "{mean_size:.2f} an example; {empty:,} with none".format(**described["label_sets"])

    def targets(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        return self.gold_scores(labels, classes)

    def target_scores(self, targets: Array) -> Array:
        return targets > 0

    def balancing_weights(self, labels: Sequence[Label]) -> Array:
        """Weigh each example by its rarest label. Having no label counts as a label too."""
        targets = self.targets(labels, self.classes(labels))
        indicators = np.column_stack([targets, ~targets.any(axis=1)])
        weights = (indicators / np.maximum(indicators.sum(axis=0), 1)).max(axis=1)
        return weights / weights.mean()

    def initial_logits(self, targets: Array, sample_weight: Array) -> Array:
        """Start from each label's odds.

        Most labels are absent from most texts, which a net would saturate its hidden units to say.
        """
        return np.log((sample_weight @ targets + 1) / (sample_weight @ (1 - targets) + 1))

    def to_scores(self, logits: Array) -> Array:
        return expit(logits.astype(float))

    def to_logits(self, scores: Array) -> Array:
        return logit(np.clip(scores.astype(float), _MARGIN, 1 - _MARGIN))

    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[Label]:
        reached = scores >= [thresholds.get(label, 0.5) for label in classes]
        return [tuple(compress(classes, row)) for row in reached.tolist()]

    def losses(self, scores: Array, gold_scores: Array) -> Array:
        scores = np.clip(scores, SMALLEST_SCORE, 1 - 1e-16)
        return -(gold_scores * np.log(scores) + (1 - gold_scores) * np.log1p(-scores)).sum(axis=1)

    def smoothed(self, indicators: Array) -> Array:
        present = indicators.sum()
        absent = indicators.size - present
        return np.where(indicators, (present + 1) / (present + 2), 1 / (absent + 2))

    def confidence(self, scores: Array, chosen: Array) -> Array:
        """Return, for each row, the probability of its least certain yes-or-no decision."""
        return np.where(chosen, scores, 1 - scores).min(axis=1).astype(float)

    def fit_thresholds(
        self, scores: Array, gold: Sequence[Label], classes: Sequence[str], metric: Metric
    ) -> Thresholds:
        """Fit one threshold for all labels, by `metric`.

        For a mean of the labels' F1s, each then moves towards its own best. A metric of one label
        sets only that label's threshold. Macro-F1 sets those that the metric does not depend on.
        """
        logits, is_gold = self.to_logits(scores), self.gold_scores(gold, classes) > 0
        if not is_gold.any():
            return {}
        overall = label_metrics.MACRO_F1 if metric.needs_scores or metric.label else metric
        score = _scorer(overall, gold, is_gold, classes)
        shared = max(_candidates(logits, is_gold), key=lambda cut: score(logits >= cut))
        cuts = np.full(len(classes), shared)
        if overall in (label_metrics.MACRO_F1, label_metrics.WEIGHTED_F1):
            for i in np.flatnonzero(is_gold.any(axis=0)).tolist():
                support = is_gold[:, i].sum()
                trust = support / (support + _PULL_TO_SHARED)
                cuts[i] += trust * (_best_for_f1(logits[:, i], is_gold[:, i]) - shared)
        if metric.label in classes and not metric.needs_scores:
            i = classes.index(metric.label)
            if is_gold[:, i].any():
                score = _scorer(metric, gold, is_gold[:, [i]], [classes[i]])
                candidates = _candidates(logits[:, i], is_gold[:, i])
                cuts[i] = max(candidates, key=lambda cut: score(logits[:, [i]] >= cut))
        return dict(zip(classes, expit(cuts).tolist(), strict=True))

    def tuning_note(self, metric: Metric) -> str | None:
        if metric.needs_scores or metric.label:
            return f"Thresholds that do not affect {metric.title} were tuned for macro-F1."
        return None

    def describe_answers(self, classes: Sequence[str]) -> str:
        return f"any number of the labels {listing(classes, 20)}"

    def _doubt(self, labels: Sequence[Label]) -> str | None:
        return self._joined_labels(self.classes(labels))

    def _how_to_separate(self, separator: str) -> str:
        return separator_key(separator)


def _scorer(
    metric: Metric, gold: Sequence[Label], is_gold: Array, classes: Sequence[str]
) -> Callable[[Array], float]:
    """Return a function that scores a 0/1 matrix of chosen classes. Higher is better."""

    def score(chosen: Array) -> float:
        # The usual metrics come straight from the matrix, which is many times faster.
        if metric in (label_metrics.EXACT_MATCH, label_metrics.ACCURACY):
            return float((chosen == is_gold).all(axis=1).mean())
        if metric in _FORMULAS:
            counts = Counts(is_gold.sum(axis=0), chosen.sum(axis=0), (chosen & is_gold).sum(axis=0))
            return float(_FORMULAS[metric](counts))
        predicted = [tuple(compress(classes, row)) for row in chosen.tolist()]
        return metric.signed(metric.value(LabelSetPredictions([""] * len(gold), gold, predicted)))

    return score


def _candidates(logits: Array, is_gold: Array) -> Array:
    """Return cuts that predict from a quarter to four times as many labels as are gold."""
    ranked = np.sort(logits, axis=None)[::-1]
    counts = is_gold.sum() * np.geomspace(1 / 4, 4, _SHARED_THRESHOLDS_TRIED + 1)
    counts = np.unique(np.clip(counts.round().astype(int), 1, len(ranked)))
    return _halfway_to_next(ranked)[counts - 1]


def _best_for_f1(logits: Array, is_gold: Array) -> float:
    """Return the cut that gives one label its best F1."""
    order = np.argsort(-logits)
    ranked, chosen = logits[order], np.arange(1, len(logits) + 1)
    f1 = label_metrics.f1(Counts(is_gold.sum(), chosen, is_gold[order].cumsum()))
    cuts = _halfway_to_next(ranked)
    is_possible = cuts < ranked  # No cut can separate equal scores.
    return float(cuts[np.argmax(np.where(is_possible, f1, 0))])


def _halfway_to_next(falling: Array) -> Array:
    return (falling + np.append(falling[1:], falling[-1] - 1)) / 2
