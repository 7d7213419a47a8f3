import pytest

from nnexp.errors import NnexpError
from nnexp.models import mlp_network
from nnexp.models.inspection import check_gradients
from nnexp.models.mlp import Mlp
from nnexp.models.pytorch import trainer
from nnexp.models.pytorch.dan import Dan
from nnexp.models.pytorch.ffnn_lm import FfnnLm
from nnexp.models.pytorch.mlp import TorchMlp
from nnexp.models.toy_data import paired, tagged
from tests.support import topics


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("family", [Mlp, TorchMlp, Dan, FfnnLm])
def test_gradients_match_finite_differences(family, layers, classes):
    model = family(layers=layers, hidden_size=6, l2=0.01)
    errors = check_gradients(model, topics(20, classes))
    assert errors.keys() == model.weights().keys()
    assert max(errors.values()) < 1e-4


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid"])
def test_every_activation_and_loss_of_the_numpy_mlp(activation, loss, classes):
    model = Mlp(layers=2, hidden_size=6, activation=activation, loss=loss, class_weight="balanced")
    assert max(check_gradients(model, topics(7, classes)).values()) < 1e-4


@pytest.mark.parametrize("make", [tagged, paired])
@pytest.mark.parametrize("model", [Mlp(loss="log"), Mlp(loss="squared"), Dan()])
def test_gradients_for_several_labels_and_for_pairs(model, make):
    assert max(check_gradients(model, make(20, 4)).values()) < 1e-4


def test_a_wrong_slope_is_caught_in_the_blocks_beneath_it(command, monkeypatch):
    assert "WRONG" not in command("gradcheck", "model.activation=sigmoid")
    monkeypatch.setitem(mlp_network.SLOPES, "sigmoid", lambda phi: phi * (1.01 - phi))
    with pytest.raises(NnexpError, match="gradient of W0, b0 is off"):
        command("gradcheck", "model.activation=sigmoid")


def test_a_wrong_torch_gradient_is_caught(command, monkeypatch):
    monkeypatch.setitem(trainer.ACTIVATIONS, "relu", lambda z: z + (z.relu() - z).detach())
    with pytest.raises(NnexpError, match="embeddings"):
        command("gradcheck", "model=dan", "model.activation=relu")
