"""The layers that the torch models are made of."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nnexp.tasks.task import Loss
from nnexp.utils.arrays import Array

Activation = Literal["tanh", "relu", "sigmoid", "clamp"]


def _clamp(z: Tensor) -> Tensor:
    """ReLU with a gradient of 1 at 0, as clamp(min=0) had when the lecture used it."""
    return torch.where(z >= 0, z, 0)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "clamp": _clamp,
}


def parameter(values: Array) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(np.ascontiguousarray(values, np.float32)))


def look_up(table: Tensor, rows: Tensor, sparse: bool) -> Tensor:
    """Distinct rows of a table. With `sparse`, the table's gradient holds those rows alone."""
    return functional.embedding(rows, table, sparse=sparse)


def label_losses(loss: Loss, outputs: Tensor, targets: Tensor) -> Tensor:
    """Return each example's loss, for the targets of a `TrainingSet`.

    A lone column of logits speaks for the later of two classes.
    """
    if loss == "cross_entropy" and outputs.shape[1] > 1:
        return functional.cross_entropy(outputs, targets, reduction="none")
    wanted = targets.view_as(outputs).to(outputs.dtype)
    if loss == "squared_error":
        return (outputs - wanted).square().sum(dim=1) / 2
    losses = functional.binary_cross_entropy_with_logits(outputs, wanted, reduction="none")
    return losses.sum(dim=1)


class Net(nn.Module):
    """Layers W0, b0, W1, … with a row of W per input, as in the numpy MLP."""

    def __init__(
        self, layers: Sequence[tuple[Array, Array]], activation: str, dropout: float
    ) -> None:
        super().__init__()
        self.activation, self.dropout = ACTIVATIONS[activation], dropout
        self.layers = [(parameter(W), parameter(b)) for W, b in layers]
        for i, (W, b) in enumerate(self.layers):
            self.register_parameter(f"W{i}", W)
            self.register_parameter(f"b{i}", b)

    def from_inputs(self, inputs: Tensor) -> Tensor:
        W, b = self.layers[0]
        return self.from_first_sums(torch.addmm(b, self.drop(inputs), W))

    def from_first_sums(self, z: Tensor) -> Tensor:
        """The last layer's sums, with no activation on them."""
        for W, b in self.layers[1:]:
            z = torch.addmm(b, self.drop(self.activation(z)), W)
        return z

    def drop(self, values: Tensor) -> Tensor:
        return functional.dropout(values, self.dropout, self.training)

    def weight_matrices(self) -> list[Tensor]:
        return [W for W, _ in self.layers]


def layers_in(weights: dict[str, Array]) -> list[tuple[Array, Array]]:
    count = sum(name.startswith("W") for name in weights)
    return [(weights[f"W{i}"], weights[f"b{i}"]) for i in range(count)]
