"""A kill can come between any two writes, and so can another command's read."""

import json
from unittest.mock import patch

import pytest

from nnexp.tracking.recording import record
from nnexp.tracking.run import Tag
from tests.support import Project

SWEEP = ["sweep", "baselines", "model=majority", "seed=1", "hydra/launcher=basic"]


@pytest.fixture
def moments(command, after_each_write):
    """Copies of a project with one finished run, taken after each write of a further sweep."""
    command("train", "model=majority", "experiment=baselines")
    return list(map(Project, after_each_write(*SWEEP)))


@pytest.mark.full
def test_after_any_write_the_store_can_be_read_and_the_sweep_resumed(moments, command, monkeypatch):
    assert any(
        run.name == "majority seed=1" and not run.params
        for project in moments
        for run in project.store.search(["baselines"], "")
    )
    monkeypatch.setattr("nnexp.tracking.recording.is_in_progress", lambda _: False)
    for project in moments:
        monkeypatch.chdir(project.folder)
        [cell] = json.loads(command("table", "baselines", "--format", "json"))
        assert cell["n"] == len(project.runs("FINISHED"))
        command(*SWEEP)
        assert sorted(run.seed for run in project.runs("FINISHED")) == [0, 1]
        assert all(run.status != "RUNNING" for run in project.store.search(["baselines"], ""))


def test_a_run_with_more_params_than_one_write_takes_is_never_read_in_part(store):
    params = {"seed": "0"} | {f"model.key{i}": "1" for i in range(150)}
    experiment, counts = store.ensure_experiment("e"), set()
    write = store.client._tracking_client.store.log_batch

    def write_and_read(*arguments, **options):
        write(*arguments, **options)
        counts.add(tuple(len(run.params) for run in store.runs(["e"])))

    with (
        patch.object(store.client._tracking_client.store, "log_batch", write_and_read),
        record(store, experiment, "run", {Tag.SETTING: "s"}, params),
    ):
        assert counts == {(), (151,)}
