"""Ordinary files that are easy to refuse or to misread."""

import json
from pathlib import PureWindowsPath

import pandas as pd
import pyarrow
import pytest

from nnexp.cli.main import run_command
from nnexp.config.composer import single_config
from nnexp.config.in_memory import PythonCall
from nnexp.config.request import Request
from nnexp.data.examples import Examples
from nnexp.data.formats import json_records
from nnexp.data.formats.sources import sources
from nnexp.data.options import ReadOptions, name_list
from nnexp.data.reading import read_file
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.data.test_layouts import workbook, zipped
from tests.support import load_dataset

TEXTS = [f"this is text number {i}" for i in range(120)]
LABELS = ["a", "b"] * 60
BY_ID = {f"k{i}": {"text": TEXTS[i], "label": LABELS[i]} for i in range(120)}


@pytest.fixture
def check(capsys):
    def check(*words):
        run_command(["check", "--format", "json", *map(str, words)])
        return json.loads(capsys.readouterr().out)

    return check


@pytest.mark.parametrize("text", ["a\0b", "\0ab", "ab\0", "ab\0\0\0\0"])
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_a_stray_nul_is_text(save, name, text):
    path = save(name, f"label,text\nx,{text}\ny,{text}\n")
    assert read_file(path).examples.texts == (text, text)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("content", ["label,text", "да\nнет\n", "да\r\nнет\r\n"])
def test_wide_text_without_a_bom_still_asks_for_its_encoding(save, content, encoding):
    with pytest.raises(NnexpError, match=r"data\.encoding"):
        read_file(save("a.csv", content.encode(encoding)))


@pytest.mark.parametrize(
    ("header", "labels"),
    [(["Phrase", "Mood"], LABELS), (["Phrase", "Mood"], range(120)), (["Text", "y"], TEXTS)],
)
@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.xlsx"])
def test_columns_on_a_file_that_has_a_header(save, check, name, header, labels):
    def warnings(rows):
        content = {
            "a.csv": "\n".join(f"{text},{label}" for text, label in rows),
            "a.json": json.dumps(rows),
            "a.xlsx": workbook(s=rows),
        }
        return " ".join(check(save(name, content[name]), "--columns", "text,label")["warnings"])

    rows = list(zip(TEXTS, labels, strict=True))[:12]
    assert f"{header[0]!r} and {header[1]!r}, looks like a header" in warnings([header, *rows])
    assert "header" not in warnings(rows)
    assert "header" not in warnings([("Hello", labels[0]), *rows])


def test_a_further_folder_and_a_garbled_bom_are_named(save, check, tmp_path):
    for name, text in {"a/1": "x", "a/copy/1": "x", "b/1": "y", "b/2": "ï»¿z"}.items():
        save(f"news/{name}.txt", text)
    nested, garbled, *_ = check(tmp_path / "news")["warnings"]
    assert nested.endswith("too: 'a/copy/1.txt'.")
    assert f"start of '{tmp_path}/news/b/2.txt'." in garbled


def test_a_garbled_bom_in_one_file(save, caplog):
    read_file(save("a.labeled", "\ufeffa\tx\nb\ty\nb\t\ufeffz\n"), ReadOptions(encoding="cp1252"))
    assert "'a.labeled, line 1' and 'a.labeled, line 3'" in caplog.text


def test_classes_of_equal_size_are_no_parallel_files(save, tmp_path):
    save("yes.txt", "yes\nof course\n" * 10)
    save("no.txt", "no\nnever\n" * 10)
    assert read_file(tmp_path).classes == ["no", "yes"]


@pytest.mark.parametrize("count", [1, 3, 120])
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("orient", ["index", "columns"])
def test_records_keyed_by_their_ids(save, count, indent, orient):
    frame = pd.DataFrame.from_dict(BY_ID, orient="index")[:count]
    content = frame.to_json(orient=orient, indent=indent)
    outer = save("b.json", f'{{"data": {content}}}')
    for path in save("a.json", content), f"{outer}::data":
        examples = read_file(path, ReadOptions(id_column="id")).examples
        assert examples == Examples(TEXTS[:count], LABELS[:count])
        assert examples.ids == tuple(BY_ID)[:count]


def test_records_by_id_are_not_one_long_example(save, monkeypatch):
    monkeypatch.setattr(json_records, "MAX_EXAMPLE_CHARACTERS", 500)
    path = save("a.json", json.dumps({"train": BY_ID, "test": BY_ID}, indent=1))
    assert len(read_file(f"{path}::test").examples) == 120


def test_lines_that_begin_with_an_object_stay_lines(save):
    lines = [json.dumps({"meta": {"text": "no"}, **record}) for record in BY_ID.values()]
    for count in 1, 3:
        examples = read_file(save("a.json", "\n".join(lines[:count]))).examples
        assert examples == Examples(TEXTS[:count], LABELS[:count])


def test_a_cut_off_object_of_records_is_refused(save):
    with pytest.raises(NnexpError, match="not valid JSON"):
        read_file(save("a.json", json.dumps(BY_ID)[:-1]))


def assert_reads_saved_splits(folder, check):
    def sizes(**keys):
        dataset = load_dataset(DataSettings(**{"train": str(folder), **keys}))
        assert (dataset.name, set(dataset.test.labels)) == ("films", {"neg", "pos"})
        return [len(split) for split in (dataset.train, dataset.dev, dataset.test)]

    assert sizes() == [100, 8, 12]
    assert sizes(test=f"{folder}::validation") == [90, 10, 8]
    assert sizes(train=str(folder / "train")) == sizes(folds=5, fold=0) == [72, 8, 20]
    assert [file["examples"] for file in check(folder)["files"]] == [100, 8, 12]
    assert read_file(folder / "train").examples == Examples(TEXTS[:100], ["neg", "pos"] * 50)
    with pytest.raises(NnexpError, match="several splits"):
        load_dataset(DataSettings(train=str(folder / "train"), test=str(folder)))


SAVED = {"train": TEXTS[:100], "validation": TEXTS[100:108], "test": TEXTS[108:], "more": TEXTS[:2]}


def test_a_folder_like_that_of_save_to_disk(save, check):
    features = {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    folder = save("films/dataset_dict.json", json.dumps({"splits": list(SAVED)})).parent
    for split, texts in SAVED.items():
        name = "data-00000-of-00001.arrow"
        save(f"films/{split}/state.json", json.dumps({"_data_files": [{"filename": name}]}))
        save(f"films/{split}/cache-1f.arrow", "left by Dataset.map")
        table = pyarrow.table({"text": texts, "label": [0, 1] * (len(texts) // 2)}, metadata=about)
        with pyarrow.ipc.new_stream(folder / split / name, table.schema) as stream:
            stream.write(table)
    assert_reads_saved_splits(folder, check)


@pytest.mark.full
def test_the_folder_of_save_to_disk(tmp_path, check):
    datasets = pytest.importorskip("datasets")
    splits = datasets.DatasetDict()
    for split, texts in SAVED.items():
        columns = {"text": texts, "label": ["neg", "pos"] * (len(texts) // 2)}
        splits[split] = datasets.Dataset.from_dict(columns).class_encode_column("label")
    splits.save_to_disk(tmp_path / "films")
    splits.save_to_disk(tmp_path / "films", num_shards={"train": 3})  # The old shard stays there.
    assert_reads_saved_splits(tmp_path / "films", check)


@pytest.mark.parametrize("typed", ['["a, b",it\'s]', "['a, b', it's]", '"a, b",it\'s'])
def test_a_name_in_quotes_keeps_its_comma(typed):
    assert name_list(typed) == ("a, b", "it's")


def test_columns_with_commas_in_python_keys_and_flags(save, check):
    path = save("a.csv", '"a, b",c,"x, y",z,"p, q"\none,two,1,0,3\n')
    columns = {"text": ["a, b", "c"], "label": ["x, y", "z"]}
    call = PythonCall(['data.feature_columns=["p, q"]'], {"train": path}, columns)
    data = call.request().without_model()[0].data
    assert (data.text_column, data.label_column) == (("a, b", "c"), ("x, y", "z"))
    assert data.feature_columns == ("p, q",)
    report = check(path, "--text-column", '"a, b",c', "--label-column", '"x, y",z', "--multi-label")
    assert report["files"][0]["first_examples"] == [{"label": ["x, y"], "text": "one two"}]


def test_relabelling_yes_and_no(save):
    assert single_config(["data.relabel={yes: pos, no: off}"]).data.relabel == {
        "yes": "pos",
        "no": "off",
    }

    def relabel(typed):
        sweep = save("s.yaml", f"every:\n  data.relabel: {typed}\n")
        return Request.of_sweep(str(sweep), [], None).points()[0].config.data.relabel

    with pytest.raises(NnexpError, match=r"^data\.relabel cannot hold true.* in quotes\.$"):
        relabel("{yes: pos, no: neg}")
    assert relabel("{'yes': pos, 'no': neg}") == {"yes": "pos", "no": "neg"}


def test_a_zips_member_on_windows(save, tmp_path, monkeypatch):
    save("all.zip", zipped(**{"dir/x.csv": "", "other/x.csv": ""}))
    monkeypatch.chdir(tmp_path)
    assert sources(PureWindowsPath("all.zip::dir/x.csv"))[0].member == "dir/x.csv"
