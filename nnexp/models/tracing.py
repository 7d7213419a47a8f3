"""The numpy MLP's first updates, written out so that they can be checked by hand."""

from collections.abc import Iterator
from itertools import islice

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.inspection import SMALL_NET, layer_tables
from nnexp.models.mlp import Mlp, Step
from nnexp.utils.text_tables import aligned
from nnexp.utils.wording import printable


def trace(model: Mlp, train: Examples, updates: int) -> Iterator[str]:
    steps = model.trace(train)
    if (size := model.network.parameters.size) > SMALL_NET:
        raise NnexpError(
            f"This network has {size:,} weights, and a trace shows up to {SMALL_NET}. "
            "Try: nnexp trace data=tutorial_example model.hidden_size=2"
        )
    names = model.feature_names()
    before = {name: block.copy() for name, block in model.weights().items()}
    yield "First weights"
    yield from layer_tables(before, names)
    for number, step in enumerate(islice(steps, updates), start=1):
        text = printable(train.texts[step.examples[0]])
        yield f"Update {number}, with λ = {model.settings.lr:g}: {text}"
        row = model.features(train.take(step.examples).inputs)
        inputs = zip(row.indices, row.data, strict=True)
        yield "  φ0: " + printable("  ".join(f"{names[i]} = {value:g}" for i, value in inputs))
        yield from _signals(step)
        after = {name: block.copy() for name, block in model.weights().items()}
        yield from layer_tables({name: after[name] - before[name] for name in after}, names, "Δ")
        before = after
    yield "Weights now"
    yield from layer_tables(before, names)


def _signals(step: Step) -> Iterator[str]:
    """In the order of the calculation: forward, the error, backward."""
    vectors = [(f"φ{i}", phi[0]) for i, phi in enumerate(step.phi) if i]
    vectors += [("y", step.y[0]), ("error", step.errors)]
    for i in step.delta:
        vectors += [(f"δ{i}", step.delta[i][0]), (f"δ'{i}", step.delta_prime[i][0])]
    width = max(len(vector) for _, vector in vectors)
    yield aligned(([name, *v.tolist(), *[""] * (width - len(v))] for name, v in vectors), indent=2)
