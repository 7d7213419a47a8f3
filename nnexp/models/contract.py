"""Every model must keep these rules, which `check_model` tries on small data.

They ask that a model be sound, not that it be good.
"""

import json
import random
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from nnexp.data.examples import Examples, Pair
from nnexp.errors import NnexpError
from nnexp.models.language_model import LanguageModel
from nnexp.models.model import Model
from nnexp.models.predictor import Predictor
from nnexp.models.toy_data import as_pairs, rated, skewed, tagged, topics
from nnexp.utils.arrays import Array

MakeExamples = Callable[[int, int, int], Examples]
"""A MakeExamples function takes a count, a number of classes and a seed."""

_AWKWARD_TEXTS = ("", "never seen", "数据 😀", "c1x0 c1x1 " * 500)


@dataclass
class Trial:
    """A trial is a model's class and settings, on one kind of toy data."""

    model_class: type[Model[Any]]
    settings: dict[str, Any]
    make: MakeExamples
    classes: int = 3

    def __post_init__(self) -> None:
        self.train = self.make(90, self.classes, 0)
        self.dev = self.make(30, self.classes, 1)
        self.test = self.make(30, self.classes, 2)

    def untrained(self, seed: int = 0, **changes: Any) -> Any:
        return self.model_class(**self.settings | changes | {"seed": seed})

    def trained(self, seed: int = 0) -> Any:
        model = self.untrained(seed)
        model.fit(self.train, self.dev)
        return model

    @cached_property
    def model(self) -> Any:
        """One trained model, which the rules that do not change it share."""
        return self.trained()

    def scores(self, model: Any) -> Array:
        """Return the scores behind a model's answers on test."""
        graded = model.grade(self.test)
        return graded.model_scores() if isinstance(model, Predictor) else graded.log_probability

    def matches(self, model: Any) -> bool:
        """Say whether a model gives the answers and the scores that `self.model` does."""
        texts = self.test.texts
        if getattr(model, "classes", None) and model.predict(texts) != self.model.predict(texts):
            return False
        return _is_close(self.scores(model), self.scores(self.model))


Rule = Callable[[Trial], None]
"""A rule raises an error if it is broken. The user sees its function's name."""


def check_model(model: Any, /, **settings: Any) -> None:
    """Train a model on small data, and raise an `NnexpError` that names each rule that it breaks.

    Args:
        model: The model's class, or an instance, which is left as it is.
        **settings: Any of the model's settings to change.
    """
    if isinstance(model, Model):
        model, settings = type(model), dict(model.settings) | settings
    if not (isinstance(model, type) and issubclass(model, Predictor | LanguageModel)):
        raise NnexpError(f"{model!r} is not a model: subclass nnexp.Classifier or nnexp.Regressor.")
    tasks: Sequence[str] = model.tasks
    with suppress(Exception):  # The first rule reports a model that cannot even be made.
        tasks = model.tasks_with(model(**settings).settings)
    task = next(task for task in _TOY_DATA if task in tasks)
    trial = Trial(model, settings, _TOY_DATA[task])
    broken = _broken_rules([training], trial)
    if not broken:
        broken = _broken_rules([seed, ignores_seed, saving, refit, *_RULES[task]], trial)
    if broken:
        lines = (f"- {rule}: {_reason(error)}" for rule, error in broken.items())
        message = "\n".join([f"{model.__name__} breaks the contract of a model:", *lines])
        raise NnexpError(message) from next(iter(broken.values()))


def _broken_rules(rules: list[Rule], trial: Trial) -> dict[str, Exception]:
    broken = {}
    for rule in rules:
        try:
            rule(trial)
        except Exception as error:
            broken[rule.__name__.replace("_", " ")] = error
    return broken


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, NnexpError) else f"{type(error).__name__}: {error}"


def _require(condition: object, message: str) -> None:
    if not condition:
        raise NnexpError(message)


def _is_refused(method: Callable[..., object], *arguments: Any) -> bool:
    try:
        method(*arguments)
    except NnexpError:
        return True
    return False


def _is_close(ours: Array, theirs: Array) -> bool:
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def training(trial: Trial) -> None:
    _require(np.isfinite(trial.scores(trial.model)).all(), "its scores must be finite.")


def seed(trial: Trial) -> None:
    before = _global_generators()
    again = trial.trained()
    fix = "Draw random numbers from self.rng, or from a generator seeded with self.seed."
    _require(trial.matches(again), f"one seed gave two different models. {fix}")
    _require(before == _global_generators(), f"training moved a global random generator. {fix}")


def _global_generators() -> list[Any]:
    states = [random.getstate(), str(np.random.get_state())]
    if torch := sys.modules.get("torch"):
        states.append(torch.get_rng_state().tolist())
    return states


def ignores_seed(trial: Trial) -> None:
    if vars(trial.model_class).get("ignores_seed"):
        same = trial.matches(trial.trained(seed=1))
        _require(same, "another seed gave another model, so ignores_seed must be False.")


def saving(trial: Trial) -> None:
    model = trial.model
    settings = model.settings.model_dump(mode="json")
    state = json.loads(json.dumps(model.state()))
    arrays = {name: np.ascontiguousarray(block) for name, block in model.weights().items()}
    loaded = trial.model_class(model.seed, **settings)
    loaded.restore(state, safetensors.numpy.load(safetensors.numpy.save(arrays)))
    _require(trial.matches(loaded), "restore() must put back all that the model learnt.")


def refit(trial: Trial) -> None:
    model = trial.trained()
    model.refit(trial.train + trial.dev)
    model.refit(trial.train)
    _require(trial.matches(model), "learn() must start from scratch each time.")


def proper_scores(trial: Trial) -> None:
    model, texts = trial.model, [*_AWKWARD_TEXTS, *trial.test.texts[:2]]
    if model.takes_pairs:
        texts = list(map(Pair, texts, reversed(texts)))
    for scores in model.scores(texts), model.final_scores(texts):
        model.task.check_scores(scores)
    alone = np.vstack([model.scores([text]) for text in texts])
    _require(
        _is_close(alone, model.scores(texts)), "a text's scores must not depend on other texts."
    )


def input_kinds(trial: Trial) -> None:
    import pandas as pd

    model, texts = trial.model, list(trial.test.texts[:4])
    series = pd.Series(texts, index=[7, 5, 3, 1])
    methods = [model.scores, model.predict_proba, model.predict]
    if not model.classes:
        methods.remove(model.predict_proba)
    for method in methods:
        expected = list(map(str, method(texts)))
        for given in tuple(texts), np.array(texts), series, series.to_frame("text"):
            same = list(map(str, method(given))) == expected
            _require(same, f"{method.__name__}() must read a {type(given).__name__} as a list.")
        _require(len(method([])) == 0, f"{method.__name__}() must take an empty list.")
        _require(_is_refused(method, "a text"), f"{method.__name__}() must refuse a lone string.")


def calibration(trial: Trial) -> None:
    model, texts = trial.model, trial.test.texts
    labels, scores = model.answer(texts)
    is_same_order = model.labels_for(scores) == model.labels_for(model.scores(texts))
    kept = is_same_order and model.predict(texts) == labels
    _require(kept, "predict() must give the class with the highest score.")


def unseen_label(trial: Trial) -> None:
    model = trial.untrained()
    unseen = trial.model.task.rename(trial.dev.labels[0], lambda _: "unseen")
    model.fit(trial.train, trial.dev + Examples(["w1"], [unseen]))
    _require(model.classes == trial.model.classes, "the classes must be those of train alone.")


def class_weight(trial: Trial) -> None:
    if "class_weight" not in type(trial.model.settings).model_fields:
        return
    if _is_refused(_rare_recall, trial, "balanced"):
        return
    for data_seed in range(3):  # A noisy learner can miss once.
        weighted = _rare_recall(trial, "balanced", data_seed)
        plain = _rare_recall(trial, None, data_seed)
        repeated = _rare_recall(trial, None, data_seed, copies=9)
        if weighted >= (plain + repeated) / 2 - 0.1:
            return
    raise NnexpError(
        f"with balanced weights it finds {weighted:.0%} of a rare class, and with that class's "
        f"rows repeated, {repeated:.0%}. Let each example count by train.sample_weight."
    )


def _rare_recall(trial: Trial, weight: str | None, seed: int = 0, copies: int = 1) -> float:
    """Return the recall of a rare class, whose training rows each come in `copies`."""
    model = trial.untrained(class_weight=weight)
    dev = skewed(180, 20, 10, copies) if getattr(model.settings, "needs_dev", False) else None
    model.fit(skewed(180, 20, seed, copies), dev)
    return model.predict(skewed(0, 100, 11).texts).count("rare") / 100


def _holds_for(trial: Trial, make: MakeExamples, classes: int = 3) -> None:
    """Try the rules on scores and on saving with another kind of data."""
    other = Trial(trial.model_class, trial.settings, make, classes)
    proper_scores(other)
    saving(other)


def two_classes(trial: Trial) -> None:
    _holds_for(trial, trial.make, classes=2)


def pairs(trial: Trial) -> None:
    _holds_for(trial, lambda count, classes, seed: as_pairs(trial.make(count, classes, seed), seed))


def several_labels(trial: Trial) -> None:
    _holds_or_is_refused(trial, tagged)


def regression(trial: Trial) -> None:
    _holds_or_is_refused(trial, rated)


def _holds_or_is_refused(trial: Trial, make: MakeExamples) -> None:
    model, examples = trial.untrained(), make(30, 2, 0)
    if examples.task in model.tasks_with(model.settings):
        _holds_for(trial, make)
    else:
        refused = _is_refused(model.fit, examples, examples)
        _require(refused, f"a model whose `tasks` lack {examples.task} must refuse it.")


def distribution(trial: Trial) -> None:
    model = trial.model
    for word in range(3):
        total = model.next_word(np.full(model.history, word)).sum()
        _require(abs(total - 1) < 1e-4, "the next word's probabilities must sum to 1.")
    graded = model.grade(Examples(_AWKWARD_TEXTS))
    _require(graded.is_finite, "an empty or unknown text must have a probability above 0.")


# A model is tried on the first of these tasks that it can learn. Its rules try the later ones.
_TOY_DATA = {
    "classification": topics,
    "multi_label": tagged,
    "regression": rated,
    "language_model": topics,
}
_RULES: dict[str, list[Rule]] = {
    "classification": [
        proper_scores, input_kinds, calibration, unseen_label, class_weight,
        two_classes, pairs, several_labels, regression,
    ],
    "multi_label": [proper_scores, input_kinds, unseen_label, two_classes, regression],
    "regression": [proper_scores, input_kinds, pairs],
    "language_model": [distribution],
}  # fmt: skip
