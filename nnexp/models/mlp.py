"""This is the multi-layer perceptron of Neubig's NLP Programming Tutorial 7, in its notation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.sparse import csr_matrix

from nnexp.data.examples import Examples
from nnexp.models.classifier import TrainingSet
from nnexp.models.compact import Compact
from nnexp.models.featured import FeaturedClassifier, FeaturedSettings
from nnexp.models.mlp_network import Batch, Network
from nnexp.models.packing import rounded
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.layers import NetworkSettings
from nnexp.training.loop import LinearDecay, LrSchedule, Supervision, snapshot_of, train_epochs
from nnexp.utils import stopwatch
from nnexp.utils.arrays import Array

_OUTPUT_FOR_LOSS = {
    "cross_entropy": "softmax",
    "binary_cross_entropy": "sigmoid",
    "squared_error": "identity",
}


class MlpSettings(FeaturedSettings, NetworkSettings):
    lr: PositiveFloat = 0.03
    schedule: LrSchedule = LinearDecay()
    activation: Literal["tanh", "relu", "sigmoid"] = "tanh"
    loss: Literal["auto", "squared", "log"] = "auto"
    engine: Literal["numba", "numpy"] = "numba"


@dataclass(frozen=True)
class Step:
    """A Step records one weight update."""

    examples: Array  # the batch's indices in the training set
    y: Array  # the targets
    phi: list[Array]  # φ: the input, and then each layer's output
    delta: dict[int, Array]  # δ, by layer: the error that is passed back to its output
    delta_prime: dict[int, Array]  # δ': the same, passed back through its activation
    errors: Array  # each example's loss


class Mlp(FeaturedClassifier[MlpSettings]):
    schema = MlpSettings
    tasks = "classification", "multi_label", "regression"
    standardizes_targets = True

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        rows = self._initialize(train, np.float32)
        with stopwatch.paused():  # A pass over no examples makes numba compile, untimed.
            self._take_steps(rows, train, order=np.arange(0), lr=0.0)
        self.kept_epochs = train_epochs(
            self.settings,
            supervision,
            run_epoch=lambda lr: self._run_epoch(rows, train, lr),
            snapshot=lambda: snapshot_of(self.network.parameters),
        )
        self.network.W[0][:] = rounded(self.network.W[0])

    def scores(self, texts: Sequence[str]) -> Array:
        output = self.outputs(texts).astype(float)
        if self.network.output == "tanh":
            output = (1 + output) / 2
        return self.target_scale.unstandardize(self.task.normalized(output))

    def outputs(self, texts: Sequence[str]) -> Array:
        """Return the last layer's output for each of `texts`."""
        batch = Batch(features=slice(None), phi=self.features(texts))  # with every feature
        return self.network.forward(batch)[-1]

    def compact(self) -> Compact:
        network = self.network
        layers = list(zip(network.W, network.b, strict=True))
        squash = "tanh" if network.output == "tanh" else None
        featurizer = self.featurizer.compact()
        return Compact.of(self, featurizer, layers, activation=network.activation, squash=squash)

    def weights(self) -> dict[str, Array]:
        return self.network.blocks()

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        layers = [(weights[f"W{i}"], weights[f"b{i}"]) for i in range(self.settings.layers + 1)]
        self.network = Network(layers, self.settings.activation, self._output, np.float32)

    def trace(self, examples: Examples) -> Iterator[Step]:
        """Initialize the weights, and return an iterator that takes the first epoch's steps."""
        self._begin(examples)
        train = self._training_set(examples)
        rows = self._initialize(train, np.float64)
        order = self.settings.order(len(examples), self.rng)
        return self._steps(rows, train, order, self.settings.lr)

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        self._begin(examples)
        train = self._training_set(examples)
        rows = self._initialize(train, np.float64)
        network, l2 = self.network, self.settings.l2
        batch, y = Batch.of(rows), network.targets(train.targets)

        def loss() -> float:
            errors = network.errors(network.forward(batch)[-1], y)
            return float((train.sample_weight * errors).mean()) + l2 * network.penalty(batch)

        def gradients() -> dict[str, Array]:
            """Measure the gradients by an update at learning rate 1, which checks `update` too."""
            before = {name: block.copy() for name, block in network.blocks().items()}
            restore = snapshot_of(network.parameters)
            phi = network.forward(batch)
            _, delta_prime = network.backward(phi, y)
            network.update(batch, phi, delta_prime, train.sample_weight, lr=1.0, l2=l2)
            changes = {name: before[name] - block for name, block in network.blocks().items()}
            restore()
            return changes

        return GradientProblem(network.blocks(), loss, gradients)

    @property
    def _output(self) -> str:
        """The last layer's activation, which also decides the loss. See `Network`."""
        output = _OUTPUT_FOR_LOSS[self.task.loss]
        if output == "identity":  # Regression has squared error, whatever `model.loss` is.
            return output
        is_binary = self.output_count == 1
        if self.settings.loss == "squared" or (self.settings.loss == "auto" and is_binary):
            return "tanh"
        return "sigmoid" if is_binary else output

    def _initialize(self, train: TrainingSet, dtype: type) -> csr_matrix:
        """Fit the features, initialize the weights, and return the training rows."""
        rows = self.fit_features(train.texts)
        sizes = [rows.shape[1], *self.settings.hidden_sizes, self.output_count]
        output_bias = self.task.initial_logits(train.targets, train.sample_weight)
        if self._output == "tanh":
            output_bias /= 2  # tanh(z) = 2 · sigmoid(2z) - 1
        layers = self.settings.initial_layers(sizes, self.rng, output_bias)
        self.network = Network(layers, self.settings.activation, self._output, dtype)
        return rows

    def _run_epoch(self, rows: csr_matrix, train: TrainingSet, lr: float) -> float:
        loss = self._take_steps(rows, train, self.settings.order(rows.shape[0], self.rng), lr)
        # tanh saturates, so the loss can stay finite after the weights have diverged.
        return loss / rows.shape[0] if np.isfinite(self.network.parameters).all() else math.nan

    def _take_steps(self, rows: csr_matrix, train: TrainingSet, order: Array, lr: float) -> float:
        """Learn from the examples in `order`, and return their summed loss."""
        if self.settings.engine == "numba" and self.settings.batch_size == 1:
            from nnexp.models.mlp_compiled import take_steps

            return take_steps(self.network, rows, train, order, lr, self.settings.l2)
        steps = self._steps(rows, train, order, lr)
        return sum(float(train.sample_weight[step.examples] @ step.errors) for step in steps)

    def _steps(
        self, rows: csr_matrix, train: TrainingSet, order: Array, lr: float
    ) -> Iterator[Step]:
        network, size = self.network, self.settings.batch_size
        for start in range(0, len(order), size):
            examples = order[start : start + size]
            batch, y = Batch.of(rows[examples]), network.targets(train.targets[examples])
            phi = network.forward(batch)
            delta, delta_prime = network.backward(phi, y)
            sample_weight = train.sample_weight[examples]
            network.update(batch, phi, delta_prime, sample_weight, lr, self.settings.l2)
            yield Step(examples, y, phi, delta, delta_prime, network.errors(phi[-1], y))
