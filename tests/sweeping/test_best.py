"""The model that ships is the one in the table."""

import json
import shutil

import pytest

import nnexp
from nnexp.errors import NnexpError
from nnexp.lookup import find_run
from nnexp.tracking.internals import local_folder
from tests.support import as_labeled, topics

HERE = "hydra/launcher=basic"
FILES = ["data=files", "data.train=all.labeled"]


def cells(command, *arguments):
    return json.loads(command("table", *arguments, "--format", "json"))


def recommended(command):
    [cell] = [cell for cell in cells(command) if cell["recommended"]]
    return cell


@pytest.mark.parametrize("start", [["sweep", "baselines", HERE], ["train", "-m"]])
@pytest.mark.parametrize("folds", ["null", 2])
@pytest.mark.full
def test_best_breaks_a_tie_as_the_table_does(command, here, start, folds):
    here.write("all.labeled", as_labeled(topics(100)))
    command(*start, *FILES, "model=svm", "model.C=3,0.3,1", "seed=0,1", f"data.folds={folds}")
    assert {run.metrics["dev/accuracy"] for run in here.runs()} == {1}
    assert find_run(here.store, "best").id in recommended(command)["run_ids"]
    assert nnexp.load("best").settings.C == 0.3


def test_best_is_never_a_run_of_older_code(command, here, monkeypatch):
    for code, rate in ("old", 0.1), ("new", 1e-9):
        monkeypatch.setattr("nnexp.runs.spec.Code.hash", code)
        command("train", "model=online_perceptron", "model.init_range=1", f"model.lr={rate}")
    new, old = here.runs()
    assert old.metrics["dev/accuracy"] > new.metrics["dev/accuracy"]
    assert find_run(here.store, "best") == new


def test_a_setting_does_not_win_on_the_one_seed_that_survived(command, here, monkeypatch):
    from nnexp.models.online_perceptron import OnlinePerceptron

    def learn(self, train, supervision, learn=OnlinePerceptron.learn):
        if self.settings.lr == 1 and self.seed:
            raise NnexpError("Diverged.")
        learn(self, train, supervision)

    monkeypatch.setattr(OnlinePerceptron, "learn", learn)
    grid = ["model=online_perceptron", "model.init_range=1", "model.lr=1,1e-9", "model.epochs=3"]
    with pytest.raises(NnexpError, match="2 jobs failed"):
        command("sweep", "baselines", *grid, HERE)
    survivor = max(here.runs("FINISHED"), key=lambda run: run.metrics["dev/accuracy"])
    assert survivor.params["model.lr"] == "1.0"
    assert (recommended(command)["setting"], recommended(command)["n"]) == ("lr=1e-09", 3)
    assert nnexp.load("best").settings.lr == 1e-9


@pytest.mark.full
def test_a_bare_table_is_the_one_last_printed(command):
    sweep = ["sweep", "baselines", "model=svm,majority", "seed=0", HERE]
    for last in (
        sweep,
        [*sweep, "select_by=macro_f1"],
        [*sweep, "model.C=5", "--split", "dev"],
        ["train", "-m", "model=svm", "model.C=1,2", "experiment=baselines"],
        sweep,
    ):
        assert command(*last) == command("table")


@pytest.mark.full
def test_a_named_table_goes_by_the_metric_last_used(command):
    for metric in "accuracy", "macro_f1", "accuracy":
        command("sweep", "baselines", "model=svm", "seed=0", f"select_by={metric}", HERE)
        [cell] = cells(command, "baselines")
        assert (cell["metric"], cell["chosen_from"]) == (metric, 1)


@pytest.mark.full
def test_lost_artifacts_cost_the_marks_until_the_sweep_trains_that_run_again(command, here):
    sweep = ["sweep", "baselines", "model=svm,logreg,majority", "seed=0", HERE]
    command(*sweep)
    before = cells(command)
    [top] = [cell["run_ids"] for cell in before if cell["against"] is None]
    shutil.rmtree(local_folder(find_run(here.store, top[0]).artifact_uri))
    assert not any(cell["bold"] for cell in cells(command))
    assert "3 jobs: 2 done" in command(*sweep, "--dry-run")
    command(*sweep)
    for now, then in zip(cells(command), before, strict=True):
        assert (now["bold"], now["p_value"]) == (then["bold"], then["p_value"])


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv", "json"])
@pytest.mark.full
def test_a_table_says_when_test_is_train(command, here, format):
    here.write("all.labeled", as_labeled(topics(100)))
    command("train", "model=svm", *FILES, "data.test=all.labeled")
    [leak] = here.store.read_json(here.runs()[0], "data.json")["leaks"][:1]
    effect = "so test scores may be too high"
    assert effect in leak
    assert effect in " ".join(command("table", "--format", format).split())
