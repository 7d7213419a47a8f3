"""The report marks the words behind mistakes, and lists each class's telling words."""

import re
import sys

import pytest

from nnexp.report import words
from nnexp.report.chapter import chapters_of
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tracking.run import Tag
from tests.models.test_explanation import CUES, tickets

OWN_MODEL = """
from nnexp.models.naive_bayes import NaiveBayes

class Mine(NaiveBayes):
    pass
"""


def train(command, here, *overrides):
    rows = [f"{label},{text}" for text, label in zip(*tickets(), strict=True)]
    rows += ["post,my refund <b>", "post,our invoice <b>"]
    here.write("tickets.csv", "\n".join(["label,text", *rows]))
    command(
        "train",
        "experiment=Default",
        "data=files",
        "data.train=tickets.csv",
        "data.folds=2",
        *overrides,
    )


def explainer(store, table):
    return words.Explainer(chapters_of(store, table)[0])


def test_words_come_from_each_folds_model_within_the_budget(command, here, monkeypatch):
    train(command, here, "model=naive_bayes")
    table = read_table(here.store, ["Default"], TableShape())
    found = explainer(here.store, table)
    assert {name: set(telling[:2]) for name, telling in found.telling_words.items()} == {
        name: set(cues) for name, cues in CUES.items()
    }
    for [text] in found.marked([0, 91]):
        assert max(text.start, key=lambda piece: piece.strength).text in sum(CUES.values(), [])  # noqa: RUF017

    monkeypatch.setattr(words, "_SECONDS", 0)
    hurried = explainer(here.store, table)
    assert not hurried.telling_words
    assert not any(piece.strength for piece in hurried.marked([0])[0][0].start)


def test_a_row_without_a_model_says_so(lab):
    lab.add("ours", 0.9, dev=0.9, tags={Tag.NO_MODEL: "Pruned to free the disk."})
    found = explainer(lab.store, lab.table())
    assert found.obstacle == "It has no stored model. Pruned to free the disk."
    assert not found.telling_words


@pytest.mark.full
def test_a_users_code_runs_only_if_it_is_trusted(command, here):
    here.write("explained_model.py", OWN_MODEL)
    train(command, here, "model=naive_bayes", "model._target_=explained_model.Mine")
    sys.modules.pop("explained_model", None)
    command("report")
    page = (here.folder / "report.html").read_text()
    assert "explained_model" not in sys.modules
    assert re.search("No words are marked.*pass --trust-code", page)

    command("report", "--trust-code")
    page = (here.folder / "report.html").read_text()
    assert re.search(r'my <mark class="for" [^>]*>refund</mark> &lt;b&gt;', page)
