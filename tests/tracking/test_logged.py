"""What a run logs beside its scores."""

import time

import pytest

from nnexp.features.terms import Terms
from nnexp.models.folder import MODEL_FILES
from tests.support import as_labeled, topics


@pytest.fixture
def data(here):
    here.write("all.labeled", as_labeled(topics(100)))
    return ["data=files", "data.train=all.labeled"]


def test_speed_counts_cached_features_and_an_ensembles_members(here, command, data, monkeypatch):
    transform = Terms.transform
    monkeypatch.setattr(Terms, "transform", lambda *given: time.sleep(0.2) or transform(*given))
    here.write("sweeps/s.yaml", "grids: [{model: [naive_bayes, online_perceptron, ensemble]}]")
    command("sweep", "s", *data, "model/features=counts", "hydra/launcher=basic")
    seconds = {run.model: 20 / run.metrics["test/texts_per_second"] for run in here.runs()}
    ensemble = seconds.pop("ensemble")
    assert min(seconds.values()) >= 0.2
    assert ensemble > sum(seconds.values())


def test_a_models_size_is_that_of_its_own_files(here, command, data):
    command("train", "model=naive_bayes", *data)
    [run] = here.runs()
    with here.store.artifact(run, "model") as folder:
        own = sum((folder / name).stat().st_size for name in MODEL_FILES)
    assert run.metrics["train/model_bytes"] == own
