"""`nnexp check --suspects` lists the labels that are most likely wrong."""

import csv
import random
from pathlib import Path

import pytest

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.suspects import find_suspects
from nnexp.tasks import ONE_LABEL

HEADER = ["id", "text", "label", "suggested", "score"]


def rows_about(labels, size=60):
    """Return rows of an id, a text and a label, where the words of a text give its label away."""
    generator = random.Random(0)
    rows = []
    for i in range(size):
        topic = i % len(labels)
        words = [f"{'abc'[topic] * 3}{generator.randrange(5)}" for _ in range(4)]
        rows.append([f"r{i}", " ".join([*words, f"n{i}"]), labels[topic]])
    return rows


@pytest.fixture
def suspects_of(command):
    def run(rows, *flags, header=("id", "text", "label")):
        with Path("a.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        command("check", "a.csv", "--suspects", "new/out.csv", *flags)
        with Path("new/out.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return run


@pytest.mark.parametrize(
    ("labels", "flags"), [(["x", "y", "z"], []), (["x", "x,y", "z"], ["--multi-label"])]
)
def test_wrong_classes_are_listed_with_the_right_ones(suspects_of, labels, flags):
    rows = rows_about(labels)
    rows[4][2], rows[9][2] = "z", "z"
    found = suspects_of(rows, *flags)
    assert list(found[0]) == HEADER
    assert {(row["id"], row["label"], row["suggested"]) for row in found[:2]} == {
        ("r4", "z", labels[1]),
        ("r9", "z", "x"),
    }


def test_the_number_that_is_furthest_off_comes_first(suspects_of):
    rows = rows_about([-100, 0, 100])
    rows[3][2], rows[5][2] = 0, -100
    first, second, *_ = found = suspects_of(rows, "--task", "regression")
    assert (first["id"], second["id"]) == ("r5", "r3")
    assert float(first["suggested"]) == pytest.approx(100, abs=30)
    scores = [float(row["score"]) for row in found]
    assert scores == sorted(scores, reverse=True)


def test_a_pair_has_both_texts_and_nothing_that_a_spreadsheet_would_run(suspects_of):
    rows = [[f"={text}", "@you", label] for _, text, label in rows_about(["+x", "-y"])]
    rows[4][2] = "-y"
    [found] = suspects_of(rows, "--pair-column", "pair", header=["text", "pair", "label"])
    assert list(found.values())[:5] == ["train-5", f"'{rows[4][0]}", "'@you", "'-y", "'+x"]


@pytest.mark.parametrize("are_copies", [True, False])
def test_neither_copies_nor_a_group_vouch_for_each_other(are_copies):
    _, texts, labels = zip(*rows_about("xy"), strict=True)
    wrong = [f"aaa1 aaa2 some rare words {0 if are_copies else i}" for i in range(10)]
    groups = () if are_copies else [""] * 60 + ["one author"] * 10
    examples = Examples([*texts, *wrong], [*labels, *"y" * 10], groups=groups)
    found = {suspect.position for suspect in find_suspects(examples, ONE_LABEL)}
    assert found >= set(range(60, 70))


def test_a_class_of_one_example_is_suspect_and_does_not_upset_the_others(suspects_of):
    rows = rows_about(["good", "poor"])
    rows[2][2] = "godo"
    assert [(row["id"], row["suggested"]) for row in suspects_of(rows)] == [("r2", "good")]


def test_a_tiny_file_is_judged_or_the_error_says_why_not(suspects_of):
    rows = [["1", "a a", "x"], ["2", "a a a", "x"], ["3", "b", "y"]]
    assert "3" not in [row["id"] for row in suspects_of(rows)]
    with pytest.raises(NnexpError, match="too few distinct texts"):
        suspects_of(rows[1:])
    with pytest.raises(NnexpError, match="only one class"):
        suspects_of(rows[:2])


def test_no_input_is_overwritten_and_texts_need_labels(command, here):
    here.write("a.csv", content := "text,label\na,x\nb,y\n")
    here.write("folder/x/1.txt", "a")
    here.write("folder/y/2.txt", "b")
    Path("link.csv").symlink_to("a.csv")
    for checked, output in ("a.csv", "link.csv"), ("*.csv", "a.csv"), ("folder", "folder/x/1.txt"):
        with pytest.raises(NnexpError, match="which is being checked"):
            command("check", checked, "--suspects", output)
    assert Path("a.csv").read_text() == content
    with pytest.raises(NnexpError, match="no labels"):
        command("check", "a.csv", "--task", "language_model", "--suspects", "out.csv")
