"""What cannot be read for certain is refused, with the file, the cause and the fix."""

import gzip

import openpyxl
import pandas as pd
import pytest

from nnexp.data.cells import MAX_CLASSES, MAX_CORPUS_LINES, MAX_EXAMPLE_CHARACTERS, MAX_NESTING
from nnexp.data.options import ReadOptions
from nnexp.data.reading import read_file
from nnexp.errors import NnexpError, suggest
from tests.support import stream_texts

RECORD = '{"text": "x", "label": "a"}'

CASES = [
    ("a.labeled", "a\tx\nb\tx\nx\n\na\tx\n\tx\n", "no label on lines 3 and 6"),
    ("a.csv", 'text,label\nx,a\nx,\n"x\nx",b\nx, \n', "no label on lines 3 and 6"),
    ("a.jsonl", f'{RECORD}\n\n{{"text": "x"}}\n{{"text": "", "label": NaN}}', "lines 3 and 4"),
    ("a.json", f'[{RECORD}, {{"text": "x", "label": null}}]', "no label on record 2"),
    ("a.txt", "My title\n__label__a x\n__label__b x\n", "no label on line 1 ('My title')"),
    ("a.txt", "only prose\n", "data.format=NAME (or --input-format NAME)"),
    ("a.labeled", "My title\t\na\tx\n", "no text on line 1, nor anywhere for the label 'My title'"),
    ("a.txt", "__label__tea __label__milk add first\n", "one label per example"),
    ("a.jsonl", '{"text": "x", "label": ["a", "b"]}', "one label per example"),
    ("a.labeled", "1\ta\tx\n2\tb\tx\n", "'1', 'a' and 'x' are not label<TAB>text"),
    ("a.labeled", "text\tlabel\nx\ta\n", "data.format=tsv"),
    ("a.csv", "", "no examples"),
    ("a.csv", "text,label\n", "no examples"),
    ("a.json", "[]", "no examples"),
    ("a.txt", "\n", "no examples"),
    ("a.csv", "text,label\ncafé,a".encode("cp1252"), "data.encoding=NAME (or --encoding NAME)"),
    ("a.csv", "text,label\nx,a".encode("utf-16"), "data.encoding"),
    ("a.csv", "text,label\nx,a".encode("utf-16-le"), "data.encoding"),
    ("a.csv", "Exported,today\ntext,label\nx,a\n", "'Exported' and 'today'"),
    ("a.tsv", "a\tx\nb\ty\n", "data.format=labeled"),
    ("a.csv", "text,stars\nx,1\n", "data.label_column=NAME (or --label-column NAME)"),
    ("a.csv", "text,topic,sentiment\nx,a,b\n", "could be in 'topic' and 'sentiment'"),
    ("a.csv", "text,label,label\nx,a,b\n", "could be in 'label' and 'label'"),
    ("a.csv", "text,label\nx,a\nwell, yes,b\n", "line 3 has 3 cells"),
    ("a.csv", "text,label,note\nwell, yes,b,\n", "line 2 has 4 cells"),
    ("a.csv", "label,text\na,one\ntwo\n", "line 3 has 1 cell "),
    ("a.csv", 'label,text\na,"open\nb,x\n', "a quote opens a cell on line 2"),
    ("a.tsv", 'label\ttext\na\t" open\nb\tx\na\tshut "\n', "a quote on line 2 joins lines"),
    ("a.jsonl", f"{RECORD}\n{{oops}}\n", "line 2 is not valid JSON"),
    ("a.json", f"[{RECORD},\n{RECORD}", "closing ]"),
    ("a.json", f"[{RECORD}]\n[{RECORD}]", "line 2 goes on after"),
    ("a.json", '[["x", "a"]]', "data.columns=[label,text]"),
    ("a.json", '{"text": {"0": "x"}, "label": "a"}', "has an object as its text"),
    ("a.jsonl", f'{RECORD}\n{{"text": "x", "label": "a", "label": "b"}}', "'label', once"),
    ("a.jsonl", f'{RECORD}\n{{"label": "a"}}', "line 2 must have the key 'text'"),
    ("a.jsonl", r'{"text": "\ud83d", "label": "a"}', "line 1 holds half a character"),
    ("a.txt", "(1 (2 a))\n(1 (2 a)\n", "line 2 is not one whole tree"),
    ("a.csv.gz", gzip.compress(b"text,label\nx,a\n")[:-9], "not a whole gzip file"),
    ("a.parquet", "text,label", "cannot be read as Parquet"),
    ("a.xlsx", "text,label", "cannot be read as xlsx"),
    ("a.xls", "", "save it as .xlsx or .csv"),
]


def refusal(path, **options):
    with pytest.raises(NnexpError) as caught:
        read_file(path, ReadOptions(**options))
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


@pytest.mark.parametrize(("name", "content", "cause"), CASES, ids=[case[2] for case in CASES])
def test_message_names_the_cause(save, name, content, cause):
    assert cause in refusal(save(name, content))


def test_missing_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "a.csv")


def test_terminal_escapes_are_spelled_out(save):
    assert r"\x1b[2J" in refusal(save("a.labeled", "\x1b[2J\n"))


def test_groups_need_a_table(save):
    assert "needs a table" in refusal(save("a.labeled", "a\tx\n"), group_column="author")


def test_workbook_with_two_sheets_of_examples(tmp_path):
    book = openpyxl.Workbook()
    for title in "train", "test":
        book.create_sheet(title).append(["text", "label"])
    book.save(tmp_path / "a.xlsx")
    assert "sheets 'train' and 'test'" in refusal(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"my_train.txt": "a\tx", "my_test.txt": "a\tx"}, "look like splits"),
        ({"a.csv": "x", "b.csv": "x"}, "holds plain text"),
        ({"a/1.txt": "x", "urls.txt": "x"}, "beside its folders it holds 'urls.txt'"),
        ({"a.txt": "x", "b.txt": ""}, "'b.txt' has no examples"),
        ({"a.txt": "x", "b.txt": b"\xe9"}, "b.txt: this is not utf-8"),
    ],
)
def test_folders_that_are_not_classes(save, tmp_path, files, cause):
    for name, content in files.items():
        save(name, content)
    assert cause in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.labeled", "a\t"), ("a.csv", "label,text\na,"), ("a.json", '[{"text": "'), ("a/b/c", "")],
)
def test_limit_on_one_example(save, tmp_path, name, start):
    save(name, start + "x" * (MAX_EXAMPLE_CHARACTERS + 1))
    assert "limit of 10,000,000 characters" in refusal(tmp_path / name.split("/")[0])


def test_limit_on_classes(save):
    path = save("a.labeled", "".join(f"text {i}\ta\n" for i in range(MAX_CLASSES + 1)))
    assert "limit of 10,000 classes" in refusal(path)


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 100_000])
def test_limit_on_nesting(save, depth):
    record = f'{RECORD[:-1]}, "other": {"[" * depth}{"]" * depth}}}'
    assert "limit of 200 levels" in refusal(save("a.jsonl", record))
    assert "limit of 200 levels" in refusal(save("a.txt", "(1 " * depth + "x" + ")" * depth))


@pytest.mark.parametrize("encoding", ["utf-9", "hex"])
def test_unknown_encoding(encoding):
    with pytest.raises(NnexpError, match="There is no encoding"):
        ReadOptions(encoding=encoding)


@pytest.mark.parametrize("line", [b"\n", b",\n", b",\r"])
def test_limit_on_a_corpus_of_blank_lines(save, line):
    path = save("a.csv.gz", gzip.compress(line * 1_000_000) * (MAX_CORPUS_LINES // 1_000_000 + 1))
    assert "limit for a corpus" in refusal(path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.parquet", "a.xlsx"])
def test_limit_on_what_a_small_file_unpacks_to(tmp_path, monkeypatch, name):
    for limit in "sources.MAX_CORPUS_BYTES", "binary.MAX_WORKBOOK_BYTES":
        monkeypatch.setattr(f"nnexp.data.formats.{limit}", 100_000)
    monkeypatch.setattr("nnexp.data.reading.MAX_CORPUS_BYTES", 100_000)
    frame, path = pd.DataFrame({"text": ["x" * 100] * 2000, "label": "a"}), tmp_path / name
    {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}.get(path.suffix, frame.to_csv)(path)
    assert path.stat().st_size < 100_000
    assert "over the limit" in refusal(path)
    if name.endswith((".gz", ".parquet")):
        assert len(list(stream_texts(path))) == 2000


def test_a_long_run_of_blanks_is_refused_below_that_limit(save):
    assert "million blank lines" in refusal(save("a.csv", "text,label\n" + "\n" * 2_000_000))


def test_an_empty_table_is_called_empty_whatever_the_keys(save):
    assert "no examples" in refusal(save("a.csv", ""), id_column="id")


def test_no_choices_are_not_offered():
    assert suggest("x", []) == "There are none to choose from."
