"""What a launch asks of Ray. Real Ray and Slurm are in tests/full and tests/cluster."""

import sys
from types import SimpleNamespace

import pytest
from omegaconf import OmegaConf

from nnexp.sweeping.supervisors import RaySupervisor


@pytest.mark.parametrize(
    ("resources", "users_options", "options", "is_met"),
    [
        ({"CPU": 8, "GPU": 2}, {}, {"num_gpus": 1}, True),
        ({"CPU": 8}, {}, {}, False),
        ({"CPU": 8, "GPU": 2}, {"num_gpus": 0}, {"num_gpus": 0}, True),
        ({"CPU": 8}, {"num_gpus": 0.5}, {"num_gpus": 0.5}, True),  # it may yet scale up
    ],
)
def test_ray_is_asked_for_a_gpu_if_it_has_one_and_the_user_has_not_chosen(
    monkeypatch, resources, users_options, options, is_met
):
    ray = SimpleNamespace(is_initialized=lambda: True, cluster_resources=lambda: resources)
    monkeypatch.setitem(sys.modules, "ray", ray)
    config = OmegaConf.create({"init": {"address": "local"}, "remote": users_options})
    assert RaySupervisor(None, config).ask_for_gpus() == is_met
    assert config.remote == options
