"""The torch models share these layers, losses and settings, and this way to train them."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from nnexp.errors import NnexpError
from nnexp.models.pytorch.optimizers import Adagrad, Lbfgs, Optimizer, takes_sparse_gradients
from nnexp.tasks.task import Loss
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.layers import Layer, NetworkSettings, count_parameters
from nnexp.training.loop import Epoch, Restore, Supervision, train_epochs
from nnexp.utils.arrays import Array, in_batches
from nnexp.utils.settings import Fraction
from nnexp.utils.stopwatch import paused

log = logging.getLogger(__name__)

BatchLoss = Callable[[Array], Tensor]
"""A BatchLoss takes the indices of some training examples, and returns their mean loss with L2."""

Device = Literal["auto", "cpu", "cuda", "mps"]
Activation = Literal["tanh", "relu", "sigmoid", "clamp"]
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    # This is ReLU with a gradient of 1 at 0, as clamp(min=0) had in Boyd-Graber's lecture.
    "clamp": lambda z: torch.where(z >= 0, z, 0),
}

_CHUNK_SIZE = 1024
# With fewer multiplications in a batch than this, a step is mostly overhead, which a GPU has too.
_LARGE_STEP = 50_000_000
_USUAL_INPUTS = 100  # features of a text, or numbers in an embedding


class TorchSettings(NetworkSettings):
    """The torch models share these settings. `lr` defaults to the optimizer's `suitable_rates`."""

    suitable_rates: ClassVar = {
        "sgd": 0.5,
        "adagrad": 0.03,
        "adadelta": 1.0,
        "adam": 0.002,
        "adamw": 0.002,
        "lbfgs": 1.0,
    }

    optimizer: Optimizer = Adagrad()
    activation: Activation = "tanh"
    dropout: Fraction = 0.0
    batch_size: PositiveInt = 64
    device: Device = "auto"

    @model_validator(mode="before")
    @classmethod
    def _fill_in_lr(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("lr") is not None:
            return values
        optimizer = values.get("optimizer", cls.model_fields["optimizer"].default)
        if isinstance(optimizer, Mapping):
            name = optimizer.get("name")
        else:
            name = getattr(optimizer, "name", None)
        return {**values, "lr": cls.suitable_rates.get(str(name), 1.0)}

    @model_validator(mode="after")
    def _refuse_dropout_for_lbfgs(self) -> Self:
        dropouts = [key for key in ("dropout", "word_dropout") if getattr(self, key, 0)]
        if dropouts and isinstance(self.optimizer, Lbfgs):
            fix = " ".join(f"model.{key}=0" for key in dropouts)
            raise ValueError(
                f"L-BFGS compares the loss at several points, which dropout makes random. Add {fix}"
            )
        return self

    @property
    def numpy_activation(self) -> str:
        """The activation's name where no gradient is taken, so that `clamp` is just ReLU."""
        return "relu" if self.activation == "clamp" else self.activation

    @property
    def is_large(self) -> bool:
        """Whether the net is worth a GPU. With `device=auto`, a smaller one stays on the CPU."""
        inputs = getattr(self, "embedding_size", _USUAL_INPUTS)
        return self.batch_size * count_parameters([inputs, *self.hidden_sizes]) >= _LARGE_STEP

    def penalty(self, weights: Iterable[Tensor]) -> Tensor | float:
        return self.l2 / 2 * sum(W.square().sum() for W in weights) if self.l2 else 0.0


class Net(nn.Module):
    """A Net has the layers W0, b0, W1, …, with a row of W per input, as in the numpy MLP."""

    def __init__(self, layers: Sequence[Layer], activation: str, dropout: float) -> None:
        super().__init__()
        self.activation, self.dropout = ACTIVATIONS[activation], dropout
        self.layers = [(parameter(W), parameter(b)) for W, b in layers]
        for i, (W, b) in enumerate(self.layers):
            self.register_parameter(f"W{i}", W)
            self.register_parameter(f"b{i}", b)
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the last layer's sums, with no activation on them."""
        W, b = self.layers[0]
        return self.after_first_layer(torch.addmm(b, self._drop(inputs), W))

    def after_first_layer(self, z: Tensor) -> Tensor:
        """Return what `forward` would, given the first layer's sums."""
        for W, b in self.layers[1:]:
            z = torch.addmm(b, self._drop(self.activation(z)), W)
        return z

    def weight_matrices(self) -> list[Tensor]:
        return [W for W, _ in self.layers]

    def _drop(self, values: Tensor) -> Tensor:
        return functional.dropout(values, self.dropout, self.training)


class TorchParts:
    """This mixin trains a model's `net`, whether the model predicts labels or words."""

    net: Net
    settings: Any
    seed: int
    rng: np.random.Generator
    device: str
    kept_epochs: list[Epoch]

    @classmethod
    def uses_gpu(cls, settings: Any) -> bool:
        return settings.device == "cuda" or (settings.device == "auto" and settings.is_large)

    def weights(self) -> dict[str, Array]:
        return weights_of(self.net)

    def tensor(self, values: Array) -> Tensor:
        """Return the values on the net's device, and in its precision if they are floats."""
        W, _ = self.net.layers[0]
        dtype = W.dtype if values.dtype.kind == "f" else torch.int64
        return torch.as_tensor(values, dtype=dtype, device=W.device)

    def train_net(self, loss: BatchLoss, examples: int, supervision: Supervision) -> None:
        """Train `net` to minimize `loss` over this number of `examples`."""
        is_small = self.settings.device == "auto" and not self.settings.is_large
        self.device = choose_device("cpu" if is_small else self.settings.device)
        self.net.to(self.device)
        parameters = list(_trainable(self.net).values())
        with paused():  # a process's first optimizer imports much of torch
            optimizer = self.settings.optimizer.build(parameters, self.settings.lr)

        def run_epoch(lr: float) -> float:
            optimizer.param_groups[0]["lr"] = lr
            self.net.train()
            if isinstance(optimizer, torch.optim.LBFGS):
                mean_loss = _whole_set_epoch(optimizer, loss, examples)
            else:
                order = self.settings.order(examples, self.rng)
                mean_loss = _minibatch_epoch(optimizer, loss, order, self.settings.batch_size)
            self.net.eval()
            return mean_loss if all(p.sum().isfinite() for p in parameters) else math.nan

        with seeded(self.seed, self.device):
            self.kept_epochs = train_epochs(
                self.settings, supervision, run_epoch, lambda: snapshot_of_net(self.net)
            )

    def gradient_problem_of(self, loss: BatchLoss, examples: int) -> GradientProblem:
        parameters = _trainable(self.net.double())
        everything = np.arange(examples)

        def gradients() -> dict[str, Array]:
            slopes = torch.autograd.grad(loss(everything), list(parameters.values()))
            return {name: g.to_dense().numpy() for name, g in zip(parameters, slopes, strict=True)}

        blocks = {name: p.detach().numpy() for name, p in parameters.items()}
        return GradientProblem(blocks, lambda: loss(everything).item(), gradients)

    def _look_up(self, table: Tensor, ids: Array) -> tuple[Tensor, Tensor]:
        """Return the distinct rows of a table that `ids` name, and each id's place among them.

        Where the optimizer allows it, the table's gradient holds those rows alone.
        """
        distinct, places = np.unique(ids, return_inverse=True)
        sparse = takes_sparse_gradients(self.settings.optimizer)
        rows = functional.embedding(self.tensor(distinct), table, sparse=sparse)
        return rows, self.tensor(places)


def label_losses(loss: Loss, outputs: Tensor, targets: Tensor) -> Tensor:
    """Return each example's loss, for the targets of a `TrainingSet`.

    For two classes, a single column of outputs is the logit of the second.
    """
    if loss == "cross_entropy" and outputs.shape[1] > 1:
        return functional.cross_entropy(outputs, targets, reduction="none")
    targets = targets.view_as(outputs).to(outputs.dtype)
    if loss == "squared_error":
        return (outputs - targets).square().sum(dim=1) / 2
    losses = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
    return losses.sum(dim=1)


def parameter(values: Array) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(np.ascontiguousarray(values, np.float32)))


def weights_of(net: nn.Module) -> dict[str, Array]:
    return {name: p.detach().cpu().numpy() for name, p in net.named_parameters()}


def layers_in(weights: dict[str, Array]) -> list[Layer]:
    count = sum(name.startswith("W") for name in weights)
    return [(weights[f"W{i}"], weights[f"b{i}"]) for i in range(count)]


def snapshot_of_net(net: nn.Module) -> Restore:
    copy = {name: p.detach().clone() for name, p in _trainable(net).items()}
    return lambda: net.load_state_dict(copy, strict=False)


def chunks(count: int) -> list[Array]:
    """Return the indices below `count`, in pieces that go through a net in little memory."""
    return in_batches(np.arange(count), _CHUNK_SIZE)


def choose_device(wanted: str) -> str:
    is_present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return "cuda" if is_present["cuda"] else "cpu"
    if not is_present[wanted]:
        raise NnexpError(
            f"model.device={wanted}, but torch finds none here. Use model.device=auto."
        )
    return wanted


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch's global generator, which dropout draws from, and put it back afterwards."""
    if device != "cpu":
        log.warning(
            f"On {device} the same seed may give slightly different results, since a GPU adds "
            "numbers in no fixed order. With model.device=cpu they repeat exactly."
        )
    with torch.random.fork_rng(devices=[0] if device == "cuda" else []):
        torch.manual_seed(seed)
        yield


def _trainable(net: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in net.named_parameters() if p.requires_grad}


def _minibatch_epoch(
    optimizer: torch.optim.Optimizer, loss: BatchLoss, order: Array, batch_size: int
) -> float:
    total: Tensor | float = 0.0
    for batch in in_batches(order, batch_size):
        optimizer.zero_grad()
        value = loss(batch)
        value.backward()
        optimizer.step()
        total += value.detach() * len(batch)
    return float(total) / len(order)


def _whole_set_epoch(optimizer: torch.optim.LBFGS, loss: BatchLoss, examples: int) -> float:
    def closure() -> float:
        optimizer.zero_grad()
        total = 0.0
        for chunk in chunks(examples):
            value = loss(chunk) * len(chunk) / examples
            value.backward()
            total += value.item()
        return total

    return float(optimizer.step(closure))
