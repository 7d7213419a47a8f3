"""Regression and feature columns, through the commands that prepare, grade and ship."""

import json
from pathlib import Path

import pytest
from sklearn.metrics import root_mean_squared_error

import nnexp
from nnexp.errors import NnexpError
from nnexp.models.toy_data import rated

DATA = ["data=files", "data.train=all.csv", "data.task=regression"]
COLUMNS = "data.feature_columns=[plan,age]"


@pytest.fixture(autouse=True)
def ratings(here):
    """A text's rating is about 0 or 10, by its topic, and 20 more on the plan pro."""
    toy, lines = rated(90), ["text,pair,plan,age,rating"]
    for i, (text, rating) in enumerate(zip(toy.texts, toy.labels, strict=True)):
        plan, bonus = [("pro", 20), ("free", 0), ("", 0)][i % 3]
        lines.append(f"{text},{plan} plan,{plan},{i % 7 or ''},{float(rating) + bonus:.2f}")
    here.write("all.csv", "\n".join(lines))


def numbers(printed):
    return [float(line) for line in printed.splitlines()]


def test_check_describes_the_numbers_and_names_the_features(command):
    flags = ["--task", "regression", "--feature-columns", "plan,age"]
    shown = command("check", "all.csv", *flags)
    assert "features in 'plan' and 'age'" in shown
    assert "classes" not in shown
    [file] = json.loads(command("check", "all.csv", *flags, "--format", "json"))["files"]
    assert file["numbers"]["mean"] == pytest.approx(5 + 20 / 3, abs=0.5)
    assert "--task regression" in command("check", "all.csv", "--label-column", "rating")


def test_a_regressor_with_columns_from_its_splits_to_its_export(command, here):
    command("splits", *DATA, COLUMNS, "-o", "splits")
    test = [json.loads(line) for line in Path("splits/test.jsonl").read_text().splitlines()]
    assert list(test[0]) == ["id", "text", "label", "plan", "age"]
    command("train", "model=ridge", *DATA, COLUMNS)
    export = nnexp.export("latest", "shipped")
    card = Path("shipped/README.md").read_text("utf-8")
    assert "It gives a text a number.\n\nIt also reads the columns 'plan' and 'age'." in card
    assert "scores" not in card

    answers = here.write("answers", command("predict", "shipped", "splits/test.jsonl"))
    rmse = root_mean_squared_error([row["label"] for row in test], numbers(answers.read_text()))
    assert export.scores["rmse"].value == pytest.approx(rmse, abs=1e-4)
    assert rmse < 4
    graded = command("grade", "splits/test.jsonl", answers, "--task", "regression")
    assert graded.startswith(f"RMSE = {rmse:.6f}\n")
    assert f"test RMSE {rmse:.3f}" in command("add", "ours", answers, *DATA, COLUMNS)

    new = here.write("new.csv", "age,text,plan\n,c1x1,pro\n,c1x1,unseen\n,c1x1,\n")
    pro, unseen, blank = numbers(command("predict", "shipped", new))
    assert pro > unseen > blank
    lacking = here.write("lacking.csv", "text,plan\nc1x1,pro\n")
    for arguments, cause in [
        (["predict", "shipped", lacking], "no feature column 'age'"),
        (["predict", "shipped", here.write("new.txt", "c1x1")], "reads 'plan' and 'age'"),
        (["predict", "shipped", new, "--feature-columns", "plan"], "reads 'plan' and 'age'"),
        (["predict", "shipped", new, "--scores", "csv"], "no classes. Leave out --scores"),
        (["predict", "shipped", new, "--multi-label"], "Leave out --multi-label"),
        (["export", "best", "-o", "other", "--precision", "1=0.9"], "Leave out --precision"),
        (["add", "ours", answers, *DATA, "--unknown-as-wrong"], "Leave out --unknown-as-wrong"),
    ]:
        with pytest.raises(NnexpError, match=cause):
            command(*arguments)
    with pytest.raises(NnexpError, match="no feature column 'age'"):
        nnexp.load("shipped").predict([{"text": "c1x1", "plan": "pro"}])


@pytest.mark.full
def test_a_regressor_of_pairs_learns_again_from_all_the_data(command, here):
    command("train", "model=ensemble", *DATA, "data.pair_column=pair", "data.feature_columns=[age]")
    assert "all 90 labelled" in command("export", "latest", "-o", "shipped", "--all-data")
    assert "a pair of texts a number" in Path("shipped/README.md").read_text("utf-8")
    new = here.write("new.csv", "id,text,pair,age\na,c1x1,pro plan,\nb,c1x1,free plan,3\n")
    header, pro, free = command("predict", "shipped", new, "--id-column", "id").splitlines()
    assert header == "id\tlabel"
    assert float(pro.removeprefix("a\t")) > float(free.removeprefix("b\t")) + 10


def test_grade_keeps_the_digits_of_small_errors_and_names_what_is_no_number(command, here):
    gold = here.write("gold", "1e-8\n2e-8\n3e-8\n")
    answers = here.write("answers", "2e-8\n3e-8\n4e-8\n")
    assert "MAE = 0.0000000100" in command("grade", gold, answers, "--task", "regression")
    with pytest.raises(NnexpError, match="line 2 has 'high'"):
        command("grade", gold, here.write("words", "1\nhigh\n3\n"), "--task", "regression")
