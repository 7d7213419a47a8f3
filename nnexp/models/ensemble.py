"""An ensemble is a weighted sum of several models' logits, with weights fitted on dev."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import LabelledPredictions
from nnexp.models.classifier import Classifier, ClassifierSettings, TrainingSet
from nnexp.models.model import require_examples
from nnexp.models.predictor import Predictor
from nnexp.models.spec import ModelSpec
from nnexp.tasks.task import dev_parts
from nnexp.training.loop import OnEpoch, Supervision
from nnexp.utils.arrays import Array
from nnexp.utils.renaming import renamed_argument

# The strength of the penalty on unequal weights, which is added to dev's log loss.
_PULL_TO_EQUAL = 5.0
# The best member is often just the luckiest, so it must lead the mix by this many standard errors.
_CLEAR_LEAD = 2
# The shares of the weight that it may then take over.
_SHRINKAGES = (0.5, 0.75, 0.9, 1)


class EnsembleSettings(ClassifierSettings):
    """A sweep chooses the `members` among its rows, except for the models in `leave_out`."""

    needs_dev: ClassVar = True

    members: Annotated[tuple[ModelSpec, ...], Field(min_length=1)]
    leave_out: tuple[str, ...] = ()

    @field_validator("members")
    @classmethod
    def _only_plain_models(cls, members: tuple[ModelSpec, ...]) -> tuple[ModelSpec, ...]:
        for member in members:
            member_class = member.model_class
            if not issubclass(member_class, Predictor) or issubclass(member_class, Ensemble):
                raise ValueError(
                    f"{member.name} cannot be a member: give plain classifiers or regressors."
                )
        return members


class Ensemble(Classifier[EnsembleSettings]):
    """An Ensemble mixes members, which `fit` trains. A sweep loads them and calls `weigh`."""

    schema = EnsembleSettings
    tasks = "classification", "multi_label", "regression"
    shift = 0.0

    def __init__(self, seed: int = 0, **values: Any) -> None:
        super().__init__(seed, **values)
        self.members: list[Any] = self._untrained_members()

    @classmethod
    def tasks_with(cls, settings: EnsembleSettings) -> Sequence[str]:
        member_tasks = {task for member in settings.members for task in member.tasks}
        return [task for task in cls.tasks if task in member_tasks]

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
        require_examples(train)
        require_examples(dev)
        self._begin(train)
        # Labels alone may not tell the task, and `weigh` sees only dev.
        dev = Examples.from_clean(dev.texts, dev.labels, dev.metadata, self.task.name)
        if any(self.task not in member.tasks for member in self.settings.members):
            self.settings = ModelSpec.of(self).for_task(self.task).settings  # type: ignore[assignment]
            self.members = self._untrained_members()
        for member in self.members:
            member.text_columns, member.unknown_label = self.text_columns, self.unknown_label
            member.fit(train, dev, select_by=select_by)
        self.weigh(dev, [member.grade_dev(dev) for member in self.members], select_by)
        return self

    @renamed_argument("opinions", "member_predictions")
    def weigh(
        self,
        dev: Examples,
        member_predictions: Sequence[LabelledPredictions],
        select_by: Metric | str | None,
    ) -> None:
        """Fit the weights to what each member predicted for dev, before it learnt from dev."""
        self._begin(dev)
        task, metric = self.task, self.task.metric(select_by)
        columns = (name for member in self.members for name in member.feature_columns)
        self.feature_columns = list(dict.fromkeys(columns))
        self.classes = list(member_predictions[0].classes)
        logits = self._logits([predictions.model_scores() for predictions in member_predictions])
        gold_scores = task.gold_scores(dev.labels, self.classes)
        sample_weight = self._sample_weight(dev)

        def fit_mix(rows: Array | slice) -> tuple[Array, float]:
            return task.fit_mix(
                logits[rows], gold_scores[rows], sample_weight[rows], _PULL_TO_EQUAL
            )

        # Each dev example is graded by weights that were fitted without it.
        mixed = logits.mean(axis=2)
        if len(dev) > 1:
            for held_out, rest in dev_parts(len(dev)):
                mix, shift = fit_mix(rest)
                mixed[held_out] = logits[held_out] @ mix + shift

        def signed_score(predictions: LabelledPredictions) -> float:
            return metric.signed(metric.value(predictions))

        best = int(np.argmax([signed_score(predictions) for predictions in member_predictions]))

        def scores(shrinkage: float) -> Array:
            return task.to_scores((1 - shrinkage) * mixed + shrinkage * logits[..., best])

        def graded(shrinkage: float) -> LabelledPredictions:
            return self._graded_on_dev(dev, scores(shrinkage), metric)

        # A mix that is clearly worse than the best member shrinks towards that member.
        shrinkage = 0.0
        if _is_clearly_worse(graded(shrinkage), member_predictions[best], metric):
            shrinkage = max(_SHRINKAGES, key=lambda share: signed_score(graded(share)))
        self._decide_on(dev, scores(shrinkage), metric)
        mix, shift = fit_mix(slice(None))
        self.mix = (1 - shrinkage) * mix + shrinkage * np.eye(len(mix))[best]
        self.shift = (1 - shrinkage) * shift
        self.classes = self.members[0].classes

    @renamed_argument("opinions", "member_predictions")
    def grade_from_members(
        self, examples: Examples, member_predictions: Sequence[LabelledPredictions]
    ) -> LabelledPredictions:
        """Return what `grade` would, from what the members' own `grade` gave."""
        member_scores = [predictions.model_scores() for predictions in member_predictions]
        return self._graded(examples, self._combine(member_scores))

    grade_opinions = grade_from_members  # its released name

    def refit(self, examples: Examples) -> None:
        for member in self.members:
            member.refit(examples)
        self.classes = self.members[0].classes

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        raise TypeError("An ensemble learns through its members: call fit.")

    def scores(self, texts: Sequence[str]) -> Array:
        return self._combine([member.final_scores(texts) for member in self.members])

    def requirements(self) -> set[str]:
        return {name for member in self.members for name in member.requirements()}

    def facts(self) -> dict[str, float]:
        return {"parameters": sum(member.facts().get("parameters", 0) for member in self.members)}

    def weights(self) -> dict[str, Array]:
        weights = {"mix": self.mix}
        for i, member in enumerate(self.members):
            weights |= {f"{i}/{name}": block for name, block in member.weights().items()}
        return weights

    def state(self) -> dict[str, Any]:
        members = [member.state() for member in self.members]
        return super().state() | {"shift": self.shift, "members": members}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.mix, self.shift = weights["mix"], state.get("shift", 0.0)
        for i, member in enumerate(self.members):
            prefix = f"{i}/"
            blocks = {k.removeprefix(prefix): w for k, w in weights.items() if k.startswith(prefix)}
            member.restore(state["members"][i], blocks)

    def _untrained_members(self) -> list[Any]:
        return [self._with_class_weight(spec).build(self.seed) for spec in self.settings.members]

    def _with_class_weight(self, member: ModelSpec) -> ModelSpec:
        """Give a member the ensemble's `class_weight`, if it takes that key."""
        weight = self.settings.class_weight
        if not (weight and hasattr(member.settings, "class_weight")):
            return member
        return replace(member, settings=member.settings.model_copy(update={"class_weight": weight}))

    def _logits(self, member_scores: Sequence[Array]) -> Array:
        """Return the members' logits as one array of texts × scores × members."""
        # In the precision that runs store, so that both ways give the very same answers.
        rounded: list[Array] = [scores.astype(self.task.stored_dtype) for scores in member_scores]
        return np.stack([self.task.to_logits(scores) for scores in rounded], axis=-1)

    def _combine(self, member_scores: Sequence[Array]) -> Array:
        return self.task.to_scores(self._logits(member_scores) @ self.mix + self.shift)


def _is_clearly_worse(
    ours: LabelledPredictions, theirs: LabelledPredictions, metric: Metric
) -> bool:
    link = metric.scale.link.forward
    gap = metric.signed(link(metric.value(theirs))) - metric.signed(link(metric.value(ours)))
    if gap <= 0:
        return False
    error = np.linalg.norm(metric.influence(ours) - metric.influence(theirs)) / len(ours)
    return bool(gap > _CLEAR_LEAD * error)
