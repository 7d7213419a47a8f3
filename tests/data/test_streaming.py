"""The texts that `predict` reads and the labels that `grade` reads."""

import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from nnexp.data.formats import sources
from nnexp.data.label_files import read_gold
from nnexp.data.options import ReadOptions
from nnexp.data.reading import stream_batches
from tests.support import stream_texts

LABELLED = {
    "a.labeled": "a\tone\n\nb\ttwo\n",
    "a.txt": "a\tone\n\nb\ttwo\n",
    "fasttext.txt": "__label__a one\n\n__label__b two\n",
    "a.csv": "text,label\none,a\n,\ntwo,b\n",
    "a.jsonl": '{"text": "one", "label": "a"}\n\n{"text": "two", "label": "b"}\n',
}


def pipe(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))


@pytest.mark.parametrize("name", ["a.word", "a.txt", "-"])
def test_one_text_for_each_plain_line(save, monkeypatch, name):
    content = '\nwith\ta tab\r\n\n" a\u2028b\x85c\x0cd\rlast\n\n'
    pipe(monkeypatch, content)
    texts = stream_texts(name if name == "-" else save(name, content))
    assert list(texts) == ["", "with\ta tab", "", '" a\u2028b\x85c\x0cd', "last", ""]


@pytest.mark.parametrize("name", LABELLED)
def test_texts_and_labels_of_one_file_line_up(save, monkeypatch, name):
    path = save(name, LABELLED[name])
    assert (list(stream_texts(path)), list(read_gold(path).labels)) == (["one", "two"], ["a", "b"])
    pipe(monkeypatch, LABELLED[name])
    assert list(stream_texts("-")) == ["one", "two"]


def test_leaving_out_what_looks_like_labels_is_announced_and_optional(save, caplog):
    path = save("a.txt", "a\tone\n")
    assert list(stream_texts(path)) == ["one"]
    assert "--input-format text" in caplog.text
    assert list(stream_texts(path, ReadOptions("text"))) == ["a\tone"]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", 'text\none\n\n""\n\n', ["one", "", ""]),
        ("a.csv", "id,text\n1,one\n2,\n", ["one", ""]),
        ("a.csv", "text,label\none,\n", ["one"]),
        ("a.json", '["one", ""]', ["one", ""]),
        ("a.txt", "some prose\twith a tab\n", ["some prose\twith a tab"]),
        ("a.txt", "", []),
    ],
)
def test_labels_are_optional(save, name, content, texts):
    assert list(stream_texts(save(name, content))) == texts


@pytest.mark.parametrize(
    ("start", "row"), [("", "x\n"), ("text,label\n", "x,a\n"), ("[", '{"text": "x"},')]
)
def test_input_is_not_read_ahead(monkeypatch, start, row):
    monkeypatch.setattr(sources, "MAX_EXAMPLE_CHARACTERS", 1000)
    pipe(monkeypatch, start + row * 100_000)
    texts = stream_texts("-")
    assert list(islice(texts, 500)) == ["x"] * 500
    assert sys.stdin.buffer.tell() < 50_000


def test_a_batch_of_long_texts_is_small(save):
    batches = stream_batches(save("a.txt", ("x" * 400_000 + "\n") * 7), ReadOptions(), {})
    assert list(map(len, batches)) == [3, 3, 1]


@pytest.mark.parametrize(
    ("format", "start", "line"),
    [
        ("text", "", "{}\n"),
        (None, "", "{}\n"),
        ("csv", "id,text\n", "1,{}\n"),
        ("jsonl", "", '{{"text": "{}"}}\n'),
        (None, "", '{{"meta": {{}}, "text": "{}"}}\n'),
    ],
)
def test_each_line_is_answered_when_no_more_is_waiting(monkeypatch, format, start, line):
    monkeypatch.setattr(sources, "_PAUSE_SECONDS", 0)
    read_end, write_end = os.pipe()
    # The writer is closed first, so that a failure leaves no thread waiting.
    with (
        os.fdopen(read_end) as stdin,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(write_end, "w") as writer,
    ):
        monkeypatch.setattr("sys.stdin", stdin)
        batches = stream_batches("-", ReadOptions(format), {})
        writer.write(start)
        for text in "first", "second":
            print(line.format(text), end="", file=writer, flush=True)
            assert pool.submit(next, batches).result(timeout=20).texts == (text,)
        batches.close()


def test_a_pipe_that_stays_open_is_judged_by_all_that_has_arrived(monkeypatch):
    monkeypatch.setattr(sources, "_PAUSE_SECONDS", 0)
    read_end, write_end = os.pipe()
    with os.fdopen(read_end) as stdin, os.fdopen(write_end, "w") as writer:
        monkeypatch.setattr("sys.stdin", stdin)
        print("with\ta tab\nwithout one", file=writer, flush=True)
        assert list(islice(stream_texts("-"), 2)) == ["with\ta tab", "without one"]


@pytest.mark.parametrize("name", ["answers", "answers.txt"])
@pytest.mark.parametrize(
    "content",
    [
        "topic\nb\n",
        "topic\t0.9\t0.1\nb\t0.2\t0.8\n",
        "label\tscore\ntopic\t0.9\nb\t0.8\n",
        "label,score\ntopic,0.9\nb,0.8\n",
        '{"label": "topic", "scores": {"b": 0.1}}\n{"label": "b"}\n',
        "__label__topic\n__label__b\n",
    ],
)
def test_labels_of_answer_files(save, name, content):
    assert list(read_gold(save(name, content)).labels) == ["topic", "b"]


@pytest.mark.parametrize("content", ["a\nb\n", "label\na\nb\n"])
def test_bare_labels_saved_as_csv(save, content):
    assert list(read_gold(save("answers.csv", content)).labels) == ["a", "b"]
