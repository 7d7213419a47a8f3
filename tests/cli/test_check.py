import argparse
import json
from pathlib import Path

import pytest

from nnexp.cli import check as command


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def check(files, *flags, encoding="utf-8"):
        for name, content in files.items():
            Path(name).write_text(content, encoding=encoding)
        parser = argparse.ArgumentParser()
        command.configure(parser)
        command.run(parser.parse_args([*files, *flags]))
        return capsys.readouterr().out

    return check


def test_shows_what_was_understood(check):
    assert check({"a.csv": "id;Review;Label\n1;good fun;pos\n2;dull;neg\n"}).splitlines() == [
        "a.csv",
        "  format      csv",
        "  columns     text in 'Review'",
        "              label in 'Label'",
        "  examples    2",
        "  first       'pos'  'good fun'",
        "              'neg'  'dull'",
        "  classes     1   50.0%  'neg'",
        "              1   50.0%  'pos'",
        "  words       min 1, median 1.5, max 2",
        "  duplicates  0",
        "  conflicts   0",
        "",
        "Nothing is suspect.",
    ]


def test_later_files_are_set_against_the_first(check):
    files = {"a.labeled": "ant\tx\nbee\ty\n", "b.txt": "bee ||| y\ndog ||| z\n"}
    report = json.loads(check(files, "--format", "json"))
    assert (report["examples"], report["labels"]) == (4, {"ant": 1, "bee": 2, "dog": 1})
    assert [(f["format"], f["overlap"]) for f in report["files"]] == [
        ("labeled", None),
        ("pipes", 1),
    ]
    assert (
        "b.txt: labels unseen in a.labeled, whose examples count as wrong: 'dog'."
        in report["warnings"]
    )


def test_reading_flags(check):
    flags = "--input-format csv --encoding cp1252 --text-column avis --label-column note"
    output = check({"a.dat": "avis,note\ncafé,é\n"}, *flags.split(), encoding="cp1252")
    assert "'é'  'café'" in output


def test_plain_text_has_no_labels(check):
    report = json.loads(check({"a.word": "one\ntwo\n"}, "--format", "json"))
    assert (report["examples"], report["labels"]) == (2, {})


def test_markup_and_escapes_stay_text(check):
    assert r"'[red]a'  '\x1b[2J [/b]'" in check({"a.labeled": "[red]a\t\x1b[2J [/b]\n"})
