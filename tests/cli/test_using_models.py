import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

from nnexp.data.corpora import cache_folder
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.lookup import open_model
from nnexp.models.toy_data import paired, tagged
from nnexp.tasks import ONE_LABEL, SEVERAL_LABELS
from tests.support import as_labeled, read_graded, topics


@pytest.fixture
def trained(command, here):
    rows = as_labeled(topics(100)).replace("c0\t", "=A1\t").replace("c1\t", "-1\t")
    here.write("all.labeled", rows)
    command("train", "data=files", "data.train=all.labeled")


@pytest.mark.full
def test_the_tutorial_from_training_to_grading(command, here, corpus):
    corpus("titles_en")
    files = cache_folder() / "nlptutorial"
    command(
        "train",
        "model=online_perceptron",
        "data=titles_en",
        "data.dev_fraction=0",
        "model.epochs=10",
    )
    here.write("answers", command("predict", "latest", files / "titles-en-test.word"))
    graded = command("grade", files / "titles-en-test.labeled", "answers")
    assert graded.splitlines()[0] == "Accuracy = 93.446688%"


def test_the_tutorials_example_weights(command, here, corpus):
    corpus("tutorial_example")
    command("train", "model=online_perceptron", "data=tutorial_example", "model.epochs=1")
    command("inspect", "latest", "--export", "out")
    expected = cache_folder() / "nlptutorial" / "03-train-answer.txt"
    assert (here.folder / "out" / "weights.txt").read_text() == expected.read_text()


def test_predict_answers_every_line_of_standard_input_from_a_models_folder(trained, here):
    with here.store.artifact(here.runs()[0], "model") as folder:
        shutil.copytree(folder, here.folder / "kept")
    (here.folder / "kept" / "code" / "nnexp_loader_3.py").write_text("raise SystemExit(9)")
    lines = "c0x1 c0x2\n\nnever seen\nc1x1 c1x2\n" * 700
    answers = here.run("predict", "kept", "-", stdin=lines).stdout.splitlines()
    assert len(answers) == 2800
    assert (set(answers[::4]), set(answers[3::4])) == ({"=A1"}, {"-1"})


@pytest.mark.parametrize("format", ["tsv", "csv", "jsonl"])
def test_scores_can_be_graded_as_they_are(trained, command, here, format):
    here.write(f"answers.{format}", command("predict", "best", "all.labeled", "--scores", format))
    assert command("grade", "all.labeled", f"answers.{format}").startswith("Accuracy = 100.000000%")


def test_scores_in_a_table_are_no_formulas(trained, command, here):
    here.write("new.csv", 'id,Text\n1,"c0x1\nc0x2"\n2,c1x1 c1x2\n')
    table = command("predict", "latest", "new.csv", "--scores", "csv")
    header, first, second = csv.reader(io.StringIO(table))
    assert header == ["label", "score:-1", "score:=A1"]
    assert (first[0], second[0]) == ("'=A1", "-1")
    assert float(first[2]) > 0.9 > 0.1 > float(first[1])


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_predict_from_a_folder_imports_neither_mlflow_nor_torch(trained, here):
    script = (
        "import sys; from nnexp.cli.main import run_command; run_command(sys.argv[1:]); "
        "print(*{'mlflow', 'torch', 'pandas', 'numpy'} & set(sys.modules))"
    )
    with here.store.artifact(here.runs()[0], "model") as folder:
        arguments = [sys.executable, "-c", script, "predict", folder]
        said = subprocess.run(arguments, input="c0x1", capture_output=True, text=True, check=True)
    assert said.stdout.split() == ["=A1", "numpy"]


def test_scores_are_the_calibrated_probabilities(command, here):
    command("train", "model=svm")
    model, text = open_model("latest"), "He was a poet ."
    said = json.loads(command("predict", "latest", here.write("new", text), "--scores", "jsonl"))
    assert [*said["scores"].values()] == pytest.approx(model.predict_proba([text])[0], abs=1e-6)
    assert [*said["scores"].values()] != pytest.approx(model.scores([text])[0], abs=1e-3)


def test_pairs_are_read_from_the_columns_of_training_and_ids_follow_them(command, here):
    data = paired(300)
    rows = enumerate(zip(data.texts, data.labels, strict=True))
    here.write(
        "all.jsonl",
        jsonl({"b": x.second, "k": f"={i}", "a": x.first, "y": y} for i, (x, y) in rows),
    )
    keys = "data.text_column=a data.pair_column=b data.label_column=y data.id_column=k"
    command("train", "data=files", "data.train=all.jsonl", *keys.split())
    assert command("predict", "latest", "all.jsonl").split() == list(data.labels)
    for name, flags, start in [
        ("answers", ["--id-column", "k"], "id\tlabel\n'=0\tc0\n"),
        ("answers.csv", ["--scores", "csv"], "id,label,score:c0,score:c1\n'=0,c0,"),
        ("answers.jsonl", ["--scores", "jsonl"], '{"id": "=0", "label": "c0", '),
    ]:
        here.write(name, answers := command("predict", "latest", "all.jsonl", *flags))
        assert answers.startswith(start)
        assert "= 100.000000%" in command("grade", "all.jsonl", name, "--label-column", "y")


@pytest.mark.parametrize("format", [None, "tsv", "csv", "jsonl"])
@pytest.mark.parametrize("examples", [topics(150), tagged(150)], ids=["one", "several"])
@pytest.mark.full
def test_hostile_labels_are_harmless_and_can_be_read_back(command, here, examples, format):
    text = jsonl(
        {"text": x, "label": y} for x, y in zip(examples.texts, examples.labels, strict=True)
    )
    here.write("all.jsonl", text.replace('"c0"', '"\\u001b[2Ja\\u009b"').replace('"c1"', '"=b"'))
    several = isinstance(examples.labels[0], tuple)
    command("train", "data=files", "data.train=all.jsonl", f"data.multi_label={several}")
    answers = command("predict", "latest", "all.jsonl", *["--scores", format] * bool(format))
    assert not {"\x1b", "\x9b"} & set(answers)
    if format in ("csv", "tsv"):
        assert "score:\\x1b[2Ja\\x9b" in answers.splitlines()[0]
    file = here.write(f"answers.{format or 'txt'}", answers)
    gold, said = read_graded(
        "all.jsonl", file, ReadOptions(task=SEVERAL_LABELS if several else ONE_LABEL)
    )
    assert said == open_model("latest").predict(examples.texts)
    assert set(said) == set(gold)


def test_grade_warns_of_an_answer_that_is_no_gold_label(command, here, caplog):
    gold = here.write("gold.labeled", "1\tx\n-1\ty\n")
    assert "Accuracy = 100." in command("grade", gold, here.write("right.txt", "1\n-1\n"))
    assert not caplog.text
    assert "Accuracy = 50." in command("grade", gold, here.write("respelt.txt", "1\n(1)\n"))
    assert "no gold label count as wrong: '(1)'" in caplog.text


def test_grade_shows_classes_and_confusions_and_refuses_unequal_files(command, here):
    here.write("gold", "a\tx\na\ty\nb\tz\n")
    here.write("answers", "a\nb\nb\n")
    lines = [line.split() for line in command("grade", "gold", "answers").splitlines()]
    assert lines[0] == ["Accuracy", "=", "66.666667%"]
    assert ["a", "100.00", "50.00", "66.67", "2"] in lines
    assert lines[-2:] == [["a", "1", "1"], ["b", "0", "1"]]
    here.write("answers", "a\nb\n")
    with pytest.raises(NnexpError, match="has 3 labels and answers has 2"):
        command("grade", "gold", "answers")


@pytest.mark.parametrize("name", ["answers", "answers.csv"])
@pytest.mark.parametrize("label", ["label", "a ||| b", "__label__a", "text, label", '{"a": 1}'])
def test_grade_takes_a_class_that_looks_like_a_header_or_markup(command, here, name, label):
    labels = [label, label, "artist"]
    here.write("gold.json", json.dumps([{"label": gold} for gold in labels]))
    here.write(name, "\n".join(labels))
    assert command("grade", "gold.json", name).startswith("Accuracy = 100.000000%")


def test_inspect_shows_a_linear_models_strongest_features_and_its_sum(trained, command):
    _, first, second = command("inspect", "latest", "--top", 4).split("\n\n")
    assert (first.count("UNI:c1x"), second.count("UNI:c0x")) == (4, 4)
    rows = command("inspect", "latest", "--text", "c0x1 w3 w3 new").split("\n\n")[0].splitlines()
    terms = {row.split()[0]: float(row.split()[-1]) for row in rows[1:]}
    assert terms.keys() == {"UNI:c0x1", "UNI:w3", "(bias)", "sum"}
    assert terms.pop("sum") == pytest.approx(sum(terms.values()), abs=1e-5)


def test_inspect_shows_a_small_net_whole_and_a_large_one_in_figures(command, here):
    given = "model.weights=[{W:[[1,2],[3,4]],b:[5,6]},{W:[[7,8]],b:[9]}]"
    command("train", "model=mlp", "data=xor", "model.hidden_size=2", "model.epochs=0", given)
    assert ["x2", "2.000000", "4.000000"] in map(
        str.split, command("inspect", "latest").splitlines()
    )
    command("inspect", "latest", "--export", "out")
    assert (here.folder / "out" / "W0.txt").read_text() == "1.0\t3.0\n2.0\t4.0\n"
    assert (here.folder / "out" / "feature_ids.txt").read_text() == "x1\t0\nx2\t1\n"
    command("train", "model=dan", "model.epochs=1", "model.embedding_size=7")
    assert "7 × 64" in command("inspect", "latest")


def test_a_trace_adds_up(command):
    lines = command("trace", "data=xor", "model.hidden_size=2", "model.lr=0.5", "--updates", 1)
    rows = (line.split() for line in lines.splitlines())
    value = {row[0]: float(row[1]) for row in rows if row and row[0] in ("y", "φ2", "δ'2", "Δb1")}
    expected = (value["y"] - value["φ2"]) * (1 - value["φ2"] ** 2)
    assert (value["δ'2"], value["Δb1"]) == pytest.approx((expected, expected / 2), abs=1e-5)


def test_a_language_model_from_the_users_text(command, here):
    here.write("story.txt", "".join(f"the cat sat on mat {i}\n" for i in range(200)))
    command("train", "model=ngram_lm", "data=text", "data.train=story.txt")
    assert json.loads(command("table", "--format", "json"))[0]["metric"] == "perplexity"
    assert command("generate", "latest", "-n", 2).splitlines() == ["the cat sat on mat <unk>"] * 2
    with pytest.raises(NnexpError, match="language model"):
        command("predict", "latest", "story.txt")
