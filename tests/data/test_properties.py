"""Each format reads back what was written, and no input crashes a parser."""

import csv
import io
import json
import unicodedata
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nnexp.data.examples import Examples, Pair
from nnexp.data.formats.json_records import read_json
from nnexp.data.label_files import read_answers, read_gold
from nnexp.data.options import FORMATS, ReadOptions
from nnexp.data.reading import read_file
from nnexp.errors import NnexpError
from nnexp.tasks import SEVERAL_LABELS
from tests.support import classes_in, stream_texts

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)

CHARACTERS = "ab1 ,;\"'\\{}[]#é猫ж🙂\xa0\u2028"


def clean(characters):
    strings = st.text(characters, min_size=1, max_size=12).map(str.strip).filter(bool)
    return strings.map(lambda text: unicodedata.normalize("NFC", text))


def rows(text_characters):
    labels = clean(CHARACTERS).map(lambda label: "_".join(label.split()))
    return st.lists(st.tuples(labels, clean(text_characters)), min_size=1, max_size=5)


def records(rows):
    return [{"text": text, "label": label} for label, text in rows]


def as_delimited(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("label", "text"), *rows])
    return file.getvalue()


def as_parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records(rows)), file)
    return file.getvalue()


def as_xlsx(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("label", "text"), *rows]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


WRITERS = {
    "a.csv": lambda rows: as_delimited(rows, ","),
    "semicolons.csv": lambda rows: as_delimited(rows, ";"),
    "a.tsv": lambda rows: as_delimited(rows, "\t"),
    "a.json": lambda rows: json.dumps(records(rows), indent=1),
    "a.jsonl": lambda rows: "\n".join(json.dumps(r, ensure_ascii=False) for r in records(rows)),
    "a.parquet": as_parquet,
    "a.xlsx": as_xlsx,
}
LINES = {"labeled": "{}\t{}\n", "pipes": "{} ||| {}\n", "fasttext": "__label__{} {}\n"}


def examples(rows):
    labels, texts = zip(*rows, strict=True)
    return Examples(texts, labels)


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(rows=rows(CHARACTERS + "\n|") | rows(CHARACTERS + "\t|"))
def test_tables_read_back(save, name, rows):
    assert read_file(save(name, WRITERS[name](rows))).examples == examples(rows)


@pytest.mark.parametrize("format", LINES)
@seeded
@given(rows=rows(CHARACTERS + "|"))
def test_lines_read_back(save, format, rows):
    file = read_file(save("a.txt", "".join(LINES[format].format(*row) for row in rows)))
    assert (file.format, file.examples) == (format, examples(rows))


@seeded
@given(texts=st.lists(clean(CHARACTERS), min_size=1, max_size=4))
def test_folders_read_back(save, texts):
    save("classes/a.txt", "\n".join(texts))
    folder = save("classes/b.txt", "last").parent
    assert read_file(folder).examples == examples([*(("a", text) for text in texts), ("b", "last")])


@seeded
@given(
    tree=st.recursive(
        st.text("ab1,é\xa0", min_size=1).map(lambda word: (f"(2 x{word}x)", f"x{word}x")),
        lambda nodes: st.tuples(nodes, nodes).map(
            lambda pair: (f"(2 {pair[0][0]} {pair[1][0]})", f"{pair[0][1]} {pair[1][1]}")
        ),
        max_leaves=6,
    )
)
def test_trees_read_back(save, tree):
    assert read_file(save("a", tree[0]), ReadOptions("trees")).examples.texts == (tree[1],)


@seeded
@given(rows=rows(CHARACTERS + "\n"), size=st.integers(1, 9))
def test_json_may_arrive_in_any_pieces(rows, size):
    text = json.dumps([record | {"other": [-1.5e-9, None, False]} for record in records(rows)])
    pieces = (text[i : i + size] for i in range(0, len(text), size))
    parsed = read_json(pieces, ("text", "label"), ReadOptions())
    assert [(record.label, record.text) for record in parsed.records] == rows


@seeded
@given(
    rows=rows(CHARACTERS + "\n|"),
    delimiter=st.sampled_from(",;|@:"),
    quote=st.sampled_from("\"'"),
    zipped=st.booleans(),
)
def test_headerless_tables_read_back(save, rows, delimiter, quote, zipped):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quotechar=quote).writerows(rows)
    path = save("a.csv", file.getvalue())
    if zipped:
        with zipfile.ZipFile(path := path.with_suffix(".zip"), "w") as archive:
            archive.writestr("folder/a.csv", file.getvalue())
    options = ReadOptions(columns=("label", "text"), delimiter=delimiter, quote_char=quote)
    assert read_file(path, options).examples == examples(rows)


@seeded
@given(rows=rows(CHARACTERS), second=clean(CHARACTERS))
def test_pairs_with_quotes_as_text_read_back(save, rows, second):
    path = save("a.tsv", "label\ta\tb\n" + "".join(f"{y}\t{x}\t{second}\n" for y, x in rows))
    read = read_file(
        path, ReadOptions(text_column="a", pair_column="b", quote_char="none")
    ).examples
    assert [(y, x.first, x.second) for x, y in zip(read.texts, read.labels, strict=True)] == [
        (*row, second) for row in rows
    ]


@seeded
@given(rows=rows(CHARACTERS + "\t|"), blank=st.integers(0, 5))
def test_parallel_files_read_back(save, rows, blank):
    rows.insert(blank, (rows[0][0], ""))
    labels = save("labels.txt", "".join(f"{label}\n" for label, _ in rows))
    texts = save("texts.txt", "".join(f"{text}\n" for _, text in rows))
    assert read_file(texts, ReadOptions(labels=str(labels))).examples == examples(rows)


@seeded
@given(parts=st.dictionaries(st.sampled_from(["a", "b c", "é"]), rows(CHARACTERS), min_size=1))
def test_json_parts_and_shards_read_back(save, parts):
    path = save("a.json", json.dumps(parts))
    for number, (key, part) in enumerate(parts.items()):
        options = ReadOptions(columns=("label", "text"))
        assert read_file(f"{path}::{key}", options).examples == examples(part)
        folder = save(f"{len(parts)}/part-{number}.parquet", as_parquet(part)).parent
    assert read_file(folder).examples == examples([row for p in parts.values() for row in p])


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
@seeded
@given(sets=st.lists(st.sets(clean("ab é猫,").map(lambda x: " ".join(x.split())), max_size=3)))
def test_sets_of_labels_read_back(save, name, sets):
    sets = [{"a"}, *sets]
    cells = [("|".join(labels) if name == "a.csv" else [*labels], "x") for labels in sets]
    options = ReadOptions(task=SEVERAL_LABELS, label_separator="|")
    labels = read_file(save(name, WRITERS[name](cells)), options).examples.labels
    assert labels == tuple(tuple(sorted(labels)) for labels in sets)


FRAGMENTS = [
    *'\n\r\t ,;:"(){}[]\\1a\0é\ufeff',
    *["text,label\n", "label\ttext\n", '{"text":', '"label":', '"x"', "null", "\\ud83d"],
    *["__label__", "|||", "(1 ", "LOC:city "],
]
LAYOUTS = [
    {},
    {"columns": ("text", "label")},
    {"columns": ("label", "text", "b"), "pair_column": "b", "quote_char": "none"},
    {"task": SEVERAL_LABELS, "delimiter": ";"},
    {"id_column": "label", "text_column": ("text", "x")},
]


@pytest.mark.parametrize("format", [None, *sorted(set(FORMATS) - {"folder", "parquet", "xlsx"})])
@settings(seeded, max_examples=50)
@given(
    content=st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join),
    layout=st.sampled_from(LAYOUTS),
)
def test_any_input_gives_values_or_a_message(save, format, content, layout):
    path, options = save("fuzz", content), ReadOptions(format, **layout)
    for read in (
        lambda *args: read_file(*args).examples.labels,
        lambda *args: read_gold(*args).labels,
        lambda path, options: read_answers(path, ["a"], None, options, blanks=True).labels,
        stream_texts,
    ):
        try:
            names = classes_in(
                value for value in read(path, options) if not isinstance(value, Pair)
            )
            assert all(name == name.strip() for name in names)
        except NnexpError as error:
            assert str(error).startswith(f"{path}: ")
            assert str(error).isprintable()
