from itertools import product

import numba
import numpy as np
import pytest

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models import mlp_compiled
from nnexp.models.mlp import Mlp
from nnexp.models.toy_data import tagged
from tests.support import accuracy, topics

XOR = Examples(("-1 1", "1 -1", "1 1", "-1 -1"), ("-1", "-1", "1", "1"))


@pytest.mark.parametrize(
    ("bias", "outputs"),
    [(1, [-0.480157, -0.480157, 0.644913, 0.644913]), (-1, [-0.987217] * 2 + [-0.843580] * 2)],
)
def test_the_hand_built_xor_net(bias, outputs):
    weights = [{"W": [[1, 1], [-1, -1]], "b": [-1, -1]}, {"W": [[1, 1]], "b": [bias]}]
    model = Mlp(features={"name": "numeric"}, hidden_size=2, weights=weights, epochs=0)
    model.fit(XOR)
    assert model.outputs(XOR.texts)[:, 0] == pytest.approx(outputs, abs=1e-6)


def test_an_update_follows_the_tutorials_equations():
    W0, b0 = np.array([[0.1, -0.2], [0.3, 0.4]]), np.array([0.05, -0.1])
    W1, b1 = np.array([[0.5, -0.6]]), np.array([0.2])
    given = [{"W": W.tolist(), "b": b.tolist()} for W, b in [(W0, b0), (W1, b1)]]
    model = Mlp(features={"name": "numeric"}, hidden_size=2, weights=given, lr=0.1, shuffle=False)
    next(model.trace(XOR))

    phi0 = np.array([-1, 1])
    phi1 = np.tanh(W0 @ phi0 + b0)
    phi2 = np.tanh(W1 @ phi1 + b1)
    prime2 = (-1 - phi2) * (1 - phi2**2)
    prime1 = (prime2 @ W1) * (1 - phi1**2)
    learnt = model.weights()
    assert pytest.approx(W0 + 0.1 * np.outer(prime1, phi0)) == learnt["W0"].T
    assert learnt["b0"] == pytest.approx(b0 + 0.1 * prime1, abs=1e-8)
    assert pytest.approx(W1 + 0.1 * np.outer(prime2, phi1)) == learnt["W1"].T
    assert learnt["b1"] == pytest.approx(b1 + 0.1 * prime2)


@pytest.mark.parametrize(
    ("hidden_size", "activation", "loss"),
    list(product([[], [1], [5], [9, 4, 17]], ["tanh", "relu", "sigmoid"], ["squared", "log"])),
)
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("make", [topics, tagged])
def test_the_compiled_loop_takes_the_numpy_steps(hidden_size, activation, loss, classes, make):
    examples = make(13, classes)
    examples += Examples(("",), examples.labels[:1])
    settings = {"hidden_size": hidden_size, "activation": activation, "loss": loss}
    settings |= {"lr": 0.2, "l2": 0.01, "init_range": 0.5, "class_weight": "balanced"}
    readable, compiled = Mlp(**settings), Mlp(**settings)
    compiled._begin(examples)
    train = compiled._training_set(examples)
    rows = compiled._initialize(train, np.float32)
    for step in readable.trace(examples):
        error = mlp_compiled.take_steps(compiled.network, rows, train, step.examples, 0.2, 0.01)
        assert error == pytest.approx(train.sample_weight[step.examples] @ step.errors, abs=1e-5)
        assert compiled.network.parameters == pytest.approx(readable.network.parameters, abs=1e-5)


def test_both_engines_train_the_same_model():
    models = [Mlp(engine=engine, epochs=2) for engine in ("numba", "numpy")]
    for model in models:
        model.fit(topics(60))
    assert models[0].network.parameters == pytest.approx(models[1].network.parameters, abs=1e-5)


def test_the_compiled_tanh_is_exact_in_float32():
    for z in [*np.linspace(-12, 12, 481), 1e-20, np.inf]:
        assert mlp_compiled._tanh(np.float32(z)) == pytest.approx(
            np.tanh(float(np.float32(z))), rel=3e-8
        )
    assert np.isnan(mlp_compiled._tanh(np.float32("nan")))


@pytest.mark.parametrize("batch_size", [7, 1000])
def test_batches_learn(batch_size):
    model = Mlp(batch_size=batch_size, lr=1.0, epochs=30)
    model.fit(topics(100, 3))
    assert accuracy(model, topics(50, 3, seed=1)) > 0.95


def test_a_list_of_sizes_sets_the_layer_count():
    model = Mlp(hidden_size=[6, 3], layers=1)
    model.fit(topics(20))
    assert model.settings.layers == 2
    assert model.network.sizes[1:] == [6, 3, 1]


@pytest.mark.parametrize("engine", ["numba", "numpy"])
def test_divergence_names_the_epoch_and_a_lower_rate(engine):
    with pytest.raises(NnexpError, match=r"epoch 1: .* model\.lr=1e\+29"):
        Mlp(lr=1e30, activation="relu", layers=2, loss="log", engine=engine).fit(topics(50, 3))


def test_given_weights_must_fit():
    with pytest.raises(NnexpError, match="2 × 2, 1 × 2"):
        Mlp(features={"name": "numeric"}, hidden_size=2, weights=[{"W": [[1]], "b": [0]}]).fit(XOR)


def test_a_model_too_large_for_memory_is_refused():
    with pytest.raises(NnexpError, match="GiB"):
        Mlp(hidden_size=1_000_000, layers=3)


def test_it_compiles_where_no_folder_can_hold_numbas_cache(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(mlp_compiled._tanh.py_func, cache=True)
    assert mlp_compiled.compiled(mlp_compiled._tanh.py_func)(0.0) == 0
