"""Which models ask for a GPU. A torch that claims to have one stands in for it."""

import pytest
import torch

from nnexp.config.composer import single_config
from nnexp.models.pytorch.dan import Dan
from nnexp.models.pytorch.ffnn_lm import FfnnLm
from nnexp.models.pytorch.mlp import TorchMlp
from nnexp.models.pytorch.trainer import Net
from nnexp.models.pytorch.transformer import Transformer
from tests.support import topics

WIDE = {"hidden_size": 1024, "layers": 2}


@pytest.mark.parametrize(
    ("family", "values", "uses_gpu"),
    [
        (Dan, {}, False),
        (Dan, {"embedding_size": 300, "hidden_size": 300, "layers": 3}, False),
        (Dan, WIDE, True),
        (Dan, WIDE | {"batch_size": 8}, False),
        (Dan, WIDE | {"device": "cpu"}, False),
        (Dan, {"device": "cuda"}, True),
        (TorchMlp, {}, False),
        (TorchMlp, WIDE, True),
        (TorchMlp, {"device": "cuda"}, True),
        (TorchMlp, {"features": {"name": "encoder"}}, True),
        (FfnnLm, {"hidden_size": 8}, True),
        (FfnnLm, {"device": "cpu"}, False),
        (Transformer, {}, True),
    ],
)
def test_only_a_model_that_gains_from_a_gpu_asks_for_one(family, values, uses_gpu):
    assert family.uses_gpu(family(**values).settings) is uses_gpu


@pytest.mark.parametrize("name", ["dan", "torch_mlp"])
def test_the_bundled_small_nets_ask_for_none(name):
    model = single_config([f"model={name}"]).model
    assert not model.model_class.uses_gpu(model.settings)


@pytest.mark.parametrize("family", [Dan, TorchMlp])
@pytest.mark.parametrize(
    ("values", "device"), [({}, "cpu"), (WIDE, "cuda"), ({"device": "cuda"}, "cuda")]
)
def test_beside_a_gpu_a_net_trains_where_it_asked_to(family, values, device, monkeypatch):
    class Moved(Exception):
        pass

    def move(_net, device):
        raise Moved(device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(Net, "to", move)
    with pytest.raises(Moved, match=device):
        family(**values).fit(topics(10))
