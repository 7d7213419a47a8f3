"""These settings, from the group `model/optimizer`, each build a torch optimizer."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, cast

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt

from nnexp.utils.settings import Fraction, Settings

Parameters = Iterable[torch.nn.Parameter]


class Sgd(Settings):
    name: Literal["sgd"] = "sgd"
    momentum: Fraction = 0.0

    def build(self, parameters: Parameters, lr: float) -> torch.optim.Optimizer:
        return torch.optim.SGD(parameters, lr, momentum=self.momentum)


class Adagrad(Settings):
    name: Literal["adagrad"] = "adagrad"

    def build(self, parameters: Parameters, lr: float) -> torch.optim.Optimizer:
        return cast(torch.optim.Optimizer, RowAdagrad(parameters, lr))


class Adadelta(Settings):
    name: Literal["adadelta"] = "adadelta"
    rho: Fraction = 0.9

    def build(self, parameters: Parameters, lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adadelta(parameters, lr, rho=self.rho)


class Adam(Settings):
    name: Literal["adam"] = "adam"

    def build(self, parameters: Parameters, lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(parameters, lr, fused=True)


class AdamW(Settings):
    name: Literal["adamw"] = "adamw"
    weight_decay: NonNegativeFloat = 0.1

    def build(self, parameters: Parameters, lr: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(parameters, lr, weight_decay=self.weight_decay, fused=True)


class Lbfgs(Settings):
    """An epoch is `iterations` steps, each on the whole training set."""

    name: Literal["lbfgs"] = "lbfgs"
    iterations: PositiveInt = 10
    history: PositiveInt = 10

    def build(self, parameters: Parameters, lr: float) -> torch.optim.Optimizer:
        return torch.optim.LBFGS(
            parameters,
            lr,
            max_iter=self.iterations,
            history_size=self.history,
            line_search_fn="strong_wolfe",
        )


Optimizer = Annotated[Sgd | Adagrad | Adadelta | Adam | AdamW | Lbfgs, Field(discriminator="name")]


def takes_sparse_gradients(optimizer: Optimizer) -> bool:
    """Say whether a row with no gradient stays as it is, so that skipping it changes nothing."""
    return isinstance(optimizer, Adagrad) or optimizer == Sgd(momentum=0)


class RowAdagrad:
    """This is Adagrad for sparse gradients whose rows are distinct, which torch's would sort.

    It only acts like a torch optimizer: the first real one imports torch's compiler, for seconds.
    """

    _EPSILON: ClassVar = 1e-10

    def __init__(self, parameters: Parameters, lr: float) -> None:
        self.param_groups = [{"lr": lr}]
        self.squares = {weights: torch.zeros_like(weights) for weights in parameters}

    def zero_grad(self) -> None:
        for weights in self.squares:
            weights.grad = None

    @torch.no_grad()
    def step(self) -> None:
        lr = self.param_groups[0]["lr"]
        for weights, squares in self.squares.items():
            gradient = cast(torch.Tensor, weights.grad)
            if gradient.is_sparse:
                rows, gradient = gradient._indices()[0], gradient._values()
                sums = squares.index_select(0, rows).addcmul_(gradient, gradient)
                squares.index_copy_(0, rows, sums)
                scale = sums.add_(self._EPSILON**2).rsqrt_()
                weights.index_add_(0, rows, scale.mul_(gradient).mul_(-lr))
            else:
                squares.addcmul_(gradient, gradient)
                weights.addcmul_(squares.add(self._EPSILON**2).rsqrt_(), gradient, value=-lr)
