"""From `nnexp splits`, through another system, back into the table with `nnexp add`."""

import csv
import json
import random
from pathlib import Path

import pytest
from sklearn import metrics

from nnexp.errors import NnexpError
from nnexp.lookup import find_run
from tests.support import topics

pytestmark = pytest.mark.full

DATA = ["data=files", "data.train=all.jsonl"]
HERE = "hydra/launcher=basic"


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def lines(path, labels):
    Path(path).write_text("".join(f"{label}\n" for label in labels))
    return path


def rows(command, *arguments):
    return {r["model"]: r for r in json.loads(command("table", *arguments, "--format", "json"))}


@pytest.fixture
def test(command):
    """The test split, as `splits` wrote it."""
    examples = topics(100, classes=3)
    pairs = zip(examples.texts, examples.labels, strict=True)
    write("all.jsonl", ({"text": f"{x} {i}", "label": y} for i, (x, y) in enumerate(pairs)))
    command("splits", *DATA, "-o", "out")
    return read("out/test.jsonl")


@pytest.fixture
def gold(test):
    return [example["label"] for example in test]


def with_mistakes(gold, count):
    return [min({*gold} - {y}) if i < count else y for i, y in enumerate(gold)]


def test_an_added_row_joins_the_sweeps_table_but_is_never_best(command, here, test, gold):
    command("sweep", "baselines", "model=majority", "seed=0", *DATA, HERE)
    [trained] = here.runs()
    said = here.store.predictions(trained, "test")
    assert [(e["id"], e["text"], e["label"]) for e in test] == [
        *zip(said.id, said.text, said.gold, strict=True)
    ]
    seeds = lines("a.txt", gold), lines("b.txt", with_mistakes(gold, 2))
    assert "Added ours to baselines, as 2 runs" in command("add", "ours", *seeds, *DATA)
    table = rows(command, "--against", "best-baseline")
    ours = table["ours"]
    assert (ours["n"], ours["mean"]) == (2, pytest.approx(1 - 1 / len(gold)))
    assert (ours["against"], ours["bold"], ours["recommended"]) == ("majority", True, False)
    assert ours["ci_low"] < ours["mean"] < ours["ci_high"]
    assert table["majority"]["recommended"]

    dev = lines("dev.txt", (example["label"] for example in read("out/dev.jsonl")))
    command("add", "ours", "a.txt", "--dev", dev, *DATA)
    ours = rows(command)["ours"]
    assert (ours["n"], ours["mean"], ours["recommended"]) == (1, 1, True)
    assert "left out" not in command("table")
    assert find_run(here.store, "best").id == trained.id
    assert "ours" in command("report") + Path("report.html").read_text()
    for name in "predict", "reproduce":
        with pytest.raises(NnexpError, match="outside system"):
            command(name, ours["run_ids"][0])


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_shuffled_table_with_scores(command, test, gold, format):
    draw, classes = random.Random(0), sorted({*gold})
    weights = [[draw.random() + 0.3 * (c == y) for c in classes] for y in gold]
    scores = [[weight / sum(row) for weight in row] for row in weights]
    predicted = with_mistakes(gold, 5)
    records = [
        example | {"prediction": label, "scores": dict(zip(classes, own, strict=True))}
        for example, label, own in zip(test, predicted, scores, strict=True)
    ]
    draw.shuffle(records)
    if format == "jsonl":
        write("ours.jsonl", records)
    else:
        with Path("ours.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["id", "label", *(f"score:{name}" for name in classes)])
            table.writerows([r["id"], r["prediction"], *r["scores"].values()] for r in records)
    command("add", "ours", f"ours.{format}", *DATA)
    ours = rows(command, "--extras", "log_loss")["ours"]
    graded = json.loads(
        command("grade", "out/test.jsonl", f"ours.{format}", "--metric=log_loss", "--format=json")
    )
    assert ours["mean"] == graded["accuracy"] == metrics.accuracy_score(gold, predicted)
    assert ours["log_loss"] == graded["log_loss"] == pytest.approx(metrics.log_loss(gold, scores))
    assert graded["intervals"]["accuracy"] == [ours["ci_low"], ours["ci_high"]]


def test_a_spreadsheets_title_capitals_and_decimal_commas(command, here):
    here.write("gold.csv", "id,text,label\n1,x,a\n2,y,b\n")
    here.write("ours.csv", "Our run;;\n\nID;Prediction;Score:B\n2;b;0,8\n1;a;0,4\n")
    found = json.loads(
        command("grade", "gold.csv", "ours.csv", "--metric=log_loss", "--format=json")
    )
    assert found["accuracy"] == 1
    assert found["log_loss"] == pytest.approx(metrics.log_loss(["a", "b"], [0.4, 0.8]))


def test_ids_under_another_name_are_pointed_out(command, test, caplog):
    write("ours.jsonl", ({"tweet_id": e["id"], "label": e["label"]} for e in reversed(test)))
    command("add", "ours", "ours.jsonl", *DATA)
    assert "If 'tweet_id' holds the ids" in caplog.text
    assert "accuracy 100.0" in command("add", "ours", "ours.jsonl", *DATA, "--id-column=tweet_id")


def test_numbers_stand_for_the_label_names(command, gold):
    names = sorted({*gold}, reverse=True)
    lines("names.txt", names)
    lines("ours.txt", map(names.index, gold))
    assert "accuracy 100.0" in command(
        "add", "ours", "ours.txt", *DATA, "data.label_names=names.txt"
    )
    with pytest.raises(NnexpError, match=r"needs data\.label_names"):
        command("add", "ours", "ours.txt", *DATA)


def test_bad_answers_are_named_and_nothing_is_logged(command, here, test, gold):
    def refused(*words, name="ours"):
        with pytest.raises(NnexpError) as error:
            command("add", name, lines("good.txt", gold), *words, *DATA)
        return str(error.value)

    def scored(*scores):
        by_class = dict(zip(sorted({*gold}), scores, strict=False))
        return write("a.jsonl", (example | {"scores": by_class} for example in test))

    size, ids = len(gold), [example["id"] for example in test]
    assert f"{size} labels and a.txt has {size - 1}" in refused(lines("a.txt", gold[1:]))
    assert f"has {size + 1}" in refused(lines("a.txt", [*gold, gold[0]]))
    message = refused(write("a.jsonl", [test[1], *test[1:], test[0] | {"id": "x"}]))
    assert f"1 repeated id ('{ids[1]}') and 1 missing id ('{ids[0]}') and 1 unknown id" in message
    message = refused(lines("a.txt", [*gold[:-2], "Sorry", "no idea"]))
    assert f"starting with answer {size - 1}: 'Sorry' and 'no idea'" in message
    assert "not probabilities" in refused(scored(2.5, -1, 0.3))
    assert "lacks scores" in refused(scored(1))
    assert "'high' as the score" in refused(scored("high"))
    assert "Some of the files have class scores" in refused(scored(1, 0, 0))
    assert "one of each for every seed" in refused("good.txt", "--dev", "good.txt")
    assert "Try my_svm" in refused(name="svm")
    assert "name first" in refused(name="good.txt")
    assert not here.runs()


def test_unknown_answers_can_count_as_wrong(command, gold):
    said = ["I cannot say, sorry.", "", *gold[2:]]
    command("add", "llm", lines("llm.txt", [*said, ""]), *DATA, "--unknown-as-wrong")
    row = rows(command)["llm"]
    assert row["mean"] == pytest.approx(1 - 2 / len(gold))
    macro = metrics.f1_score(gold, said, labels=sorted({*gold}), average="macro")
    assert row["macro_f1"] == pytest.approx(macro)


def test_folds_come_in_one_table_or_one_at_a_time(command, test):
    folded = [*DATA, "data.folds=2"]
    command("splits", *folded, "-o", "folds")
    first, second = (read(f"folds/fold-{fold}/test.jsonl") for fold in range(2))
    command("add", "ours", write("all-folds.jsonl", second + first), *folded)
    assert (rows(command)["ours"]["n"], rows(command)["ours"]["mean"]) == (2, 1)
    gold = [example["label"] for example in second]
    wrong = lines("wrong.txt", with_mistakes(gold, len(gold)))
    command("add", "ours", wrong, *folded, "data.fold=1")
    assert (rows(command)["ours"]["n"], rows(command)["ours"]["mean"]) == (2, 0.5)
    with pytest.raises(NnexpError, match="has no ids"):
        command("add", "ours", wrong, *folded)


def test_pairs_slices_and_several_labels(command, here):
    sets = [["a"], [], ["a", "b"], ["b"]]
    records = (
        {"text": f"x {i}", "second": f"y {i}", "label": sets[i % 4], "source": "uv"[i // 4 % 2]}
        for i in range(80)
    )
    write("all.jsonl", records)
    data = [*DATA, "data.multi_label=true", "data.pair_column=second", "data.slice_column=source"]
    command("splits", *data, "-o", "out")
    test = read("out/test.jsonl")
    assert list(test[0]) == ["id", "text", "pair", "label", "slice"]
    said = ("junk" if e["slice"] == "u" else ",".join(e["label"]) for e in test)
    command("add", "ours", lines("ours.txt", said), *data, "--unknown-as-wrong")
    found = json.loads(command("table", "--slices", "--metric=exact_match", "--format=json"))
    assert [(row["slice"], row["mean"]) for row in found[1:]] == [("u", 0), ("v", 1)]
    assert sum(row["examples"] for row in found[1:]) == len(test)
    assert "by slice" in command("table", "--slices", "--format=latex")


def test_splits_overwrites_nothing(command, test):
    command("splits", *DATA, "-o", "out")
    with pytest.raises(NnexpError, match="holds something else"):
        command("splits", *DATA, "data.split_seed=1", "-o", "out")
    assert read("out/test.jsonl") == test


def test_splits_of_a_language_model_have_no_labels(command, here):
    lines("plain.txt", (f"sentence {i}" for i in range(30)))
    command("splits", "data=text", "data.train=plain.txt", "-o", "out")
    assert list(read("out/dev.jsonl")[0]) == ["id", "text"]
