"""This module shows a model's weights, one answer, its first updates and its gradients."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nnexp.data.examples import Examples, Pair
from nnexp.errors import NnexpError
from nnexp.models.ensemble import Ensemble
from nnexp.models.featured import FeaturedModel
from nnexp.models.linear import LinearModel
from nnexp.models.mlp import Mlp, Step
from nnexp.models.model import Model
from nnexp.models.predictor import Predictor
from nnexp.tasks import task_of
from nnexp.training.gradcheck import worst_errors
from nnexp.utils.arrays import Array
from nnexp.utils.text_tables import aligned
from nnexp.utils.wording import printable

_MOST_WEIGHTS_SHOWN = 500
_MOST_UNITS_SHOWN = 4
_GRADIENT_EXAMPLES = 8

Rows = Iterable[Iterable[Any]]


def describe(model: Model[Any], top: int) -> str:
    """Return an account of a model's weights. A linear one shows `top` features for each class."""
    weights = _numeric_weights(model)
    parameters = sum(block.size for block in weights.values())
    title = f"{type(model).__name__} with {parameters:,} stored numbers"
    if not weights and hasattr(model, "estimator"):
        title = "\n".join(map(printable, repr(model.estimator).splitlines()))
    if isinstance(model, Predictor) and model.classes:
        title += f"; classes {printable(', '.join(model.classes))}"

    parts = [title]
    if isinstance(model, LinearModel) and model.classes:
        parts += _class_tables(model, top)
    elif isinstance(model, LinearModel):
        parts += _regression_tables(model, top)
    elif isinstance(model, Ensemble):
        parts.append(aligned(_member_rows(model)))
    elif parameters <= _MOST_WEIGHTS_SHOWN and "W0" in weights:
        parts += _layer_tables(weights, _feature_names(model))
    elif weights:
        parts.append(_statistics_table(weights))
    return "\n\n".join(parts)


def _numeric_weights(model: Model[Any]) -> dict[str, Array]:
    """Return the model's weights, without any scikit-learn estimator stored among them as bytes."""
    return {name: block for name, block in model.weights().items() if not name.endswith("skops")}


def _feature_names(model: Model[Any]) -> list[str]:
    return model.feature_names() if isinstance(model, FeaturedModel) else []


def _strongest(weights: Array, top: int) -> list[int]:
    """Return the positions of the `top` largest weights that are above 0."""
    return [i for i in np.argsort(-weights, kind="stable")[:top] if weights[i] > 0]


def _class_tables(model: LinearModel[Any], top: int) -> list[str]:
    names, W, b = model.feature_names(), model.W, model.b
    if model.output_count == 1:  # With two classes, evidence for one is evidence against the other.
        W, b = np.hstack([-W, W]), np.hstack([-b, b])
    tables = []
    for label, w, bias in zip(model.classes, W.T, b.tolist(), strict=True):
        rows = [[names[i], float(w[i])] for i in _strongest(w, top)]
        tables.append(aligned([[f"for {label}", "weight"], *rows, ["(bias)", bias]]))
    return tables


def _regression_tables(model: LinearModel[Any], top: int) -> list[str]:
    names, w = model.feature_names(), model.W[:, 0]
    tables = []
    for heading, sign in ("raises the number", 1), ("lowers the number", -1):
        rows = [[names[i], f"{w[i]:.7g}"] for i in _strongest(sign * w, top)]
        tables.append(aligned([[heading, "weight"], *rows]))
    return [*tables, f"(bias)  {model.b[0]:.7g}"]


def _member_rows(model: Ensemble) -> list[Sequence[object]]:
    names = [member.name for member in model.settings.members]
    return [["member", "weight"], *zip(names, model.mix.tolist(), strict=True)]


def _layer_tables(weights: dict[str, Array], features: list[str], prefix: str = "") -> list[str]:
    """Return a table for each layer, with a row per input and a column per unit."""
    tables = []
    layer_count = sum(name.startswith("W") for name in weights)
    for i in range(layer_count):
        W, b = weights[f"W{i}"], weights[f"b{i}"]
        names = features if i == 0 and features else [f"φ{i}[{row}]" for row in range(len(W))]
        header = [f"{prefix}W{i}", *(f"unit {unit}" for unit in range(len(b)))]
        rows = ([name, *row] for name, row in zip(names, W.tolist(), strict=True))
        tables.append(aligned([header, *rows, [f"{prefix}b{i}", *b.tolist()]], indent=2))
    return tables


def _statistics_table(weights: dict[str, Array]) -> str:
    rows = [
        [name, " × ".join(map(str, w.shape)), *map(float, (w.mean(), w.std(), w.min(), w.max()))]
        for name, w in weights.items()
        if w.size and w.dtype.kind == "f"
    ]
    return aligned([["block", "shape", "mean", "std", "min", "max"], *rows])


def explain(model: Model[Any], text: str, second: str | None = None) -> str:
    """Return a text's first weighted sum term by term, or each member's answer, and the answer."""
    if not isinstance(model, Predictor):
        raise NnexpError(
            "--text is for classifiers and regressors. For a language model, try: nnexp generate"
        )
    if model.feature_columns:
        raise NnexpError("This model reads feature columns too: give nnexp predict a table.")
    if model.takes_pairs and second is None:
        raise NnexpError("This model takes pairs: give the second text with --pair.")
    if second is not None:
        if not model.takes_pairs:
            raise NnexpError("This model takes single texts: leave out --pair.")
        text = Pair(text, second)

    parts = []
    if isinstance(model, Ensemble):
        answers = ["answer", *(_answer(member, text) for member in model.members)]
        rows = zip(_member_rows(model), answers, strict=True)
        parts.append(aligned([*row, answer] for row, answer in rows))
    elif isinstance(model, LinearModel):
        parts.append(_linear_sum_table(model, text))
    elif isinstance(model, FeaturedModel) and "W0" in model.weights():
        parts.append(_first_layer_table(model, text))
    if model.classes:
        parts.append(_scores_table(model, text))
    return "\n\n".join([*parts, f"Answer: {_answer(model, text)}"])


def _answer(model: Predictor[Any], text: str) -> str:
    [label] = model.predict([text])
    return model.task.label_text(label, printable, ", ") or "(no label)"


def _scores_table(model: Predictor[Any], text: str) -> str:
    columns = {"class": model.classes, "score": model.predict_proba([text])[0].tolist()}
    if thresholds := model.calibration.thresholds:
        columns["threshold"] = [thresholds.get(label, "") for label in model.classes]
    return aligned([list(columns), *zip(*columns.values(), strict=True)])


def _linear_sum_table(model: LinearModel[Any], text: str) -> str:
    rows = _sum_rows(model, text, model.W, model.b)
    if model.classes:
        headings = [f"w·φ for {label}" for label in model.classes[-model.output_count :]]
        return aligned([["feature", "φ", *headings], *rows])
    # The terms are in the labels' unit, for which six decimals may be too few or too many.
    rows = [[name, phi, f"{term:.7g}"] for name, phi, term in rows]
    return aligned([["feature", "φ", "w·φ"], *rows])


def _first_layer_table(model: FeaturedModel[Any], text: str) -> str:
    weights = model.weights()
    W, b = weights["W0"], weights["b0"]
    shown = min(len(b), _MOST_UNITS_SHOWN)
    headings = [f"w·φ unit {unit} of {len(b)}" for unit in range(shown)]
    return aligned([["feature", "φ", *headings], *_sum_rows(model, text, W[:, :shown], b[:shown])])


def _sum_rows(model: FeaturedModel[Any], text: str, W: Array, b: Array) -> list[list[Any]]:
    """Return a row with the terms of each of a text's features, then the bias, then the sum."""
    names, phi = model.feature_names(), model.features([text])
    terms = phi.data[:, None].astype(float) * W[phi.indices]
    rows = [
        [names[i], f"{value:g}", *term]
        for i, value, term in zip(phi.indices, phi.data, terms.tolist(), strict=True)
    ]
    total = terms.sum(axis=0) + b
    return [*rows, ["(bias)", "", *b.tolist()], ["sum", "", *total.tolist()]]


def export_weights(model: Model[Any], folder: Path) -> list[Path]:
    """Write a model's weights as tab-separated text, and return the files' paths.

    Each block is a file with a row per input. A linear model also gets the tutorial's list.
    """
    if not _numeric_weights(model):
        raise NnexpError("This model has no weights that can be written as text.")
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, rows in _weight_files(model).items():
        path = folder / f"{name.replace('/', '-')}.txt"
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines("\t".join(map(str, row)) + "\n" for row in rows)
        paths.append(path)
    return paths


def _weight_files(model: Model[Any]) -> dict[str, Rows]:
    state = model.state()
    names = list(map(printable, _feature_names(model) or state.get("terms", [])))
    files: dict[str, Rows] = {
        name: block.reshape(len(block), -1) if block.size else []
        for name, block in _numeric_weights(model).items()
    }
    if names:
        files["feature_ids"] = ((name, i) for i, name in enumerate(names))
    if state.get("classes"):
        files["classes"] = ([printable(label)] for label in state["classes"])
    if isinstance(model, LinearModel):
        by_name = sorted(zip(names, model.W.tolist(), strict=True))
        # Adding zero turns -0.0 into 0.0.
        files["weights"] = ((name, *(f"{w + 0.0:f}" for w in row)) for name, row in by_name)
    if isinstance(model, Ensemble):
        for i, member in enumerate(model.members):
            files |= {f"{i}/{name}": rows for name, rows in _weight_files(member).items()}
    return files


def trace(model: Mlp, train: Examples, updates: int) -> Iterator[str]:
    """Yield an account of the numpy MLP's first updates, so that they can be checked by hand."""
    steps = model.trace(train)
    size = model.network.parameters.size
    if size > _MOST_WEIGHTS_SHOWN:
        raise NnexpError(
            f"This network has {size:,} weights, and a trace shows up to {_MOST_WEIGHTS_SHOWN}. "
            "Try: nnexp trace data=tutorial_example model.hidden_size=2"
        )
    names = model.feature_names()
    before = {name: block.copy() for name, block in model.weights().items()}
    yield "First weights"
    yield from _layer_tables(before, names)
    for number, step in enumerate(islice(steps, updates), start=1):
        text = printable(train.texts[step.examples[0]])
        yield f"Update {number}, with λ = {model.settings.lr:g}: {text}"
        row = model.features(train.take(step.examples).inputs)
        inputs = zip(row.indices, row.data, strict=True)
        yield "  φ0: " + printable("  ".join(f"{names[i]} = {value:g}" for i, value in inputs))
        yield _step_table(step)
        after = {name: block.copy() for name, block in model.weights().items()}
        yield from _layer_tables({name: after[name] - before[name] for name in after}, names, "Δ")
        before = after
    yield "Weights now"
    yield from _layer_tables(before, names)


def _step_table(step: Step) -> str:
    """Return a step's vectors in the order of the calculation: forward, the error, backward."""
    vectors = [(f"φ{i}", phi[0]) for i, phi in enumerate(step.phi[1:], start=1)]
    vectors += [("y", step.y[0]), ("error", step.errors)]
    for i in step.delta:
        vectors += [(f"δ{i}", step.delta[i][0]), (f"δ'{i}", step.delta_prime[i][0])]
    return aligned(([name, *vector.tolist()] for name, vector in vectors), indent=2)


def check_gradients(model: Model[Any], train: Examples) -> dict[str, float]:
    """Return the worst relative error of each parameter block's gradient, on a few examples."""
    if not hasattr(model, "gradient_problem"):
        raise NnexpError(
            "This model has no gradients to check. Use mlp, torch_mlp, dan or ffnn_lm."
        )
    task = task_of(train, model.tasks)
    last_of_class = {name: i for i, y in enumerate(train.labels) for name in task.classes_of(y)}
    # Few examples make a small vocabulary, so that most weights have a gradient.
    first = range(min(_GRADIENT_EXAMPLES, len(train)))
    few = train.take(sorted({*first, *last_of_class.values()}))
    return worst_errors(model.gradient_problem(few), np.random.default_rng(model.seed))
