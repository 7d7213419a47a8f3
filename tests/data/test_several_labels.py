"""Examples with any number of labels, and answers to grade."""

import random

import pytest

from nnexp.data.diagnostics import diagnose
from nnexp.data.options import ReadOptions
from nnexp.data.reading import read_file
from nnexp.errors import NnexpError
from nnexp.tasks import SEVERAL_LABELS
from tests.support import classes_in, read_graded

SETS = [("a", "b"), (), ("b",)]
SEVERAL = ReadOptions(task=SEVERAL_LABELS)


def as_jsonl(*labels):
    return "".join(f'{{"text": "x", "labels": {label}}}\n' for label in labels)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", 'text,labels\nx,"b, a,b"\ny,\nz,b\n', {}),
        ("a.csv", "text,labels\nx,b|a\ny,\nz,b\n", {"label_separator": "|"}),
        ("a.csv", "text,labels\nx,b  a\ny,\nz,b\n", {"label_separator": "space"}),
        ("a.csv", "text,labels\nx,\"['a', 'b']\"\ny,[]\nz,['b']\n", {}),
        ("a.csv", "text,a,b\nx,1,1\ny,,0\nz,,True\n", {"label_column": ("a", "b")}),
        ("a.jsonl", as_jsonl('["b", "a"]', "[]", '"b"'), {}),
        ("a.txt", "__label__b __label__a x\ny\n\n__label__b z\n", {}),
        ("a.labeled", "a,b\tx\n\ty\nb\tz\n", {}),
    ],
)
def test_ways_to_write_a_set(save, name, content, options):
    file = read_file(save(name, content), ReadOptions(task=SEVERAL_LABELS, **options))
    assert list(file.examples.labels) == SETS


@pytest.mark.parametrize(
    "labels", [("[1, 0]", "[]", "[1]"), ("[1, 1, 0]", "[0, 0, 0]", "[0, 1, 0]")]
)
def test_numbered_sets(save, labels):
    options = ReadOptions(task=SEVERAL_LABELS, label_names=str(save("names", "a\nb\nc")))
    assert list(read_file(save("a.jsonl", as_jsonl(*labels)), options).examples.labels) == SETS


def test_a_blank_line_in_a_file_of_labels_is_an_empty_set(save):
    options = ReadOptions(task=SEVERAL_LABELS, labels=str(save("labels.txt", "a,b\n\nb\n")))
    assert list(read_file(save("texts.txt", "x\ny\nz\n"), options).examples.labels) == SETS


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.jsonl", as_jsonl("[0, 1, 0]", "[1, 0]"), {}, "line 2 .* needs 3 items"),
        ("a.csv", "text,a,b\nx,1,-1\n", {"label_column": "a,b"}, "'-1' under 'b'"),
        ("a.txt", "only prose\n", {}, "no example has a label"),
    ],
)
def test_what_is_no_set(save, name, content, options, message):
    with pytest.raises(NnexpError, match=message):
        read_file(save(name, content), ReadOptions(task=SEVERAL_LABELS, **options))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("answers", "a,b\n\nb\n"),
        ("answers.csv", "a,b\n\nb\n"),
        ("answers.csv", 'label\n"a,b"\n""\nb\n'),
        ("answers", 'label,score:a,score:b\n"a,b",1,1\n,0,0\nb,0,1\n'),
        ("answers", "id\tlabel\n1\ta,b\n2\t\n3\tb\n"),
        ("answers", '{"label": ["a", "b"]}\n{"label": []}\n{"label": ["b"]}\n'),
    ],
)
def test_answers_as_predict_writes_them(save, name, content):
    gold = save("gold.txt", "a,b\tx\n\n\ty\nb\tz\n")
    assert read_graded(gold, save(name, content), SEVERAL) == (SETS, SETS)


def test_an_answer_may_hold_a_class_with_a_comma(save):
    gold = save("gold.jsonl", as_jsonl('["arts, crafts", "b"]'))
    assert read_graded(gold, save("a", "arts, crafts,b\n"), SEVERAL)[1] == [("arts, crafts", "b")]


def test_answers_are_numbered_and_spelt_as_the_gold_labels_are(save):
    options = ReadOptions(label_names=str(save("names", "a\nb\n")))
    assert read_graded(save("g", "1\n2\n"), save("a", "1\n1\n"), options) == (
        ["a", "b"],
        ["a", "a"],
    )
    assert read_graded(save("g", "True\nFalse\n"), save("a", "true\nFALSE\n"))[1] == [
        "True",
        "False",
    ]


@pytest.fixture
def rows():
    generator = random.Random(0)
    common = [",".join(x for x in "abc" if generator.random() < 0.4) for _ in range(300)]
    rare = [f"a,rare{i}" for i in range(8) for _ in range(3)]
    return [(label, f"text {i}") for i, label in enumerate(common + rare)]


@pytest.mark.parametrize("seed", range(5))
def test_every_part_has_the_rare_labels(load, rows, seed):
    dataset = load(rows, multi_label=True, split_seed=seed)
    assert dataset.task == "multi_label"
    assert [len(classes_in(s.labels)) for s in (dataset.train, dataset.dev, dataset.test)] == [
        11
    ] * 3
    assert 55 <= len(dataset.test) <= 75
    assert diagnose(dataset)["splits"]["test"]["label_sets"]["empty"] > 5


def test_every_fold_tests_the_rare_labels(load, rows):
    tests = [load(rows, multi_label=True, folds=3, fold=fold).test for fold in range(3)]
    assert [len(classes_in(test.labels)) for test in tests] == [11] * 3
    assert sum(map(len, tests)) == len(rows)


def test_relabel_takes_a_label_out_of_its_set(load, rows):
    dataset = load(rows, multi_label=True, relabel={"a": None, "b": "c"})
    whole = dataset.train + dataset.dev + dataset.test
    assert len(whole) == len(rows)
    assert {label for label in whole.labels if "rare" not in str(label)} == {(), ("c",)}
