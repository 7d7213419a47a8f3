"""The perceptron of Neubig's tutorial has no bias, keeps file order, and adds y·x at a mistake."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.sparse import csr_matrix

from nnexp.models.classifier import TrainingSet
from nnexp.models.featured import FeaturedSettings
from nnexp.models.linear import LinearClassifier
from nnexp.tasks.one_label import best_columns
from nnexp.training.loop import EpochSettings, Supervision, snapshot_of, train_epochs
from nnexp.utils.arrays import Array, require_memory


class OnlinePerceptronSettings(FeaturedSettings, EpochSettings):
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 10
    lr: PositiveFloat = 1.0
    shuffle: bool = False
    init_range: NonNegativeFloat = 0.0


class OnlinePerceptron(LinearClassifier[OnlinePerceptronSettings]):
    schema = OnlinePerceptronSettings

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        rows = self.fit_features(train.texts).astype(float)
        require_memory(rows.shape[1] * self.output_count)
        limit = self.settings.init_range
        self.W = self.rng.uniform(-limit, limit, (rows.shape[1], self.output_count))
        self.b = np.zeros(self.output_count)
        self.kept_epochs = train_epochs(
            self.settings,
            supervision,
            run_epoch=lambda lr: self._run_epoch(rows, train, lr),
            snapshot=lambda: snapshot_of(self.W),
        )
        self._keep(self.W, self.b)

    def _run_epoch(self, rows: csr_matrix, train: TrainingSet, lr: float) -> float:
        """Learn from each example once, and return the share of mistakes."""
        indicators = self._indicators(train.targets).astype(np.int8)
        outputs_compete = self.task.loss == "cross_entropy" and self.output_count > 1
        predict = _is_best if outputs_compete else _is_positive
        mistakes = 0
        for i in self.settings.order(rows.shape[0], self.rng):
            span = slice(rows.indptr[i], rows.indptr[i + 1])
            features, phi = rows.indices[span], rows.data[span]
            y = indicators[i] - predict(phi @ self.W[features])  # ±1 where it is wrong, else 0
            if np.count_nonzero(y):
                mistakes += 1
                self.W[features] += np.outer(lr * train.sample_weight[i] * phi, y)
        return mistakes / rows.shape[0]


def _is_positive(sums: Array) -> Array:
    return sums >= 0


def _is_best(sums: Array) -> Array:
    return np.arange(len(sums)) == best_columns(sums)
