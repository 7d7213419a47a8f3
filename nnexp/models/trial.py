"""A model on trial: trained on small data, and compared with others of its class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nnexp.data.examples import Examples
from nnexp.models.classifier import Classifier
from nnexp.models.model import Model
from nnexp.utils.arrays import Array


@dataclass
class Trial:
    """A model's class and settings, on one kind of data."""

    family: type[Model[Any]]
    settings: dict[str, Any]
    make: Callable[[int, int, int], Examples]
    classes: int = 3

    def __post_init__(self) -> None:
        sizes = enumerate([90, 30, 30])
        self.train, self.dev, self.test = (self.make(n, self.classes, seed) for seed, n in sizes)

    def untrained(self, seed: int = 0, **changes: Any) -> Any:
        return self.family(**self.settings | changes | {"seed": seed})

    def trained(self, seed: int = 0) -> Any:
        model = self.untrained(seed)
        model.fit(self.train, self.dev)
        return model

    @cached_property
    def model(self) -> Any:
        """Shared by the rules that do not change it."""
        return self.trained()

    def numbers(self, model: Any) -> Array:
        graded = model.grade(self.test)
        return graded.probabilities if isinstance(model, Classifier) else graded.log_probability

    def gives_the_same(self, model: Any) -> bool:
        if isinstance(model, Classifier):
            texts = self.test.texts
            if model.predict(texts) != self.model.predict(texts):
                return False
        return is_close(self.numbers(model), self.numbers(self.model))


def is_close(ours: Array, theirs: Array) -> bool:
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-5, atol=1e-5)
