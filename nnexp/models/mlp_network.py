"""This is the network of Neubig's NLP Programming Tutorial 7 in numpy, for batches of any size.

Examples are rows here, so each W is the transpose of the tutorial's: a row per input.
φ₀ is the input, φᵢ is layer i's output, J is the last layer, and λ is the learning rate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import expit

from nnexp.tasks.one_label import softmax
from nnexp.tasks.task import SMALLEST_SCORE
from nnexp.training.layers import count_parameters
from nnexp.utils.arrays import Array

FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": expit,
    "softmax": softmax,
    "identity": lambda z: z,
}

# Each activation's derivative, in terms of its output φ.
SLOPES: dict[str, Callable[[Array], Array]] = {
    "tanh": lambda phi: 1 - phi**2,
    "relu": lambda phi: phi > 0,
    "sigmoid": lambda phi: phi * (1 - phi),
}


@dataclass(frozen=True)
class Batch:
    """A Batch holds some examples' input rows, `phi`, with only the columns in `features`."""

    features: Array | slice
    phi: csr_matrix

    @classmethod
    def of(cls, rows: csr_matrix) -> "Batch":
        features, columns = np.unique(rows.indices, return_inverse=True)
        shape = rows.shape[0], len(features)
        return cls(features, csr_matrix((rows.data, columns, rows.indptr), shape))


class Network:
    """A Network has squared error if its `output` is tanh or identity, and otherwise log loss."""

    def __init__(
        self, layers: Sequence[tuple[Array, Array]], activation: str, output: str, dtype: type
    ) -> None:
        self.activation, self.output = activation, output
        self.sizes = [len(layers[0][0]), *(len(b) for _, b in layers)]
        # W and b are views of one buffer, which a snapshot copies at once.
        self.parameters: Array = np.empty(count_parameters(self.sizes), dtype)
        self.W: list[Array] = []
        self.b: list[Array] = []
        rest = self.parameters
        for (W, b), (inputs, units) in zip(layers, pairwise(self.sizes), strict=True):
            weights, biases, rest = np.split(rest, [inputs * units, (inputs + 1) * units])
            self.W.append(weights.reshape(inputs, units))
            self.b.append(biases)
            self.W[-1][:], self.b[-1][:] = W, b

    def forward(self, batch: Batch) -> list[Array]:
        """Return φ₀ … φ_J, where φᵢ₊₁ = f(φᵢ Wᵢ + bᵢ)."""
        phi = [batch.phi]
        for i, (W, b) in enumerate(zip(self.W, self.b, strict=True)):
            f = FUNCTIONS[self.output if i == len(self.W) - 1 else self.activation]
            phi.append(f(phi[i] @ W[_rows(i, batch)] + b))
        return phi

    def backward(self, phi: list[Array], y: Array) -> tuple[dict[int, Array], dict[int, Array]]:
        """Return δᵢ and δ'ᵢ for i = J … 1: how the error falls with φᵢ, and with the sum in φᵢ."""
        J = len(self.W)
        delta = {J: y - phi[J]}
        # The identity's slope is 1. Under log loss, the output's slope cancels with the loss's.
        delta_prime = {J: delta[J] * SLOPES["tanh"](phi[J]) if self.output == "tanh" else delta[J]}
        for i in reversed(range(1, J)):
            delta[i] = delta_prime[i + 1] @ self.W[i].T
            delta_prime[i] = delta[i] * SLOPES[self.activation](phi[i])
        return delta, delta_prime

    def update(
        self,
        batch: Batch,
        phi: list[Array],
        delta_prime: dict[int, Array],
        sample_weight: Array,
        lr: float,
        l2: float,
    ) -> None:
        """Do Wᵢ += λ · outer(φᵢ, δ'ᵢ₊₁) and bᵢ += λ · δ'ᵢ₊₁, averaged over the batch."""
        share = sample_weight[:, None] / len(sample_weight)
        for i, (W, b) in enumerate(zip(self.W, self.b, strict=True)):
            rows, signal = _rows(i, batch), share * delta_prime[i + 1]
            W[rows] += lr * (phi[i].T @ signal - l2 * W[rows])
            b += lr * signal.sum(axis=0)

    def targets(self, given: Array) -> Array:
        """Return y: the number itself for an identity output, ±1 for tanh, and else 1 and 0.

        Each example is `given` a value for each output, or else the index of its only 1.
        """
        outputs, values = self.sizes[-1], given.reshape(len(given), -1)
        if self.output == "identity":
            return values.astype(self.b[0].dtype)
        is_on = values if values.shape[1] == outputs else values == np.arange(outputs)
        return np.where(is_on, 1, -1 if self.output == "tanh" else 0).astype(self.b[0].dtype)

    def errors(self, output: Array, y: Array) -> Array:
        """Return each example's loss."""
        if self.output in ("tanh", "identity"):
            return ((y - output) ** 2 / 2).sum(axis=1)
        if self.output == "sigmoid":
            output, y = np.hstack([1 - output, output]), np.hstack([1 - y, y])
        return -(y * np.log(np.maximum(output, SMALLEST_SCORE))).sum(axis=1)

    def penalty(self, batch: Batch) -> float:
        """Return what L2 multiplies: half the squares of the weights that the batch touches."""
        return sum(float((W[_rows(i, batch)] ** 2).sum()) for i, W in enumerate(self.W)) / 2

    def blocks(self) -> dict[str, Array]:
        blocks = {}
        for i, (W, b) in enumerate(zip(self.W, self.b, strict=True)):
            blocks[f"W{i}"], blocks[f"b{i}"] = W, b
        return blocks


def _rows(layer: int, batch: Batch) -> Array | slice:
    """Return the rows of a layer's W that the batch touches."""
    return batch.features if layer == 0 else slice(None)
