"""An example's columns go from its file to the stored predictions."""

import pytest

from nnexp.config.composer import single_config
from nnexp.runs.adding import experiment_with
from nnexp.runs.spec import SpecMaker

ROLES = {"id": "key", "slice": "site", "group": "author", "time": "year"}
ROWS = [
    {"key": f"k{i}", "text": f"w{i % 5} n{i}", "reply": f"r{i}", "label": str(i % 5)}
    | {"site": "ab"[i % 2], "author": f"u{i // 2}", "year": str(1900 + i), "plan": "xy"[i % 2]}
    for i in range(60)
]
DATA = ["data=files", "data.train=a.csv", *(f"data.{r}_column={c}" for r, c in ROLES.items())]


@pytest.fixture(autouse=True)
def data_file(here):
    here.write("a.csv", "\n".join(map(",".join, [ROWS[0], *(row.values() for row in ROWS)])))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_stored_predictions_have_every_column(here, command, task):
    inputs = "data.pair_column=reply", "data.feature_columns=[plan]"
    command("train", "model=majority", f"data.task={task}", *DATA, *inputs)
    [run] = here.runs()
    stored, latest = here.store.predictions(run, "test"), ROWS[48:]
    assert stored.metadata == {
        role: tuple(row[column] for row in latest)
        for role, column in (ROLES | {"feature:plan": "plan"}).items()
    }
    assert [(t.first, t.second) for t in stored.text] == [(r["text"], r["reply"]) for r in latest]
    label_type = float if task == "regression" else str
    assert list(stored.gold) == [label_type(row["label"]) for row in latest]
    assert not run.reads_only_text


@pytest.mark.full
def test_a_model_that_ignores_the_features_is_tagged(here, command):
    for model in "dan", "logreg":
        command("train", f"model={model}", *DATA, "data.feature_columns=[plan]")
    assert {run.model: run.reads_only_text for run in here.runs()} == {"dan": True, "logreg": False}


@pytest.mark.full
def test_added_answers_find_the_experiment_with_the_same_test_examples(here, command):
    def found(*keys):
        data = single_config([*DATA, *keys]).data
        return experiment_with(here.store, SpecMaker().sample(data, 0))

    command("train", "model=majority", "experiment=replies", *DATA, "data.text_column=reply")
    assert found("data.text_column=reply") == found() == "replies"
    assert found("data.test_fraction=0.5") is None


@pytest.mark.full
def test_an_early_fold_is_exported_with_every_period(command):
    command("train", "model=majority", *DATA, "data.folds=2", "data.fold=0")
    assert "all 60 labelled examples" in command("export", "latest", "-o", "out", "--all-data")
