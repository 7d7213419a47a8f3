"""This is the task of giving each text one class."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from nnexp.data.examples import Label
from nnexp.errors import NnexpError, how_to_set
from nnexp.evaluation import label_metrics, number_metrics, score_metrics
from nnexp.evaluation.predictions import NO_ANSWER, ClassPredictions, Confusion
from nnexp.tasks.classes import ClassTask, separator_key
from nnexp.tasks.regression import measurement_warning
from nnexp.tasks.task import SMALLEST_SCORE, Thresholds
from nnexp.utils.arrays import Array
from nnexp.utils.wording import listing, quote

# Probabilities that were rounded for a file miss a sum of 1 by less than this.
_ROUNDING = 0.05


class LabelPredictions(ClassPredictions):
    metrics = label_metrics.ACCURACY, label_metrics.MACRO_F1

    @staticmethod
    def names_in(label: str) -> Iterable[str]:
        return () if label == NO_ANSWER else (label,)

    @property
    def ranked_classes(self) -> Sequence[str]:
        """Return all the classes or, of two, only the second, as in scikit-learn."""
        return self.classes[1:] if len(self.classes) == 2 else self.classes

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(self.gold, self.predicted)

    def gold_probabilities(self) -> Array:
        is_gold, probabilities = self.scored()
        return probabilities.sum(axis=1, keepdims=True, where=is_gold)


class OneLabel(ClassTask):
    """A label is a class's name, a target is the class's index, and a row of scores sums to 1."""

    name = "classification"
    description = "a classifier"
    predictions = LabelPredictions
    further_metrics = (
        label_metrics.MICRO_F1,
        label_metrics.WEIGHTED_F1,
        label_metrics.MACRO_RECALL,
        label_metrics.MCC,
        number_metrics.QWK,
        score_metrics.ROC_AUC,
        score_metrics.AVERAGE_PRECISION,
        score_metrics.LOG_LOSS,
    )
    loss = "cross_entropy"
    no_answer = NO_ANSWER

    @property
    def data_keys(self) -> dict[str, str]:
        return {}

    def suits(self, labels: Sequence[Label]) -> bool:
        return bool(labels) and isinstance(labels[0], str)

    def check_training_labels(self, labels: Sequence[Label]) -> None:
        if len(classes := set(labels)) == 1:
            raise NnexpError(
                f"there is only one class to train on, {listing(classes)}. "
                "A classifier needs examples of at least two."
            )

    def misreading(self, labels: Sequence[Label]) -> str | None:
        return measurement_warning(self.class_counts(labels)) or super().misreading(labels)

    def warnings(self, labels: Sequence[Label]) -> Iterator[str]:
        yield from super().warnings(labels)
        for label, count in self.class_counts(labels).most_common(1):
            if 0.9 <= count / len(labels) < 1:
                yield (
                    f"{count / len(labels):.0%} of the examples are {quote(label)}, so accuracy "
                    "says little. Look at macro-F1, and try balanced class weights."
                )

    def targets(self, labels: Sequence[str], classes: Sequence[str]) -> Array:
        index = {label: i for i, label in enumerate(classes)}
        return np.array([index[label] for label in labels], np.int64)

    def target_scores(self, targets: Array) -> Array:
        return targets[:, None] == np.arange(targets.max() + 1)

    def balancing_weights(self, labels: Sequence[Label]) -> Array:
        targets = self.targets(labels, self.classes(labels))
        counts = np.bincount(targets)
        return len(targets) / (len(counts) * counts[targets])

    def output_count(self, classes: Sequence[str]) -> int:
        """Return one output for each class or, of two, only one for the second."""
        return 1 if len(classes) == 2 else len(classes)

    def to_scores(self, logits: Array) -> Array:
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        return softmax(logits.astype(float))

    def to_logits(self, scores: Array) -> Array:
        logs = np.log(np.maximum(scores.astype(float), SMALLEST_SCORE))
        return logs - logs.mean(axis=1, keepdims=True)

    def log_odds(self, scores: Array) -> Array:
        scores = np.maximum(scores.astype(float), SMALLEST_SCORE)
        others = scores.sum(axis=1, keepdims=True) - scores
        # For the top class that difference may be lost in rounding, so the others are added up.
        top = np.arange(len(scores)), scores.argmax(axis=1)
        others[top] = np.sort(scores, axis=1)[:, :-1].sum(axis=1)
        return np.log(scores / others)

    def margins(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> Array:
        ranked = np.sort(scores, axis=1)
        return ranked[:, -1] - ranked[:, -2]

    def check_scores(self, scores: Array) -> None:
        super().check_scores(scores)
        if not np.allclose(scores.sum(axis=1), 1, atol=1e-5):
            raise NnexpError("a text's scores must sum to 1, even if it is empty or unknown.")

    def normalized(self, outputs: Array) -> Array:
        outputs = outputs.astype(float)
        if outputs.shape[1] == 1:
            outputs = np.hstack([1 - outputs, outputs])
        outputs = np.maximum(outputs, SMALLEST_SCORE)
        return outputs / outputs.sum(axis=1, keepdims=True)

    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[str]:
        """Return each row's top class. One with a threshold is chosen only on reaching it."""
        scores = scores.copy()
        for label, threshold in thresholds.items():
            column = scores[:, classes.index(label)]
            column[:] = np.where(column >= threshold, column + 1, -1)
        return [classes[i] for i in best_columns(scores)]

    def losses(self, scores: Array, gold_scores: Array) -> Array:
        return -(gold_scores * np.log(np.maximum(scores, SMALLEST_SCORE))).sum(axis=1)

    def smoothed(self, indicators: Array) -> Array:
        examples, classes = indicators.shape
        doubt = 1 / (examples + 2)
        return (1 - doubt) * indicators + doubt / classes * indicators.any(axis=1, keepdims=True)

    def confidence(self, scores: Array, chosen: Array) -> Array:
        return (scores * chosen).sum(axis=1, dtype=float)

    def describe_answers(self, classes: Sequence[str]) -> str:
        return f"one of the labels {listing(classes, 20)}"

    def check_thresholds(self, labels: Collection[str], classes: Sequence[str]) -> None:
        if len(labels) == len(classes):
            raise NnexpError(
                "Leave one class without a precision, for texts that reach no threshold."
            )

    def _doubt(self, labels: Sequence[Label]) -> str | None:
        if len(classes := set(labels)) == 1:
            return f"there is only one class, {listing(classes)}. Training needs at least two."
        return self.misreading(labels)

    def _how_to_separate(self, separator: str) -> str:
        several = how_to_set("multi_label", "true")
        return several if separator == "," else f"{several} and {separator_key(separator)}"

    def _completed(self, scores: Array) -> Array:
        if scores.shape[1] != 2:
            return scores
        return np.where(np.isnan(scores), 1 - scores[:, ::-1], scores)

    def _invalid_rows(self, scores: Array) -> tuple[Array, str]:
        is_invalid, rule = super()._invalid_rows(scores)
        is_invalid |= abs(scores.sum(axis=1) - 1) > _ROUNDING
        return is_invalid, f"{rule}, and together they must make 1: take the softmax of logits"


def softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def best_columns(scores: Array) -> Array:
    """Return each row's highest column. A tie goes to the later, as in Neubig's tutorial."""
    return scores.shape[-1] - 1 - scores[..., ::-1].argmax(axis=-1)
