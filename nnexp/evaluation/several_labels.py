"""The task of giving each text any number of labels, none included."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from scipy.special import expit, logit

from nnexp.data.examples import Label
from nnexp.evaluation import label_metrics, score_metrics
from nnexp.evaluation.label_metrics import Counts
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import NO_ANSWER, Classified
from nnexp.evaluation.task import LabelTask, Thresholds, dev_parts
from nnexp.utils.arrays import Array

_SHARED_THRESHOLDS_TRIED = 40
# A label with this many dev examples gets a threshold halfway between its own and the shared one.
_PULL_TO_SHARED = 30
_MARGIN = 1e-12


class LabelSetPredictions(Classified):
    metrics = label_metrics.MICRO_F1, label_metrics.MACRO_F1, label_metrics.EXACT_MATCH

    @staticmethod
    def names_in(label: tuple[str, ...]) -> Iterable[str]:
        return () if NO_ANSWER in label else label

    def chances_of_gold(self) -> Array:
        is_gold, probabilities = self.scored()
        return np.where(is_gold, probabilities, 1 - probabilities)


class SeveralLabels(LabelTask):
    """Each score runs from 0 to 1 on its own, and a target is a row with a 1 for each label."""

    name = "multi_label"
    description = "a classifier of several labels"
    predictions = LabelSetPredictions
    further_metrics = (
        label_metrics.ACCURACY,
        label_metrics.WEIGHTED_F1,
        label_metrics.MACRO_RECALL,
        score_metrics.ROC_AUC,
        score_metrics.AVERAGE_PRECISION,
        score_metrics.LOG_LOSS,
    )

    def targets(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        return self.indicators(labels, classes)

    def balancing_weights(self, targets: Array) -> Array:
        """An example goes by its rarest label, and having none is a label too."""
        indicators = np.column_stack([targets, ~targets.any(axis=1)])
        weights = (indicators / np.maximum(indicators.sum(axis=0), 1)).max(axis=1)
        return weights / weights.mean()

    def output_count(self, classes: Sequence[str]) -> int:
        return len(classes)

    def to_scores(self, logits: Array) -> Array:
        return expit(logits.astype(float))

    def to_logits(self, scores: Array) -> Array:
        return logit(np.clip(scores.astype(float), _MARGIN, 1 - _MARGIN))

    def log_losses(self, scores: Array, indicators: Array) -> Array:
        scores = np.clip(scores, 1e-300, 1 - 1e-16)
        return -(indicators * np.log(scores) + (1 - indicators) * np.log1p(-scores)).sum(axis=1)

    def smoothed(self, indicators: Array) -> Array:
        present = indicators.sum()
        return np.where(
            indicators, (present + 1) / (present + 2), 1 / (indicators.size - present + 2)
        )

    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[Label]:
        reached = scores >= [thresholds.get(label, 0.5) for label in classes]
        return [tuple(compress(classes, row)) for row in reached.tolist()]

    def confidence(self, scores: Array, chosen: Array) -> Array:
        """That of its least sure label."""
        return np.where(chosen, scores, 1 - scores).min(axis=1).astype(float)

    def choose_on_dev(
        self, scores: Array, gold: Sequence[Label], classes: Sequence[str], metric: Metric
    ) -> list[Label]:
        """Each label comes from thresholds that were fitted without its example."""
        chosen: dict[int, Label] = {}
        for held, kept in dev_parts(len(gold)):
            thresholds = self.fit_thresholds(scores[kept], [gold[i] for i in kept], classes, metric)
            chosen |= zip(
                held.tolist(), self.choose(scores[held], classes, thresholds), strict=True
            )
        return [chosen[i] for i in range(len(gold))]

    def fit_thresholds(
        self, scores: Array, gold: Sequence[Label], classes: Sequence[str], metric: Metric
    ) -> Thresholds:
        """One for all labels. Where each label's own F1 counts, each moves towards its own best."""
        logits, indicators = self.to_logits(scores), self.indicators(gold, classes) > 0
        if not indicators.any():
            return {}
        merit = _SERVED_BY_ONE_THRESHOLD.get(metric, _macro_f1)
        shared = max(
            _candidates(logits, indicators), key=lambda cut: merit(logits >= cut, indicators)
        )
        cuts = np.full(len(classes), shared)
        for i in np.flatnonzero(indicators.any(axis=0)) if merit is _macro_f1 else ():
            trust = indicators[:, i].sum() / (indicators[:, i].sum() + _PULL_TO_SHARED)
            cuts[i] += trust * (_best_for_f1(logits[:, i], indicators[:, i]) - shared)
        return dict(zip(classes, expit(cuts).tolist(), strict=True))


def _counts(chosen: Array, indicators: Array) -> Counts:
    return Counts(indicators.sum(axis=0), chosen.sum(axis=0), (chosen & indicators).sum(axis=0))


def _macro_f1(chosen: Array, indicators: Array) -> float:
    return float(label_metrics.macro_f1(_counts(chosen, indicators)))


def _micro_f1(chosen: Array, indicators: Array) -> float:
    return float(label_metrics.micro_f1(_counts(chosen, indicators)))


def _exact_match(chosen: Array, indicators: Array) -> float:
    return float((chosen == indicators).all(axis=1).mean())


_SERVED_BY_ONE_THRESHOLD = {
    label_metrics.MICRO_F1: _micro_f1,
    label_metrics.EXACT_MATCH: _exact_match,
    label_metrics.ACCURACY: _exact_match,
}


def _candidates(logits: Array, indicators: Array) -> Array:
    """Cuts that predict from a quarter to four times as many labels as are gold, and as many."""
    ranked = np.sort(logits, axis=None)[::-1]
    chosen = indicators.sum() * np.geomspace(1 / 4, 4, _SHARED_THRESHOLDS_TRIED + 1)
    return _below(ranked)[np.unique(np.clip(chosen.round().astype(int), 1, len(ranked))) - 1]


def _best_for_f1(logits: Array, indicators: Array) -> float:
    order = np.argsort(-logits)
    ranked, chosen = logits[order], np.arange(1, len(logits) + 1)
    f1 = label_metrics.f1(Counts(indicators.sum(), chosen, indicators[order].cumsum()))
    cuts = _below(ranked)
    return float(cuts[np.argmax(f1 * (cuts < ranked))])  # no cut can part equal scores


def _below(ranked: Array) -> Array:
    """For each of some falling values, the point halfway to the next."""
    return (ranked + np.append(ranked[1:], ranked[-1] - 1)) / 2
