"""A multi-layer perceptron in PyTorch, on the same features as the numpy one."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor
from torch.nn import functional

from nnexp.data.examples import Examples
from nnexp.models.classifier import TrainingSet
from nnexp.models.featured import FeaturedClassifier, FeaturedSettings
from nnexp.models.pytorch.modules import Net, label_losses, layers_in, look_up
from nnexp.models.pytorch.optimizers import takes_sparse_gradients
from nnexp.models.pytorch.trainer import BatchLoss, TorchParts, TorchSettings, chunks
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array


class TorchMlpSettings(FeaturedSettings, TorchSettings):
    """`squared` is the lecture's error: the activation on the output too, and not halved."""

    loss: Literal["log", "squared"] = "log"


class TorchMlp(TorchParts, FeaturedClassifier[TorchMlpSettings]):
    schema = TorchMlpSettings
    tasks = "classification", "regression"
    standardizes_targets = True
    settings: TorchMlpSettings

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.train_net(self._start(train), len(train.texts), supervision)

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        self._begin(examples)
        return self.gradient_problem_of(self._start(self._training_set(examples)), len(examples))

    def scores(self, texts: Sequence[str]) -> Array:
        outputs = self.outputs(texts)
        if not self._squashes_outputs:
            return self.to_scores(outputs)
        return self.task.normalized((outputs - self._off) / (1 - self._off))

    @torch.no_grad()
    def outputs(self, texts: Sequence[str]) -> Array:
        rows = self.features(texts)
        return torch.cat([self._forward(rows[c])[0] for c in chunks(rows.shape[0])]).cpu().numpy()

    def requirements(self) -> set[str]:
        return super().requirements() | {"torch"}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.net = Net(layers_in(weights), self.settings.activation, self.settings.dropout).eval()

    @property
    def _squashes_outputs(self) -> bool:
        """Whether `model.loss=squared` applies. A task whose error is squared needs no bounds."""
        return self.settings.loss == "squared" and self.task.loss != "squared_error"

    @property
    def _off(self) -> int:
        """Squared error's target for the classes that an example is not in."""
        return -1 if self.settings.activation == "tanh" else 0

    def _start(self, train: TrainingSet) -> BatchLoss:
        settings, rows = self.settings, self.fit_features(train.texts)
        sizes = [rows.shape[1], *settings.hidden_sizes, self.output_count]
        self.net = Net(
            settings.first_layers(sizes, self.rng), settings.activation, settings.dropout
        )

        def loss(batch: Array) -> Tensor:
            outputs, touched = self._forward(rows[batch])
            errors = self._errors(outputs, self.tensor(train.targets[batch]))
            penalty = settings.penalty([touched, *self.net.weight_matrices()[1:]])
            return (self.tensor(train.sample_weight[batch]) * errors).mean() + penalty

        return loss

    def _forward(self, rows: csr_matrix) -> tuple[Tensor, Tensor]:
        """The outputs, and the rows of W0 that they used."""
        W, b = self.net.layers[0]
        features, columns = np.unique(rows.indices, return_inverse=True)
        touched = look_up(W, self.tensor(features), takes_sparse_gradients(self.settings.optimizer))
        sums = functional.embedding_bag(
            self.tensor(columns),
            touched,
            self.tensor(rows.indptr[:-1]),
            mode="sum",
            per_sample_weights=self.tensor(rows.data),
        )
        z = self.net.from_first_sums(sums + b)
        return (self.net.activation(z) if self._squashes_outputs else z), touched

    def _errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if self._squashes_outputs:
            is_class = functional.one_hot(targets, len(self.classes))[:, -self.output_count :]
            return (torch.where(is_class == 1, 1, self._off) - outputs).square().sum(dim=1)
        return label_losses(self.task.loss, outputs, targets)
