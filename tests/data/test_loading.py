"""Splits, folds, fingerprints and the cache."""

import subprocess
import sys
from collections import Counter

import pytest

from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.support import load_dataset

ROWS = [("b" if i % 5 else "a", f"text {i:03}") for i in range(200)]


def splits(dataset):
    return dataset.train, dataset.dev, dataset.test


def test_one_file_is_cut_by_class_in_file_order_and_loses_nothing(load):
    dataset = load(ROWS)
    assert [Counter(split.labels) for split in splits(dataset)] == [
        {"a": 29, "b": 115},
        {"a": 3, "b": 13},
        {"a": 8, "b": 32},
    ]
    assert all(list(split.texts) == sorted(split.texts) for split in splits(dataset))
    whole = dataset.train + dataset.dev + dataset.test
    assert sorted(zip(whole.labels, whole.texts, strict=True)) == sorted(ROWS)


def test_the_split_seed_alone_decides_the_cut(load):
    assert load(ROWS).dev.texts[:3] == ("text 003", "text 007", "text 012")
    assert load(ROWS, split_seed=1).dev != load(ROWS).dev


def test_the_test_file_does_not_steer_the_dev_cut(load, save):
    one, other = (load(ROWS, test=str(save(f"{x}.labeled", f"{x}\ttext 001"))) for x in "ac")
    assert (one.train, one.dev) == (other.train, other.dev)
    assert (one.test.labels, other.test.labels) == (("a",), ("c",))


def test_dev_fraction_zero_leaves_out_even_a_dev_file(load, save):
    dev = str(save("dev.labeled", "a\tx"))
    assert load(ROWS, dev=dev).dev.texts == ("x",)
    assert load(ROWS, dev=dev, dev_fraction=0).dev is None


@pytest.mark.parametrize("cut", [{}, {"folds": 4, "fold": 1}])
def test_identical_texts_and_groups_stay_together(save, cut):
    # Authors 2k and 2k + 1 share a text, which ties all their rows together.
    rows = [f"{i // 6} {i % 6 if i % 3 else 'same'},{i % 2},{i // 3}" for i in range(240)]
    path = save("a.csv", "\n".join(["text,label,author", *rows]))
    dataset = load_dataset(DataSettings(train=str(path), group_column="author", **cut))
    ties = [{text.split()[0] for text in split.texts} for split in splits(dataset)]
    assert all(ties)
    assert sum(map(len, ties)) == 40


def test_a_few_large_groups_still_give_every_split(save):
    rows = [f"text {i},{i % 2},{i // 20}" for i in range(100)]
    path = save("a.csv", "\n".join(["text,label,author", *rows]))
    dataset = load_dataset(DataSettings(train=str(path), group_column="author"))
    assert list(map(len, splits(dataset))) == [60, 20, 20]


def test_folds_test_every_example_once(load):
    folds = [load(ROWS, folds=5, fold=fold) for fold in range(5)]
    assert sorted(text for fold in folds for text in fold.test.texts) == [t for _, t in ROWS]
    for fold in folds:
        assert Counter(fold.test.labels) == {"a": 8, "b": 32}
        assert len(set((fold.train + fold.dev + fold.test).texts)) == len(ROWS)
    assert len({fold.fingerprint for fold in folds}) == 1


def test_a_tiny_class_stays_in_train(load):
    assert "rare" in load([*ROWS, ("rare", "x")], test_fraction=0.9).train.labels


@pytest.mark.parametrize(
    ("rows", "values", "message"),
    [
        ([("a", text) for _, text in ROWS], {}, "only one class to train on, 'a'"),
        (ROWS[:2], {}, "too few examples to cut a test split"),
        (ROWS[:3], {}, "data.dev_fraction=0"),
        (ROWS[:4], {"folds": 5, "fold": 0}, "too few examples to cut 5 folds"),
        ([row[::-1] for row in ROWS], {}, "columns swapped"),
        (ROWS, {"folds": 5}, "with data.fold"),
    ],
)
def test_what_cannot_be_cut(load, rows, values, message):
    with pytest.raises(NnexpError, match=message):
        load(rows, **values)


def test_no_training_file():
    with pytest.raises(NnexpError, match=r"add data\.train=FILE"):
        load_dataset(DataSettings())


def test_relabel_joins_and_drops_classes(load):
    dataset = load([*ROWS, ("c", "x"), ("d", "y")], relabel={"c": "a", "d": None})
    assert Counter((dataset.train + dataset.dev + dataset.test).labels) == {"a": 41, "b": 160}


def test_language_model_text_has_no_labels_or_blank_lines(save):
    path = save("a.txt", "\n\n".join(text for _, text in ROWS))
    dataset = load_dataset(DataSettings(task="language_model", train=str(path)))
    assert [(len(split), split.labels) for split in splits(dataset)] == [
        (144, ()),
        (16, ()),
        (40, ()),
    ]


@pytest.mark.parametrize("cut", [{}, {"folds": 5, "fold": 0}])
def test_fingerprint_is_of_content_and_cuts(load, save, cut):
    fingerprint = load(ROWS, **cut).fingerprint
    table = "label;text\n" + "".join(f"{label};{text}\n" for label, text in ROWS)
    path = save("other.csv", table.encode("utf-16"))
    elsewhere = DataSettings(name="other", train=str(path), encoding="utf-16", **cut)
    assert load_dataset(elsewhere).fingerprint == fingerprint
    changes = [{"split_seed": 1}, {"dev_fraction": 0.2}, {"task": "language_model"}]
    assert fingerprint not in [load(ROWS, **cut, **change).fingerprint for change in changes]
    assert fingerprint != load([*ROWS[:-1], ("b", "changed")], **cut).fingerprint


def test_files_are_read_once_until_they_change(save):
    save("classes/a.txt", "\n".join("abcdefgh"))
    settings = DataSettings(train=str(save("classes/b.txt", "\n".join("12345678")).parent))
    first = load_dataset(settings)
    assert load_dataset(settings) is first
    save("classes/b.txt", "\n".join("123456789"))
    assert load_dataset(settings).fingerprint != first.fingerprint


def test_loading_imports_nothing_heavy():
    code = """
import sys
from nnexp.data.loading import DataSettings, LabelRules, load_dataset
load_dataset(DataSettings(train="bundled:sample/train.labeled"), LabelRules())
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "pandas", "scipy", "pooch", "pyarrow", "openpyxl"} & set(modules)


def test_ids_count_the_examples_of_their_file(load, save):
    dataset = load([("c", "dropped"), *ROWS], test=str(save("t", "a\tx")), relabel={"c": None})
    assert (dataset.dev.texts[0], dataset.test.ids) == (
        f"text {int(dataset.dev.ids[0][6:]) - 2:03}",
        ("test-1",),
    )


def test_fingerprints_stay_as_they_were_first_released(corpus):
    assert corpus("sample").fingerprint == "9c4869f7ced6018ee755592949fbc5a0"


@pytest.mark.parametrize("spelt", [("True", "False"), ("TRUE", "FALSE")])
def test_booleans_are_the_same_classes_from_every_format(save, spelt):
    typed = str(save("a.jsonl", '{"text": "x", "label": true}\n{"text": "y", "label": false}'))
    written = str(save("a.csv", "text,label\nx,{}\ny,{}\n".format(*spelt)))
    for train, test, classes in (typed, written, ("true", "false")), (written, typed, spelt):
        dataset = load_dataset(DataSettings(train=train, test=test, dev_fraction=0))
        assert dataset.train.labels == dataset.test.labels == classes
