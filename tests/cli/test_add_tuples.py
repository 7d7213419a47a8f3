"""`add` takes a model's own answers for several labels, as pandas saves them."""

import json

import pandas as pd
import pytest

import nnexp
from nnexp.models.toy_data import tagged


@pytest.mark.full
def test_a_models_own_tuples_score_what_its_run_scored(command):
    examples = tagged(80, 3)
    pd.DataFrame({"text": examples.texts, "label": examples.labels}).to_csv("all.csv")
    data = "data=files", "data.train=all.csv", "data.multi_label=true"
    result = nnexp.train("model=naive_bayes", *data)
    assert result.model.classes == ["c0", "c1", "c2"]
    command("splits", *data, "-o", "out")
    test = pd.read_json("out/test.jsonl", lines=True)
    test.assign(label=result.model.predict(test)).to_csv("ours.csv")
    command("add", "ours", "ours.csv", *data)
    means = {row["model"]: row["mean"] for row in json.loads(command("table", "--format=json"))}
    assert means["ours"] == means["naive_bayes"] > 0
