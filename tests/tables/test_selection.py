"""Which runs make a cell, on stores whose scores are known."""

from contextlib import suppress
from statistics import stdev

import pytest

from nnexp.errors import NnexpError
from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.runs.selection import best_setting
from nnexp.tracking.recording import Stopped
from nnexp.tracking.run import Tag


def C(value):
    return {"model.C": str(value)}


def test_a_cell_is_the_mean_and_sample_deviation_over_seeds(lab):
    ids = [lab.add("svm", score, seed=seed) for seed, score in enumerate([0.8, 0.9, 0.94])]
    lab.add("mlp", 0.7)
    svm, mlp = lab.rows()
    assert (svm["model"], svm["data"], svm["metric"], svm["n"]) == ("svm", "toy", "accuracy", 3)
    assert (svm["mean"], svm["std"]) == pytest.approx((0.88, stdev([0.8, 0.9, 0.94])))
    assert svm["ci_low"] < 0.88 < svm["ci_high"]
    assert svm["run_ids"] == ids
    assert mlp["std"] is None


def test_the_best_mean_on_dev_is_shown_though_another_is_better_on_test(lab):
    for seed, luck in enumerate([0.2, -0.2]):
        lab.add("svm", test=0.7, dev=0.8, seed=seed, params=C(1))
        lab.add("svm", test=0.95, dev=0.75 + luck, seed=seed, params=C(10))
    (row,) = lab.rows()
    assert (row["mean"], row["setting"], row["chosen_from"], row["n"]) == (0.7, "C=1", 2, 2)


def test_a_tie_on_dev_goes_to_the_smaller_value(lab):
    for value, score in (10, 0.9), (2, 0.6), (30, 0.9):
        lab.add("svm", score, dev=0.7, params=C(value))
    assert lab.rows()[0]["setting"] == "C=2"


def test_the_lowest_perplexity_is_chosen_and_is_best(lab):
    lab.add("ngram_lm", test=-5, dev=-4, params={"model.order": "3"})
    lab.add("ngram_lm", test=-3, dev=-4.5, params={"model.order": "2"})
    lab.add("ffnn_lm", test=-6, dev=-6)
    ngram, ffnn = lab.rows()
    assert (ngram["metric"], ngram["setting"]) == ("perplexity", "order=3")
    assert (ngram["bold"], ngram["best_on_dev"], ffnn["bold"]) == (True, True, False)
    assert ngram["ci_low"] < ngram["mean"] < ngram["ci_high"]


def test_each_fold_chooses_on_its_own_dev_and_weighs_the_same(lab):
    folds = {"data.folds": "3"}
    for seed in range(2):
        lab.add("svm", test=0.6, dev=0.9, fold=0, seed=seed, params=C(1) | folds)
    lab.add("svm", test=0.99, dev=0.5, fold=0, params=C(2) | folds)
    lab.add("svm", test=0.99, dev=0.7, fold=1, params=C(1) | folds)
    lab.add("svm", test=0.8, dev=0.75, fold=1, params=C(2) | folds)
    table = lab.table()
    (row,) = table.records()
    assert (row["mean"], row["n"], row["setting"]) == (0.7, 3, "differs by fold")
    assert table.warnings == ["Folds are missing: svm on toy has 2 of 3."]


def test_a_rerun_counts_once_and_unfinished_runs_are_counted_apart(lab):
    lab.add("svm", 0.6)
    newest = lab.add("svm", 0.8)
    lab.store.client.delete_run(lab.add("svm", 0.99))
    for error in ValueError("diverged"), Stopped("Interrupted."):
        with suppress(type(error)):
            lab.add("svm", 0.99, error=error)
    table = lab.table()
    assert [row["run_ids"] for row in table.records()] == [[newest]]
    assert table.left_out == {"deleted": 1, "failed": 1, "killed": 1, "replaced by a rerun": 1}


def test_only_a_models_newest_code_counts(lab):
    lab.add("svm", 0.99, dev=0.99, seed=1, code="old")
    lab.add("mlp", 0.7, code="old")
    lab.add("svm", 0.8, code="new")
    table = lab.table()
    assert [(row["mean"], row["chosen_from"]) for row in table.records()] == [(0.8, 1), (0.7, 1)]
    assert table.left_out == {"of older code": 1}


def test_an_ensemble_keeps_every_fold_though_its_members_and_their_code_differ(lab):
    for fold, members in enumerate(["[svm]", "[svm, dan]"]):
        lab.add("ensemble", 0.9, fold=fold, code=members, params={"model.members": members})
    for rows in ["model"], ["settings"]:
        assert [(cell.name, len(cell.runs)) for cell in lab.table(rows=rows).cells] == [
            ("ensemble", 2)
        ]


def test_trials_count_as_tried_but_a_lucky_one_is_not_chosen(lab):
    trial = {Tag.TRIAL: "0"}
    lab.add("svm", 0.99, dev=0.9, params=C(1), tags=trial)
    lab.add("svm", 0.5, dev=0.6, params=C(2), tags=trial)
    with suppress(Stopped):
        lab.add("svm", 0.5, params=C(3), tags=trial, error=Stopped("Pruned at epoch 2."))
    assert lab.rows()[0]["setting"] == "C=1"

    lab.add("svm", 0.7, dev=0.6, seed=1, params=C(2))
    table = lab.table()
    assert [(row["setting"], row["chosen_from"]) for row in table.records()] == [("C=2", 3)]
    assert table.left_out == {"pruned": 1}


def test_with_no_dev_split_nothing_is_chosen(lab):
    for value, score in (10, 0.9), (2, 0.6):
        lab.add("svm", score, dev=None, params=C(value))
    assert [(row["model.C"], row["mean"]) for row in lab.rows()] == [("2", 0.6), ("10", 0.9)]
    assert not any(row["best_on_dev"] for row in lab.rows())
    with pytest.raises(NnexpError, match="no dev score"):
        best_setting(lab.store.runs([lab.name]), ACCURACY)
    with pytest.raises(NnexpError, match="2 with no dev accuracy"):
        lab.table(split="dev")


def test_settings_that_params_cannot_tell_apart_are_still_not_averaged(lab):
    for setting, score in ("aaa", 0.9), ("bbb", 0.6):
        lab.add("dan", score, dev=None, tags={Tag.SETTING: setting})
    assert [(row["mean"], row["n"]) for row in lab.rows()] == [(0.9, 1), (0.6, 1)]


def test_data_sets_go_by_their_content_and_get_telling_names(lab):
    for seed, (content, path) in enumerate([("a", "/old/news/train"), ("a", "/new/news/train")]):
        lab.add("svm", 0.9, seed=seed, data="files", content=content, params={"data.train": path},
                tags={Tag.SETTING: "same"})  # fmt: skip
    lab.add("svm", 0.6, data="files", content="b", params={"data.train": "/new/spam/train"})
    rows = [(row["data"], row["n"]) for row in lab.rows()]
    assert rows == [("files (news/train)", 2), ("files (spam/train)", 1)]

    lab.add("svm", 0.7, data="files", content="edited", params={"data.train": "/new/spam/train"})
    assert [row["data"] for row in lab.rows()] == ["files (a)", "files (b)", "files (edited)"]
