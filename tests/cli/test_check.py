import argparse
import json
from pathlib import Path

import pytest

from nnexp.cli import preparing


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def check(files, *flags, encoding="utf-8"):
        for name, content in files.items():
            Path(name).write_text(content, encoding=encoding)
        parser = argparse.ArgumentParser()
        preparing.configure_check(parser)
        preparing.run_check(parser.parse_args([*files, *flags]))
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
        "  near copies 0",
        "  conflicts   0",
        "",
        "Nothing is suspect. nnexp looked for repeated texts and near copies; headers, footers and "
        "words that",
        "give a label away; features or an order of rows that predict it; and dates or authors "
        "that the cuts",
        "ignore.",
    ]


def test_one_file_shows_its_leaks_and_how_its_features_are_read(check):
    rows = [
        f"{i},story{i // 2} of the year {i // 2 * 7} with its own{i // 2} words {'!' * (i % 2)},"
        f"{i % 2},0{i % 3},2020-01-{i % 28 + 1:02}\n"
        for i in range(60)
    ]
    files = {"a.csv": "n,text,label,zip,day\n" + "".join(rows)}
    output = check(files, "--feature-columns", "n,zip")
    assert "'n' as numbers\n              'zip' as categories" in output
    assert "Warning (serious): a.csv: 60 of its 60 texts have a near copy" in output
    assert "Warning: a.csv: the cuts ignore the dates in 'day'" in output
    assert "have a near copy" not in check(files, "--group-similar")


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


def test_a_file_given_twice_is_compared_with_itself(check):
    output = check({"a.labeled": "a\tx\nb\ty\n", "b.labeled": "a\tz\nb\tw\n"}, "b.labeled")
    assert "b.labeled (2): overlap with b.labeled, which has 2 of its 2 texts." in output


def test_pairs_with_ids_and_several_numbered_labels(check):
    Path("names.txt").write_text("ant\nbee\n")
    flags = (
        "--columns key,a,b,label --delimiter ; --quote-char none --id-column key --text-column a "
        "--pair-column b --multi-label --label-separator | --label-names names.txt"
    )
    output = check({"a.txt": 'k1;"x;y;0|1\nk2;z;w;\n'}, *flags.split())
    for line in "k1  'ant', 'bee'  '\"x'  'y'", "k2  (none)", "1   50.0%  'bee'", "1 with none":
        assert line in output


def test_each_file_has_its_own_file_of_labels(check):
    Path("1").write_text("True\nFalse\n")
    Path("2").write_text("true\n")
    flags = "--labels 1 --labels 2 --format json"
    report = json.loads(check({"a.txt": "x\ny\n", "b.txt": "z\n"}, *flags.split()))
    assert report["labels"] == {"False": 1, "True": 2}


def test_the_splits_of_one_file_are_set_against_each_other(check):
    files = {"a.csv": "text,label,set\nx,a,test\nx,a,train\ny,b,train\n"}
    assert "a.csv::test: overlap with a.csv::train" in check(files, "--split-column", "set")
