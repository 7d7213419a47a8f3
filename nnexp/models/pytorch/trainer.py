"""Training a torch module in the shared epoch loop."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor

from nnexp.errors import NnexpError
from nnexp.models.pytorch.modules import Activation, Net
from nnexp.models.pytorch.optimizers import Adagrad, Lbfgs, Optimizer
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.history import Epoch
from nnexp.training.layers import NetworkSettings
from nnexp.training.loop import Restore, Supervision, train_epochs
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Fraction
from nnexp.utils.stopwatch import paused

BatchLoss = Callable[[Array], Tensor]
"""Takes the indices of some training examples, and returns their mean loss with its L2 term."""

Device = Literal["auto", "cpu", "cuda", "mps"]

CHUNK = 1024


class TorchSettings(NetworkSettings):
    """`lr=None` takes the rate that suits the optimizer, from `suitable_rates`."""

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
    def _suit_rate(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("lr") is not None:
            return values
        optimizer = values.get("optimizer", cls.model_fields["optimizer"].default)
        name = (
            optimizer.get("name")
            if isinstance(optimizer, Mapping)
            else getattr(optimizer, "name", None)
        )
        return {**values, "lr": cls.suitable_rates.get(str(name), 1.0)}

    @model_validator(mode="after")
    def _refuse_noise_for_lbfgs(self) -> Self:
        noisy = [key for key in ("dropout", "word_dropout") if getattr(self, key, 0)]
        if noisy and isinstance(self.optimizer, Lbfgs):
            fix = " ".join(f"model.{key}=0" for key in noisy)
            raise ValueError(
                f"L-BFGS compares the loss at several points, which dropout makes random. Add {fix}"
            )
        return self

    def penalty(self, weights: Iterable[Tensor]) -> Tensor | float:
        return self.l2 / 2 * sum(W.square().sum() for W in weights) if self.l2 else 0.0


class TorchParts:
    """What the torch models share, whichever contract they follow."""

    net: Net
    settings: Any
    seed: int
    rng: np.random.Generator
    device: str
    kept_epochs: list[Epoch]

    def weights(self) -> dict[str, Array]:
        return {name: p.detach().cpu().numpy() for name, p in self.net.named_parameters()}

    def tensor(self, values: Array) -> Tensor:
        """On the net's device, and in its precision if the values are fractions."""
        like = self.net.layers[0][0]
        dtype = like.dtype if values.dtype.kind == "f" else torch.int64
        return torch.as_tensor(values, dtype=dtype, device=like.device)

    def train_net(self, loss: BatchLoss, examples: int, supervision: Supervision) -> None:
        self.device = choose_device(self.settings.device)
        self.net.to(self.device).eval()
        learnt = [p for p in self.net.parameters() if p.requires_grad]
        with paused():  # a process's first optimizer imports much of torch
            optimizer = self.settings.optimizer.build(learnt, self.settings.lr)

        def run_epoch(lr: float) -> float:
            optimizer.param_groups[0]["lr"] = lr
            self.net.train()
            if isinstance(optimizer, torch.optim.LBFGS):
                mean_loss = _whole_set_epoch(optimizer, loss, examples)
            else:
                order = self.settings.order(examples, self.rng)
                mean_loss = _minibatch_epoch(optimizer, loss, order, self.settings.batch_size)
            self.net.eval()
            return mean_loss if all(p.sum().isfinite() for p in learnt) else math.nan

        with seeded(self.seed, self.device):
            self.kept_epochs = train_epochs(
                self.settings, supervision, run_epoch, lambda: snapshot_of(self.net)
            )

    def gradient_problem_of(self, loss: BatchLoss, examples: int) -> GradientProblem:
        self.net.double().eval()
        learnt = {name: p for name, p in self.net.named_parameters() if p.requires_grad}
        everything = np.arange(examples)

        def gradients() -> dict[str, Array]:
            found = torch.autograd.grad(loss(everything), list(learnt.values()))
            return {name: g.to_dense().numpy() for name, g in zip(learnt, found, strict=True)}

        blocks = {name: p.detach().numpy() for name, p in learnt.items()}
        return GradientProblem(blocks, lambda: loss(everything).item(), gradients)


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Dropout draws from torch's global generator, which the caller gets back untouched."""
    with torch.random.fork_rng(devices=[0] if device == "cuda" else []):
        torch.manual_seed(seed)
        yield


def snapshot_of(net: torch.nn.Module) -> Restore:
    copy = {name: p.detach().clone() for name, p in net.named_parameters() if p.requires_grad}
    return lambda: net.load_state_dict(copy, strict=False)


def chunks(count: int) -> list[Array]:
    return np.split(np.arange(count), range(CHUNK, count, CHUNK))


def _minibatch_epoch(
    optimizer: torch.optim.Optimizer, loss: BatchLoss, order: Array, size: int
) -> float:
    total: Tensor | float = 0.0
    for batch in np.split(order, range(size, len(order), size)):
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


def choose_device(wanted: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return "cuda" if present["cuda"] else "cpu"
    if not present[wanted]:
        raise NnexpError(
            f"model.device={wanted}, but torch finds none here. Use model.device=auto."
        )
    return wanted
