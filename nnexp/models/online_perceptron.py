"""The tutorial's perceptron: no bias, file order, and w += y·φ on each mistake."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.sparse import csr_matrix

from nnexp.evaluation.one_label import best_columns
from nnexp.models.classifier import TrainingSet
from nnexp.models.featured import FeaturedSettings
from nnexp.models.linear import LinearClassifier
from nnexp.training.loop import EpochSettings, Supervision, snapshot_of, train_epochs


class OnlinePerceptronSettings(FeaturedSettings, EpochSettings):
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 10
    lr: PositiveFloat = 1.0
    shuffle: bool = False
    init_range: NonNegativeFloat = 0.0


class OnlinePerceptron(LinearClassifier[OnlinePerceptronSettings]):
    schema = OnlinePerceptronSettings

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        rows = self.fit_features(train.texts).astype(float)
        limit = self.settings.init_range
        self.W = self.rng.uniform(-limit, limit, (rows.shape[1], self.output_count))
        self.b = np.zeros(self.output_count)
        self.kept_epochs = train_epochs(
            self.settings,
            supervision,
            run_epoch=lambda lr: self._run_epoch(rows, train, lr),
            snapshot=lambda: snapshot_of(self.W),
        )

    def _run_epoch(self, rows: csr_matrix, train: TrainingSet, lr: float) -> float:
        """Returns the share of mistakes."""
        mistakes = 0
        for i in self.settings.order(rows.shape[0], self.rng):
            span = slice(rows.indptr[i], rows.indptr[i + 1])
            features, phi, target = rows.indices[span], rows.data[span], train.targets[i]
            sums = phi @ self.W[features]
            predicted = int(sums[0] >= 0) if self.output_count == 1 else best_columns(sums)
            if predicted == target:
                continue
            mistakes += 1
            step = lr * train.importance[i] * phi
            if self.output_count == 1:
                self.W[features, 0] += step if target == 1 else -step
            else:
                self.W[features, target] += step
                self.W[features, predicted] -= step
        return mistakes / rows.shape[0]
