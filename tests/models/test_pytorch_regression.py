import numpy as np
import pytest
import torch

from nnexp.data.examples import Examples
from nnexp.models.folder import load_model, save_model
from nnexp.models.inspection import check_gradients
from nnexp.models.pytorch.dan import Dan
from nnexp.models.pytorch.mlp import TorchMlp
from nnexp.models.pytorch.transformer import Transformer
from nnexp.models.toy_data import as_pairs, rated
from tests import tiny_encoders


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoders.bert(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(params=["dan", "torch_mlp", pytest.param("transformer", marks=pytest.mark.full)])
def make(request):
    if request.param == "transformer":
        encoder = request.getfixturevalue("encoder")
        return lambda **values: Transformer(encoder=encoder, **values)
    return {"dan": Dan, "torch_mlp": TorchMlp}[request.param]


def ratings(count, seed=0, unit=1, offset=0, pairs=False):
    examples = rated(count, 3, seed)
    labels = [float(label) * unit + offset for label in examples.labels]
    examples = Examples(examples.texts, labels, task="regression")
    return as_pairs(examples, seed) if pairs else examples


@pytest.mark.parametrize("pairs", [False, True])
def test_labels_of_any_scale_are_learnt_alike_and_saved(make, pairs, tmp_path):
    r2 = []
    for unit, offset in (1e-4, 0), (1e3, 2.5e8):
        test = ratings(60, 1, unit, offset, pairs)
        model = make().fit(ratings(300, 0, unit, offset, pairs))
        save_model(model, tmp_path)
        assert load_model(tmp_path).predict(test.texts) == model.predict(test.texts)
        r2.append(model.grade(test).scores()["r2"])
    assert r2[0] > 0.8
    assert r2[0] == pytest.approx(r2[1], abs=0.01)


def test_it_keeps_the_epoch_of_least_error_and_slows_when_dev_worsens(make):
    dev = ratings(30, 1)
    misleading = Examples(dev.texts, dev.labels[1:] + dev.labels[:1], task="regression")
    schedule, epochs = {"name": "decay_on_increase", "watch": "dev_loss"}, []
    model = make(epochs=9, patience=2, schedule=schedule, batch_size=16)
    model.fit(ratings(90), misleading, on_epoch=epochs.append)

    errors = [epoch.dev.score for epoch in epochs]
    assert model.facts()["kept_epoch"] == np.argmin(errors) + 1 == len(epochs) - 2
    assert model.grade(misleading).scores()["rmse"] == pytest.approx(min(errors))
    assert epochs[-1].lr == epochs[-2].lr / 2


@pytest.mark.parametrize("model", [Dan(), TorchMlp(), TorchMlp(loss="squared")])
def test_gradients_match_finite_differences(model):
    assert max(check_gradients(model, ratings(20)).values()) < 1e-4


def test_the_lectures_squared_error_does_not_bound_a_number():
    model = TorchMlp(loss="squared").fit(ratings(300))
    assert model.grade(ratings(60, 1)).scores()["r2"] > 0.95


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
def test_it_learns_large_numbers_on_cuda(make):
    model = make(device="cuda").fit(ratings(300, 0, 1e3, 2.5e8))
    assert model.grade(ratings(60, 1, 1e3, 2.5e8)).scores()["r2"] > 0.9
