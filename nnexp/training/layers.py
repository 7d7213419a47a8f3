"""These settings give a stack of layers its shape and initial weights, in numpy and torch alike."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from nnexp.errors import NnexpError
from nnexp.training.loop import EpochSettings
from nnexp.utils.arrays import Array, require_memory
from nnexp.utils.settings import Settings

MAX_LAYERS = 100
Width = Annotated[int, Field(ge=1, le=1_000_000)]
HiddenSize = Width | Annotated[tuple[Width, ...], Field(max_length=MAX_LAYERS)]
Init = Literal["uniform", "glorot", "zeros"]
Layer = tuple[Array, Array]
"""A layer is its weights, with a row for each input, and its biases."""


class GivenLayer(Settings):
    """This is a layer in `model.weights`. As in Neubig's tutorial, `W` has a row per unit."""

    W: tuple[tuple[float, ...], ...]
    b: tuple[float, ...]


class NetworkSettings(EpochSettings):
    hidden_size: HiddenSize = 64
    layers: Annotated[int, Field(ge=0, le=MAX_LAYERS)] = 1
    init: Init = "uniform"
    init_range: PositiveFloat = 0.1
    weights: tuple[GivenLayer, ...] | None = None
    batch_size: PositiveInt = 1
    l2: NonNegativeFloat = 0.0

    @model_validator(mode="before")
    @classmethod
    def _count_layers(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and isinstance(values.get("hidden_size"), list | tuple):
            return {**values, "layers": len(values["hidden_size"])}
        return values

    @model_validator(mode="after")
    def _check_feasible(self) -> Self:
        if self.epochs == 0 and self.weights is None:
            raise ValueError("model.epochs must be 1 or more, unless model.weights are given.")
        try:
            require_memory(count_parameters([1, *self.hidden_sizes]))
        except NnexpError as error:
            raise ValueError(error) from None
        return self

    @property
    def hidden_sizes(self) -> list[int]:
        if isinstance(self.hidden_size, int):
            return [self.hidden_size] * self.layers
        return list(self.hidden_size)

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        """Return random weights, uniform over the range that `init` asks for."""
        limit = {
            "uniform": self.init_range,
            "glorot": math.sqrt(6 / sum(shape)),
            "zeros": 0.0,
        }[self.init]
        weights = rng.random(shape, np.float32)
        weights -= 0.5
        weights *= 2 * limit
        return weights

    def initial_layers(
        self, sizes: Sequence[int], rng: np.random.Generator, initial_logits: Array | float = 0.0
    ) -> list[Layer]:
        """Return the layers to start from, with `initial_logits` added to the last one's biases."""
        require_memory(count_parameters(sizes))
        if self.weights is not None:
            return _given_layers(self.weights, sizes)
        layers = [(self.draw(shape, rng), self._biases(shape[1], rng)) for shape in pairwise(sizes)]
        _, output_biases = layers[-1]
        output_biases += initial_logits
        return layers

    def _biases(self, units: int, rng: np.random.Generator) -> Array:
        if self.init == "uniform":
            return self.draw((1, units), rng)[0]
        return np.zeros(units, np.float32)


def count_parameters(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * units for inputs, units in pairwise(sizes))


def _given_layers(layers: Sequence[GivenLayer], sizes: Sequence[int]) -> list[Layer]:
    # Compare the number of W's rows, the lengths of those rows, and the length of b.
    needed = [(units, {inputs}, units) for inputs, units in pairwise(sizes)]
    if needed != [(len(layer.W), set(map(len, layer.W)), len(layer.b)) for layer in layers]:
        shapes = ", ".join(f"{units} × {inputs}" for inputs, units in pairwise(sizes))
        raise NnexpError(
            f"model.weights do not fit this network, whose W are {shapes} (units × inputs), "
            "each with a b per unit. Correct them, or model.hidden_size and model.layers."
        )
    return [(np.array(layer.W, np.float32).T, np.array(layer.b, np.float32)) for layer in layers]
