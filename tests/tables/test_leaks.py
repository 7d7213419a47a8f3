"""A serious finding stands above every verdict, and `novel` scores the texts with no near copy."""

import csv
import io
import json
import random
from statistics import fmean

import pytest

import nnexp
from nnexp.tables.formats import render
from nnexp.tracking.run import Tag

LEAK = r"train: a header gives the label away: '<b>$5 & *x*\n'."


@pytest.mark.parametrize(
    ("format", "shown", "verdict"),
    [
        ("text", LEAK, "For toy"),
        ("markdown", r"'&lt;b>\$5 &amp; \*x\*\\n'.**", "For toy"),
        ("latex", r"\textless{}b\textgreater{}\$5 \& {*}x{*}\textbackslash{}n", "recommended"),
    ],
)
def test_a_leak_stands_above_the_verdict_as_text(lab, format, shown, verdict):
    lab.add("svm", 0.8, fold=0)
    lab.add("svm", 0.8, fold=1, tags={Tag.LEAKS: LEAK})
    page = render(lab.table(), format)
    assert page.index("Warning: toy") < page.index(shown) < page.index(verdict)


def test_records_carry_the_leak(lab):
    lab.add("svm", 0.8, tags={Tag.LEAKS: LEAK})
    [row] = csv.DictReader(io.StringIO(render(lab.table(), "csv")))
    assert row["warning"] == json.loads(render(lab.table(), "json"))[0]["warning"] == LEAK


def test_a_run_that_recorded_no_copies_says_so(lab):
    lab.add("svm", 0.8)
    [row] = lab.rows(extras=["novel"])
    assert (row["novel"], row["novel_share"]) == (None, None)
    assert "did not record" in render(lab.table(extras=["novel"]), "text")


@pytest.fixture
def twins(here):
    """Texts with labels at random, of which most have a twin. The first word names the two."""
    generator, lines = random.Random(0), []
    for i in range(70):
        text = " ".join([f"<i>{i}", *(f"w{generator.randrange(900)}" for _ in range(15))])
        label = generator.choice("ab")
        lines += [f"{label}\t{text}{end}\n" for end in ["", " again"][: 1 + (i % 3 > 0)]]
    here.write("twins.labeled", "".join(lines))
    return ["data=files", "data.train=twins.labeled"]


def expected_novel(command, here, run, keys):
    """Work out a run's score and share from the examples that `splits` writes."""
    folder = here.folder / run.id
    command("splits", *keys, f"seed={run.seed}", "-o", folder)
    if run.fold is not None:
        folder /= f"fold-{run.fold}"
    lines = (folder / "train.jsonl").read_text().splitlines()
    if run.is_refitted:
        lines += (folder / "dev.jsonl").read_text().splitlines()
    seen = {json.loads(line)["text"].split()[0] for line in lines}
    test = here.store.predictions(run, "test")
    novel = [test.is_right[i] for i, text in enumerate(test.text) if text.split()[0] not in seen]
    return fmean(novel), len(novel) / len(test)


@pytest.mark.parametrize(
    "more",
    [
        ["refit=true"],
        pytest.param(["data.folds=2"], marks=pytest.mark.full),
        pytest.param(["data.train_size=40"], marks=pytest.mark.full),
    ],
)
def test_novel_goes_by_what_each_run_trained_on(command, here, twins, more):
    command("train", "model=naive_bayes", *twins, *more)
    [row] = json.loads(command("table", "--extras", "novel", "--format", "json"))
    expected = [expected_novel(command, here, run, twins + more) for run in here.runs()]
    scores, shares = zip(*expected, strict=True)
    assert (row["novel"], row["novel_share"]) == pytest.approx((fmean(scores), fmean(shares)))
    assert 0 < row["novel_share"] < 1
    assert "near copy" in row["warning"]


@pytest.mark.full
def test_an_added_row_has_a_novel_score_and_groups_leave_only_novel_texts(command, here, twins):
    command("train", "model=naive_bayes", *twins)
    [run] = here.runs()
    here.write("answers.txt", "\n".join(here.store.predictions(run, "test").predicted))
    command("add", "mine", "answers.txt", *twins)
    trained, added = json.loads(command("table", "--extras", "novel", "--format", "json"))
    assert trained["novel"] == added["novel"] != added["mean"]
    command("train", "model=naive_bayes", *twins, "data.group_similar=true", "experiment=grouped")
    [row] = json.loads(command("table", "--extras", "novel", "--format", "json"))
    assert (row["novel"], row["novel_share"], row["warning"]) == (row["mean"], 1, None)


@pytest.mark.full
def test_the_notebook_the_report_and_the_card_warn_first(here, twins):
    here.write("sweeps/one.yaml", "grids: [{model: naive_bayes}]")
    study = nnexp.sweep("one", *twins, jobs=1)
    for page in study._repr_html_(), study.report().read_text():
        assert page.index("have a near copy") < page.index("use naive_bayes")
        assert "&lt;i&gt;" in page[page.index("have a near copy") :][:100]
    for folder, all_data in ("stored", False), ("again", True):
        card = (study.export(folder, all_data=all_data).folder / "README.md").read_text()
        assert "have a near copy in train, such as '&lt;i>" in card
