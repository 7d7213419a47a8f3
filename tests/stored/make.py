"""Store examples of a release's formats, with the answers that the release gave.

Run it with that release installed: python tests/stored/make.py tests/stored/runs-N
"""

import csv
import json
import os
import random
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

TEXTS = ["w1 w2 redx0 redx1", "w3 bluex2", "greenx1 w4 redx3", "", "never seen"]
COLOURS = ["red", "green", "blue"]

OWN_MODEL = """\
import numpy as np

import nnexp


class Counter(nnexp.Classifier):
    schema = nnexp.ClassifierSettings
    tasks = "classification", "multi_label"

    def learn(self, train, supervision):
        self.mass = np.array([train.importance.sum() / len(train.texts)])

    def scores(self, texts):
        counts = np.array([[text.count(name) for name in self.classes] for text in texts])
        if self.task == "multi_label":
            return self.labelling.to_scores(counts - self.mass)
        return self.labelling.to_scores(counts * self.mass)

    def weights(self):
        return {"mass": self.mass}

    def restore(self, state, weights):
        super().restore(state, weights)
        self.mass = weights["mass"]
"""
FILES = {
    "own_counter.py": OWN_MODEL,
    "conf/model/counter.yaml": "{name: counter, _target_: own_counter.Counter}",
    "sweeps/mixed.yaml": """\
every: {seed: [0, 1], model.hidden_size: 4, model.embedding_size: 4, model.epochs: 3}
grids:
  - {model: [majority, mlp, dan, counter, ensemble]}
  - {model: svm, model.C: [0.01, 1]}
""",
    "sweeps/linear.yaml": "grids: [{model: [svm, nbsvm, sklearn, ensemble]}]",
}

ONE = ["data=files", "data.train=rows.csv", "data.label_column=colour"]
DESCRIBED = [*ONE, "data.id_column=id", "data.slice_column=shop", "data.group_column=author"]
SEVERAL = [*ONE[:2], "data.label_column=colours", "data.multi_label=true"]
PAIRS = [*ONE, "data.pair_column=reply"]
SWEEPS = {
    "one": ["mixed", *DESCRIBED],
    "several": ["mixed", *SEVERAL, "seed=0"],
    "pairs": ["linear", *PAIRS],
    "folds": ["linear", *ONE, "model=svm,nbsvm", "data.folds=2"],
    "curve": ["linear", *ONE, "model=svm,nbsvm", "data.train_size=30,null"],
}
CUTS = [
    ONE,
    DESCRIBED,
    SEVERAL,
    PAIRS,
    [*ONE, "data.split_seed=3", "data.dev_fraction=0.2", "data.test_fraction=0.3"],
    [*ONE, "data.text_column=[text,reply]", "data.relabel={blue:null,red:warm}"],
    [*ONE, "data.group_column=author", "data.folds=3", "data.fold=1"],
    [*ONE, "data.group_column=author", "data.test=later.csv"],
    [*ONE, "data.split_column=part"],
    [*ONE, "data.train_size=25", "seed=2"],
    [*SEVERAL, "data.folds=3", "data.fold=2"],
    [*SEVERAL, "data.train_size=0.3"],
    [*ONE[:2], "data.task=language_model"],
    ["data=sample"],
]


def nnexp(*arguments):
    command = [sys.executable, "-P", "-m", "nnexp", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def write_rows(name, count, seed):
    rng = random.Random(seed)

    def text(colours):
        words = [f"w{rng.randrange(12)}" for _ in range(3)]
        hints = [rng.choice([colour, colour, *COLOURS]) for colour in colours for _ in range(3)]
        return " ".join(words + [f"{hint}x{rng.randrange(4)}" for hint in hints])

    with Path(name).open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "text", "reply", "colour", "colours", "author", "shop", "part"])
        for i in range(count):
            colours = rng.sample(COLOURS, rng.choice([1, 1, 2]))
            texts = ["the same text" if i % 40 == 0 else text(colours), text(colours[:1])]
            labels = [colours[0], ",".join(colours)]
            part = rng.choice(["train", "train", "dev", "test"])
            table.writerow([f"r{i}", *texts, *labels, f"a{i // 3}", rng.choice("NS"), part])


def answers_of(model, experiment):
    file = "pairs.jsonl" if experiment == "pairs" else "texts.jsonl"
    lines = nnexp("predict", model, file, "--scores", "jsonl", "--trust-code").splitlines()
    return {"file": file, "answers": list(map(json.loads, lines))}


def cut_by(keys):
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{tempfile.mkdtemp()}/mlflow.db"
    model = "ngram_lm" if "data.task=language_model" in keys else "majority"
    nnexp("train", f"model={model}", *keys)
    fingerprint = json.loads(nnexp("runs", "show", "latest", "--format", "json"))["fingerprint"]
    del os.environ["MLFLOW_TRACKING_URI"]
    with tempfile.TemporaryDirectory() as folder:
        nnexp("splits", "-o", folder, *keys)
        lines = {file.stem: file.read_text().splitlines() for file in Path(folder).iterdir()}
    ids = {split: " ".join(json.loads(line)["id"] for line in lines[split]) for split in lines}
    return {"keys": keys, "fingerprint": fingerprint, "dev": ids["dev"], "test": ids["test"]}


def write_inputs():
    for name, content in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    write_rows("rows.csv", 240, seed=0)
    write_rows("later.csv", 40, seed=1)
    Path("texts.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in TEXTS))
    pairs = [{"text": text, "reply": TEXTS[0]} for text in TEXTS]
    Path("pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))


def fill_store():
    for experiment, arguments in SWEEPS.items():
        nnexp("sweep", *arguments, f"experiment={experiment}")
    with tempfile.TemporaryDirectory() as folder:
        nnexp("splits", "-o", folder, *DESCRIBED)
        tests = map(json.loads, Path(folder, "test.jsonl").read_text().splitlines())
    guesses = [f"{test['id']},{max(COLOURS, key=test['text'].count)}\n" for test in tests]
    Path("guesses.csv").write_text("id,prediction\n" + "".join(guesses))
    nnexp("add", "outsider", "guesses.csv", *DESCRIBED, "experiment=one")
    nnexp("runs", "prune", "one", "--yes")


def record_answers():
    tables = {name: json.loads(nnexp("table", name, "--format", "json")) for name in SWEEPS}
    models = {
        cell["run_ids"][0]: answers_of(cell["run_ids"][0], name)
        for name in ("one", "several", "pairs")
        for cell in tables[name]
        if not cell["added"]
    }
    [svm] = [cell for cell in tables["one"] if cell["model"] == "svm"]
    nnexp("export", svm["run_ids"][0], "-o", "shipped", "--precision", "red=0.7")
    models["shipped"] = answers_of("shipped", "one")
    runs = json.loads(nnexp("runs", "one", "--format", "json"))
    pruned = [run["id"] for run in runs if (run["reason"] or "").startswith("Pruned")]
    slices = json.loads(nnexp("table", "one", "--slices", "--format", "json"))
    cuts = list(map(cut_by, CUTS))
    return {"tables": tables, "slices": slices, "models": models, "pruned": pruned, "cuts": cuts}


def forget_this_machine(folder):
    """Make the store look as if it was made in /store, by no one in particular."""
    owner = json.dumps({"host": "host/0", "pid": 1, "started": 0})
    with closing(sqlite3.connect("mlflow.db", isolation_level=None)) as database:
        database.execute("UPDATE tags SET value = ? WHERE key = 'nnexp.owner'", [owner])
        for table, column in [
            ("experiments", "artifact_location"),
            ("runs", "artifact_uri"),
            ("params", "value"),
        ]:
            change = f"UPDATE {table} SET {column} = replace({column}, ?, '/store')"
            database.execute(change, [folder])
        database.execute("VACUUM")
    for file in Path().rglob("config.json"):
        file.write_text(file.read_text().replace(folder, "/store"))


def main(target):
    os.environ |= {"MLFLOW_TRACKING_USERNAME": "maker", "PYTHONDONTWRITEBYTECODE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        fill_store()
        expected = record_answers()
        forget_this_machine(folder)
        with tarfile.open(target / "store.tar.xz", "w:xz", preset=9) as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path)
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
