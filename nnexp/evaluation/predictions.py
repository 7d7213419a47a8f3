"""Predictions hold what a model answered for each example of a split, beside the example."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.data.examples import Examples, Inputs, Label, Pair, features_in
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.utils.arrays import Array, is_repeated_row, repeat_row

NO_ANSWER = ""
"""NO_ANSWER is a prediction that is no class, and so always counts as wrong."""
NEVER = -np.inf
"""An example with this confidence reaches no threshold."""


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    support: int


class Confusion:
    """A confusion matrix counts the examples with each gold and each predicted label."""

    def __init__(self, gold: Sequence[str], predicted: Sequence[str]) -> None:
        self.counts = Counter(zip(gold, predicted, strict=True))
        self.support = Counter(gold)
        self.labels = sorted({*gold, *predicted})

    def by_gold_label(self) -> dict[str, dict[str, int]]:
        """Return the matrix without its zeros: gold label → predicted label → count."""
        rows: dict[str, dict[str, int]] = {}
        for (gold, predicted), count in sorted(self.counts.items()):
            rows.setdefault(gold, {})[predicted] = count
        return rows


@dataclass(frozen=True)
class Predictions(ABC):
    """Predictions are one model's answers on one split. A task's subclass adds their fields.

    `metadata` has the examples' further columns, by role. `probabilities` has a column for each of
    `classes`, or is None where the task, the system or a run of format 1 gave none.
    """

    metrics: ClassVar[tuple[Metric, ...]]
    """Every run logs these."""

    text: Sequence[str]
    metadata: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True, compare=False)
    classes: Sequence[str] = field(default=(), kw_only=True, compare=False)
    probabilities: Array | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.text)

    @property
    def id(self) -> Sequence[str]:
        return self.metadata.get("id", ())

    @property
    def slice(self) -> Sequence[str]:
        return self.metadata.get("slice", ())

    @property
    def inputs(self) -> Inputs:
        """Return what the model read."""
        return Inputs(self.text, features_in(self.metadata))

    @property
    @abstractmethod
    def answers(self) -> Sequence[object]:
        """Return what must be equal for a run to count as reproduced."""

    @property
    @abstractmethod
    def is_finite(self) -> bool: ...

    @property
    def labels(self) -> Sequence[str]:
        """Return every class that is gold or predicted, sorted."""
        return ()

    @property
    def confusion(self) -> Confusion | None:
        """Return the confusion matrix, where each example is in exactly one class."""
        return None

    def group_numbers(self) -> Array | None:
        """Number each example's group from 0, if there are groups. A blank one stands alone."""
        names = self.metadata.get("group")
        if not names:
            return None
        numbers: dict[object, int] = {}
        keys = [name or position for position, name in enumerate(names)]
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def per_class(self) -> dict[str, ClassScores]:
        return {}

    def mistakes(self) -> list[int] | None:
        """Return the positions of the wrong answers, the worst first, if answers can be wrong."""
        return None

    def scores(self) -> dict[str, float]:
        return {metric.name: metric.value(self) for metric in self.metrics}

    def breakdown(self) -> dict[str, Any]:
        """Return the scores by class and the confusion matrix, where there are any, as JSON."""
        parts: dict[str, Any] = {}
        per_class = self.per_class()
        if per_class:
            parts["per_class"] = {label: asdict(scores) for label, scores in per_class.items()}
        if self.confusion:
            parts["confusion"] = self.confusion.by_gold_label()
        return parts

    def columns(self) -> dict[str, Sequence[Any]]:
        """Return the columns of the table that a run stores."""
        ids = {"id": self.id} if self.id else {}
        return {**ids, **self.inputs.text_columns(), **self.metadata, **self._answer_columns()}

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[Any]]) -> Self:
        """Read what `columns` gave, once it has been through JSON."""
        rest = dict(columns)
        texts = rest.pop("text")
        if "pair" in rest:
            texts = tuple(map(Pair, texts, rest.pop("pair")))
        answers: dict[str, Any] = {
            name: rest.pop(name) for name in cls._answer_fields() if name in rest
        }
        return cls(texts, metadata=rest, **answers)

    def take(self, indices: Sequence[int]) -> Self:
        """Return the predictions for the examples at these positions."""

        def taken(columns: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
            return {name: [values[i] for i in indices] for name, values in columns.items()}

        probabilities = self.probabilities
        if probabilities is not None and is_repeated_row(probabilities):
            probabilities = repeat_row(probabilities[0], len(indices))
        elif probabilities is not None:
            probabilities = probabilities[list(indices)]
        return replace(
            self,
            metadata=taken(self.metadata),
            probabilities=probabilities,
            **taken({"text": self.text, **self._answer_columns()}),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the predictions of several folds, one after another."""

        def chained(tables: Sequence[Mapping[str, Sequence[Any]]]) -> dict[str, Any]:
            shared = [name for name in tables[0] if all(name in table for table in tables)]
            return {name: list(chain(*(table[name] for table in tables))) for name in shared}

        if len(parts) == 1:
            return parts[0]
        classes = parts[0].classes
        # Probabilities are kept only if every part has them, for the same classes.
        blocks = [
            part.probabilities
            for part in parts
            if part.probabilities is not None and part.classes == classes
        ]
        return cls(
            metadata=chained([part.metadata for part in parts]),
            classes=classes,
            probabilities=np.vstack(blocks) if len(blocks) == len(parts) else None,
            **chained([{"text": part.text, **part._answer_columns()} for part in parts]),
        )

    @classmethod
    def _answer_fields(cls) -> list[str]:
        """Name the fields that a subclass has added."""
        return [added.name for added in fields(cls)[len(fields(Predictions)) :]]

    def _answer_columns(self) -> dict[str, Sequence[Any]]:
        columns = {name: getattr(self, name) for name in self._answer_fields()}
        return {name: values for name, values in columns.items() if len(values)}


RunScores = dict[tuple[str, Metric], float]
"""These are a run's scores, by split and metric."""


def scores_of(by_split: Mapping[str, Predictions], select_by: Metric) -> RunScores:
    """Score each split by the task's usual metrics, and by the one used for selection."""
    return {
        (split, metric): metric.value(predictions)
        for split, predictions in by_split.items()
        for metric in dict.fromkeys([*predictions.metrics, select_by])
    }


@dataclass(frozen=True)
class LabelledPredictions(Predictions):
    """LabelledPredictions pair each gold label with a predicted one."""

    gold: Sequence[Label]
    predicted: Sequence[Label]

    @property
    def answers(self) -> Sequence[Label]:
        return self.predicted

    @abstractmethod
    def model_scores(self) -> Array:
        """Return the scores that the model chose its answers by, with a row for each example."""


class Indicators(NamedTuple):
    """Each matrix is examples × labels, with a 1 where the label is gold, predicted, or both."""

    gold: csr_matrix
    predicted: csr_matrix
    hits: csr_matrix


@dataclass(frozen=True)
class ClassPredictions(LabelledPredictions):
    """These are a classifier's answers. A gold label that it never saw simply counts as missed."""

    confidence: Sequence[float] = ()

    @staticmethod
    @abstractmethod
    def names_in(label: Label) -> Iterable[str]:
        """Return the classes that a gold or a predicted label names."""

    @abstractmethod
    def gold_probabilities(self) -> Array:
        """Return the probability given to the right answer, by example and by decision."""

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.confidence).all())

    @cached_property
    def is_right(self) -> Array:
        return np.array([a == b for a, b in zip(self.gold, self.predicted, strict=True)])

    @cached_property
    def labels(self) -> list[str]:
        distinct = {*self.gold, *self.predicted}
        return sorted({name for label in distinct for name in self.names_in(label)})

    @property
    def ranked_classes(self) -> Sequence[str]:
        """Return the classes whose scores ROC AUC and average precision are about."""
        return self.classes

    @cached_property
    def outcomes(self) -> tuple[Array, Array]:
        """Return one example of each outcome, and the number of each example's outcome.

        An outcome is a distinct pair of a gold and a predicted label.
        """
        first_with: dict[object, int] = {}
        pairs = zip(self.gold, self.predicted, strict=True)
        firsts = [first_with.setdefault(pair, example) for example, pair in enumerate(pairs)]
        return np.unique(firsts, return_inverse=True)

    @cached_property
    def indicators(self) -> Indicators:
        gold = self.indicator_matrix(self.gold, self.labels)
        predicted = self.indicator_matrix(self.predicted, self.labels)
        return Indicators(gold, predicted, gold.multiply(predicted))

    @cached_property
    def totals(self) -> list[Array]:
        """Return how often each label is gold, is predicted, and is both."""
        return [matrix.getnnz(axis=0).astype(float) for matrix in self.indicators]

    @classmethod
    def indicator_matrix(cls, labels: Sequence[Label], columns: Sequence[str]) -> csr_matrix:
        """Return a row for each label, with a 1 in the column of each class that it names."""
        column_of = {name: i for i, name in enumerate(columns)}
        # Each distinct label's row is made once, and then copied.
        row_of = {label: i for i, label in enumerate(set(labels))}
        indices, row_ends = [], [0]
        for label in row_of:
            indices += [column_of[name] for name in cls.names_in(label) if name in column_of]
            row_ends.append(len(indices))
        shape = len(row_of), len(columns)
        distinct = csr_matrix((np.ones(len(indices)), np.array(indices, int), row_ends), shape)
        return distinct[np.fromiter(map(row_of.__getitem__, labels), np.int64)]

    def model_scores(self) -> Array:
        if self.probabilities is None:
            raise NnexpError("These predictions are labels alone, with no score for each class.")
        if is_repeated_row(self.probabilities):
            return repeat_row(self.probabilities[0].astype(float), len(self))
        return self.probabilities.astype(float)

    def scored(self) -> tuple[Array, Array]:
        """Return, by example and class, whether the class is gold, and its probability."""
        is_gold = self.indicator_matrix(self.gold, self.classes).astype(bool)
        return is_gold.toarray(), self.model_scores()

    def repeated_for(self, examples: Examples) -> Self:
        """Return predictions that give every example the first answer of these, and its scores."""
        assert self.probabilities is not None
        count = len(examples)
        return replace(
            self,
            text=examples.texts,
            gold=examples.labels,
            predicted=[self.predicted[0]] * count,
            confidence=[self.confidence[0]] * count,
            metadata=examples.metadata,
            probabilities=repeat_row(self.probabilities[0], count),
        )

    def per_class(self) -> dict[str, ClassScores]:
        totals = (matrix.getnnz(axis=0).tolist() for matrix in self.indicators)
        return {
            label: ClassScores(
                precision=hits / max(predicted, 1),
                recall=hits / max(gold, 1),
                f1=2 * hits / (gold + predicted),
                support=gold,
            )
            for label, gold, predicted, hits in zip(self.labels, *totals, strict=True)
        }

    def mistakes(self) -> list[int]:
        wrong = np.flatnonzero(~self.is_right).tolist()
        if len(self.confidence):
            wrong.sort(key=lambda i: -self.confidence[i])
        return wrong

    def columns(self) -> dict[str, Sequence[Any]]:
        return {**super().columns(), "correct": self.is_right.tolist()}

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[Any]]) -> Self:
        return super().from_columns({name: columns[name] for name in columns if name != "correct"})
