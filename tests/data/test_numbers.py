"""Numbers as labels, and feature columns, are read alike from every format."""

import re

import pandas as pd
import pytest

from nnexp.data.label_files import read_answers
from nnexp.data.options import ReadOptions
from nnexp.data.reading import read_file, stream_batches
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.tasks import task_named
from tests.support import load_dataset

REGRESSION = task_named("regression")
TABLE = pd.DataFrame(
    {
        "text": ["Good, really", "Poor", "Fine", "Superb"],
        "plan": ["pro", None, "free", "007"],
        "age": [None, 31, 45, 19],
        "spend": [1234.5, -0.25, 1.125, 1e-7],
        "score": [3.5, -1.25, 1250, 0],
    }
)
FEATURES = {
    "plan": ("pro", "", "free", "007"),
    "age": ("", "31", "45", "19"),
    "spend": ("1234.5", "-0.25", "1.125", "1e-07"),
}
WRITERS = {
    "a.csv": TABLE.to_csv,
    "german.csv": lambda path: TABLE.to_csv(path, sep=";", decimal=","),
    "a.tsv": lambda path: TABLE.to_csv(path, sep="\t"),
    "a.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "a.parquet": TABLE.to_parquet,
    "a.xlsx": TABLE.to_excel,
}


def read(path, **options):
    return read_file(path, ReadOptions(task=REGRESSION, **options)).parsed_examples(path.name)


def refused(message):
    return pytest.raises(NnexpError, match=re.escape(message))


def semicolons(*cells):
    return "text;score\n" + "".join(f"text {i};{cell}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_numbers_and_features(tmp_path, name):
    WRITERS[name](tmp_path / name)
    examples = read(tmp_path / name, feature_columns=tuple(FEATURES))
    assert (examples.labels, examples.features) == ((3.5, -1.25, 1250, 0), FEATURES)


def test_a_frame_has_the_fingerprint_of_its_file(tmp_path):
    path = tmp_path / "german.csv"
    WRITERS[path.name](path)
    keys = {"task": "regression", "feature_columns": tuple(FEATURES), "dev_fraction": 0}
    of_frame = load_dataset(DataSettings(**keys), {"train": TABLE, "test": TABLE})
    of_file = load_dataset(DataSettings(train=str(path), test=str(path), **keys))
    assert (of_frame.train.features, of_frame.fingerprint) == (FEATURES, of_file.fingerprint)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["3,5", "4"], (3.5, 4)),
        (["1,234", "2,5"], (1.234, 2.5)),
        (["1.234", "2.5"], (1.234, 2.5)),
        (["−2", "+1,5E−03", " ,5 "], (-2, 0.0015, 0.5)),
    ],
)
def test_ways_to_write_a_number(save, cells, numbers):
    assert read(save("a.csv", semicolons(*cells))).labels == numbers


@pytest.mark.parametrize(
    "cell", ["1,234", "1.234", "1.234,5", "1 234", "4 %", "$4", "nan", "inf", "1e99", "true"]
)
def test_a_label_that_is_no_sure_number_is_named(save, cell):
    with refused(f"a.csv: line 3 has {cell!r}"):
        read(save("a.csv", semicolons("12", cell)))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("true", "line 1 has 'true', which is no number"),
        ("[1, 2]", "line 1 has '1, 2', which is no number"),
        ("Infinity", "line 1 has 'inf', which is no number"),
        ("NaN", "no label on line 1"),
        ("null", "no label on line 1"),
    ],
)
def test_json_values_that_are_no_number(save, value, message):
    with refused(f"a.jsonl: {message}"):
        read(save("a.jsonl", f'{{"text": "x", "score": {value}}}\n'))


def test_points_that_could_all_set_off_thousands_get_a_warning(save, caplog):
    assert read(save("a.csv", semicolons("1.250", "2.500"))).labels == (1.25, 2.5)
    assert "a.csv: line 2 has 1.250" in caplog.text


def test_points_for_thousands_are_refused_in_answers_and_in_texts_to_predict(save):
    path = save("a.csv", semicolons("950", "1.250"))
    with refused("a.csv: line 3 has '1.250'"):
        read_answers(path, (), None, ReadOptions(task=REGRESSION))
    with refused("'1.250', whose mark"):
        list(stream_batches(path, ReadOptions(), {"feature_columns": ["score"]}))


@pytest.mark.parametrize("delimiter", ";\t|")
def test_a_decimal_comma_is_not_taken_for_the_delimiter(save, delimiter):
    path = save("a.csv", f"x{delimiter}3,5\ny{delimiter}4,5\n")
    assert read(path, columns=("text", "label")).labels == (3.5, 4.5)


def test_an_unquoted_decimal_comma_between_commas_is_refused(save):
    with refused("line 2 has 3 cells"):
        read(save("a.csv", "text,score\nx,3,5\n"))


def test_a_row_of_totals_is_no_example(save):
    assert read(save("a.csv", "text,score\nx,1.5\ny,2\nz,3.5\n")).labels == (1.5, 2, 3.5)
    with refused("a.csv: line 4 is the total"):
        read(save("a.csv", "text,score\nx,1.5\ny,2\nTotal,3.5\n"))


def test_numbers_in_a_file_of_their_own(save):
    texts = save("a.txt", "x\ny\n")
    assert read(texts, labels=str(save("b.csv", "Score\n3.5\n4\n"))).labels == (3.5, 4)
    with refused("b.txt: the label for line 2 of a.txt has 'bad'"):
        read(texts, labels=str(save("b.txt", "3,5\nbad\n")))


def test_labels_that_are_no_number_can_be_dropped(save):
    path = str(save("a.csv", semicolons("1", "NA", "2,5")))
    keys = {"task": "regression", "relabel": {"NA": None}, "dev_fraction": 0}
    assert load_dataset(DataSettings(train=path, test=path, **keys)).train.labels == (1, 2.5)


def test_the_first_json_record_may_leave_out_a_feature(save):
    path = save("a.jsonl", '{"text": "x", "score": 1}\n{"text": "y", "score": 2, "age": 3}\n')
    assert read(path, feature_columns=("age",)).features == {"age": ("", "3")}
    with refused("there is no feature column 'plan'"):
        read(path, feature_columns=("plan",))


@pytest.mark.parametrize(("name", "role"), [("score", "label"), ("text", "text")])
def test_a_feature_is_neither_the_label_nor_the_text(save, name, role):
    with refused(f"{name!r} cannot be both the {role} and a feature"):
        read(save("a.csv", semicolons("1")), feature_columns=(name,))


def test_a_feature_may_have_a_usual_name_or_be_part_of_the_text(save):
    path = save("a.csv", "text,topic,score\nx,news,1\n")
    examples = read(path, text_column=("topic", "text"), feature_columns=("topic",))
    assert (examples.texts, examples.features) == (("news x",), {"topic": ("news",)})


def test_train_decides_whether_a_feature_holds_numbers(save):
    numbers = str(save("a.csv", "text,label,size\nx,a,1.10\ny,b,N/A\n"))
    words = str(save("b.csv", "text,label,size\nx,a,1.10\ny,b,XL\n"))
    keys = {"feature_columns": ("size",), "dev_fraction": 0}
    dataset = load_dataset(DataSettings(train=words, test=numbers, **keys))
    assert dataset.test.features == {"size": ("1.10", "N/A")}
    with refused("b.csv: line 3, under 'size', has 'XL', which is no number"):
        load_dataset(DataSettings(train=numbers, test=words, **keys))


@pytest.mark.parametrize("cell", ["1,234", "1.234,5", "1,234.5", "12\xa0000"])
def test_marks_for_thousands_do_not_make_a_feature_categories(save, cell):
    with refused("a.csv: line 3, under 'spend', has"):
        read(save("a.csv", f"text;score;spend\nx;1;950\ny;2;{cell}\n"), feature_columns=("spend",))
