"""This module chooses, on dev, how much of a model can go: which members, terms and bits.

A score on dev is too noisy to choose by alone. So the compact model must also stay near the whole
one's probabilities, which shows small harm long before a score does.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from nnexp.data.examples import Examples, Pair
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import LabelledPredictions, Predictions
from nnexp.models.compact import Compact
from nnexp.models.ensemble import Ensemble
from nnexp.models.predictor import Predictor
from nnexp.models.spec import ModelSpec
from nnexp.utils.arrays import Array
from nnexp.utils.progress import progress_bar

# The share by which the loss and the score may worsen, beyond what rounding to 8 bits does.
_TOLERANCE = 0.002
_COARSENESS = (2.8, 2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.06, 0.03)
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 50, 3000


class _Member(NamedTuple):
    name: str
    model: Predictor[Any]
    logits: Array  # for the dev examples that choices are made on


class _Mix(NamedTuple):
    weights: Array
    shift: float
    cost: float  # the share of the allowance by which it strays from the whole model
    score: float  # on dev, signed so that more is better

    def is_within(self, most_cost: float, least_score: float) -> bool:
        return self.cost <= most_cost and self.score >= least_score


def compacted(
    model: Predictor[Any], dev: Predictions | None, metric: Metric | None = None
) -> tuple[Ensemble, LabelledPredictions | None]:
    """Return the compact form of a model, and its predictions for dev.

    Args:
        model: A trained model, which is left as it is.
        dev: Its predictions for dev, with scores, from before it learnt from dev. With few or
            none, the weights are only rounded to 8 bits.
        metric: The score that must hold on dev. The default is the task's own.
    """
    if isinstance(model, Ensemble):
        specs, originals = model.settings.members, model.members
        sharpness = model.calibration.sharpness
        mix, shift = sharpness * model.mix, sharpness * model.shift + model.calibration.shift
    else:
        specs, originals = (ModelSpec.of(model),), [model]
        mix, shift = np.ones(1), 0.0
    for spec in specs:
        _require_compact_form(spec)
    with progress_bar("making it compact", None):
        names, members = [spec.name for spec in specs], [member.compact() for member in originals]
        if dev is None:
            return _ensemble(model, names, members, mix, shift), None
        assert isinstance(dev, LabelledPredictions)
        reference = _Reference(model, dev, model.task.metric(metric))
        if len(dev) >= _FEWEST_EXAMPLES:
            kept = [reference.member(*named) for named in zip(names, members, strict=True)]
            rounded = reference.fit(kept)
            least_score = rounded.score - _TOLERANCE * abs(rounded.score)
            kept = _without_needless(kept, reference, rounded.cost + 0.5, least_score)
            kept = _pruned(kept, reference, rounded.cost + 1, least_score)
            names, members = [member.name for member in kept], [member.model for member in kept]
            mix, shift, _, _ = reference.fit(kept)
        compact = _ensemble(model, names, members, mix, shift)
        return compact, reference.predictions_of(compact)


def examples_in(predictions: Predictions, model: Predictor[Any]) -> Examples:
    """Return the examples that a model's stored predictions are for."""
    assert isinstance(predictions, LabelledPredictions)
    texts = predictions.text
    if model.takes_pairs and not predictions.inputs.are_pairs:  # Format 2 may have joined them.
        texts = [Pair(*text.split(Pair.JOINT, maxsplit=1)) for text in texts]
    return Examples.from_clean(texts, predictions.gold, predictions.metadata, model.task.name)


def describe_compaction(whole: ModelSpec, compact: Ensemble) -> str:
    """Return a sentence for the card, which names the members that are left if any have gone."""
    kept = [member.name for member in compact.settings.members]
    if len(kept) >= len(whole.members):
        return "This is its compact form."
    share = f"{len(kept)} of the {len(whole.members)} members"
    return f"This is its compact form, which keeps {share}: {', '.join(kept)}."


def _require_compact_form(spec: ModelSpec) -> None:
    is_built_in = spec.model_class.__module__.startswith("nnexp.models.")
    if not (is_built_in and hasattr(spec.model_class, "compact")):
        raise NnexpError(
            f"{spec.description} has no compact form. nnexp's linear models, nets and encoders "
            "have one, as do ensembles of those. Choose such a run, or leave out --compact."
        )


class _Reference:
    """This measures how far the answers of a compact model stray from the whole one's on dev.

    A model that has learnt from dev is too sure there for a change to show. So each change in its
    logits is added to those that dev had before the refit, where it does what it would to new text.
    """

    def __init__(self, whole: Predictor[Any], dev: LabelledPredictions, metric: Metric) -> None:
        task = whole.task
        self.whole, self.task, self.metric = whole, task, metric
        self.dev = examples_in(dev, whole)
        scores = dev.model_scores()
        if list(dev.classes) != whole.classes:  # The refit met a class that only dev has.
            scores = np.zeros((len(dev), len(whole.classes)))
            scores[:, [whole.classes.index(name) for name in dev.classes]] = dev.model_scores()
        whole_logits = task.to_logits(whole.final_scores(self.dev.inputs))
        self.offsets = task.to_logits(scores) - whole_logits

        self.rows = np.sort(np.random.default_rng(0).permutation(len(dev))[:_MOST_EXAMPLES])
        self.sample = self.dev.take(self.rows)
        self.scores, self.whole_logits = scores[self.rows], whole_logits[self.rows]
        # A weak model is mostly noise, so what it may lose is a share of what it gains.
        loss = task.losses(scores, task.gold_scores(dev.gold, whole.classes)).mean()
        constant = np.broadcast_to(scores.mean(axis=0), scores.shape)
        gain = (task.losses(constant, scores) - task.losses(scores, scores)).mean()
        self.allowance = _TOLERANCE * max(min(loss, gain), 1e-30)

    def member(self, name: str, model: Predictor[Any]) -> _Member:
        return _Member(name, model, self.task.to_logits(model.final_scores(self.sample.inputs)))

    def fit(self, members: Sequence[_Member]) -> _Mix:
        """Return the mix of these members that comes nearest to the whole model."""
        task, offsets = self.task, self.offsets[self.rows]
        logits = np.stack([member.logits for member in members], axis=-1)
        # Centred, and with the shift in the logits' own unit, all unknowns are of one size.
        centre, unit = self.whole_logits.mean(), self.whole_logits.std()
        terms = np.dstack([logits - centre, np.full(offsets.shape, unit)])
        least_loss = task.losses(self.scores, self.scores).mean()

        def loss_and_slope(weights: Array) -> tuple[float, Array]:
            scores = task.to_scores(terms @ weights + centre + offsets)
            added_loss = task.losses(scores, self.scores).mean() - least_loss
            slope = np.tensordot(scores - self.scores, terms) / len(scores)
            return added_loss / self.allowance, slope / self.allowance

        start = [1 / len(members)] * len(members) + [0]
        bounds = [(0, None)] * len(members) + [(None, None)]
        best = minimize(loss_and_slope, start, jac=True, bounds=bounds, tol=1e-4)
        weights = best.x[:-1]
        shift = float(best.x[-1] * unit + centre * (1 - weights.sum()))
        graded = self._graded(self.sample, logits @ weights + shift + offsets)
        return _Mix(weights, shift, best.fun, self.metric.signed(self.metric.value(graded)))

    def predictions_of(self, compact: Predictor[Any]) -> LabelledPredictions:
        """Return what a compact model would predict for dev, had it not learnt from dev."""
        logits = self.task.to_logits(compact.final_scores(self.dev.inputs))
        return self._graded(self.dev, logits + self.offsets)

    def _graded(self, examples: Examples, logits: Array) -> LabelledPredictions:
        scores = self.task.to_scores(logits)
        return self.task.graded(examples, self.whole.classes, scores, self.whole.labels_for(scores))


def _without_needless(
    members: list[_Member], reference: _Reference, most_cost: float, least_score: float
) -> list[_Member]:
    """Drop members while the rest can stand in, first the one that does the least for its size."""
    members = list(members)
    sizes = [sum(block.nbytes for block in member.model.weights().values()) for member in members]
    while len(members) > 1:
        cost_now, harm_per_byte = reference.fit(members).cost, {}
        for i, size in enumerate(sizes):
            mix = reference.fit(members[:i] + members[i + 1 :])
            if mix.is_within(most_cost, least_score):
                harm_per_byte[i] = (mix.cost - cost_now) / size
        if not harm_per_byte:
            break
        least_needed = min(harm_per_byte, key=harm_per_byte.__getitem__)
        del members[least_needed], sizes[least_needed]
    return members


def _pruned(
    members: list[_Member], reference: _Reference, most_cost: float, least_score: float
) -> list[_Member]:
    """Prune each member as far as it can be with an equal part of the allowance that is left."""
    members = list(members)
    for i, (name, model, _) in enumerate(members):
        # Beside an encoder, its head is too small to matter.
        if not (isinstance(model, Compact) and model.settings.features):
            continue
        cost_now = reference.fit(members).cost
        limit = cost_now + (most_cost - cost_now) / (len(members) - i)
        for coarseness in _COARSENESS:
            candidate = reference.member(name, model.pruned(coarseness))
            mix = reference.fit([*members[:i], candidate, *members[i + 1 :]])
            if mix.is_within(limit, least_score):
                members[i] = candidate
                break
    return members


def _ensemble(
    whole: Predictor[Any],
    names: Sequence[str],
    members: list[Predictor[Any]],
    mix: Array,
    shift: float,
) -> Ensemble:
    """Return a mix of members that reads and answers as `whole` does. It may have just one."""
    named = zip(names, members, strict=True)
    specs = [replace(ModelSpec.of(member), name=name) for name, member in named]
    ensemble = Ensemble(whole.seed, members=specs)
    Predictor.restore(ensemble, Predictor.state(whole), {})
    ensemble.members, ensemble.mix, ensemble.shift = members, mix, shift
    # The calibration is in the members' own, and in the mix.
    ensemble.calibration = replace(whole.calibration, sharpness=1.0, shift=0.0)
    return ensemble
