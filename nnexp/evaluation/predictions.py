"""What a model said about each example of a split."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.data.examples import Label
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.utils.arrays import Array

NO_ANSWER = ""
"""In place of a predicted class, this is wrong without being a class."""

_NOT_COLUMNS = ("classes", "probabilities")


@dataclass(frozen=True)
class Predictions(ABC):
    """The fields are a stored table's columns. `metrics` are those that every run logs."""

    metrics: ClassVar[tuple[Metric, ...]]

    text: Sequence[str]
    id: Sequence[str] = field(default=(), kw_only=True, compare=False)
    slice: Sequence[str] = field(default=(), kw_only=True, compare=False)

    def __len__(self) -> int:
        return len(self.text)

    @property
    @abstractmethod
    def answers(self) -> Sequence[object]:
        """What must be equal for a run to count as reproduced."""

    @property
    @abstractmethod
    def is_finite(self) -> bool: ...

    def scores(self) -> dict[str, float]:
        return {metric.name: metric.value(self) for metric in self.metrics}

    def breakdown(self) -> dict[str, Any]:
        return {}

    def columns(self) -> dict[str, Sequence[Any]]:
        names = ["id", *(f.name for f in fields(self) if f.name not in _NOT_COLUMNS)]
        return {name: values for name in names if len(values := getattr(self, name))}

    def take(self, indices: Sequence[int]) -> Self:
        taken = {name: [values[i] for i in indices] for name, values in self.columns().items()}
        return replace(self, **taken)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The predictions of several folds, one after another."""
        columns = [part.columns() for part in parts]
        shared = [name for name in columns[0] if all(name in part for part in columns)]
        return cls(**{name: list(chain(*(part[name] for part in columns))) for name in shared})


Scores = dict[tuple[str, Metric], float]
"""By split and metric."""


def scores_of(predictions: Mapping[str, Predictions], select_by: Metric) -> Scores:
    """For each split, the task's usual metrics and the one that chose."""
    return {
        (split, metric): metric.value(said)
        for split, said in predictions.items()
        for metric in dict.fromkeys([*said.metrics, select_by])
    }


class Indicators(NamedTuple):
    """Examples × labels, with a 1 where the label is gold, is predicted, and is both."""

    gold: csr_matrix
    predicted: csr_matrix
    hits: csr_matrix


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Classified(Predictions):
    """A classifier's answers. A gold label that it never saw simply counts as missed.

    `probabilities` has a column for each of `classes`. Runs of format 1 kept none.
    """

    gold: Sequence[Label]
    predicted: Sequence[Label]
    confidence: Sequence[float] = ()
    classes: Sequence[str] = field(default=(), kw_only=True, compare=False)
    probabilities: Array | None = field(default=None, kw_only=True, compare=False, repr=False)

    @staticmethod
    @abstractmethod
    def names_in(label: Label) -> Iterable[str]: ...

    @abstractmethod
    def chances_of_gold(self) -> Array:
        """A row per example: the probability given to the right answer, in each decision."""

    @property
    def answers(self) -> Sequence[Label]:
        return self.predicted

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.confidence).all())

    @cached_property
    def is_right(self) -> Array:
        return np.array([a == b for a, b in zip(self.gold, self.predicted, strict=True)])

    @cached_property
    def labels(self) -> list[str]:
        """Every one that is gold or predicted."""
        return sorted({name for y in {*self.gold, *self.predicted} for name in self.names_in(y)})

    @property
    def ranked_classes(self) -> Sequence[str]:
        """Those whose scores ROC AUC and average precision are about."""
        return self.classes

    @cached_property
    def kinds(self) -> tuple[Array, Array]:
        """An example for each pair of gold and predicted labels, and which pair each one has."""
        first: dict[object, int] = {}
        pairs = enumerate(zip(self.gold, self.predicted, strict=True))
        return np.unique([first.setdefault(pair, i) for i, pair in pairs], return_inverse=True)

    @cached_property
    def indicators(self) -> Indicators:
        gold, predicted = (
            self.indicator_matrix(side, self.labels) for side in (self.gold, self.predicted)
        )
        return Indicators(gold, predicted, gold.multiply(predicted))

    @cached_property
    def totals(self) -> list[Array]:
        """Those of `indicators`, by label."""
        return [indicators.getnnz(axis=0).astype(float) for indicators in self.indicators]

    @classmethod
    def indicator_matrix(cls, labels: Sequence[Label], columns: Sequence[str]) -> csr_matrix:
        """A row per label, with a 1 in the column of each name that it has."""
        place = {name: i for i, name in enumerate(columns)}
        distinct = {label: i for i, label in enumerate(set(labels))}
        own = [[place[name] for name in cls.names_in(y) if name in place] for y in distinct]
        ends, indices = np.cumsum([0, *map(len, own)]), np.fromiter(chain(*own), np.int64)
        rows = csr_matrix((np.ones(len(indices)), indices, ends), (len(own), len(columns)))
        return rows[np.fromiter(map(distinct.__getitem__, labels), np.int64)]

    def scored(self) -> tuple[Array, Array]:
        """Examples × classes: whether the class is gold, and its probability."""
        if self.probabilities is None:
            raise NnexpError("These predictions are labels alone, with no score for each class.")
        return self.indicator_matrix(
            self.gold, self.classes
        ).toarray() > 0, self.probabilities.astype(float)

    def per_class(self) -> dict[str, ClassScores]:
        totals = (indicators.getnnz(axis=0).tolist() for indicators in self.indicators)
        return {
            label: ClassScores(
                hits / max(said, 1), hits / max(gold, 1), 2 * hits / (gold + said), gold
            )
            for label, gold, said, hits in zip(self.labels, *totals, strict=True)
        }

    def breakdown(self) -> dict[str, Any]:
        return {"per_class": {label: asdict(scores) for label, scores in self.per_class().items()}}

    def take(self, indices: Sequence[int]) -> Self:
        rows = None if self.probabilities is None else self.probabilities[list(indices)]
        return replace(super().take(indices), probabilities=rows)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        classes = parts[0].classes
        rows = [
            p.probabilities for p in parts if p.probabilities is not None and p.classes == classes
        ]
        stacked = np.vstack(rows) if len(rows) == len(parts) else None
        return replace(super().joined(parts), classes=classes, probabilities=stacked)
