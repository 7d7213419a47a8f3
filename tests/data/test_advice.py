"""Whatever a message suggests, typed as it stands there, reads the file rightly."""

import json
import re
import shlex
from dataclasses import dataclass, field

import pytest

from nnexp.cli.main import run_command
from nnexp.config.composer import Composer
from nnexp.config.overrides import single_values
from nnexp.config.workspace import Workspace
from nnexp.data.files import read_splits
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.tasks import task_for
from nnexp.utils.settings import validate
from tests.data.test_layouts import parquet, workbook, zipped
from tests.support import ROOT

TEXTS = [f"café number {i} was a fine one" for i in range(12)]
SECONDS = [f"a much longer second sentence, number {i}" for i in range(12)]
LABELS = ["good", "bad"] * 6
SCORES = [0.25 + i / 2 for i in range(12)]
SETS = [("a",), ("b",), ("a", "b")] * 4
QUOTED = ['"Jaws" was a fine one', *TEXTS[1:-1], '" never closed at all']
PAIRS = [f"{first} ||| {second}" for first, second in zip(TEXTS, SECONDS, strict=True)]
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]


def rows(*columns, header="", between="\t"):
    lines = [between.join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([header, *lines] if header else lines) + "\n"


@dataclass
class Case:
    """The suggestion that has `key` is followed, with `fill` in place of blanks such as NAME."""

    files: dict
    key: str
    fill: dict = field(default_factory=dict)
    texts: list = field(default_factory=lambda: TEXTS)
    labels: list = field(default_factory=lambda: LABELS)
    path: str = ""
    keys: str = ""
    flags: str = ""


TABLE = rows(TEXTS, LABELS, header="text\tlabel")
CELLS = [line.split("\t") for line in TABLE.splitlines()]
SEVERAL = {"keys": "data.multi_label=true", "flags": "--multi-label"}
CASES = {
    "text first": Case({"a.txt": rows(QUOTED, LABELS)}, "columns", texts=QUOTED),
    "text first, tsv": Case({"a.tsv": rows(QUOTED, LABELS)}, "columns", texts=QUOTED),
    "text first, quoted": Case({"a.tsv": rows([f'"{x}"' for x in TEXTS], LABELS)}, "columns"),
    "text first, pattern": Case(
        {
            "d/a.txt": rows(QUOTED[:6], LABELS[:6]),
            "d/b.txt": rows(QUOTED[6:], LABELS[6:]),
            "d/readme.txt": "About these files.\n" * 30,
        },
        "columns",
        texts=QUOTED,
        path="d/*.txt",
    ),
    "text first, commas": Case({"a.txt": rows(TEXTS, LABELS, between=",")}, "columns"),
    "text first, many classes": Case(
        {"a.txt": rows(TEXTS, "abcdefghijkl")}, "columns", labels=[*"abcdefghijkl"]
    ),
    "one-word texts": Case(
        {"a.txt": rows(map(chr, range(97, 109)), LABELS)}, "columns", texts=[*"abcdefghijkl"]
    ),
    "label first": Case({"a.tsv": rows(LABELS, QUOTED)}, "format", texts=QUOTED),
    "id first": Case({"a.txt": rows(range(12), LABELS, TEXTS)}, "columns"),
    "header, text first": Case({"a.labeled": TABLE}, "format"),
    "scores": Case({"a.txt": rows(TEXTS, SCORES)}, "columns", labels=SCORES),
    "scored pairs": Case(
        {"a.csv": rows(TEXTS, [f'"{x}"' for x in SECONDS], SCORES, between=",")},
        "columns",
        texts=PAIRS,
        labels=SCORES,
    ),
    "scored pairs, among others": Case(
        {"a.txt": rows(["news"] * 12, range(12), SCORES, TEXTS, SECONDS)},
        "columns",
        texts=PAIRS,
        labels=SCORES,
    ),
    "labelled pairs": Case({"a.tsv": rows(LABELS, TEXTS, SECONDS)}, "columns", texts=PAIRS),
    "title and body": Case(
        {"a.tsv": rows(LABELS, TEXTS, [x * 4 for x in SECONDS])},
        "columns",
        texts=[f"{title} {body * 4}" for title, body in zip(TEXTS, SECONDS, strict=True)],
    ),
    "lists": Case({"a.json": json.dumps([list(r.values()) for r in RECORDS])}, "columns"),
    "lines of lists": Case(
        {"a.jsonl": rows(json.dumps(list(r.values())) for r in RECORDS)}, "columns"
    ),
    "sheet": Case({"a.xlsx": workbook(s=zip(LABELS, TEXTS, strict=True))}, "columns"),
    "encoding": Case({"a.tsv": TABLE.encode("cp1252")}, "encoding", {"NAME": "cp1252"}),
    "wide": Case({"a.tsv": TABLE.encode("utf-16")}, "encoding", {"NAME": "utf-16"}),
    "delimiter": Case({"a.csv": TABLE.replace("\t", "@")}, "delimiter", {"X": "@"}),
    "quotes": Case(
        {"a.tsv": rows(QUOTED, LABELS, header="text\tlabel")}, "quote_char", texts=QUOTED
    ),
    "format": Case({"a.parquet": TABLE}, "format", {"NAME": "tsv"}),
    "text": Case({"a.tsv": TABLE.replace("text", "post")}, "text_column", {"NAME": "post"}),
    "label": Case({"a.tsv": TABLE.replace("label", "mood")}, "label_column", {"NAME": "mood"}),
    "guessed label": Case(
        {"a.tsv": rows(TEXTS, SCORES, LABELS, header="text\ttopic\tmood")},
        "label_column",
        {"NAME": "mood"},
    ),
    "pairs": Case(
        {"a.tsv": rows(TEXTS, SECONDS, LABELS, header="premise\thypothesis\tlabel")},
        "pair_column",
        texts=PAIRS,
    ),
    "unread pairs": Case(
        {"a.tsv": rows(TEXTS, SECONDS, LABELS, header="text\ttext_pair\tlabel")},
        "pair_column",
        texts=PAIRS,
    ),
    "unread splits": Case(
        {"a.tsv": rows(TEXTS, LABELS, ["train"] * 8 + ["test"] * 4, header="text\tlabel\tsplit")},
        "split_column",
        texts=TEXTS[:8],
        labels=LABELS[:8],
    ),
    "labels apart": Case({"t": rows(TEXTS), "l": rows(LABELS)}, "train_labels", {"FILE": "l"}),
    "labels apart from a table": Case(
        {"a.csv": rows(TEXTS, header="text"), "l": rows(LABELS)}, "train_labels", {"FILE": "l"}
    ),
    "parallel files": Case(
        {"my d/seq.in": rows(TEXTS), "my d/label": rows(LABELS)}, "train_labels", path="my d"
    ),
    "parallel files and tags": Case(
        {"d/seq.in": rows(TEXTS), "d/seq.out": rows(["O B-place " * 9] * 12), "d/y": rows(LABELS)},
        "train_labels",
        path="d",
    ),
    "classes after all": Case(
        {"d/label.txt": rows(TEXTS[:1]), "d/song.txt": rows(SECONDS[:1])},
        "format",
        texts=[TEXTS[0], SECONDS[0]],
        labels=["label", "song"],
        path="d",
    ),
    "measurements": Case({"a.labeled": rows(SCORES, TEXTS)}, "task", labels=SCORES),
    "lists of labels": Case(
        {"a.jsonl": rows(json.dumps({"text": x, "label": SETS[i]}) for i, x in enumerate(TEXTS))},
        "multi_label",
        labels=SETS,
    ),
    **{
        f"labels joined by {sign!r}": Case(
            {"a.labeled": rows(map(sign.join, SETS), TEXTS)}, "multi_label", labels=SETS
        )
        for sign in ",|;"
    },
    "another separator": Case(
        {"a.labeled": rows(map("|".join, SETS), TEXTS)}, "label_separator", labels=SETS, **SEVERAL
    ),
    "a column for each label": Case(
        {"a.tsv": rows(range(12), TEXTS, [1, 0, 1] * 4, [0, 1, 1] * 4, header="id\ttext\ta\tb")},
        "multi_label",
        {"A,B": "a,b"},
        labels=SETS,
    ),
}

# These messages suggest another name for the file, or a key that has no flag.
WITHOUT_FLAGS = {
    "member": Case({"my d/a.zip": zipped(**{"a b.tsv": TABLE, "c.tsv": ""})}, r"as in ('.*')"),
    "key": Case(
        {"a.json": json.dumps({"test": RECORDS[:1], "train": RECORDS})},
        r"as in (\S+)\.",
        {"FILE": "a.json"},
    ),
    "key of ids": Case(
        {"a.json": json.dumps({"train": dict(enumerate(RECORDS)), "test": {"a": RECORDS[0]}})},
        r"as in (\S+)\.",
        {"FILE": "a.json"},
    ),
    "sheet": Case(
        {"a.xlsx": workbook(**{"Sheet 1": CELLS, "Sheet 2": CELLS[:2]})},
        r"as in (.*)\.",
        {"FILE": "a.xlsx"},
    ),
    "pattern": Case(
        {"d/a.tsv": TABLE, "d/b.tsv": "text\tlabel\n"}, r"pattern: (\S+)", {"FOLDER": "d"}, path="d"
    ),
    "shards": Case(
        {f"my d/{s}-0.parquet": parquet(text=TEXTS, label=LABELS) for s in ("train", "test")},
        r"Name each: (.*)",
        path="my d",
    ),
    "values": Case(
        {"a.tsv": rows(TEXTS, LABELS, [7] * 12, header="text\tlabel\tset")},
        r"by their value: (.*)\.",
        {"FILE": "a.tsv", "VALUE": "7"},
        keys="data.split_column=set",
        flags="--split-column set",
    ),
    "no label": Case({"a.labeled": rows(LABELS, TEXTS) + "-\tx\n"}, r"('data.relabel.*')"),
}


@pytest.fixture(scope="module")
def composer():
    return Composer(Workspace.at(ROOT))


@pytest.fixture
def check(capsys):
    def check(*words):
        capsys.readouterr()
        run_command(["check", "--format", "json", *words])
        return json.loads(capsys.readouterr().out)

    return check


@pytest.fixture
def message(case, save, check, tmp_path, monkeypatch):
    """What `check` says at first, as an error or as warnings, with the case's blanks filled in."""
    monkeypatch.chdir(tmp_path)
    for name, content in case.files.items():
        save(name, content)
    try:
        text = "\n".join(check(path_of(case), *shlex.split(case.flags))["warnings"])
    except NnexpError as error:
        text = str(error)
    for blank, value in case.fill.items():
        text = re.sub(rf"\b{blank}\b", value, text)
    return text


def path_of(case):
    return case.path or next(iter(case.files))


def assert_trains_on(case, composer, words):
    overrides = ["data=files", f"data.train={path_of(case)}", *shlex.split(case.keys), *words]
    settings = validate(DataSettings, composer.values(single_values(overrides))["data"])
    train = read_splits(settings, task_for(settings), {})["train"].examples
    assert (list(train.texts), list(train.labels)) == (case.texts, case.labels)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_suggestion_works_as_keys_and_as_flags(case, message, composer, check):
    sentences = [s for s in re.split(r"(?<=[.?;]) (?!\()|\n|, or ", message) if "(or --" in s]
    chosen = [sentence for sentence in sentences if f"data.{case.key}=" in sentence]
    assert chosen, message
    keys = shlex.split(" ".join(re.findall(r"data\.\w+=(?:'[^']*'|\S*[^\s,])", chosen[0])))
    flags = shlex.split(" ".join(re.findall(r"\(or (--.*?)\)", chosen[0])))
    assert_trains_on(case, composer, keys)

    path = dict(key.split("=", 1) for key in keys).get("data.train", path_of(case))
    file = check(path, *shlex.split(case.flags), *flags)["files"][0]
    assert file["examples"] == len(case.texts)
    for example, text, label in zip(file["first_examples"], case.texts, case.labels, strict=False):
        assert " ||| ".join(example[key] for key in ("text", "pair") if key in example) == text
        assert json.dumps(example["label"]) == json.dumps(label)


@pytest.mark.parametrize("case", WITHOUT_FLAGS.values(), ids=WITHOUT_FLAGS)
def test_a_suggestion_without_a_flag_works(case, message, composer):
    words = shlex.split(re.search(case.key, message)[1])
    keys = [word if word.startswith("data.") else f"data.train={word}" for word in words]
    assert_trains_on(case, composer, keys)


@pytest.mark.parametrize("case", [CASES["text first, tsv"]])
def test_no_format_is_offered_that_would_swap_the_columns(case, message):
    assert "labeled" not in message
