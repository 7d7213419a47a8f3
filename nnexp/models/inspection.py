"""A trained model's weights, for people to read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnexp.data.examples import Pair
from nnexp.errors import NnexpError
from nnexp.models.ensemble import Ensemble
from nnexp.models.featured import FeaturedModel
from nnexp.models.linear import LinearModel
from nnexp.models.model import Model
from nnexp.models.predictor import Predictor
from nnexp.utils.arrays import Array
from nnexp.utils.text_tables import aligned
from nnexp.utils.wording import printable

SMALL_NET = 500
_MOST_UNITS_SHOWN = 4


def describe(model: Model[Any], top: int) -> str:
    weights = numbers_in(model)
    parameters = sum(block.size for block in weights.values())
    parts = [f"{type(model).__name__} with {parameters:,} stored numbers"]
    if not weights and hasattr(model, "estimator"):
        parts = ["\n".join(map(printable, repr(model.estimator).splitlines()))]
    if isinstance(model, Predictor) and model.classes:
        parts[0] += f"; classes {printable(', '.join(model.classes))}"
    if isinstance(model, LinearModel):
        strongest = _strongest_features if model.classes else _strongest_effects
        parts += strongest(model, top)
    elif isinstance(model, Ensemble):
        parts.append(aligned(_members(model)))
    elif parameters <= SMALL_NET and "W0" in weights:
        parts += layer_tables(weights, input_names(model))
    elif weights:
        parts.append(_statistics(weights))
    return "\n\n".join(parts)


def explain(model: Model[Any], text: str, second: str | None = None) -> str:
    """The first weighted sum term by term, or each member's answer, and then the model's."""
    if not isinstance(model, Predictor):
        raise NnexpError(
            "--text is for classifiers and regressors. For a language model, try: nnexp generate"
        )
    if model.feature_columns:
        raise NnexpError("This model reads feature columns too: give nnexp predict a table.")
    if model.takes_pairs and second is None:
        raise NnexpError("This model takes pairs: give the second text with --pair.")
    if not model.takes_pairs and second is not None:
        raise NnexpError("This model takes single texts: leave out --pair.")
    text, parts = text if second is None else Pair(text, second), []
    if isinstance(model, Ensemble):
        answers = ["answer", *(_answer(member, text) for member in model.members)]
        parts.append(aligned([*row, a] for row, a in zip(_members(model), answers, strict=True)))
    elif isinstance(model, FeaturedModel) and (
        isinstance(model, LinearModel) or "W0" in model.weights()
    ):
        parts.append(_weighted_sum(model, text))
    if model.classes:
        parts.append(_scores(model, text))
    return "\n\n".join([*parts, f"Answer: {_answer(model, text)}"])


def numbers_in(model: Model[Any]) -> dict[str, Array]:
    """Its weights, less any scikit-learn estimator, which is stored among them as bytes."""
    return {name: block for name, block in model.weights().items() if not name.endswith("skops")}


def input_names(model: Model[Any]) -> list[str]:
    return model.feature_names() if isinstance(model, FeaturedModel) else []


def layer_tables(weights: dict[str, Array], inputs: list[str], prefix: str = "") -> list[str]:
    """Each layer as a table with a row per input and a column per unit."""
    tables = []
    for i in range(sum(name.startswith("W") for name in weights)):
        W, b = weights[f"W{i}"], weights[f"b{i}"]
        names = inputs if i == 0 and inputs else [f"φ{i}[{row}]" for row in range(len(W))]
        header = [f"{prefix}W{i}", *(f"unit {unit}" for unit in range(len(b)))]
        rows = ([name, *row] for name, row in zip(names, W.tolist(), strict=True))
        tables.append(aligned([header, *rows, [f"{prefix}b{i}", *b.tolist()]], indent=2))
    return tables


def _members(model: Ensemble) -> list[Sequence[object]]:
    names = [member.name for member in model.settings.members]
    return [["member", "weight"], *zip(names, model.mix.tolist(), strict=True)]


def _answer(model: Predictor[Any], text: str) -> str:
    [label] = model.predict([text])
    return model.task.label_text(label, printable, ", ") or "(no label)"


def _scores(model: Predictor[Any], text: str) -> str:
    table = {"class": model.classes, "score": model.predict_proba([text])[0].tolist()}
    if thresholds := model.calibration.thresholds:
        table["threshold"] = [thresholds.get(label, "") for label in model.classes]
    return aligned([table, *zip(*table.values(), strict=True)])


def _statistics(weights: dict[str, Array]) -> str:
    rows = [
        [name, " × ".join(map(str, w.shape)), *map(float, (w.mean(), w.std(), w.min(), w.max()))]
        for name, w in weights.items()
        if w.size and w.dtype.kind == "f"
    ]
    return aligned([["block", "shape", "mean", "std", "min", "max"], *rows])


def _strongest_features(model: LinearModel[Any], top: int) -> list[str]:
    names, W, b = model.feature_names(), model.W, model.b
    if model.output_count == 1:
        W, b = np.hstack([-W, W]), np.hstack([-b, b])
    tables = []
    for label, w, bias in zip(model.classes, W.T, b.tolist(), strict=True):
        strongest = [
            [names[i], float(w[i])] for i in np.argsort(-w, kind="stable")[:top] if w[i] > 0
        ]
        tables.append(aligned([[f"for {label}", "weight"], *strongest, ["(bias)", bias]]))
    return tables


def _strongest_effects(model: LinearModel[Any], top: int) -> list[str]:
    """Return tables of the features that most raise and lower a number, in the number's unit."""
    names, w = model.feature_names(), model.W[:, 0]
    tables = []
    for heading, sign in ("raises the number", 1), ("lowers the number", -1):
        strongest = np.argsort(-sign * w, kind="stable")[:top]
        rows = [[names[i], f"{w[i]:.7g}"] for i in strongest if sign * w[i] > 0]
        tables.append(aligned([[heading, "weight"], *rows]))
    return [*tables, f"(bias)  {model.b[0]:.7g}"]


def _weighted_sum(model: FeaturedModel[Any], text: str) -> str:
    weights, names, row = model.weights(), model.feature_names(), model.features([text])
    if isinstance(model, LinearModel):
        W, b = model.W, model.b
        sums = [f"for {label}" for label in model.classes[-model.output_count :]]
    else:
        W, b = weights["W0"][:, :_MOST_UNITS_SHOWN], weights["b0"][:_MOST_UNITS_SHOWN]
        sums = [f"unit {unit} of {len(weights['b0'])}" for unit in range(len(b))]
    terms = row.data[:, None].astype(float) * W[row.indices]
    rows = [
        [names[i], f"{value:g}", *term]
        for i, value, term in zip(row.indices, row.data, terms.tolist(), strict=True)
    ]
    total = (terms.sum(axis=0) + b).tolist()
    header = ["feature", "φ", *(f"w·φ {name}" for name in sums)]
    rows += [["(bias)", "", *b.tolist()], ["sum", "", *total]]
    if isinstance(model, LinearModel) and not model.classes:
        # The terms are in the labels' unit, for which six decimals may be too few or too many.
        header = ["feature", "φ", "w·φ"]
        rows = [[name, phi, f"{term:.7g}"] for name, phi, term in rows]
    return aligned([header, *rows])
