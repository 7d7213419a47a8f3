"""Nothing is fitted twice, and a time limit is kept."""

import json
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import nnexp
from nnexp.config.request import Request
from nnexp.models.classifier import Classifier
from nnexp.runs.spec import as_jobs
from nnexp.sweeping.job_queue import JobQueue
from tests.support import as_labeled, topics

pytestmark = pytest.mark.full

HERE = "hydra/launcher=basic"


@pytest.fixture
def fits(monkeypatch):
    """Each model's name and training size, as often as it is fitted."""
    seen = Counter()

    def fit(self, train, supervision, fit=Classifier._fit):
        seen[type(self).__name__, len(train)] += 1
        fit(self, train, supervision)

    monkeypatch.setattr(Classifier, "_fit", fit)
    return seen


@pytest.fixture
def staged(here):
    grids = "[{model: [svm, naive_bayes]}, {model: perceptron, model.epochs: 2}, {model: ensemble}]"
    here.write("sweeps/staged.yaml", f"every: {{seed: [0, 1], refit: auto}}\ngrids: {grids}")
    return here


def test_a_model_that_no_seed_affects_is_fitted_once_and_logged_for_each(command, here, fits):
    command("sweep", "baselines", "model=svm", HERE)
    assert fits.total() == 1
    for run in here.runs("FINISHED"):
        assert (
            nnexp.load(run.id).seed == here.store.read_json(run, "config.json")["seed"] == run.seed
        )
        assert run.metrics == here.runs()[0].metrics
    assert sorted(run.seed for run in here.runs("FINISHED")) == [0, 1, 2]


def test_with_samples_of_train_each_seed_is_fitted(command, fits):
    command("sweep", "baselines", "model=svm", "data.train_size=50", "refit=auto", HERE)
    assert fits == {("Svm", 50): 3}


def test_the_ensemble_trains_nothing_and_stands_alone(command, staged, fits):
    assert "trained again on train and dev" in command("sweep", "staged", HERE)
    once = {"Svm": 1, "NaiveBayes": 1, "Perceptron": 2}
    assert fits == {(name, size): n for name, n in once.items() for size in (410, 456)}

    ensemble = next(run for run in staged.runs() if run.is_ensemble)
    assert command("reproduce", ensemble.id).startswith("Reproduced")
    for run in staged.runs():
        if not run.is_ensemble:
            command("runs", "delete", run.id, "--yes")
    said = staged.store.predictions(ensemble, "test", with_scores=True)
    model = nnexp.load(ensemble.id)
    assert model.predict(said.text) == list(said.predicted)
    assert np.allclose(model.predict_proba(said.text), said.probabilities, atol=1e-6)
    assert len(set(said.id)) == len(said)


def test_a_given_dev_split_is_not_learnt_from(command, staged, fits):
    for name, seed in ("train", 0), ("dev", 1), ("test", 2):
        staged.write(f"{name}.labeled", as_labeled(topics(40, seed=seed)))
    files = [f"data.{name}={name}.labeled" for name in ("train", "dev", "test")]
    assert "trained again" not in command("sweep", "staged", "data=files", *files, HERE)
    assert {size for _, size in fits} == {40}


def test_out_of_time_a_sweep_ends_with_a_fair_table_and_goes_on_later(command, staged):
    printed = command("sweep", "staged", "--minutes", 1e-6, HERE)
    assert "no time for: 2 of naive_bayes, 2 of perceptron" in " ".join(printed.split())
    cells = json.loads(command("table", "--format", "json"))
    assert [(cell["model"], cell["n"]) for cell in cells] == [("svm", 2), ("ensemble", 2)]
    assert "no time" not in command("sweep", "staged", "--minutes", 100, HERE)
    assert Counter(run.model for run in staged.runs())["svm"] == 2


def jobs_of(here, text):
    here.write("sweeps/timed.yaml", text)
    return as_jobs(Request.of_sweep("timed", [], None).specs())


def test_under_a_limit_each_models_first_setting_and_seed_come_first(here):
    grids = "[{model: mlp, model.lr: [1, 2], model.epochs: 99}, {model: perceptron}]"
    jobs = jobs_of(here, f"every: {{seed: [0, 1]}}\ngrids: {grids}")
    queue = JobQueue(jobs, time.monotonic() + 1e6)
    assert [job[0].name for job in iter(queue.take, None)] == [
        *("perceptron seed=0", "mlp lr=1 seed=0", "mlp lr=2 seed=0"),
        *("perceptron seed=1", "mlp lr=1 seed=1", "mlp lr=2 seed=1"),
    ]


def test_nothing_starts_that_is_expected_to_overrun(here):
    jobs = jobs_of(here, "every: {model: [perceptron, mlp], seed: [0, 1]}")
    jobs = [(replace(spec, effort=10),) for (spec,) in jobs]
    queue = JobQueue(jobs, time.monotonic() + 1000)
    quick, slow = queue.take(), queue.take()
    queue.end(quick, None, seconds=5)
    queue.end(slow, None, seconds=2000)
    assert queue.time_left(workers=1) == "about 17 min left"
    queue.end(queue.take(), None, seconds=5)
    assert queue.take() is None
    assert [spec.name for spec in queue.left_out] == ["mlp seed=1"]
