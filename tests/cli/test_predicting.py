"""`nnexp predict` keeps columns, explains its answers, and picks the texts to label next."""

import csv
import io
import json
from pathlib import Path

import pytest

from nnexp.data.examples import Examples
from nnexp.data.options import ReadOptions
from nnexp.data.reading import read_file
from nnexp.errors import NnexpError
from nnexp.models.folder import save_model
from nnexp.models.naive_bayes import NaiveBayes
from nnexp.tasks import SEVERAL_LABELS
from tests.models.test_explanation import tickets

AWKWARD = ["=1+1 help", "'=quoted", "-", 'two\nlines, "quoted" \\n', "@team \u202bשלום", "'tis"]


def write_csv(name, rows, **options):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)


def rows_of(output, **options):
    return list(csv.reader(io.StringIO(output), **options))


@pytest.fixture
def predict(command):
    save_model(NaiveBayes().fit(Examples(*tickets())), Path("model"))
    header = ["id", "text", "customer", "label"]
    rows = [["007", "my refund", "=cmd()", ""], ["008", "late parcel", "A  B\nC", "x"]]
    write_csv("new.csv", [header, *rows])
    return lambda *flags, file="new.csv": command("predict", "model", file, *flags)


def test_kept_cells_stay_as_they_were_but_for_formulas(predict):
    assert rows_of(predict("--keep", "id,customer")) == [
        ["id", "customer", "label"],
        ["007", "'=cmd()", "billing"],
        ["008", "A  B\nC", "post"],
    ]
    header, first, _ = rows_of(predict("--keep", "id", "--scores", "tsv"), delimiter="\t")
    assert (header[:3], first[:2]) == (["id", "label", "score:billing"], ["007", "billing"])


def test_a_kept_label_does_not_replace_the_answer(predict):
    assert rows_of(predict("--keep", "label"))[::2] == [["input_label", "label"], ["x", "post"]]


def test_explanations_are_json_lines_with_any_kept_cells_and_scores(predict):
    lines = predict("--explain", "--keep", "customer", "--scores", "jsonl").splitlines()
    first, _ = map(json.loads, lines)
    assert list(first) == ["customer", "label", "scores", "words"]
    assert (first["customer"], first["words"][0][0]) == ("=cmd()", "refund")


def test_a_kept_key_may_be_missing_from_some_records(predict):
    Path("new.jsonl").write_text('{"text": "refund"}\n{"text": "late", "n": "01"}\n')
    assert predict("--keep", "n", file="new.jsonl") == "n,label\n,billing\n01,post\n"


@pytest.mark.parametrize(
    ("flags", "file", "message"),
    [
        (["--keep", "client"], "new.csv", "no column 'client' among 'id', "),
        (["--keep", "id"], "lines.txt", "--keep needs a table"),
        (["--explain", "--scores", "csv"], "new.csv", "use --scores jsonl"),
        (["--least-sure", "2", "--explain"], "new.csv", "Leave out --scores and --explain"),
        (["--least-sure", "2"], "done.labeled", "no text to label"),
    ],
)
def test_what_cannot_be_done_is_refused(predict, flags, file, message):
    Path("lines.txt").write_text("my refund\n")
    Path("done.labeled").write_text("post\tlate parcel\n")
    with pytest.raises(NnexpError, match=message):
        predict(*flags, file=file)


def test_rows_with_a_label_are_not_offered_and_a_lost_run_is_mentioned(predict, caplog):
    header, row = rows_of(predict("--least-sure", "5", "--keep", "id,text"))
    assert header == ["text", "label", "model_margin", "id"]
    assert (row[0], row[1], row[3]) == ("my refund", "billing", "007")
    assert "learnt from may be among these" in caplog.text


def test_the_corrected_file_trains_beside_a_first_file_of_another_layout(command, here):
    texts, labels = tickets()
    write_csv("first.txt", zip(range(90), labels, texts, strict=True), delimiter=";")
    layout = [
        "data=files",
        "model=naive_bayes",
        "data.columns=[no,queue,body]",
        "data.id_column=no",
    ]
    layout += ["data.text_column=body", "data.label_column=queue", "data.delimiter=;"]
    command("train", "data.train=first.txt", *layout)
    write_csv("pile.csv", [["body"], *([text] for text in texts + AWKWARD)])

    output = command("predict", "latest", "pile.csv", "--least-sure", "20")
    offered = [row[1] for row in rows_of(output)[1:]]
    assert len(offered) == len(AWKWARD)
    assert not any(text.startswith(tuple("=-@")) for text in offered)

    here.write("next.csv", output)
    command("train", "data.train=[first.txt,next.csv]", *layout)
    run = here.store.latest()
    splits = here.store.read_json(run, "data.json")["splits"].values()
    assert (run.data, sum(split["examples"] for split in splits)) == ("first", 90 + len(AWKWARD))
    assert sorted(read_file("next.csv").examples.texts) == sorted(AWKWARD)
    with pytest.raises(NnexpError, match="no text to label"):
        command("predict", "latest", "pile.csv", "--least-sure", "20")


@pytest.mark.parametrize(
    ("first", "options"),
    [
        ("body,tags\none,a|b\n", {"label_column": "tags", "label_separator": "|"}),
        ("body,a,b\none,1,1\n", {"label_column": ("a", "b")}),
        ("body,tags,part\none,a,train\n", {"label_column": "tags", "split_column": "part"}),
    ],
)
def test_several_labels_read_back_however_the_first_file_has_them(tmp_path, first, options):
    (tmp_path / "1.csv").write_text(first)
    (tmp_path / "2.csv").write_text('text;label;model_margin\ntwo;"a,b";0,1\nthree;;0,2\n')
    options = ReadOptions(text_column="body", task=SEVERAL_LABELS, **options)
    assert read_file(tmp_path / "*.csv", options).examples.labels[1:] == (("a", "b"), ())
