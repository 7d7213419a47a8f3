"""Particular ways to write labels. test_every_door.py tries what the libraries write."""

import numpy as np
import pandas as pd
import pytest

from nnexp import Examples, NnexpError
from nnexp.config.in_memory import PythonCall
from nnexp.data.label_cells import LabelColumn
from nnexp.data.options import ReadOptions
from nnexp.data.reading import read_file
from nnexp.data.settings import DataSettings
from nnexp.tasks import ONE_LABEL, SEVERAL_LABELS, task_of
from tests.support import load_dataset, read_graded


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("('food', 'tool')", ("food", "tool")),
        ("('food',)", ("food",)),
        ("(food, tool)", ("food", "tool")),
        ("{food,tool}", ("food", "tool")),
        ("array(['food', 'tool'], dtype='<U4')", ("food", "tool")),
        ("['food'\n 'tool']", ("food", "tool")),
        ('["caf\\u00e9"]', ("café",)),
        ("['food', None]", ("food",)),
        ("[2. 5.]", ("2", "5")),
        ("set()", ()),
        ("(none)", ("(none)",)),
        ("(a),(b)", ("(a)", "(b)")),
        ("[a],[b]", ("[a]", "[b]")),
    ],
)
def test_a_printed_collection(cell, label):
    assert LabelColumn([cell], str).sets() == [label]


@pytest.mark.parametrize("cell", ["{'a': 1, 'b': 0}", "[0 0 1 ... 0 1 0]", "[1, -1, -1]"])
def test_a_printed_collection_that_is_no_set_of_labels(cell):
    with pytest.raises(NnexpError, match=r"^0 has"):
        LabelColumn([cell], str).sets()


def test_lists_of_the_classes_0_and_1_stay_so():
    assert Examples([*"xyz"], [[1, 0], [1], []]).labels == (("0", "1"), ("1",), ())


def test_one_hot_lists_are_one_label_each(save):
    path = save("a.jsonl", '{"text": "x", "label": [0, 1]}\n{"text": "y", "label": [1, 0]}\n')
    options = ReadOptions(task=ONE_LABEL, label_names=str(save("names", "a\nb")))
    assert read_file(path, options).examples.labels == ("b", "a")
    with pytest.raises(NnexpError, match=r"line 1 .* needs 3 items"):
        read_file(path, ReadOptions(label_names=str(save("names", "a\nb\nc"))))


def read_columns(save, *rows):
    path = save("a.csv", "text;a;b\n" + "".join(f"x;{row}\n" for row in rows))
    return read_file(path, ReadOptions(task=SEVERAL_LABELS, label_column="a,b")).examples.labels


@pytest.mark.parametrize(("one", "zero"), [("1E+00", "0E+00"), ("1,00", "0,00"), ("YES", "")])
def test_ways_to_write_one_and_zero(save, one, zero):
    assert read_columns(save, f"{one};{zero}", f"{zero};{one}") == (("a",), ("b",))


def test_a_blank_in_a_column_that_has_zeros_is_refused_by_its_row(save):
    with pytest.raises(NnexpError, match="line 3 has a blank under 'b'"):
        read_columns(save, "1;1", ";", "1;0")
    frame = pd.DataFrame({"text": [*"xyz"], "a": [1, 0, 1], "b": [0, 1, np.nan]})
    with pytest.raises(NnexpError, match="row 3 has a blank under 'b'"):
        load_dataset(DataSettings(multi_label=True, label_column=["a", "b"]), {"train": frame})


def test_a_file_of_labels_may_have_a_column_for_each(save):
    labels = str(save("labels.csv", "a,b\n1,1\n0,0\n"))
    options = ReadOptions(task=SEVERAL_LABELS, labels=labels, label_column="a,b")
    assert read_file(save("texts.txt", "x\ny\n"), options).examples.labels == (("a", "b"), ())


@pytest.mark.parametrize("name", ["answers.txt", "answers.csv", "pandas.csv"])
def test_answers_may_be_printed_tuples(save, name):
    expected = [("a", "b"), (), ("b",)]
    gold, answers = save("gold", "a,b\n\nb\n"), save(name, "('a', 'b')\n()\n('b',)\n")
    if name == "pandas.csv":
        pd.Series(expected).to_csv(answers, index=False, header=False)
    assert read_graded(gold, answers, ReadOptions(task=SEVERAL_LABELS)) == (expected, expected)


def test_whole_numbers_that_pandas_saved_as_floats_meet_their_classes(save):
    assert read_graded(save("g", "1\n2\n"), save("a", "1.0\n2.0\n"))[1] == ["1", "2"]
    assert read_graded(save("g", "1.0\n1\n"), save("a", "1\n1.0\n"))[1] == ["1", "1.0"]


def test_nan_among_numbered_classes_is_refused_with_advice_that_works(load):
    rows = [(label, f"text {i}") for i, label in enumerate(["1", "2", "NaN"] * 10)]
    with pytest.raises(NnexpError, match=r"line 3 has NaN .* 'data.relabel={NaN:null}'"):
        load(rows)
    assert set(load(rows, relabel={"NaN": None}).train.labels) == {"1", "2"}


def test_a_row_of_totals_is_no_numbered_class(load):
    with pytest.raises(NnexpError, match="line 21 is the total"):
        load([*((i % 2 + 1, f"text {i}") for i in range(20)), (30, "Total")])


@pytest.mark.parametrize("cell", ["(3.5)", "3.5-", "３．５", "-inf", "#DIV/0!"])
def test_a_slip_does_not_turn_a_column_of_numbers_into_categories(cell):
    table = {"text": [*"xyz"], "label": [*"aba"], "gain": ["1", cell, cell]}
    with pytest.raises(NnexpError, match=r"row 2, under 'gain', .* no number"):
        load_dataset(DataSettings(feature_columns=["gain"]), {"train": table})


def test_examples_whose_labels_do_not_suit_their_task_are_refused():
    with pytest.raises(NnexpError, match="Give each text a list"):
        task_of(Examples(["x"], ["food"], task="multi_label"))


def test_a_dict_of_tables_is_its_splits(caplog):
    tables = {name: pd.DataFrame({"text": [name]}) for name in ("train", "valid", "test", "rest")}
    call = PythonCall((), {"train": tables, "dev": None, "test": tables["rest"]}, {})
    texts = {split: table.text[0] for split, table in call.tables.items()}
    assert texts == {"train": "train", "dev": "valid", "test": "rest"}
    assert "'rest' is not read" in caplog.text
    with pytest.raises(NnexpError, match="Which of"):
        PythonCall((), {"train": {"en": tables["train"]}}, {})
