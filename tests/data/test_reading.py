"""Files as people save them give the same examples as a clean one."""

import gzip
import json
import unicodedata

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from nnexp.data.examples import Examples
from nnexp.data.options import ReadOptions
from nnexp.data.reading import read_file

CLEAN = Examples(("A café, truly", "So dull"), ("né", "neg"))
CSV = 'text,label\n"A café, truly",né\nSo dull,neg\n'
TABS = "né\tA café, truly\nneg\tSo dull\n"
RECORDS = [{"text": "A café, truly", "label": "né"}, {"text": "So dull", "label": "neg"}]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)

FILES = {
    "a.labeled": TABS,
    "a.csv": CSV,
    "a.tsv": "label\ttext\n" + TABS,
    "a.jsonl": JSONL,
    "a.json": json.dumps(RECORDS, ensure_ascii=False, indent=2) + "\n",
    "lines.json": JSONL,
    "tabs.txt": TABS,
    "table.txt": CSV,
    "records.txt": JSONL,
    "fasttext.txt": "__label__né A café, truly\nSo dull __label__neg\n",
    "pipes": "né ||| A café, truly\nneg ||| So dull\n",
}
SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last line end": str.rstrip,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
}
TABLES = {
    "semicolons": "text;label\nA café, truly;né\nSo dull;neg\n",
    "tabs": "text\tlabel\nA café, truly\tné\nSo dull\tneg\n",
    "all quoted": '"text","label"\n"A café, truly","né"\n"So dull","neg"\n',
    "spaces": ' label , text \n né , "A café, truly"\nneg\xa0,So dull\n',
    "other columns": ',LABEL,class,Text,note\n0,né,x,"A café, truly",\n1,neg,y,So dull\n',
    "synonyms": CSV.replace("text,label", "Review,Sentiment"),
    "separator-only rows": ",\n" + CSV.replace("né\n", "né\n,\n") + ",,,\n",
    "trailing separators": CSV.replace("né\n", "né,\n"),
    "title": "Reviews of May,\n\n" + CSV,
    "separator hint": "sep=,\n" + CSV,
    "joined files": CSV.replace("né\n", "né\n\ufefftext,label\n"),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_text_formats_agree(save, name, how):
    assert read_file(save(name, SAVED[how](FILES[name]))).examples == CLEAN


@pytest.mark.parametrize("name", FILES)
def test_gzip_capitals_and_odd_paths(save, name):
    path = save(f"мои [data], 2/{name.upper()}.GZ", gzip.compress(FILES[name].encode()))
    assert read_file(path).examples == CLEAN


@pytest.mark.parametrize("how", TABLES)
def test_spreadsheet_exports(save, how):
    assert read_file(save("a.csv", TABLES[how])).examples == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_named_encoding(save, encoding):
    path = save("a.csv", CSV.encode(encoding))
    assert read_file(path, ReadOptions(encoding=encoding)).examples == CLEAN


def test_named_columns_and_format_beat_the_usual_ones(save):
    path = save("a.json", 'text,Avis,label,Note\nx,"A café, truly",x,né\nx,So dull,x,neg\n')
    file = read_file(path, ReadOptions("csv", text_column="avis", label_column="NOTE"))
    assert (file.examples, file.columns) == (CLEAN, {"text": "Avis", "label": "Note"})


def test_header_in_the_tutorials_format_is_no_example(save):
    assert read_file(save("a.labeled", "Label\tText\n" + TABS)).examples == CLEAN


def test_words_for_missing_values_are_literal(save):
    examples = read_file(save("a.csv", "text,label\nnull,NA\nN/A,None\nnan,EU\n")).examples
    assert examples == Examples(("null", "N/A", "nan"), ("NA", "None", "EU"))


def test_labels_with_symbols_or_zeros_stay_apart(save):
    labels = ("c++", "c#", "q&a", "${x}", "01", "1")
    path = save("a.csv", "label,text\n" + "".join(f"{label},x\n" for label in labels))
    assert read_file(path).examples.labels == labels


def test_multiline_and_long_cells_are_one_example_each(save):
    path = save("a.csv", f'text,label\r\n"one\r\n\r\ntwo, three",a\r\n{"x" * 200_000},b\r\n')
    assert read_file(path).examples.texts == ("one\n\ntwo, three", "x" * 200_000)


def test_quotes_and_inner_tabs_are_text_in_the_tutorials_format(save):
    path = save("a.labeled", 'a\t" opens\nb\tcloses\there "\n')
    assert read_file(path).examples.texts == ('" opens', 'closes\there "')


def test_empty_texts_and_duplicates_are_kept(save):
    path = save("a.csv", "text,label\nx,a\n,a\nx,a\n")
    assert read_file(path).examples.texts == ("x", "", "x")


def test_typed_json_values(save):
    values = ["1", "1.0", "0.5", "true", '["x"]']
    path = save("a.jsonl", "".join(f'{{"text": 7, "label": {value}}}\n' for value in values))
    assert read_file(path).examples == Examples(("7",) * 5, ("1", "1", "0.5", "true", "x"))


def test_typed_parquet_values(tmp_path):
    table = pyarrow.table({"the.text": ["x", None], "Label": [1.0, 1.0], "other": [[1], [2]]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    file = read_file(tmp_path / "a.parquet", ReadOptions(text_column="the.text"))
    assert file.examples == Examples(("x", ""), ("1", "1"))


def test_workbook_with_a_cover_sheet_a_title_and_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in ["Reviews"], [], [None, "Text", "Label"], [None, "x", 1], [], [None, 1984, 2.0]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_file(tmp_path / "a.xlsx").examples == Examples(("x", "1984"), ("1", "2"))


@pytest.mark.parametrize(
    "files",
    [
        {"neg.txt": "bad\n\n", "pos.txt": "good\nfine", "README.md": "About", ".DS_Store": "\0"},
        {"reviews.neg": "bad", "reviews.pos": "good\nfine"},
        {"neg/1.txt": "bad\n", "pos/1.txt": "good", "pos/more/README": "fine", "LICENSE": "MIT"},
    ],
)
def test_a_file_or_folder_per_class(save, tmp_path, files):
    for name, content in files.items():
        save(name, content)
    assert read_file(tmp_path).examples == Examples(("bad", "good", "fine"), ("neg", "pos", "pos"))


def test_trees_give_sentences_or_distinct_phrases(save):
    path = save("a.txt", "(3 (2 a) (4 1\xa0gem))\n(1 (2 a) (0 dud))\n")
    assert read_file(path).examples == Examples(("a 1\xa0gem", "a dud"), ("3", "1"))
    assert read_file(path, phrases=True).examples == Examples(
        ("a", "1\xa0gem", "a 1\xa0gem", "dud", "a dud"), ("2", "4", "3", "0", "1")
    )


def test_trec_gives_the_coarse_class(save):
    path = save("a.txt", "LOC:city Where to ?\n")
    assert read_file(path).examples == Examples(("Where to ?",), ("LOC",))
