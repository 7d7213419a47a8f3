"""A table's shape, and what it says of the differences between its rows."""

import argparse
import json
import shlex
import shutil
from contextlib import suppress

import pytest

from nnexp.cli.comparing import configure_table, run_table
from nnexp.errors import NnexpError
from nnexp.tables.formats import render
from nnexp.tables.shape import TableShape
from nnexp.tables.table import build_table, read_table
from nnexp.utils.settings import validate


@pytest.fixture(scope="module")
def grid(new_lab):
    lab = new_lab()
    lab.add("ensemble", 0.895, dev=0.95, params={"model.members": '[{"name": "svm"}]'})
    lab.add("svm", 0.9, dev=0.9, params={"model.C": "1.0", "model.features.name": "tfidf"})
    for size, score in ("128", 0.8), ("16", 0.7), ("[16, 8]", 0.75):
        params = {"model.hidden_size": size, "model.features.name": "counts"}
        lab.add("mlp", score, dev=score, params=params)
    lab.add("majority", 0.5)
    lab.add_sweep({"published": [{"model": "svm", "data": "toy", "value": 88.5}]})
    return lab


def by_model(rows, field):
    return {row["model"]: row[field] for row in rows}


def test_bold_is_the_best_and_what_is_not_significantly_worse(grid):
    rows = grid.rows()
    assert [row["model"] for row in rows] == ["majority", "svm", "mlp", "ensemble"]
    assert [row["bold"] for row in rows] == [False, True, False, True]
    assert [row["against"] for row in rows] == ["svm", None, "svm", "svm"]
    assert [row["best_on_dev"] for row in rows] == [False, False, False, True]


def test_a_named_row_takes_a_smaller_correction_than_one_that_came_out_on_top(grid):
    top, named = (by_model(grid.rows(against=name), "p_value") for name in (None, "svm"))
    assert top["majority"] / named["majority"] == pytest.approx(6 / 3)


def test_against_moves_the_tests_but_not_the_bold(grid):
    table = grid.table(against="mlp")
    assert [row["bold"] for row in table.records()] == [False, True, False, True]
    assert "50.0↓" in render(table, "text")
    assert "90.0*↑" in render(table, "text")


@pytest.mark.parametrize("rows", [["model", "model.hidden_size"], ["settings"]])
def test_rows_by_a_key_that_some_models_lack(grid, rows):
    assert [cell.name for cell in grid.table(rows=rows).cells] == [
        *("majority", "svm", "mlp hidden_size=16", "mlp hidden_size=128"),
        *("mlp hidden_size=[16, 8]", "ensemble"),
    ]


def test_a_setting_as_columns(grid):
    text = render(grid.table(columns=["model/features"], where=["model=svm,mlp"]), "text")
    assert text.splitlines()[2].split() == [
        "model",
        "features=counts",
        "features=tfidf",
        "n",
        "tried",
    ]


@pytest.mark.parametrize(
    ("where", "means"),
    [
        ("model=svm,majority", [0.5, 0.9]),
        ("model.C=1", [0.9]),
        ("model.hidden_size=16,[16,8]", [0.75]),
        ("model/features=tfidf", [0.9]),
    ],
)
def test_where(grid, where, means):
    assert [row["mean"] for row in grid.rows(where=[where])] == means


@pytest.mark.parametrize("key", ["data", "data.fold"])
def test_where_the_rows_are_data_the_models_compete_along_them(lab, key):
    for fold, scores in enumerate([(0.9, 0.7), (0.5, 0.6)]):
        where = {"fold": fold} if key == "data.fold" else {"data": f"set{fold}"}
        for model, score in zip(["svm", "mlp"], scores, strict=True):
            lab.add(model, score, **where)
    rows = lab.rows(rows=[key], columns=["model"])
    assert [row["bold"] for row in rows] == [True, False, False, True]


def test_another_split_and_metric(grid):
    rows = grid.rows(split="dev", metric="macro_f1")
    assert {(row["split"], row["metric"]) for row in rows} == {("dev", "macro_f1")}
    assert by_model(rows, "mean")["ensemble"] == pytest.approx(0.95)


def test_published_figures_come_from_the_sweep_and_fit_one_metric(grid):
    table = grid.table(extras=["published"])
    assert [row["published"] for row in table.records()] == [None, 0.885, None, None]
    assert "88.5 (+1.5)" in render(table, "text")
    assert not any(row["published"] for row in grid.rows(extras=["published"], metric="macro_f1"))


def test_experiments_can_be_joined(grid, lab):
    lab.add("majority", 0.6, seed=1)
    both = [grid.name, lab.name]
    assert by_model(read_table(lab.store, both, TableShape()).records(), "n")["majority"] == 2
    apart = TableShape(columns=["experiment"], where=["model=majority"])
    assert sorted(row["mean"] for row in read_table(lab.store, both, apart).records()) == [0.5, 0.6]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"rows": ["hidden_size"]}, "Did you mean model.hidden_size"),
        ({"where": ["model.c=1"]}, "Did you mean model.C"),
        ({"where": ["svm"]}, "not KEY=VALUE"),
        ({"where": ["model=dan"]}, "no run to show in .* with model=dan"),
        ({"against": "smv"}, "Did you mean svm"),
        ({"metric": "perplexity"}, "6 with no test perplexity"),
        ({"extras": ["second"]}, "Did you mean seconds"),
        ({"published": [{"model": "svm"}]}, "needs a number"),
    ],
)
def test_a_bad_shape_is_explained(grid, shape, message):
    with pytest.raises(NnexpError, match=message):
        read_table(grid.store, [grid.name], validate(TableShape, shape))


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_a_sweep_whose_runs_all_failed_still_gets_its_table(lab, format):
    with suppress(ValueError):
        lab.add("svm", 0.9, error=ValueError())
    shape = TableShape(rows=["model", "model.layers"], against="dan")
    table = build_table(lab.store, lab.store.runs([lab.name]), shape, "nnexp sweep mine")
    assert "1 failed" in render(table, format)


def test_lost_predictions_cost_the_statistics_but_not_the_table(lab):
    lab.add("svm", 0.9)
    lost = lab.add("mlp", 0.89)
    shutil.rmtree(lab.store.client.get_run(lost).info.artifact_uri.removeprefix("file://"))
    table = lab.table()
    assert [(row["mean"], row["ci_low"] is None) for row in table.records()] == [
        (0.9, False),
        (0.89, True),
    ]
    assert "No interval or test for 1 of the cells" in table.warnings[0]


def test_the_printed_command_reproduces_the_table(grid, monkeypatch, capsys):
    def run(arguments):
        parser = argparse.ArgumentParser()
        configure_table(parser)
        run_table(parser.parse_args(arguments))
        return json.loads(capsys.readouterr().out)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", grid.store.uri)
    flags = "--rows settings --against 'mlp hidden_size=16' --published --format json"
    first = run([grid.name, "--where", "model.hidden_size=16,[16, 8]", *shlex.split(flags)])
    assert len(first) == 2
    assert run(shlex.split(first[0]["command"])[2:]) == first


def test_the_default_experiment_is_the_one_last_run(grid, lab):
    last = lab.add("svm", 0.6)
    assert read_table(lab.store, [], TableShape()).records()[0]["run_ids"] == [last]
