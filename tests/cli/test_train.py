import json
import subprocess
import sys

import pytest

from nnexp.cli.main import COMMANDS
from nnexp.errors import NnexpError
from tests.support import Project, as_labeled, topics


@pytest.mark.full
def test_a_run_holds_everything(command, here):
    printed = command("train", "model=mlp", "model.epochs=3", "model/schedule=step")
    store, [run] = here.store, here.runs("FINISHED")
    assert run.id in printed
    assert (run.experiment, run.name) == ("nnexp", "mlp epochs=3 schedule=step seed=0")
    assert (run.model, run.data, run.params["model.schedule.every"]) == ("mlp", "sample", "3")
    for curve in "train_loss", "dev_score", "lr", "seconds":
        assert len(store.curve(run, curve)) == 3
    assert run.metrics["dev/accuracy"] == max(store.curve(run, "dev_score"))
    for split in "dev", "test":
        scores = store.read_json(run, f"{split}-scores.json")
        assert scores["per_class"].keys() == scores["confusion"].keys() == {"1", "-1"}
        for metric, value in store.predictions(run, split).scores().items():
            assert run.metrics[f"{split}/{metric}"] == scores[metric] == value
    assert store.read_json(run, "config.json")["model"]["epochs"] == 3
    assert store.read_json(run, "versions.json")["code"] == run.code
    [used] = store.client.get_run(run.id).inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("sample", run.fingerprint)


@pytest.mark.full
def test_multirun_logs_every_combination_and_always_trains(command, here):
    grid = ["model.hidden_size=16,64", "model.layers=1,2", "model.init_range=0.1,0.5"]
    command("train", "-m", "model=mlp", "model.epochs=1", *grid)
    assert len({run.name for run in here.store.search(["nnexp"], "")}) == 8
    command("train", "model=mlp,svm", "-m", "model.epochs=1", "model/schedule=cosine")
    command("train", "--multirun", "model=svm", "+hydra.sweeper.params={seed:0}")
    assert len(here.runs("FINISHED")) == 11


def test_hydras_own_flags_work(command, here):
    assert "hidden_size: 5" in command("train", "--cfg", "job", "model=mlp", "model.hidden_size=5")
    here.write(
        "mine/data/tiny.yaml", f"name: tiny\ntrain: {here.write('t.txt', as_labeled(topics(50)))}"
    )
    command("train", "--config-dir", "mine", "data=tiny")
    assert [run.data for run in here.runs()] == ["tiny"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=mlp", "model.hiden_size=3"], r"Did you mean model\.hidden_size"),
        (["model=mlp", "+model.hiden_size=3"], r"Did you mean model\.hidden_size"),
        (["modle=mlp"], "Did you mean model"),
        (["model=mlp", "model.lr=-1"], r"model\.lr cannot be -1"),
        (["data=title_en"], "Did you mean titles_en"),
        (["model/optimizer=adam"], "no config group model/optimizer"),
        (["data=files"], r"data\.train"),
        (["model"], "Cannot read the override"),
    ],
)
def test_a_mistake_fails_before_training(command, here, overrides, message):
    with pytest.raises(NnexpError, match=message):
        command("train", *overrides)
    assert not here.runs()


@pytest.mark.parametrize("flags", [[], ["-m"]])
@pytest.mark.parametrize(
    "name", ["my data [v2], final.txt", "数据=é's (1).txt", "${x}\\a.txt", "1e3"]
)
@pytest.mark.full
def test_any_path_works_as_the_shell_gives_it(command, here, name, flags):
    path = here.write(name, as_labeled(topics(50)))
    command(
        "train", *flags, "model=majority", "data=files", f"data.train={name}", f"experiment={name}"
    )
    assert [(run.params["data.train"], run.experiment) for run in here.runs()] == [
        (str(path), name)
    ]


def test_any_label_gets_its_own_scores(command, here):
    labels = ["c++", "c#", "q&a", "${x}", "हिन्दी"]
    rows = (json.dumps({"text": f"w{i % 5} n{i}", "label": labels[i % 5]}) for i in range(100))
    here.write("all.jsonl", "\n".join(rows))
    command("train", "data=files", "data.train=all.jsonl")
    per_class = here.store.read_json(here.runs()[0], "test-scores.json")["per_class"]
    assert {label: scores["f1"] for label, scores in per_class.items()} == dict.fromkeys(labels, 1)


def test_test_data_steers_nothing(command, here):
    here.write("train.txt", as_labeled(topics(80)))
    weights = []
    for seed in 1, 2:
        here.write("test.txt", as_labeled(topics(20, 2 + seed, seed)))
        files = ["data=files", "data.train=train.txt", "data.test=test.txt"]
        command("train", "model=mlp", "model/features=tfidf", *files)
        weights.append(here.store.read_json(here.runs()[0], "model/model.json")["sha256"])
    assert weights[0] == weights[1]


def test_refit_grades_dev_before_learning_from_it(command, here):
    command("train", "model=svm")
    command("train", "model=svm", "refit=true")
    refitted, plain = here.runs()
    assert here.store.predictions(refitted, "dev") == here.store.predictions(plain, "dev")
    assert refitted.metrics["train/parameters"] > plain.metrics["train/parameters"]


def test_selection_by_macro_f1(command, here):
    command("train", "model=mlp", "select_by=macro_f1")
    [run] = here.runs()
    assert run.metrics["dev/macro_f1"] == max(here.store.curve(run, "dev_score"))
    assert json.loads(command("table", "--format", "json"))[0]["metric"] == "macro_f1"


def test_training_warns_of_suspect_data(command, here, caplog):
    here.write(
        "all.txt", "".join(f"{['Spam', 'spam', 'ham'][i % 3]}\ttext {i}\n" for i in range(60))
    )
    command("train", "data=files", "data.train=all.txt")
    assert "'Spam'" in caplog.text
    assert "'spam'" in caplog.text


def test_reproduce_says_what_differs(command, here):
    rows = as_labeled(topics(100))
    here.write("a.txt", rows)
    command("train", "model=mlp", "data=files", "data.train=a.txt")
    (here.folder / "a.txt").rename(here.folder / "b.txt")
    assert command("reproduce", "latest", "data.train=b.txt").startswith("Reproduced: all 20")

    here.write("a.txt", rows.replace("c0\t", "c2\t"))
    with here.store.artifact(here.runs()[0], "versions.json") as file:
        file.write_text(json.dumps(json.loads(file.read_text()) | {"numpy": "1.0"}))
    verdict = command("reproduce", "latest", status=1)
    assert all(part in verdict for part in ["Not reproduced", "Changed: data", "numpy (was 1.0"])


def test_help_imports_no_heavy_library():
    script = (
        "import contextlib, sys; from nnexp.cli.main import COMMANDS, run_command\n"
        "for words in [[], *([name] for name in COMMANDS)]:\n"
        "    with contextlib.suppress(SystemExit): run_command([*words, '--help'])\n"
        "assert not {'torch', 'sklearn', 'mlflow'} & sys.modules.keys()"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert shown.returncode == 0, shown.stderr
    assert all(f"nnexp {name}" in shown.stdout for name in COMMANDS)


@pytest.mark.full
def test_a_mistake_is_a_message_and_a_status(tmp_path):
    assert (
        Project(tmp_path).refused("swep")
        == "error: There is no command 'swep'. Did you mean sweep?\n"
    )
    assert (
        Project(tmp_path).refused("train", "sead=1")
        == "error: There is no key sead. Did you mean seed?\n"
    )
