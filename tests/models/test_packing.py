import json

import numpy as np
import pytest

from nnexp.models import packing
from nnexp.models.folder import load_model, save_model
from nnexp.models.packing import pack, rounded, unpack
from nnexp.models.scikit import Svm
from tests.support import topics


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(packing, "_LARGE_MATRIX", 100)
    monkeypatch.setattr(packing, "_WIDE_ROW", 3)
    monkeypatch.setattr(packing, "_LONG_LIST", 10)


def matrix():
    """Its rows have every size that a float32 can, and one is all zeros."""
    rng = np.random.default_rng(0)
    W = rng.uniform(-1, 1, (400, 32)) * 10 ** rng.uniform(-44, 38, (400, 1))
    W[0] = 0
    return W.astype(np.float32)


def size(arrays):
    return sum(array.nbytes for array in arrays.values())


def test_rounding_keeps_each_row_to_its_own_scale():
    W = matrix()
    error = abs(rounded(W) - W).max(axis=1)
    assert error.any()
    assert (error <= abs(W).max(axis=1) / 63 + 1e-30).all()


@pytest.mark.parametrize("W", [matrix()[:3], matrix()[:, :2], matrix().astype(float)])
def test_a_small_or_narrow_or_double_matrix_is_not_rounded(W):
    assert np.array_equal(rounded(W), W)


def test_a_rounded_matrix_takes_under_a_third_of_the_room():
    W = rounded(matrix())
    assert size(pack({}, {"W": W})[1]) < W.nbytes / 3


def test_every_array_comes_back_exactly():
    not_finite = rounded(matrix())
    not_finite[1, :2] = np.nan, np.inf
    weights = {"rounded": rounded(matrix()), "0/exact": matrix(), "not finite": not_finite}
    weights |= {"transposed": rounded(matrix()).T, "ids": np.arange(500).reshape(100, 5)}
    _, back = unpack(*pack({}, weights))
    assert back.keys() == weights.keys()
    for name, W in weights.items():
        np.testing.assert_array_equal(back[name], W, strict=True)


def test_a_long_list_is_stored_once_and_comes_back():
    terms = [f'語 "{i}"\n' for i in range(50)]
    counts = {"nnexp.list": 3}  # a user's word that is also the mark of a packed list
    state = {"members": [{"terms": terms}, {"terms": terms, "short": [1, 2]}], "counts": counts}
    text, arrays = pack(state, {})
    assert len(arrays) == 1
    assert json.loads(text)["members"][1]["short"] == [1, 2]
    assert unpack(text, arrays) == (state, {})


def test_a_large_model_is_graded_with_the_very_weights_that_it_loads(tmp_path):
    dev = topics(20, 4, seed=1)
    model = Svm(features={"ngrams": 2}).fit(topics(60, 4), dev)
    save_model(model, tmp_path)
    assert any(name.startswith("nnexp.codes") for name in pack({}, model.weights())[1])
    loaded = load_model(tmp_path).grade(dev)
    assert np.array_equal(loaded.probabilities, model.grade_dev(dev).probabilities)
