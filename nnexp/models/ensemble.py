"""Several classifiers combined: a weighted sum of their log scores, with weights fitted on dev."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from nnexp.arrays import Array
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.evaluation.predictions import LabelPredictions
from nnexp.models.classifier import (
    SMALLEST_SCORE,
    Classifier,
    ClassifierSettings,
    TrainingSet,
    importance_of,
    softmax,
)
from nnexp.models.spec import ModelSpec
from nnexp.training.history import OnEpoch
from nnexp.training.loop import Supervision

_DEV_PARTS = 10
# How many dev examples' worth of belief there is that the members deserve equal weights.
_PULL_TO_EQUAL = 20.0


class EnsembleSettings(ClassifierSettings):
    needs_dev: ClassVar = True

    members: Annotated[tuple[ModelSpec, ...], Field(min_length=1)]

    @field_validator("members")
    @classmethod
    def _only_plain_classifiers(cls, members: tuple[ModelSpec, ...]) -> tuple[ModelSpec, ...]:
        for member in members:
            if not issubclass(member.family, Classifier) or issubclass(member.family, Ensemble):
                raise ValueError(f"{member.name} cannot be a member: give plain classifiers.")
        return members


class Ensemble(Classifier[EnsembleSettings]):
    schema = EnsembleSettings

    def __init__(self, seed: int = 0, **values: Any) -> None:
        super().__init__(seed, **values)
        self.members: list[Any] = [member.build(seed) for member in self.settings.members]

    def fit(
        self,
        train: Examples,
        dev: Examples | None = None,
        *,
        select_by: str = "accuracy",
        on_epoch: OnEpoch | None = None,
    ) -> None:
        if not dev:
            raise NnexpError("An ensemble is weighed on dev: set data.dev_fraction above 0.")
        for member in self.members:
            member.fit(train, dev, select_by=select_by)
        self.classes = self.members[0].classes
        opinions, targets = self._opinions(dev.texts), self._targets(dev.labels)
        self.mix = self._weigh(opinions, targets)
        # Each dev example is graded by weights that were fitted without it.
        part_of = np.random.default_rng(self.seed).permutation(len(dev)) % _DEV_PARTS
        self._cross_fitted = np.empty(opinions.shape[:2])
        for part in np.unique(part_of):
            held = part_of == part
            mix = self._weigh(opinions[~held], targets[~held])
            self._cross_fitted[held] = softmax(opinions[held] @ mix)

    def refit(self, examples: Examples) -> None:
        for member in self.members:
            member.refit(examples)
        self.classes = self.members[0].classes

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        raise TypeError("An ensemble learns through its members: call fit.")

    def scores(self, texts: Sequence[str]) -> Array:
        return softmax(self._opinions(texts) @ self.mix)

    def grade_dev(self, dev: Examples) -> LabelPredictions:
        return self._predictions(dev, self._cross_fitted)

    def requirements(self) -> set[str]:
        return {name for member in self.members for name in member.requirements()}

    def weights(self) -> dict[str, Array]:
        return {"mix": self.mix} | {
            f"{i}/{name}": block
            for i, member in enumerate(self.members)
            for name, block in member.weights().items()
        }

    def state(self) -> dict[str, Any]:
        return super().state() | {"members": [member.state() for member in self.members]}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.mix = weights["mix"]
        for i, member in enumerate(self.members):
            own = {k.partition("/")[2]: w for k, w in weights.items() if k.startswith(f"{i}/")}
            member.restore(state["members"][i], own)

    def _opinions(self, texts: Sequence[str]) -> Array:
        """Centred log scores, as texts × classes × members."""
        scores = np.stack([member.scores(texts) for member in self.members], axis=-1)
        logs = np.log(np.maximum(scores, SMALLEST_SCORE))
        return logs - logs.mean(axis=1, keepdims=True)

    def _weigh(self, opinions: Array, targets: Array) -> Array:
        """The weights, none negative, with the least log loss, pulled towards equal ones."""
        from scipy.optimize import minimize

        opinions, targets = opinions[targets >= 0], targets[targets >= 0]
        if not len(targets):
            return np.ones(len(self.members))
        spread = opinions.std(axis=(0, 1)) + 1e-9
        opinions = opinions / spread
        importance = importance_of(targets, self.settings.class_weight)
        gold = np.arange(len(targets)), targets

        def loss(mix: Array) -> tuple[float, Array]:
            scores, unequal = softmax(opinions @ mix), mix - mix.mean()
            log_loss = -importance @ np.log(np.maximum(scores[gold], SMALLEST_SCORE))
            slope = importance @ (np.einsum("tc,tcm->tm", scores, opinions) - opinions[gold])
            return (
                log_loss + _PULL_TO_EQUAL * unequal @ unequal,
                slope + 2 * _PULL_TO_EQUAL * unequal,
            )

        start = np.full(len(self.members), 1 / len(self.members))
        return minimize(loss, start, jac=True, bounds=[(1e-3, 10)] * len(start)).x / spread
