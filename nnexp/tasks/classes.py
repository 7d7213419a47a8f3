"""This module has the base of the classification tasks, with one label a text or several."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

import numpy as np

from nnexp.data.examples import Examples, Label
from nnexp.data.label_files import LabelFile
from nnexp.data.labels import SWAPPED
from nnexp.errors import NnexpError, how_to_set
from nnexp.evaluation.catalogue import METRICS
from nnexp.evaluation.label_metrics import MACRO_F1
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import NEVER, ClassPredictions
from nnexp.tasks.task import Calibration, Declining, LabelTask
from nnexp.utils.arrays import Array
from nnexp.utils.wording import listing, quote

RARE_CLASS_SIZE = 3


class ClassTask(LabelTask):
    """In a ClassTask, scores are the classes' probabilities, and are calibrated on dev."""

    predictions: ClassVar[type[ClassPredictions]]
    usual_model = "logreg"
    report_topics = "mistakes", "classes", "probabilities", "automation"
    report_metrics = (MACRO_F1,)
    stored_dtype = np.float32
    served_type = "string"

    def can_grade(self, metric: Metric) -> bool:
        """Accept the task's metrics, any such as `f1:LABEL`, and any of the user's."""
        return metric in self.metrics or metric.name not in METRICS

    def misreading(self, labels: Sequence[Label]) -> str | None:
        classes = self.classes(labels)
        if joined := self._joined_labels(classes):
            return joined
        if len(classes) < 4 or len(classes) < 0.7 * len(labels):
            return None
        return (
            f"{len(classes):,} different labels for {len(labels):,} examples, such as "
            f"{quote(classes[0])}. {SWAPPED}"
        )

    def warnings(self, labels: Sequence[Label]) -> Iterator[str]:
        counts = self.class_counts(labels)
        rare = sorted(label for label, count in counts.items() if count < RARE_CLASS_SIZE)
        if doubt := self._doubt(labels):
            yield doubt
        elif 0 < len(rare) < len(counts):
            yield f"under {RARE_CLASS_SIZE} examples of {listing(rare)}: too few to learn or split."
        if counts and all(label.startswith('"') and label.endswith('"') for label in counts):
            yield "every label is in quotes, which only CSV and TSV files take off."
        others = [label for label in counts if not label[0].isalpha()]
        if len(counts) > 2 and others in (["-"], ["-1"]):
            yield (
                f"the label {quote(others[0])} often stands for none. "
                f"To drop such examples, use 'data.relabel={{{others[0]}:null}}'."
            )

    def classes_to_learn(self, labels: Sequence[Label]) -> list[str]:
        classes = self.classes(labels)
        if len(classes) < 2:
            raise NnexpError(f"Training needs two classes or more, and has only {classes}.")
        return classes

    def gold_scores(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        return self.predictions.indicator_matrix(labels, classes).astype(np.int8).toarray()

    def check_scores(self, scores: Array) -> None:
        if not ((scores >= 0) & (scores <= 1 + 1e-6)).all():
            raise NnexpError("each score must lie from 0 to 1, even for an empty or unknown text.")

    def calibrate(self, scores: Array, gold_scores: Array) -> Calibration:
        logits = self.to_logits(scores)[..., None]
        (sharpness,), shift = self.fit_mix(logits, gold_scores, np.ones(len(scores)), 0.0)
        return Calibration(float(sharpness), shift)

    def fit_mix(
        self, logits: Array, gold_scores: Array, sample_weight: Array, pull_to_equal: float
    ) -> tuple[Array, float]:
        smoothed = self.smoothed(gold_scores)
        # Under a softmax, an example of no known class has no right answer to learn from.
        sample_weight = np.where(smoothed.any(axis=1), sample_weight, 0)
        return super().fit_mix(logits, smoothed, sample_weight, pull_to_equal)

    def decline(
        self, labels: Sequence[Label], scores: Array, classes: Sequence[str], rule: Declining | None
    ) -> list[Label]:
        if not rule:
            return list(labels)
        confidences = self.confidence(scores, self.gold_scores(labels, classes))
        answers = []
        for label, confidence in zip(labels, confidences.tolist(), strict=True):
            needed = [rule.thresholds.get(name, 0) for name in self.classes_of(label)]
            is_sure = confidence >= max([rule.least_confidence, *needed])
            answers.append(label if is_sure else self.label_of(rule.label))
        return answers

    def label_of(self, name: str) -> Label:
        """Return the label that names this class and no other."""
        return (name,) if self.has_label_sets else name

    def confidence_in_answers(self, predictions: ClassPredictions, declined: str | None) -> Array:
        """Return what `decline` goes by. An example that was given `declined` has no answer."""
        labels = predictions.predicted
        chosen = self.gold_scores(labels, predictions.classes)
        is_declined = [declined in self.classes_of(label) for label in labels]
        return np.where(is_declined, NEVER, self.confidence(predictions.model_scores(), chosen))

    def instead_of(self, label: str, with_goals: Collection[str], classes: Sequence[str]) -> str:
        """Say what becomes of a text below the threshold of `label`, unless it is declined."""
        return "it is left out"

    def graded(
        self, examples: Examples, classes: Sequence[str], scores: Array, chosen: Sequence[Label]
    ) -> ClassPredictions:
        confidence = self.confidence(scores, self.gold_scores(chosen, classes))
        return self.predictions(
            examples.texts,
            examples.labels,
            chosen,
            confidence.round(6).tolist(),
            metadata=examples.metadata,
            classes=classes,
            probabilities=scores.astype(self.stored_dtype),
        )

    def graded_answers(
        self, gold: Examples, answers: LabelFile, classes: Sequence[str]
    ) -> ClassPredictions:
        """Pair a file's answers with the gold labels. Any scores must cover all `classes`."""
        if not answers.scores:
            return self.predictions(gold.texts, gold.labels, answers.labels, metadata=gold.metadata)
        given = [[by_class.get(name, np.nan) for name in classes] for by_class in answers.scores]
        scores = self._completed(np.array(given))
        missing = [
            name for name, column in zip(classes, scores.T, strict=True) if np.isnan(column).any()
        ]
        if missing:
            raise NnexpError(
                f"{answers.file} lacks scores for {listing(missing, 5)}. "
                "Give every example a score for each class, or give no scores."
            )
        is_invalid, rule = self._invalid_rows(scores)
        if rows := np.flatnonzero(is_invalid).tolist():
            names = [answers.ids[i] for i in rows] if answers.ids else [i + 1 for i in rows]
            raise NnexpError(
                f"{answers.file}: the scores of {listing(names, 5)} are not probabilities. {rule}."
            )
        return self.graded(gold, classes, scores, answers.labels)

    @abstractmethod
    def smoothed(self, indicators: Array) -> Array:
        """Act as if one more example of each kind were mislabelled, so that none is certain."""

    @abstractmethod
    def confidence(self, scores: Array, chosen: Array) -> Array:
        """Return how sure each row of scores is, from 0 to 1, of the classes that were `chosen`."""

    @abstractmethod
    def _doubt(self, labels: Sequence[Label]) -> str | None:
        """Return any warning so grave that one about rare classes would only be noise."""

    @abstractmethod
    def _how_to_separate(self, separator: str) -> str:
        """Return, for a message, the config keys that split labels at this separator."""

    def _completed(self, scores: Array) -> Array:
        """Fill in the scores that a file leaves out, where the others settle them."""
        return scores

    def _invalid_rows(self, scores: Array) -> tuple[Array, str]:
        """Return which rows of scores are no probabilities, and the rule that they break."""
        return np.any((scores < 0) | (scores > 1), axis=1), "Each must be from 0 to 1"

    def _joined_labels(self, classes: Collection[str]) -> str | None:
        """Warn where classes are lists, are joined without a space, or are made of others."""
        known = set(classes)
        for separator in ",|; ":
            parts = {c: c.split(separator) for c in classes if separator in c and len(c) < 200}
            made_up = [c for c, names in parts.items() if all(n.strip() in known for n in names)]
            tight = [c for c, names in parts.items() if all(re.fullmatch(r"\S+", n) for n in names)]
            lists = [c for c in parts if c[0] + c[-1] in ("[]", "()", "{}")]
            joined = made_up if separator == " " else sorted({*made_up, *lists, *tight})
            if len(joined) > 1 or (made_up and separator != " "):
                keys = self._how_to_separate(separator)
                return (
                    f"labels such as {listing(sorted(joined)[:3])} look like sets of labels, but "
                    f"each is one class. To read them as sets, use {keys}."
                )
        return None


def separator_key(separator: str) -> str:
    return how_to_set("label_separator", "space" if separator == " " else f"'{separator}'")
