"""This is a multi-layer perceptron in PyTorch, on the same features as the numpy one."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from scipy.sparse import csr_matrix
from torch import Tensor
from torch.nn import functional

from nnexp.data.examples import Examples
from nnexp.features.encoder import EncoderSettings
from nnexp.models.classifier import TrainingSet
from nnexp.models.compact import Compact
from nnexp.models.featured import FeaturedClassifier, FeaturedSettings
from nnexp.models.pytorch import trainer
from nnexp.models.pytorch.trainer import BatchLoss, Net, TorchParts, TorchSettings
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array


class TorchMlpSettings(FeaturedSettings, TorchSettings):
    """As in Boyd-Graber's lecture, `loss=squared` activates the output, and is not halved."""

    loss: Literal["log", "squared"] = "log"


class TorchMlp(TorchParts, FeaturedClassifier[TorchMlpSettings]):
    schema = TorchMlpSettings
    tasks = "classification", "regression"
    standardizes_targets = True
    settings: TorchMlpSettings

    @classmethod
    def uses_gpu(cls, settings: TorchMlpSettings) -> bool:
        return isinstance(settings.features, EncoderSettings) or super().uses_gpu(settings)

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.train_net(self._initialize(train), len(train.texts), supervision)

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        self._begin(examples)
        return self.gradient_problem_of(
            self._initialize(self._training_set(examples)), len(examples)
        )

    def scores(self, texts: Sequence[str]) -> Array:
        outputs = self.outputs(texts)
        if not self._squashes_outputs:
            return self.to_scores(outputs)
        return self.task.normalized((outputs - self._low_target) / (1 - self._low_target))

    @torch.no_grad()
    def outputs(self, texts: Sequence[str]) -> Array:
        rows = self.features(texts)
        batches = (rows[chunk] for chunk in trainer.chunks(rows.shape[0]))
        return torch.cat([outputs for outputs, _ in map(self._forward, batches)]).cpu().numpy()

    def compact(self) -> Compact:
        layers, activation = trainer.layers_in(self.weights()), self.settings.numpy_activation
        squash = activation if self._squashes_outputs else None
        featurizer = self.featurizer.compact()
        return Compact.of(self, featurizer, layers, activation=activation, squash=squash)

    def requirements(self) -> set[str]:
        return super().requirements() | {"torch"}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.net = Net(trainer.layers_in(weights), self.settings.activation, self.settings.dropout)

    @property
    def _squashes_outputs(self) -> bool:
        """Whether the activation bounds the outputs: with `loss=squared`, except in regression."""
        return self.settings.loss == "squared" and self.task.loss != "squared_error"

    @property
    def _low_target(self) -> int:
        """Squared error's target for the classes that an example is not in."""
        return -1 if self.settings.activation == "tanh" else 0

    def _initialize(self, train: TrainingSet) -> BatchLoss:
        """Fit the features, make an untrained net, and return the loss to train it by."""
        settings, rows = self.settings, self.fit_features(train.texts)
        sizes = [rows.shape[1], *settings.hidden_sizes, self.output_count]
        layers = settings.initial_layers(sizes, self.rng)
        self.net = Net(layers, settings.activation, settings.dropout)

        def loss(batch: Array) -> Tensor:
            outputs, used_rows = self._forward(rows[batch])
            losses = self._losses(outputs, self.tensor(train.targets[batch]))
            penalty = settings.penalty([used_rows, *self.net.weight_matrices()[1:]])
            return (self.tensor(train.sample_weight[batch]) * losses).mean() + penalty

        return loss

    def _forward(self, rows: csr_matrix) -> tuple[Tensor, Tensor]:
        """Return the outputs, and the rows of W0 that they used."""
        W, b = self.net.layers[0]
        used_rows, places = self._look_up(W, rows.indices)
        starts, values = self.tensor(rows.indptr[:-1]), self.tensor(rows.data)
        # This is the sparse product rows @ W.
        sums = functional.embedding_bag(
            places, used_rows, starts, mode="sum", per_sample_weights=values
        )
        outputs = self.net.after_first_layer(sums + b)
        if self._squashes_outputs:
            outputs = self.net.activation(outputs)
        return outputs, used_rows

    def _losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if not self._squashes_outputs:
            return trainer.label_losses(self.task.loss, outputs, targets)
        # Two classes have one output, which is for the second.
        is_class = functional.one_hot(targets, len(self.classes))[:, -self.output_count :]
        return (torch.where(is_class == 1, 1, self._low_target) - outputs).square().sum(dim=1)
