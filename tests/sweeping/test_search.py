import json

import pytest

from nnexp.errors import NnexpError
from nnexp.tracking.run import Tag

SEARCH = ["search", "tune_mlp", "hydra/launcher=basic", "seed=0,1"]


def trials(project):
    return [run for run in reversed(project.runs()) if run.is_trial]


@pytest.mark.full
def test_a_search_prunes_resumes_and_trains_its_winner_over_the_seeds(command, here):
    command(*SEARCH, "--trials", 12)
    whole = trials(here)
    assert any(run.tags.get(Tag.REASON, "").startswith("Pruned") for run in whole)
    [cell] = json.loads(command("table", "--format", "json"))
    chosen = [run for run in here.runs() if run.id in cell["run_ids"]]
    assert sorted(run.seed for run in chosen) == [0, 1]
    best = max(run.metrics["dev/accuracy"] for run in whole if run.finished)
    assert [run.metrics["dev/accuracy"] for run in chosen if run.seed == 0] == [best]

    command(*SEARCH, "experiment=resumed", "--trials", 7)
    command(*SEARCH, "experiment=resumed", "--trials", 12)
    resumed = trials(here)[12:]
    assert [(run.name, run.status) for run in resumed] == [(run.name, run.status) for run in whole]


def test_the_time_budget_ends_a_search_and_an_override_fixes_its_key(command, here):
    command(*SEARCH, "model.lr=0.05", "--minutes", 1e-9)
    assert [run.params["model.lr"] for run in trials(here)] == ["0.05"]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{model.lrr: [1]}", r"Did you mean model\.lr"),
        ("{model.lr: {low: -1, high: 1.0}}", r"model\.lr cannot be -1"),
        ("{model.lr: {low: 2, high: 1}}", "low must be below high"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(command, here, space, message):
    here.write("sweeps/bad.yaml", f"every: {{model: mlp}}\nsearch: {{space: {space}}}")
    with pytest.raises(NnexpError, match=message):
        command("search", "bad")
    assert not here.runs()
