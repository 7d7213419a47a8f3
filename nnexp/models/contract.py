"""The rules that every model must keep, and `check_model`, which tries them on small data.

They ask that a model be sound, not that it be good.
"""

import json
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy

from nnexp.data.examples import Examples, Pair
from nnexp.errors import NnexpError
from nnexp.models.classifier import Classifier
from nnexp.models.language_model import LanguageModel
from nnexp.models.model import Model
from nnexp.models.toy_data import paired, skewed, tagged, topics
from nnexp.models.trial import Trial, is_close

Rule = Callable[[Trial], None]

_AWKWARD_TEXTS = ("", "never seen", "数据 😀", "c1x0 c1x1 " * 500)


def check_model(model: Any, /, **settings: Any) -> None:
    """Train a model on small data, and raise an `NnexpError` that names each rule that it breaks.

    Give its class or an instance, which is left as it is, and any settings to change.
    """
    if isinstance(instance := model, Model):
        model, settings = type(instance), dict(instance.settings) | settings
    if not (isinstance(model, type) and issubclass(model, Classifier | LanguageModel)):
        raise NnexpError(f"{model!r} is not a model: subclass nnexp.Classifier.")
    trial = Trial(model, settings, tagged if model.tasks == ("multi_label",) else topics)
    own_rules = CLASSIFIER_RULES if issubclass(model, Classifier) else LANGUAGE_MODEL_RULES
    broken = _broken([training], trial) or _broken([*SHARED_RULES, *own_rules], trial)
    if broken:
        lines = (f"- {rule}: {_reason(error)}" for rule, error in broken.items())
        message = "\n".join([f"{model.__name__} breaks the contract of a model:", *lines])
        raise NnexpError(message) from next(iter(broken.values()))


def _broken(rules: list[Rule], trial: Trial) -> dict[str, Exception]:
    broken = {}
    for rule in rules:
        try:
            rule(trial)
        except Exception as error:
            broken[rule.__name__.replace("_", " ")] = error
    return broken


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, NnexpError) else f"{type(error).__name__}: {error}"


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise NnexpError(otherwise)


def _is_refused(method: Callable[..., object], *arguments: Any) -> bool:
    try:
        method(*arguments)
    except NnexpError:
        return True
    return False


def training(trial: Trial) -> None:
    _require(np.isfinite(trial.numbers(trial.model)).all(), "its scores must be finite.")


def seed(trial: Trial) -> None:
    before = _global_generators()
    again = trial.trained()
    fix = "Draw random numbers from self.rng, or from a generator seeded with self.seed."
    _require(trial.gives_the_same(again), f"one seed gave two different models. {fix}")
    _require(before == _global_generators(), f"training moved a global random generator. {fix}")


def _global_generators() -> list[Any]:
    torch = sys.modules.get("torch")
    return [random.getstate(), str(np.random.get_state()), torch and torch.get_rng_state().tolist()]


def ignores_seed(trial: Trial) -> None:
    if vars(trial.family).get("ignores_seed"):
        same = trial.gives_the_same(trial.trained(seed=1))
        _require(same, "another seed gave another model, so ignores_seed must be False.")


def saving(trial: Trial) -> None:
    model = trial.model
    settings, state = model.settings.model_dump(mode="json"), json.loads(json.dumps(model.state()))
    arrays = {name: np.ascontiguousarray(block) for name, block in model.weights().items()}
    loaded = trial.family(model.seed, **settings)
    loaded.restore(state, safetensors.numpy.load(safetensors.numpy.save(arrays)))
    _require(trial.gives_the_same(loaded), "restore() must put back all that the model learnt.")


def refit(trial: Trial) -> None:
    model = trial.trained()
    model.refit(trial.train + trial.dev)
    model.refit(trial.train)
    _require(trial.gives_the_same(model), "learn() must start from scratch each time.")


def proper_scores(trial: Trial) -> None:
    model, texts = trial.model, [*_AWKWARD_TEXTS, *trial.test.texts[:2]]
    if trial.make is paired:
        texts = [Pair(text, texts[-1 - i]) for i, text in enumerate(texts)]
    for scores in model.scores(texts), model.predict_proba(texts):
        in_range = ((scores >= 0) & (scores <= 1 + 1e-6)).all()
        _require(in_range, "each score must lie from 0 to 1, even for an empty or unknown text.")
        sums_to_1 = model.task == "multi_label" or is_close(scores.sum(axis=1), np.ones(len(texts)))
        _require(sums_to_1, "a text's scores must sum to 1, even if it is empty or unknown.")
    alone = np.vstack([model.scores([text]) for text in texts])
    _require(
        is_close(alone, model.scores(texts)), "a text's scores must not depend on other texts."
    )


def input_kinds(trial: Trial) -> None:
    import pandas as pd

    model, texts = trial.model, list(trial.test.texts[:4])
    series = pd.Series(texts, index=[7, 5, 3, 1])
    for method in model.scores, model.predict_proba, model.predict:
        expected = list(map(str, method(texts)))
        for given in tuple(texts), np.array(texts), series, series.to_frame("text"):
            same = list(map(str, method(given))) == expected
            _require(same, f"{method.__name__}() must read a {type(given).__name__} as a list.")
        _require(len(method([])) == 0, f"{method.__name__}() must take an empty list.")
        _require(_is_refused(method, "a text"), f"{method.__name__}() must refuse a lone string.")


def calibration(trial: Trial) -> None:
    model, texts = trial.model, trial.test.texts
    if model.task == "classification":
        kept = model.predict(texts) == model.labels_for(model.scores(texts))
        _require(kept, "predict() must give the class with the highest score.")


def unseen_label(trial: Trial) -> None:
    label = ("unseen",) if trial.make is tagged else "unseen"
    model = trial.untrained()
    model.fit(trial.train, trial.dev + Examples(["w1"], [label]))
    _require(model.classes == trial.model.classes, "the classes must be those of train alone.")


def class_weight(trial: Trial) -> None:
    model = trial.model
    if "class_weight" not in type(model.settings).model_fields or model.task != "classification":
        return
    if _is_refused(_rare_share_found, trial, "balanced"):
        return
    for data_seed in range(3):  # A noisy learner can miss once.
        weighed = _rare_share_found(trial, "balanced", data_seed)
        plain, repeated = (_rare_share_found(trial, None, data_seed, copies) for copies in (1, 9))
        if weighed >= (plain + repeated) / 2 - 0.1:
            return
    raise NnexpError(
        f"with balanced weights it finds {weighed:.0%} of a rare class, and with that class's rows "
        f"repeated, {repeated:.0%}. Let each example count by train.sample_weight."
    )


def _rare_share_found(trial: Trial, weight: str | None, seed: int = 0, copies: int = 1) -> float:
    model = trial.untrained(class_weight=weight)
    dev = skewed(180, 20, 10, copies) if getattr(model.settings, "needs_dev", False) else None
    model.fit(skewed(180, 20, seed, copies), dev)
    return model.predict(skewed(0, 100, 11).texts).count("rare") / 100


def _holds_for(trial: Trial, make: Callable[[int, int, int], Examples], classes: int) -> None:
    other = Trial(trial.family, trial.settings, make, classes)
    proper_scores(other)
    saving(other)


def two_classes(trial: Trial) -> None:
    _holds_for(trial, trial.make, 2)


def pairs(trial: Trial) -> None:
    if "classification" in trial.family.tasks:
        _holds_for(trial, paired, 3)


def several_labels(trial: Trial) -> None:
    if "multi_label" in trial.family.tasks:
        _holds_for(trial, tagged, 3)
    else:
        refused = _is_refused(trial.untrained().fit, tagged(30), tagged(30))
        _require(refused, "a model whose `tasks` lack multi_label must refuse them.")


def distribution(trial: Trial) -> None:
    model = trial.model
    for word in range(3):
        total = model.next_word(np.full(model.history, word)).sum()
        _require(abs(total - 1) < 1e-4, "the next word's probabilities must sum to 1.")
    graded = model.grade(Examples(_AWKWARD_TEXTS))
    _require(graded.is_finite, "an empty or unknown text must have a probability above 0.")


SHARED_RULES: list[Rule] = [seed, ignores_seed, saving, refit]
CLASSIFIER_RULES: list[Rule] = [
    proper_scores,
    input_kinds,
    calibration,
    unseen_label,
    class_weight,
    two_classes,
    pairs,
    several_labels,
]
LANGUAGE_MODEL_RULES: list[Rule] = [distribution]
