from contextlib import nullcontext

import pytest
import torch

from nnexp.models.pytorch.trainer import seeded


@pytest.mark.parametrize(("device", "warns"), [("cpu", False), ("cuda", True), ("mps", True)])
def test_a_run_on_a_gpu_says_that_its_seed_may_not_repeat(device, warns, caplog, monkeypatch):
    monkeypatch.setattr(torch.random, "fork_rng", lambda devices: nullcontext())
    with seeded(0, device):
        assert ("same seed may give slightly different results" in caplog.text) == warns
