"""Rows that were graded on the same test examples share a column, whatever else differs."""

import csv
import io
import json
from dataclasses import replace

import pytest

from nnexp.evaluation.metric import Scale
from nnexp.report.chapter import chapters_of
from nnexp.report.page import build_report
from nnexp.tables.formats import render
from nnexp.tables.layout import lay_out
from nnexp.tables.notes import caveats
from nnexp.tables.shape import TableShape
from nnexp.tables.table import best_run, read_table
from nnexp.tables.verdict import verdicts
from nnexp.tables.views import View, keep_view, last_command, store_view
from nnexp.tracking.run import Tag

TITLE = {"data.text_column": "title"}
BOTH = {"data.text_column": '["title", "body"]'}
SMALL = {"data.name": "small", "data.train": "/d/small.csv", "data.test": "/d/held_out.csv"}
LARGE = SMALL | {"data.name": "large", "data.train": "/d/large.csv"}
ADDED = {Tag.ADDED: "true", Tag.NO_MODEL: "It is an outside system."}


def add(lab, model, test, params, *, dev=0.5, test_keys="t", dev_keys="d", tags=None, **more):
    """Log a run whose data's content follows from its data keys, unless `content` is given."""
    data = sorted(
        value for key, value in params.items() if key.startswith("data.") and "size" not in key
    )
    more.setdefault("content", f"{abs(hash(tuple(data))):024}")
    tags = {Tag.TEST_KEYS: test_keys, Tag.DEV_KEYS: dev_keys, **(tags or {})}
    return lab.add(model, test, dev, params=params, tags=tags, **more)


def row_names(table):
    return [entry.text for entry in lay_out(table).names.entries]


def titles(table):
    return [group[0].title for group in lay_out(table).groups]


@pytest.fixture(scope="module")
def inputs(new_lab):
    lab = new_lab()
    add(lab, "svm", 0.9, BOTH | {"model.C": "1"}, dev=0.9)
    add(lab, "svm", 0.5, BOTH | {"model.C": "2"}, dev=0.6)
    add(lab, "svm", 0.7, TITLE | {"model.C": "2"}, dev=0.7)
    return lab


def test_input_columns_make_rows_with_a_paired_test_and_one_verdict(inputs):
    table = inputs.table()
    assert row_names(table) == ["svm text_column=[title,body]", "svm text_column=title"]
    both, title = table.records()
    assert (both["data"], both["setting"], both["chosen_from"]) == ("toy", "C=1", 2)
    assert (title["differs"], title["data.text_column"]) == ("text_column=title", "title")
    assert (title["against"], title["chosen_from"]) == ("svm text_column=[title,body]", 1)
    assert title["p_value"] < 0.001
    assert [(r["bold"], r["recommended"]) for r in (both, title)] == [(True, True), (False, False)]
    [verdict] = verdicts(table)
    assert verdict.text.startswith("For toy, use svm text_column=[title,body] (C=1): ")
    assert "differ in data.text_column" in render(table, "markdown").replace("\\", "")
    assert "text_only" not in both


def test_best_is_the_recommended_row_though_other_inputs_were_trained_last(lab):
    both = add(lab, "svm", 0.9, BOTH, dev=0.9)
    add(lab, "svm", 0.7, TITLE, dev=0.7)
    assert best_run(lab.store).id == both
    assert verdicts(lab.table())[0].command == f"nnexp predict {both} FILE"


@pytest.mark.parametrize("columns", [["data"], ["model"]])
def test_the_differing_key_as_rows_keeps_the_paired_test(inputs, columns):
    table = inputs.table(rows=["data.text_column"], columns=columns)
    assert row_names(table) == ['["title", "body"]', "title"]
    assert [row["bold"] for row in table.records()] == [True, False]
    assert len(verdicts(table)) == 1


def test_the_differing_key_as_columns_is_honoured(inputs):
    table = inputs.table(columns=["data.text_column"])
    assert (row_names(table), len(titles(table))) == (["svm"], 2)


def test_against_and_where_take_the_words_that_the_table_prints(inputs):
    assert "↑" in render(inputs.table(against="svm text_column=title"), "text")
    table = inputs.table(where=["data.text_column=[title,body]"])
    assert row_names(table) == ["svm"]
    assert "differs" not in table.records()[0]


def test_the_report_has_one_chapter_and_keeps_each_inputs_settings_apart(inputs):
    table = inputs.table()
    [chapter] = chapters_of(inputs.store, table)
    assert len(chapter.predictions) == 2
    assert "svm text_column=[title,body]: 2 settings" in build_report(inputs.store, table).html


def test_training_files_with_their_own_dev_get_a_verdict_each(lab):
    for params, score in (LARGE, 0.9), (SMALL, 0.7):
        for inputs in TITLE, BOTH:
            dev = 0.8 if inputs is TITLE else 0.6
            last = add(lab, "svm", score, inputs | params, dev=dev, dev_keys=params["data.name"])
    table = lab.table()
    assert {row["data"] for row in table.records()} == {"held_out"}
    assert row_names(table)[-1] == "svm text_column=title train=small.csv"
    assert [row["bold"] for row in table.records()] == [True, False, True, False]
    for field in "recommended", "best_on_dev":
        assert [row[field] for row in table.records()] == [False, False, True, True]
    large, small = verdicts(table)
    assert large.text.startswith("For held_out (train=large.csv), use svm text_column=title")
    assert small.command == f"nnexp predict {best_run(lab.store).id} FILE"
    assert best_run(lab.store).id not in (last, large.cell.runs[0].id)
    assert "different dev examples" in caveats(table)[0]
    assert table.sources == {"held_out": "/d/large.csv, /d/held_out.csv, /d/small.csv"}
    assert [chapter.name for chapter in chapters_of(lab.store, table)] == [large.data, small.data]
    assert len(titles(lab.table(split="dev"))) == 2


def test_rows_with_no_dev_get_one_verdict(lab):
    for params in SMALL, LARGE:
        add(lab, "svm", 0.8, params, dev=None, dev_keys="")
    table = lab.table()
    assert (len(verdicts(table)), caveats(table)) == (1, [])
    assert "each setting has a row" not in render(table, "text")


def test_an_edited_file_is_told_apart_by_its_content(lab):
    for content, params in ("before", TITLE), ("after", TITLE), ("other", BOTH):
        add(lab, "svm", 0.8, params, content=content)
    assert row_names(lab.table()) == [
        "svm text_column=[title,body]",
        "svm text_column=title content=after",
        "svm text_column=title content=before",
    ]


def test_runs_are_linked_through_others_even_if_those_are_filtered_out(lab):
    add(lab, "svm", 0.9, TITLE, test_keys="a b")
    add(lab, "dan", 0.8, BOTH, test_keys="b c")
    add(lab, "mlp", 0.7, {"data.text_column": "body"}, test_keys="c d")
    assert [row["against"] for row in lab.rows(where=["model=svm,mlp"])] == [
        None,
        "svm text_column=title",
    ]


@pytest.mark.parametrize("is_old", [False, True])
def test_other_test_examples_stay_apart_and_a_moved_cut_is_explained(lab, is_old):
    for key, params in ("a", TITLE), ("b", BOTH):
        tags = {} if is_old else {Tag.TEST_KEYS: key}
        lab.add("svm", 0.8, content=key, params=params | {"data.train": "/d/toy.csv"}, tags=tags)
    table = lab.table()
    assert (row_names(table), len(titles(table))) == (["svm"], 2)
    assert [row["p_value"] for row in table.records()] == [None, None]
    assert any("data.group_column" in note for note in caveats(table)) != is_old


def test_a_learning_curve_keeps_its_shape(lab):
    for params, lead in (TITLE, 0), (BOTH, 0.2):
        for size, score in ("100", 0.5), ("null", 0.7):
            add(lab, "svm", score + lead, params | {"data.train_size": size}, dev=score + lead)
    table = lab.table()
    assert (titles(table), len(row_names(table))) == (["100", "all"], 2)
    assert [row["recommended"] for row in table.records()] == [True, True, False, False]
    [verdict] = verdicts(table)
    assert "From 100 to all training examples it goes from 70.0 to 90.0" in verdict.text


def test_phrases_join_their_corpus_with_their_own_figures_and_leave_the_average(lab):
    add(lab, "dan", 0.8, {"data.name": "sst2", "data.phrases": "false"})
    add(lab, "dan", 0.85, {"data.name": "sst2_phrases", "data.phrases": "true"})
    add(lab, "dan", 0.7, {"data.name": "mr"}, test_keys="mr", dev_keys="mr")
    figures = [
        {"model": "dan", "data": "sst2_phrases", "value": 83.2},
        {"model": "cnn", "data": "sst2_phrases", "value": 87.2},
    ]
    table = lab.table(average=True, published=figures)
    assert titles(table) == ["mr", "sst2", "average"]
    assert row_names(table) == ["dan", "dan phrases=true", "cnn (published)"]
    assert [row["published"] for row in table.records()] == [None, None, 0.832, None]
    assert table.averages[0].mean == pytest.approx(0.75)
    assert lay_out(table).groups[1][0].entries[-1].text == "87.2"


def test_an_added_row_joins_a_view_on_its_test_examples_and_needs_no_suffix(lab):
    trained = add(lab, "svm", 0.8, LARGE, content="large")
    view = View(command="nnexp sweep", shape=TableShape(), runs=[trained], data="large")
    store_view(lab.store, trained, view)
    add(lab, "stranger", 0.9, SMALL, content="other", test_keys="other", tags=ADDED)
    add(lab, "ours", 0.9, SMALL, content="small", dev=None, dev_keys="small", tags=ADDED)
    keep_view(lab.store, lab.name, "other")
    assert last_command(lab.store)[1] is None
    keep_view(lab.store, lab.name, "small")
    table = read_table(lab.store, [], TableShape())
    assert (table.command, row_names(table)) == ("nnexp sweep", ["svm", "ours"])
    assert [verdict.data for verdict in verdicts(table)] == ["large"]
    assert table.records()[0]["against"] == "ours"

    add(lab, "ours", 0.95, LARGE, content="large", dev=None, tags=ADDED)
    names = row_names(lab.table(where=["model=svm,ours"]))
    assert names == ["svm", "ours train=large.csv", "ours train=small.csv"]


def test_rows_that_read_only_the_text_are_marked_in_every_format(lab):
    features = {"data.feature_columns": '["plan", "age"]'}
    add(lab, "svm", 0.7, {})
    add(lab, "svm", 0.9, features)
    add(lab, "dan", 0.7, features, tags={Tag.TEXT_ONLY: "true"})
    table = lab.table()
    assert row_names(table) == [
        "svm",
        "svm feature_columns=[plan,age]",
        "dan feature_columns=[plan,age] ‡",
    ]
    for format, mark in ("text", "‡"), ("markdown", "‡"), ("latex", r"$\ddagger$"):
        assert f"] {mark}" in render(table, format).replace("{]}", "]")
        assert f"{mark}: reads only the text" in render(table, format)
    assert [row["text_only"] for row in json.loads(render(table, "json"))] == [False, False, True]
    assert [*csv.DictReader(io.StringIO(render(table, "csv")))][-1]["text_only"] == "True"
    by_data = lab.table(rows=["data"], columns=["model"])
    assert row_names(by_data) == ["toy", "toy feature_columns=[plan,age]"]
    assert "70.0‡" in render(by_data, "text")


def test_a_published_difference_has_the_metrics_own_decimals(lab):
    lab.add("svm", 0.8)
    table = lab.table(published=[{"model": "svm", "value": 78.5}])
    [cell] = table.cells
    cell.place = replace(cell.place, metric=replace(cell.metric, scale=Scale(decimals=3)))
    assert "0.785 (+0.015)" in render(table, "text")


def test_a_note_tells_when_only_some_rows_count_groups(lab):
    grouped = {"data.group_column": "author"}
    add(lab, "svm", 0.9, grouped, tags={Tag.GROUPING: "g"})
    assert not any("groups" in note for note in caveats(lab.table()))
    old = add(lab, "mlp", 0.8, grouped)
    lab.store.client.set_tag(old, Tag.FORMAT, "2")
    assert any("did not store their groups" in note for note in caveats(lab.table()))
