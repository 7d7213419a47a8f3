"""The sentence that a table ends with, and the notes that it must not lose."""

import json
from dataclasses import replace

import pytest

from nnexp.errors import NnexpError
from nnexp.tables.formats import print_table, render
from nnexp.tables.verdict import verdicts
from nnexp.tracking.run import Artifact, Tag


def answer(table):
    [verdict] = verdicts(table)
    return verdict.text


def test_the_terminal_closes_with_the_model_that_dev_chose_and_its_command(lab):
    lab.add("majority", 0.5)
    lab.add("logreg", 0.9, dev=0.91)
    run = lab.add("ensemble", 0.89, dev=0.9, params={"model.members": '[{"name": "logreg"}]'})
    text = render(lab.table(), "text")
    assert " ".join(text.split()).endswith(
        "For toy, use ensemble: it has a test accuracy of 89.0% (likely 83.9–92.6 on more texts "
        "like these). logreg leads on dev, but that could be luck, and a blend of models is the "
        "safer choice. On test, logreg leads, but that could be luck and is no reason to switch. "
        f"nnexp predict {run} FILE"
    )
    assert "p vs logreg" in text
    assert "Members of ensemble: logreg." in text
    assert "Reproduce: nnexp train model=majority" in text


@pytest.mark.parametrize(
    ("other", "standing"),
    [
        (0.6, "On test it beats every other row by more than luck explains."),
        (0.795, "On test no row beats it, but the gaps could be luck."),
        (0.805, "On test, mlp leads, but that could be luck and is no reason to switch."),
        (0.95, "On test, mlp leads by more than luck explains. Test both afresh."),
    ],
)
def test_it_says_whether_anything_differs(lab, other, standing):
    lab.add("svm", 0.8, dev=0.9)
    lab.add("mlp", other, dev=0.5)
    text = answer(lab.table())
    assert text.startswith("For toy, use svm")
    assert text.endswith(f"It was chosen on dev, where no row does better. {standing}")


def test_it_says_why_the_leader_on_dev_was_passed_over(lab):
    for model, dev, log_loss in ("svm", 0.9, 0.3), ("mlp", 0.91, 0.4):
        lab.store.client.log_metric(lab.add(model, 0.8, dev=dev), "dev/log_loss", log_loss)
    assert "mlp leads on dev, but that could be luck, and svm is better at" in answer(lab.table())
    with pytest.raises(NnexpError):
        lab.add("mlp", 0.8, seed=1, error=NnexpError("It diverged."))
    assert "mlp leads it on dev, but has failed runs" in answer(lab.table())


@pytest.mark.parametrize(
    ("params", "remedy"),
    [
        ({}, "Set data.dev_folds=5 to choose on all the training examples instead."),
        ({"data.dev": "/d/dev.csv"}, "Give a larger data.dev."),
        ({"data.time_column": "date"}, "Raise data.dev_fraction."),
        ({"data.dev_folds": "5"}, "More training examples would help."),
    ],
)
def test_a_dev_split_too_small_to_choose_comes_with_the_key_that_helps(lab, params, remedy):
    lab.add("svm", 0.8, dev=0.9, size=40, params=params)
    lab.add("mlp", 0.8, dev=0.85, size=40, params=params)
    assert answer(lab.table()).endswith(
        f"With only 40 examples, dev is too small to choose reliably. {remedy}"
    )


def test_a_small_dev_split_is_enough_for_a_wide_gap(lab):
    lab.add("svm", 0.9, dev=0.9, size=40)
    lab.add("majority", 0.5, dev=0.5, size=40)
    assert "too small" not in answer(lab.table())


def test_too_little_evidence_is_said_instead_of_marked(lab):
    lab.add("perceptron", 0.5, dev=None, size=4)
    lab.add("mlp", 1.0, dev=None, size=4)
    table = lab.table()
    assert "*" not in render(table, "text")
    assert not any(row["bold"] or row["recommended"] for row in table.records())
    assert "too few examples or seeds" in answer(table)


def test_every_command_names_its_run_by_the_id(lab):
    first = lab.add("svm", 0.8, data="first")
    second = lab.add("svm", 0.7, data="second")
    commands = [verdict.command for verdict in verdicts(lab.table())]
    assert commands == [f"nnexp predict {first} FILE", f"nnexp predict {second} FILE"]


def test_the_data_line_names_every_file_that_was_read(lab):
    files = {f"data.{key}": f"/d/{key}" for key in ("train", "train_labels", "dev", "test")}
    lab.add("svm", 0.8, data="all", params=files)
    lab.add("svm", 0.8, data="crossed", params=files | {"data.dev_folds": "5"})
    lab.add("svm", 0.8, data="memory", params={"data.train": "null", "data.test": "/d/test"})
    corpus = {"data.train": "corpus:c/train", "data.dev": "corpus:c/dev", "data.test": "/d/test"}
    run = lab.add("svm", 0.8, data="corpus", params=corpus)
    names = "dev", "test", "train/yes", "train/no"
    downloads = [{"file": f"c/{name}", "url": f"https://example.org/{name}"} for name in names]
    lab.store.client.log_dict(run, {"data": {"downloads": downloads}}, Artifact.CONFIG)
    assert lab.table().sources == {
        "all": "/d/train, /d/train_labels, /d/dev, /d/test",
        "crossed": "/d/train, /d/train_labels, /d/test",
        "memory": "a table in memory, /d/test",
        "corpus": "https://example.org/train/{yes,no}, https://example.org/dev, /d/test",
    }


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv", "json"])
def test_every_format_tells_of_leaks_refits_and_runs_left_out(lab, capsys, format):
    lab.add("svm", 0.8, params={"refit": "true"}, tags={Tag.LEAKS: "Test is train."})
    table = lab.table()
    print_table(replace(table, warnings=[*table.warnings, "No time for dan."]), format)
    said = " ".join("".join(capsys.readouterr()).split())
    assert "toy: Test is train." in said
    assert "No time for dan." in said
    assert "trained again on train and dev" in said


def test_a_table_of_one_sample_says_how_large_it_is(lab):
    lab.add("svm", 0.8, params={"data.train_size": "2000"})
    assert "on toy, trained on 2,000 of the examples" in render(lab.table(), "text")


def test_size_and_speed(lab):
    run = lab.add("svm", 0.8)
    lab.store.client.log_metric(run, "train/model_bytes", 2_340_000)
    lab.store.client.log_metric(run, "test/texts_per_second", 15_200)
    table = lab.table(extras=["size", "speed"])
    assert render(table, "text").splitlines()[4].split()[-2:] == ["2.34MB", "15.2k"]
    assert json.loads(render(table, "json"))[0]["model_bytes"] == 2_340_000


def test_the_average_weighs_data_sets_alike_and_needs_them_all(lab):
    for data, size, scores in ("big", 400, (0.9, 0.8)), ("small", 100, (0.7, 0.5)):
        for model, score in zip(["svm", "mlp"], scores, strict=True):
            lab.add(model, score, data=data, size=size)
    lab.add("dan", 0.99, data="big", size=400)
    svm, mlp = (row for row in lab.rows(average=True) if row["data"] == "average")
    assert (svm["mean"], mlp["mean"]) == pytest.approx((0.8, 0.65))
    margin = 1.96 * (0.9 * 0.1 / 400 + 0.7 * 0.3 / 100) ** 0.5 / 2
    assert (svm["ci_high"] - svm["ci_low"]) / 2 == pytest.approx(margin, rel=0.05)
    assert (svm["bold"], mlp["bold"]) == (True, False)


def test_each_column_has_its_own_metric(lab):
    lab.add("svm", 0.9, data="plain")
    lab.add("svm", 0.8, data="skewed", tags={Tag.METRIC: "macro_f1"})
    assert [row["metric"] for row in lab.rows()] == ["accuracy", "macro_f1"]
    assert "| plain accuracy | skewed macro-F1 |" in render(lab.table(), "markdown")
