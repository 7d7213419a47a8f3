"""Several classifiers combined: a weighted sum of their logits, with weights fitted on dev."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.evaluation.calibration import fit_weights
from nnexp.evaluation.catalogue import metric_for
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Classified
from nnexp.evaluation.task import dev_parts
from nnexp.models.classifier import Classifier, ClassifierSettings, TrainingSet
from nnexp.models.spec import ModelSpec
from nnexp.training.history import OnEpoch
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array

# How strong the belief is, against dev's log loss, that the members deserve equal weights.
_PULL_TO_EQUAL = 5.0
# The best member is often just the luckiest, so it must lead the mix by this many standard errors.
_CLEAR_LEAD = 2
# The shares of the weight that it may then take over.
_SHRINKAGES = (0.5, 0.75, 0.9, 1)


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
    """`fit` trains the members. A sweep restores them from its runs, and calls `weigh`."""

    schema = EnsembleSettings
    tasks = "classification", "multi_label"
    shift = 0.0

    def __init__(self, seed: int = 0, **values: Any) -> None:
        super().__init__(seed, **values)
        self.members: list[Any] = [self._weighted(m).build(seed) for m in self.settings.members]

    def fit(
        self,
        train: Examples,
        dev: Examples | None = None,
        *,
        select_by: Metric | str | None = None,
        on_epoch: OnEpoch | None = None,
    ) -> Self:
        if not dev:
            raise NnexpError("An ensemble is weighed on dev: set data.dev_fraction above 0.")
        for member in self.members:
            member.fit(train, dev, select_by=select_by)
        self.weigh(dev, [member.grade_dev(dev) for member in self.members], select_by)
        return self

    def weigh(
        self,
        dev: Examples,
        member_predictions: Sequence[Classified],
        select_by: Metric | str | None,
    ) -> None:
        """Fit the weights to what each member said about dev, before it learnt from dev."""
        self._begin(dev)
        task, metric = self.labelling, metric_for(self.labelling, select_by)
        self.classes = list(member_predictions[0].classes)
        logits = self._logits([said.scored()[1] for said in member_predictions])
        indicators = task.indicators(dev.labels, self.classes)
        weight = np.ones(len(dev))
        if self.settings.class_weight:
            weight = task.balancing_weights(task.targets(dev.labels, task.classes(dev.labels)))

        def fitted(rows: Any) -> tuple[Array, float]:
            return fit_weights(
                task,
                logits[rows],
                indicators[rows],
                sample_weight=weight[rows],
                pull_to_equal=_PULL_TO_EQUAL,
            )

        # Each dev example is graded by weights that were fitted without it.
        mixed = logits.mean(axis=2)
        for held, kept in dev_parts(len(dev)) if len(dev) > 1 else ():
            mix, shift = fitted(kept)
            mixed[held] = logits[held] @ mix + shift
        best = max(
            range(len(member_predictions)),
            key=lambda i: metric.signed(metric.value(member_predictions[i])),
        )

        def scores(shrinkage: float) -> Array:
            return task.to_scores((1 - shrinkage) * mixed + shrinkage * logits[..., best])

        def graded(shrinkage: float) -> Classified:
            return self._graded_on_dev(dev, scores(shrinkage), metric)

        shrinkage = 0.0
        if _trails(graded(shrinkage), member_predictions[best], metric):
            shrinkage = max(
                _SHRINKAGES, key=lambda share: metric.signed(metric.value(graded(share)))
            )
        self._decide_on(dev, scores(shrinkage), metric)
        mix, shift = fitted(slice(None))
        self.mix = (1 - shrinkage) * mix + shrinkage * np.eye(len(mix))[best]
        self.shift = (1 - shrinkage) * shift
        self.classes = self.members[0].classes

    def grade_from_members(
        self, examples: Examples, member_predictions: Sequence[Classified]
    ) -> Classified:
        """What `grade` would give, from what the members' own `grade` gave."""
        return self._graded(
            examples, self._combine([said.scored()[1] for said in member_predictions])
        )

    def refit(self, examples: Examples) -> None:
        for member in self.members:
            member.refit(examples)
        self.classes = self.members[0].classes

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        raise TypeError("An ensemble learns through its members: call fit.")

    def scores(self, texts: Sequence[str]) -> Array:
        # In the precision that runs store, so that both ways give the very same answers.
        return self._combine([m.predict_proba(texts).astype(np.float32) for m in self.members])

    def requirements(self) -> set[str]:
        return {name for member in self.members for name in member.requirements()}

    def facts(self) -> dict[str, float]:
        return {"parameters": sum(member.facts().get("parameters", 0) for member in self.members)}

    def weights(self) -> dict[str, Array]:
        return {"mix": self.mix} | {
            f"{i}/{name}": block
            for i, member in enumerate(self.members)
            for name, block in member.weights().items()
        }

    def state(self) -> dict[str, Any]:
        members = [member.state() for member in self.members]
        return super().state() | {"shift": self.shift, "members": members}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.mix, self.shift = weights["mix"], state.get("shift", 0.0)
        for i, member in enumerate(self.members):
            own = {k.partition("/")[2]: w for k, w in weights.items() if k.startswith(f"{i}/")}
            member.restore(state["members"][i], own)

    def _weighted(self, member: ModelSpec) -> ModelSpec:
        """The ensemble's `class_weight` holds for each member that takes the key."""
        weight = self.settings.class_weight
        if not (weight and hasattr(member.settings, "class_weight")):
            return member
        return replace(member, settings=member.settings.model_copy(update={"class_weight": weight}))

    def _logits(self, scores: Sequence[Array]) -> Array:
        """Texts × classes × members."""
        return np.stack([self.labelling.to_logits(own) for own in scores], axis=-1)

    def _combine(self, scores: Sequence[Array]) -> Array:
        return self.labelling.to_scores(self._logits(scores) @ self.mix + self.shift)


def _trails(ours: Classified, theirs: Classified, metric: Metric) -> bool:
    values = [metric.scale.link(metric.value(said)) for said in (theirs, ours)]
    if (gap := metric.signed(values[0]) - metric.signed(values[1])) <= 0:
        return False
    error = np.linalg.norm(metric.influence(ours) - metric.influence(theirs)) / len(ours)
    return bool(gap > _CLEAR_LEAD * error)
