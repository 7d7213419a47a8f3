"""A trained model's weights, for people to read."""

from typing import Any

import numpy as np

from nnexp.arrays import Array
from nnexp.errors import NnexpError
from nnexp.models.classifier import Classifier
from nnexp.models.ensemble import Ensemble
from nnexp.models.featured import FeaturedClassifier
from nnexp.models.linear import LinearClassifier
from nnexp.models.model import Model
from nnexp.plain import columns
from nnexp.wording import printable

SMALL_NET = 500
_MOST_UNITS_SHOWN = 4


def describe(model: Model[Any], top: int) -> str:
    weights = model.weights()
    parameters = sum(block.size for block in weights.values())
    parts = [f"{type(model).__name__} with {parameters:,} stored numbers"]
    if isinstance(model, Classifier):
        parts[0] += f"; classes {printable(', '.join(model.classes))}"
    if isinstance(model, LinearClassifier):
        parts += _strongest_features(model, top)
    elif isinstance(model, Ensemble):
        names = [member.name for member in model.settings.members]
        parts.append(columns([["member", "weight"], *zip(names, model.mix.tolist(), strict=True)]))
    elif parameters <= SMALL_NET and "W0" in weights:
        parts += layer_tables(weights, input_names(model))
    else:
        parts.append(_statistics(weights))
    return "\n\n".join(parts)


def explain(model: Model[Any], text: str) -> str:
    """The first weighted sum term by term, and then the answer."""
    if not isinstance(model, Classifier):
        raise NnexpError("--text is for classifiers. For a language model, try: nnexp generate")
    parts = [_weighted_sum(model, text)] if isinstance(model, FeaturedClassifier) else []
    scores = model.predict_proba([text])
    parts.append(
        columns([["class", "score"], *zip(model.classes, scores[0].tolist(), strict=True)])
    )
    return "\n\n".join([*parts, f"Answer: {printable(model.labels_for(scores)[0])}"])


def input_names(model: Model[Any]) -> list[str]:
    return model.featurizer.names() if isinstance(model, FeaturedClassifier) else []


def layer_tables(weights: dict[str, Array], inputs: list[str], prefix: str = "") -> list[str]:
    """Each layer as a table with a row per input and a column per unit."""
    tables = []
    for i in range(sum(name.startswith("W") for name in weights)):
        W, b = weights[f"W{i}"], weights[f"b{i}"]
        names = inputs if i == 0 and inputs else [f"φ{i}[{row}]" for row in range(len(W))]
        header = [f"{prefix}W{i}", *(f"unit {unit}" for unit in range(len(b)))]
        rows = ([name, *row] for name, row in zip(names, W.tolist(), strict=True))
        tables.append(columns([header, *rows, [f"{prefix}b{i}", *b.tolist()]], indent=2))
    return tables


def _statistics(weights: dict[str, Array]) -> str:
    rows = [
        [name, " × ".join(map(str, w.shape)), *map(float, (w.mean(), w.std(), w.min(), w.max()))]
        for name, w in weights.items()
        if w.size and w.dtype.kind == "f"
    ]
    return columns([["block", "shape", "mean", "std", "min", "max"], *rows])


def _strongest_features(model: LinearClassifier[Any], top: int) -> list[str]:
    names, W, b = model.featurizer.names(), model.W, model.b
    if model.output_count == 1:
        W, b = np.hstack([-W, W]), np.hstack([-b, b])
    tables = []
    for label, w, bias in zip(model.classes, W.T, b.tolist(), strict=True):
        strongest = [
            [names[i], float(w[i])] for i in np.argsort(-w, kind="stable")[:top] if w[i] > 0
        ]
        tables.append(columns([[f"for {label}", "weight"], *strongest, ["(bias)", bias]]))
    return tables


def _weighted_sum(model: FeaturedClassifier[Any], text: str) -> str:
    weights, names, row = model.weights(), model.featurizer.names(), model.features([text])
    if isinstance(model, LinearClassifier):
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
    return columns([header, *rows, ["(bias)", "", *b.tolist()], ["sum", "", *total]])
