"""This module has the tasks' base classes: `Task`, and `LabelTask` for those with labels."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np

from nnexp.data.examples import Examples, Label
from nnexp.data.label_files import LabelFile
from nnexp.data.labels import LabelRules
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import LabelledPredictions, Predictions
from nnexp.utils.arrays import Array

SMALLEST_SCORE = 1e-30
_DEV_PARTS = 5
_MIX_BOUNDS = (1e-3, 1e3)

Thresholds = Mapping[str, float]
"""Thresholds map a class to the lowest probability at which it is predicted."""

Loss = Literal["cross_entropy", "binary_cross_entropy", "squared_error"]


class Task(str, LabelRules):
    """A task is also the string of its name, since users' models compare `self.task` with one."""

    description: ClassVar[str]
    """This completes the sentence "This data is for …"."""
    predictions: ClassVar[type[Predictions]]
    further_metrics: ClassVar[tuple[Metric, ...]] = ()
    usual_model: ClassVar[str]
    """This names a quick model that can learn the task."""
    usage: ClassVar[str] = "nnexp predict {run} FILE"
    """This command uses a trained model."""
    report_topics: ClassVar[tuple[str, ...]] = ()
    """The report has these topics beside those that every task has."""
    report_metrics: ClassVar[tuple[Metric, ...]] = ()
    """The report's table has room for these beside its own metric."""

    def __new__(cls, *_name: str) -> Self:
        return super().__new__(cls, cls.name)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The built-in metrics that suit the task. The first is the default."""
        return self.predictions.metrics + self.further_metrics

    @property
    def data_keys(self) -> dict[str, str]:
        """The config keys that select the task."""
        return {"data.task": self.name}

    def suits(self, labels: Sequence[Label]) -> bool:
        """Say whether examples in memory that have these labels could be of this task."""
        return True

    def check_settings(self, settings: DataSettings) -> None:
        """Refuse data keys that make no sense for the task."""
        settings.read_options(self)

    def require_classes(self, option: str) -> None:
        """Refuse an option that is about classes, if its labels are numbers."""

    def tuning_note(self, metric: Metric) -> str | None:
        """Return a sentence for the table if anything is tuned for another metric than `metric`."""
        return None

    def can_grade(self, metric: Metric) -> bool:
        return metric in self.metrics

    def metric(self, wanted: Metric | str | None) -> Metric:
        """Return the wanted metric, or else the default. Refuse one that does not suit the task."""
        metric = metric_named(wanted) if isinstance(wanted, str) else wanted
        if metric is None:
            return self.metrics[0]
        if not self.can_grade(metric):
            valid = ", ".join(metric.name for metric in self.metrics)
            raise NnexpError(
                f"{metric.name} cannot grade {self.description}. Choose from: {valid}."
            )
        return metric


@dataclass(frozen=True)
class Calibration:
    """A Calibration maps logits to `sharpness · logits + shift`, which keeps their order."""

    sharpness: float = 1.0
    shift: float = 0.0
    thresholds: Thresholds = field(default_factory=dict)

    def probabilities(self, task: "LabelTask", scores: Array) -> Array:
        if (self.sharpness, self.shift) == (1, 0):
            return scores
        return task.to_scores(self.sharpness * task.to_logits(scores) + self.shift)


@dataclass(frozen=True)
class Declining:
    """Declining replaces an answer by `label` if its confidence is too low.

    Every answer needs `least_confidence`, and one that is a class in `thresholds` needs that too.
    """

    label: str
    least_confidence: float = 0.0
    thresholds: Thresholds = field(default_factory=dict)


@dataclass(frozen=True)
class TargetScale:
    """A TargetScale standardizes targets, so that one learning rate suits any unit."""

    mean: float = 0.0
    std: float = 1.0

    def standardize(self, targets: Array) -> Array:
        return targets if self == TargetScale() else (targets - self.mean) / self.std

    def unstandardize(self, outputs: Array) -> Array:
        return outputs if self == TargetScale() else outputs * self.std + self.mean


class LabelTask(Task, ABC):
    """In such a task a model learns from labelled texts, and gives each new text a label.

    A model learns `targets`, and gives `scores`: a row for each text, and a column for each class
    or just one for a number. Logits are scores on an unbounded scale, where they can be added up.
    """

    predictions: ClassVar[type[LabelledPredictions]]
    loss: ClassVar[Loss]
    """Models minimize this loss, each in its own way."""
    stored_dtype: ClassVar[type]
    """A run stores scores in this precision."""
    needs_dev: ClassVar[bool] = False
    """Without a dev split to set its thresholds on, its models would answer poorly."""
    fits_thresholds: ClassVar[bool] = False
    """If true, `fit_thresholds` fits some, so dev's own labels must be chosen without them."""
    served_type: ClassVar[str]
    """This is MLflow's name for the type of an answer."""
    no_answer: ClassVar[Label] = None
    """This prediction is always wrong. It replaces an unknown class from an outside system."""

    def can_grade(self, metric: Metric) -> bool:
        is_users = bool(metric.version) and not metric.needs_scores
        return is_users or super().can_grade(metric)

    # Learning

    def classes_to_learn(self, labels: Sequence[Label]) -> list[str]:
        return self.classes(labels)

    def to_relearn(self, examples: Examples, first_counts: Mapping[str, int]) -> Examples:
        """Return the examples for a refit, given each class's count in the first fit."""
        return examples

    @abstractmethod
    def targets(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        """Return the labels as a model learns them."""

    @abstractmethod
    def target_scores(self, targets: Array) -> Array:
        """Return the scores that a perfect model would give the examples with these targets."""

    @abstractmethod
    def gold_scores(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        """Return the scores of a perfect model, for labels that may be none of `classes`."""

    @abstractmethod
    def balancing_weights(self, labels: Sequence[Label]) -> Array:
        """Return weights of mean 1, under which rare classes count as much as common ones."""

    def target_scale(self, targets: Array) -> TargetScale:
        return TargetScale()

    def initial_logits(self, targets: Array, sample_weight: Array) -> Array | float:
        """Return what a net's outputs should start from."""
        return 0.0

    # From a model's outputs to its answers

    def score_count(self, classes: Sequence[str]) -> int:
        """Return how many scores each text gets."""
        return len(classes)

    def output_count(self, classes: Sequence[str]) -> int:
        """Return the fewest outputs from which a model can make those scores."""
        return self.score_count(classes)

    @abstractmethod
    def to_scores(self, logits: Array) -> Array:
        """Return the scores for logits, or for a model's `output_count` margins."""

    @abstractmethod
    def to_logits(self, scores: Array) -> Array: ...

    def log_odds(self, scores: Array) -> Array:
        """Return the log odds of each class against its absence. A number stays as it is."""
        return self.to_logits(scores)

    def margins(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> Array:
        """Return how far each row of probabilities is from giving another answer."""
        return abs(scores - [thresholds.get(label, 0.5) for label in classes]).min(axis=1)

    def check_scores(self, scores: Array) -> None:
        """Refuse scores that no sound model would give."""
        if not np.isfinite(scores).all():
            raise NnexpError("each score must be finite, even for an empty or unknown text.")

    def normalized(self, outputs: Array) -> Array:
        """Return the scores for outputs that are each already on the scale of a score."""
        return outputs

    @abstractmethod
    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[Label]:
        """Return the label that each row of scores stands for."""

    def decline(
        self, labels: Sequence[Label], scores: Array, classes: Sequence[str], rule: Declining | None
    ) -> list[Label]:
        """Return the labels that were chosen by `scores`, but for those that `rule` declines."""
        return list(labels)

    def without_answers(self, labels: Sequence[Label], declined: str) -> list[Label]:
        """Put `no_answer` for each label that is `declined`, which is no class for a metric."""
        return [self.no_answer if declined in self.classes_of(y) else y for y in labels]

    # What is fitted on dev

    @abstractmethod
    def losses(self, scores: Array, gold_scores: Array) -> Array:
        """Return each example's loss. Its slope in the logits is `scores - gold_scores`."""

    def calibrate(self, scores: Array, gold_scores: Array) -> Calibration:
        return Calibration()

    def fit_mix(
        self, logits: Array, gold_scores: Array, sample_weight: Array, pull_to_equal: float
    ) -> tuple[Array, float]:
        """Return the weights and the shift under which several models' logits have the least loss.

        `logits` is examples × scores × models. `pull_to_equal` penalizes unequal weights.
        """
        from scipy.optimize import minimize

        examples, _, models = logits.shape
        share, pull = sample_weight / examples, pull_to_equal / examples

        def loss_and_slope(values: Array) -> tuple[float, Array]:
            weights, shift = values[:-1], values[-1]
            unequal = weights - weights.mean()
            scores = self.to_scores(logits @ weights + shift)
            miss = (scores - gold_scores) * share[:, None]
            slope = miss.ravel() @ logits.reshape(-1, models) + 2 * pull * unequal
            loss = share @ self.losses(scores, gold_scores) + pull * unequal @ unequal
            return loss, np.append(slope, miss.sum())

        start = [1 / models] * models + [0]
        bounds = [*[_MIX_BOUNDS] * models, (None, None)]
        best = minimize(loss_and_slope, start, jac=True, bounds=bounds, tol=1e-7).x
        return best[:-1], round(float(best[-1]), 9)

    def fit_thresholds(
        self, scores: Array, gold: Sequence[Label], classes: Sequence[str], metric: Metric
    ) -> Thresholds:
        return {}

    def choose_on_dev(
        self, scores: Array, gold: Sequence[Label], classes: Sequence[str], metric: Metric
    ) -> list[Label]:
        """Choose each dev example's label by thresholds that were fitted without that example."""
        if not self.fits_thresholds:
            return self.choose(scores, classes, {})
        chosen: dict[int, Label] = {}
        for held, kept in dev_parts(len(gold)):
            thresholds = self.fit_thresholds(scores[kept], [gold[i] for i in kept], classes, metric)
            labels = self.choose(scores[held], classes, thresholds)
            chosen.update(zip(held.tolist(), labels, strict=True))
        return [chosen[i] for i in range(len(gold))]

    # Grading and showing

    @abstractmethod
    def graded(
        self, examples: Examples, classes: Sequence[str], scores: Array, chosen: Sequence[Label]
    ) -> LabelledPredictions:
        """Return predictions that pair a model's scores and chosen labels with the gold labels."""

    def graded_answers(
        self, gold: Examples, answers: LabelFile, classes: Sequence[str]
    ) -> LabelledPredictions:
        """Return predictions that pair a file's answers, in order, with the gold labels."""
        return self.predictions(gold.texts, gold.labels, answers.labels, metadata=gold.metadata)

    @abstractmethod
    def describe_answers(self, classes: Sequence[str]) -> str:
        """Complete the model card's sentence "It gives a text …"."""

    def check_thresholds(self, labels: Collection[str], classes: Sequence[str]) -> None:
        """Refuse a request to give each of these labels a threshold, if that cannot be done."""


def dev_parts(size: int) -> list[tuple[Array, Array]]:
    """Split dev for cross-fitting, and return each part's (held-out, remaining) indices."""
    part_of = np.random.default_rng(0).permutation(size) % _DEV_PARTS
    return [
        (np.flatnonzero(part_of == p), np.flatnonzero(part_of != p)) for p in np.unique(part_of)
    ]
