"""Data as it is published, read with keys alone."""

import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from nnexp.data.examples import Examples
from nnexp.data.options import ReadOptions
from nnexp.data.reading import read_file, stream_examples
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.support import load_dataset

CLEAN = Examples(('"Jaws" is great, truly', "So dull"), ("pos", "neg"))
ROWS = [list(row) for row in zip(CLEAN.texts, CLEAN.labels, strict=True)]
TABS = 'pos\t"Jaws" is great, truly\nneg\tSo dull\n'
CSV = '"""Jaws"" is great, truly",pos\nSo dull,neg\n'
BOTH = {"columns": ("text", "label")}
AS_TEXT = {"columns": ("label", "text"), "quote_char": "none"}


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet(names=None, **columns):
    table, file = pyarrow.table(columns), io.BytesIO()
    if names:
        features = {"label": {"names": names, "_type": "ClassLabel"}}
        about = {"huggingface": json.dumps({"info": {"features": features}})}
        table = table.replace_schema_metadata(about)
    pyarrow.parquet.write_table(table, file)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


LAYOUTS = [
    (
        "a.jsonl::b",
        "\n".join(json.dumps({"text": x, "label": y, "s": s}) for s in "ab" for x, y in ROWS),
        {"split_column": "s"},
    ),
    ("a.csv", CSV, BOTH),
    ("a.csv", "text,label\n" + CSV, BOTH),
    ("a.data", "\n" + CSV, BOTH),
    ("a.tsv", TABS, AS_TEXT),
    ("a.csv", TABS, AS_TEXT | {"delimiter": "\\t"}),
    ("a.txt", TABS, AS_TEXT | {"delimiter": "tab"}),
    ("a.tsv", "label\tsentence\n" + TABS, {"quote_char": "none"}),
    ("a.txt", TABS.replace("\t", " "), {"columns": ("label", "text"), "delimiter": "space"}),
    ("a.txt", TABS.replace("\t", " +$+ "), {"columns": ("label", "text"), "delimiter": "+$+"}),
    (
        "a.csv",
        "text@label\n'\"Jaws\" is great, truly'@pos\nSo dull@'neg'",
        {"delimiter": "@", "quote_char": "'"},
    ),
    *[
        (
            "a.csv",
            '"pos","""Jaws"" is","great, truly"\n"neg","","So dull"\n',
            {"columns": ("label", "title", "body"), "text_column": text},
        )
        for text in [("title", "body"), "title,body", "[title, body]"]
    ],
    (
        "a.csv",
        "text,neg,pos\n" + CSV.replace("pos", "0,1").replace("neg", "1,0"),
        {"label_column": "neg,pos"},
    ),
    ("a.json", json.dumps(ROWS), BOTH),
    ("a.json", json.dumps([["text", "label"], *ROWS]), {}),
    ("a.jsonl", "\n".join(map(json.dumps, ROWS)), BOTH),
    ("a.json::val", json.dumps({"v": 1, "train": [["x", "y"]], "val": ROWS}, indent=1), BOTH),
    ("a.json::data::val", json.dumps({"data": {"val": ROWS}}), BOTH),
    ("a.zip", zipped(Collection=TABS, readme="About"), {}),
    ("a.zip::b.csv", zipped(**{"d/b.csv": CSV, "d/c.csv": "x", "__MACOSX/d/b.csv": "x"}), BOTH),
    ("a.zip::d/b.csv.gz", zipped(**{"d/b.csv.gz": gzip.compress(CSV.encode())}), BOTH),
    ("a.zip::b.json::k", zipped(**{"b.json": json.dumps({"k": ROWS})}), BOTH),
    ("a.zip::b.xlsx::two", zipped(**{"b.xlsx": workbook(one=[["x", "y"]], two=ROWS)}), BOTH),
    ("a.xlsx::Two", workbook(one=[["text", "label"]], two=[["text", "label"], *ROWS]), {}),
    ("a.parquet", parquet(["neg", "pos"], text=CLEAN.texts, label=[1, 0]), {}),
    ("a.csv::2", "text,label,set\nx,y,1\n" + CSV.replace("\n", ",2\n"), {"split_column": "set"}),
]


@pytest.mark.parametrize(("name", "content", "options"), LAYOUTS, ids=[case[0] for case in LAYOUTS])
def test_layouts_give_the_same_examples(save, tmp_path, name, content, options):
    save(name.partition("::")[0], content)
    assert read_file(tmp_path / name, ReadOptions(**options)).examples == CLEAN


REFUSALS = [
    ("a.csv", "Label,Text\na,x\n", BOTH, "line 1 is a header"),
    ("a.csv", "sentence1,sentence2,label\nx,y,a\n", {}, "data.pair_column=sentence2"),
    ("a.csv", "id,text,rude,kind\n1,x,0,1\n", {}, "data.multi_label=true"),
    ("a.csv", CSV, {}, "data.columns=[text,label] (or --columns text,label)"),
    ("a.tsv", "label\ttext\n" + TABS, {}, "data.quote_char=none"),
    ("a.tsv", "a, b, c, d\t1\tx1\ne, f\t1\tx2\ng\t0\tx3\n", {}, "[text,label,other]"),
    ("a.csv", "text@label\nx@a\n", {}, "data.delimiter=X"),
    ("a.csv", "x,a,1\n", BOTH, "line 1 has 3 cells"),
    ("a.csv", "x,a\n", {"columns": ("text", "label", "id")}, "names 3"),
    ("a.json", json.dumps({"train": ROWS, "val": ROWS}), {}, "FILE::train"),
    ("a.json::dev", json.dumps({"train": ROWS, "val": ROWS}), {}, "among 'train' and 'val'"),
    ("a.zip", zipped(one=TABS, two=TABS), {}, "a.zip::one"),
    ("a.zip", "text", {}, "not a whole zip file"),
    ("a.xlsx::x", workbook(one=ROWS), {}, "no sheet 'x'"),
    ("a.csv::train", "text,label\n" + CSV, {}, "no part 'train'"),
    ("a.csv", "id,text,label\n7,x,a\n7,y,b\n", {"id_column": "id"}, "'7' is on lines 2 and 3"),
    ("a.csv", "id,text,label\n,x,a\n", {"id_column": "id"}, "no id on line 2"),
    ("a.csv", "s,text,label\n1,x,a\n", {"split_column": "s"}, "FILE::VALUE"),
    ("a.labeled", TABS, {"pair_column": "b"}, "needs a table"),
    ("a.xlsx", workbook(s=[["text", "label"], ["=D so glad", "a"]]), {}, "in cell A2"),
    ("a.xlsx", workbook(s=[["text", "label"], ["x", "#N/A"]]), {}, "'#N/A' in cell B2"),
]


@pytest.mark.parametrize(
    ("name", "content", "options", "fix"), REFUSALS, ids=[c[3] for c in REFUSALS]
)
def test_refusals_give_the_keys(save, tmp_path, name, content, options, fix):
    save(name.partition("::")[0], content)
    with pytest.raises(NnexpError) as caught:
        read_file(tmp_path / name, ReadOptions(**options))
    assert fix in str(caught.value)


def test_a_missing_header_gets_a_short_message(save):
    with pytest.raises(NnexpError) as caught:
        read_file(path := save("a.csv", ",".join(["long words " * 100] * 3)))
    assert len(str(caught.value).removeprefix(str(path))) < 400


def test_formulas_give_their_saved_results_and_unread_ones_do_no_harm(save):
    rows = [["text", "label", "note"], ["x", "=1+1", "#N/A"], ["y", "b", "=A3"]]
    with zipfile.ZipFile(io.BytesIO(workbook(s=rows))) as book:
        members = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet2.xml"
    members[sheet] = members[sheet].replace(b"<f>1+1</f>", b"<f>1+1</f><v>2</v>")
    assert read_file(save("a.xlsx", zipped(**members))).examples.labels == ("2", "b")


def test_a_blank_text_does_not_shift_parallel_labels(save):
    options = ReadOptions(labels=str(save("labels.txt", "a\nb\nb\n\n\n")))
    examples = read_file(save("texts.txt", "one\ttab\n\nthree\ttabs"), options).examples
    assert examples == Examples(("one\ttab", "", "three\ttabs"), ("a", "b", "b"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [("a\nb\n", "3 texts, and .* 2 labels"), ("a\nb\na\nb", "4 labels"), ("a\n\nb", "on line 2")],
)
def test_parallel_files_must_match(save, labels, message):
    with pytest.raises(NnexpError, match=message):
        read_file(save("t.txt", "x\ny\nz\n"), ReadOptions(labels=str(save("l.txt", labels))))


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        ("bad film\ngood\n", "10"),
        ("bad film\r\ngood", "21"),
        ("3\tbad film\n7\tgood\n", "73"),
        ("0 bad film\n1 good\n", "10"),
        ("id,name\n1,bad film\n2,good\n", "21"),
        ("good\t0\nbad film\t1\n", "01"),
        ('{"0": "bad film", "1": "good"}', "10"),
        ('{"bad film": 0, "good": 1}', "10"),
        ('["bad film", "good"]', "10"),
    ],
)
def test_names_of_numbered_labels(save, names, numbers):
    path = save("a.labeled", "{}\tx\n{}\ty\n".format(*numbers))
    file = read_file(path, ReadOptions(label_names=str(save("names.txt", names))))
    assert file.examples.labels == ("good", "bad film")


def test_train_decides_where_the_numbers_start(save):
    files = {"train": "1\tx\n2\ty\n3\tz", "test": "1\tw", "label_names": "1 star\n2 stars\n3 stars"}
    paths = {key: str(save(key, content)) for key, content in files.items()}
    assert load_dataset(DataSettings(**paths, dev_fraction=0)).test.labels == ("1 star",)
    save("test", "4\tw")
    with pytest.raises(NnexpError, match="no name for the labels '4'"):
        load_dataset(DataSettings(**paths, dev_fraction=0))


@pytest.fixture
def shards(save):
    names = ["neg", "pos"]
    save("films/data/train-00001-of-00002.parquet", parquet(names, text=["c"], label=[0]))
    save("films/data/train-00000-of-00002.parquet", parquet(names, text=["a", "b"], label=[0, 1]))
    save(
        "films/data/validation-00000-of-00001.parquet", parquet(names, text=[*"de"], label=[1, -1])
    )
    save("films/data/test-00000-of-00001.parquet", parquet(names, text=["f"], label=[-1]))
    return save("films/README.md", "About").parent


@pytest.mark.parametrize("name", ["{}::train", "{}/data/train-*.parquet", "{}/*/train*"])
def test_shards_of_one_split(shards, name):
    assert read_file(name.format(shards)).examples == Examples([*"abc"], ["neg", "pos", "neg"])
    assert DataSettings(train=name.format(shards)).with_absolute_paths().name == "films"


def test_shards_of_several_splits_are_not_mixed(shards):
    with pytest.raises(NnexpError, match=r"data.train=\S+films::train data.test="):
        read_file(shards)


def test_the_label_that_stands_for_none(shards):
    def load(test, **values):
        files = {"train": f"{shards}::train", "test": f"{shards}::{test}"}
        return load_dataset(DataSettings(**files, dev_fraction=0, **values))

    with pytest.raises(NnexpError, match="every test label is -1"):
        load("test")
    with pytest.raises(NnexpError, match=r"data.relabel=\{-1:null}"):
        load("val")
    dataset = load("val", relabel={"-1": None, "1": "good"})
    assert (dataset.test.labels, dataset.label_names) == (("good",), {"0": "neg", "1": "good"})


def test_shards_of_several_data_sets_are_not_mixed(shards, save):
    save("films/other/train-00000-of-00001.parquet", parquet(text=["x"], label=[0]))
    with pytest.raises(NnexpError, match="shards in 'data' and 'other'"):
        read_file(f"{shards}::train")


@pytest.mark.parametrize("labels", [("0", "1"), ("neg", "pos")])
def test_class_labels_match_a_training_file_of_either_kind(shards, save, labels):
    train = str(save("a.labeled", "{}\tx\n{}\ty".format(*labels)))
    dataset = load_dataset(DataSettings(train=train, test=f"{shards}::train", dev_fraction=0))
    assert dataset.test.labels[:2] == labels


def test_sparks_folder(save, tmp_path):
    for label, text in ("a", "x"), ("b%20c", "y"):
        save(f"out/label={label}/part-00000-1f.c000.snappy.parquet", parquet(text=[text]))
        save(f"out/label={label}/.part-00000-1f.c000.snappy.parquet.crc", b"\0")
    save("out/_SUCCESS", "")
    assert read_file(tmp_path / "out").examples == Examples(("x", "y"), ("a", "b c"))


def test_split_id_and_slice_columns(save):
    rows = ["k1,w,a,Train,x", "k2,x,b,valid,x", "k3,y,b,train,y", "k1,z,a,test,"]
    path = str(save("a.csv", "\n".join(["key,text,label,part,topic", *rows])))
    plain = load_dataset(DataSettings(train=path, split_column="part"))
    assert [split.texts for split in (plain.train, plain.dev, plain.test)] == [
        ("w", "y"),
        ("x",),
        ("z",),
    ]
    assert (plain.train.ids, plain.test.ids, plain.dev_from_train) == (
        ("train-1", "train-2"),
        ("test-1",),
        False,
    )
    keys = {"split_column": "part", "id_column": "key", "slice_column": "topic"}
    named = load_dataset(DataSettings(train=path, **keys))
    assert (named.train.ids, named.test.slices) == (("k1", "k3"), ("(blank)",))
    assert named.fingerprint != plain.fingerprint
    with pytest.raises(NnexpError, match="second such split"):
        load_dataset(DataSettings(train=path, test=path, **keys))


def test_pairs_are_cut_by_the_pair(save):
    rows = [f"same,second {i // 2},{i // 2 % 2}" for i in range(80)]
    path = str(save("a.csv", "\n".join(["premise,hypothesis,label", *rows])))
    dataset = load_dataset(DataSettings(train=path, pair_column="hypothesis"))
    assert {text.first for text in dataset.test.texts} == {"same"}
    assert len(dataset.test) == 16
    assert not set(dataset.test.texts) & set(dataset.train.texts)
    assert dataset.columns["text_column"] == "premise"


PAIR = {"text_column": "a", "pair_column": "b", "id_column": "key"}


@pytest.mark.parametrize(
    ("name", "content", "remembered", "expected"),
    [
        (
            "a.csv",
            "text,key,post\nx,7,y\n",
            {"text_column": "post", "id_column": "key"},
            ("7", "y"),
        ),
        ("a.csv", "id,text\n7,x\n", {"text_column": "post", "id_column": "key"}, ("", "x")),
        ("a.txt", "id,post\n7,x\n", {"text_column": "post"}, ("", "x")),
        ("a.txt", "post\n", {"text_column": "post"}, ("", "post")),
        ("a.jsonl", '{"b": "y", "a": "x"}', {"text_column": ["a", "b"]}, ("", "x y")),
        ("a.csv", "b,key,a\ny,7,x\n", PAIR, ("7", "x ||| y")),
        ("a.csv", "text,pair\nx,y\n", PAIR, ("", "x ||| y")),
        ("a.txt", "x\ty\n", PAIR, ("", "x ||| y")),
    ],
)
def test_a_model_remembers_its_columns(save, name, content, remembered, expected):
    assert list(stream_examples(save(name, content), remembered=remembered)) == [expected]


def test_a_flag_beats_what_is_remembered(save):
    path, options = save("a.csv", "a,b\nx,y\n"), ReadOptions(text_column="b")
    assert list(stream_examples(path, options, {"text_column": "a"})) == [("", "y")]


def test_a_pair_model_refuses_single_texts(save):
    with pytest.raises(NnexpError, match="first<TAB>second"):
        list(stream_examples(save("a.txt", "one text\n"), pairs=True))


def test_a_headerless_layout_is_remembered_only_for_its_like(save):
    path = save("a.csv", "".join(f"k{i};text {i};{i % 2}\n" for i in range(20)))
    settings = DataSettings(train=str(path), columns="[id,text,label]", id_column="id")
    columns = json.loads(json.dumps(load_dataset(settings).columns))

    def read(content):
        return list(stream_examples(save("b.csv", content), remembered=columns))

    assert read("k;new;1\n") == [("k", "new")]
    assert read("text;x;y\nnew;a;1\n") == [("", "new")]
    with pytest.raises(NnexpError, match="no text column"):
        read("post;who;stars\nnew;a;1\n")
