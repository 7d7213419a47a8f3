"""With data.unknown_label, every model can say that a text fits no class."""

import json
import random

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, recall_score

import nnexp
from nnexp.data.diagnostics import diagnose
from nnexp.data.examples import Examples
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.models.scikit import Logreg
from nnexp.tasks import ONE_LABEL, task_for
from nnexp.tasks.open_set import OpenSet
from tests.support import as_labeled, load_dataset

TASK = OpenSet("other")
CLASSES = ["bill", "login", "ship"]
PROBES = ["bill1 bill2 bill3 bill4 bill5", "ship0 ship1 ship2 ship3 ship4", "never seen before"]


def tickets(each, others, seed):
    """Each class has its own few words, and the texts that fit none share next to no word."""
    rng = random.Random(seed)
    labels = CLASSES * each + ["other"] * others
    texts = []
    for label in labels:
        words = 10**6 if label == "other" else 8
        texts.append(" ".join(f"{label}{rng.randrange(words)}" for _ in range(4)))
    return Examples(texts, labels)


def write_splits(folder, in_train, in_dev):
    files = {}
    sizes = {"train": (80, in_train), "dev": (20, in_dev), "test": (20, 10)}
    for seed, (split, size) in enumerate(sizes.items()):
        examples, file = tickets(*size, seed), folder / f"{split}.jsonl"
        rows = zip(examples.texts, examples.labels, strict=True)
        file.write_text("".join(json.dumps({"text": t, "label": y}) + "\n" for t, y in rows))
        files[split] = str(file)
    return files


def fitted(train, dev):
    model = Logreg()
    model.unknown_label = "other"
    return model.fit(train, dev)


def overlapping(in_scope, others, seed=0):
    """Scores whose top class is right in scope, and is only on average less sure out of it."""
    rng = np.random.default_rng(seed)
    logits = np.zeros((in_scope + others, 3))
    logits[:, 0] = np.exp(np.r_[rng.normal(1, 0.3, in_scope), rng.normal(0.4, 0.3, others)])
    return ONE_LABEL.to_scores(logits), ["bill"] * in_scope + ["other"] * others


def sides(gold, chosen):
    predictions = TASK.predictions([""] * len(gold), gold, chosen)
    return [metric_named(name).value(predictions) for name in ("in_scope:other", "recall:other")]


@pytest.mark.parametrize("in_train", [0, 2, 40])
def test_the_label_is_answered_with_any_number_of_training_examples(in_train):
    model = fitted(tickets(20, in_train, 0), tickets(20, 10, 1))
    assert model.predict(PROBES) == ["bill", "ship", "other"]
    test = tickets(20, 20, 2)
    assert min(sides(test.labels, model.predict(test.texts))) >= 0.9


@pytest.mark.parametrize("in_train", [0, 2])
def test_the_threshold_survives_a_refit_on_many_more_unknown_examples(in_train, caplog):
    train, dev, test = tickets(20, in_train, 0), tickets(20, 200, 1), tickets(20, 20, 2)
    model = fitted(train, dev)
    classes = model.classes
    model.refit(train + dev)
    assert model.classes == classes
    assert "The refit leaves out" in caplog.text
    assert min(sides(test.labels, model.predict(test.texts))) >= 0.9


def test_a_refit_keeps_every_example_at_the_same_share():
    examples = tickets(20, 12, 0)
    assert TASK.to_relearn(examples, TASK.class_counts(tickets(10, 5, 1).labels)) == examples


@pytest.mark.parametrize("others", [2_000, 50_000])
def test_the_two_sides_weigh_alike_whatever_their_shares_of_dev(others):
    scores, gold = overlapping(20_000, others)
    thresholds = TASK.fit_thresholds(scores, gold, CLASSES, TASK.metric(None))
    in_scope, recall = sides(gold, TASK.choose(scores, CLASSES, thresholds))
    # The two normal curves cross one deviation from each mean, where each side scores 0.84.
    assert in_scope + recall == pytest.approx(1.68, abs=0.03)
    assert in_scope > recall > 0.7


def test_without_unknown_examples_a_twentieth_of_dev_is_declined():
    scores, gold = overlapping(1_000, 0)
    thresholds = TASK.fit_thresholds(scores, gold, CLASSES, TASK.metric(None))
    assert TASK.choose(scores, CLASSES, thresholds).count("other") == pytest.approx(50, abs=1)


def test_equal_scores_are_never_declined():
    scores, gold = np.tile([0.5, 0.3, 0.2], (20, 1)), ["bill", "other"] * 10
    assert set(TASK.choose_on_dev(scores, gold, CLASSES, TASK.metric(None))) == {"bill"}


def test_no_dev_example_is_labelled_by_a_threshold_that_saw_its_label():
    scores, gold = overlapping(12, 12)
    chosen = TASK.choose_on_dev(scores, gold, CLASSES, TASK.metric(None))
    assert set(chosen) == {"bill", "other"}
    for i, label in enumerate(gold):
        flipped = [*gold[:i], "bill" if label == "other" else "other", *gold[i + 1 :]]
        assert TASK.choose_on_dev(scores, flipped, CLASSES, TASK.metric(None))[i] == chosen[i]


def test_the_metrics_agree_with_scikit_learn_and_with_leaving_each_example_out():
    gold, chosen = np.random.default_rng(0).choice([*CLASSES, "other"], (2, 40))
    predictions = TASK.predictions([""] * 40, gold.tolist(), chosen.tolist())
    in_scope = accuracy_score(gold[gold != "other"], chosen[gold != "other"])
    recall = recall_score(gold == "other", chosen == "other")
    for name, expected in {"in_scope": in_scope, "open_set": (in_scope + recall) / 2}.items():
        metric = metric_named(f"{name}:other")
        assert metric.value(predictions) == pytest.approx(expected)
        rests = [predictions.take([j for j in range(40) if j != i]) for i in range(40)]
        assert metric.leave_one_out(predictions) == pytest.approx(list(map(metric.value, rests)))
    only_in_scope = predictions.take(np.flatnonzero(gold != "other").tolist())
    assert metric_named("open_set:other").value(only_in_scope) == pytest.approx(in_scope)


def test_the_key_changes_the_fingerprint_but_not_the_test_examples(tmp_path):
    files = write_splits(tmp_path, 0, 10)
    plain = load_dataset(DataSettings(**files))
    open_set = load_dataset(DataSettings(**files, unknown_label="other"))
    assert plain.fingerprint != open_set.fingerprint
    assert plain.split_keys == open_set.split_keys
    assert "unseen in train" in str(diagnose(plain)["warnings"])
    assert "other" not in str(diagnose(open_set)["warnings"])


def test_a_label_that_no_example_has_is_noted_and_a_slip_is_refused(tmp_path):
    def warnings(label):
        dataset = load_dataset(DataSettings(**write_splits(tmp_path, 5, 5), unknown_label=label))
        return str(diagnose(dataset)["warnings"])

    assert "No example has data.unknown_label" in warnings("none")
    assert "least sure 5% of dev" in warnings("none")
    with pytest.raises(NnexpError, match="Did you mean 'other'"):
        warnings("Others")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"multi_label": True}, "simply has no label"),
        ({"task": "regression"}, "needs classes"),
        ({"dev_fraction": 0}, "needs a dev split"),
    ],
)
def test_keys_that_do_not_go_with_it_are_refused(keys, message):
    with pytest.raises(NnexpError, match=message):
        task_for(DataSettings(unknown_label="other", **keys))


def test_the_keys_of_a_json_file_can_be_joined(tmp_path):
    file = tmp_path / "all.json"
    file.write_text(json.dumps({"more": [["c", "other"]], "some": [["a", "x"], ["b", "y"]]}))
    both = f"{file}::[some,more]"
    settings = DataSettings(train=both, test=both, columns=["text", "label"], dev_fraction=0)
    assert load_dataset(settings).train.labels == ("x", "y", "other")


@pytest.mark.full
@pytest.mark.parametrize(("in_train", "in_dev"), [(0, 10), (10, 0)])
def test_every_row_of_a_sweep_answers_it_and_so_does_the_export(here, command, in_train, in_dev):
    files = write_splits(here.folder, in_train, in_dev)
    here.write(
        "sweeps/open.yaml",
        """
        every: {refit: true}
        grids:
          - {model: svm}
          - {model: mlp, model.loss: log}
          - {model: sklearn}
          - {model: ensemble}
        """,
    )
    command(
        "sweep", "open", "data.unknown_label=other", *(f"data.{k}={v}" for k, v in files.items())
    )
    rows = json.loads(
        command("table", "--extras", "in_scope:other,recall:other", "--format", "json")
    )
    assert len(rows) == 4
    for row in rows:
        assert row["metric"] == "open_set:other"
        assert min(row["in_scope:other"], row["recall:other"]) >= 0.8, row

    probes = here.write("probes.txt", "\n".join(PROBES))
    assert command("predict", "best", probes).split() == ["bill", "ship", "other"]
    explained = command("predict", "best", probes, "--explain").splitlines()
    assert json.loads(explained[-1])["label"] == "other"
    command("report", "-o", "report.html")
    assert "open-set score" in (here.folder / "report.html").read_text()
    command("export", "best", "-o", "shipped")
    assert "if none fits" in (here.folder / "shipped" / "README.md").read_text()
    model = nnexp.load("shipped")
    assert (model.unknown_label, model.predict(PROBES)) == ("other", ["bill", "ship", "other"])


def test_the_card_counts_only_the_examples_that_a_refit_learnt_from(here, caplog):
    data = {"train": tickets(10, 2, 0), "dev": tickets(5, 40, 1), "test": tickets(5, 5, 2)}
    files = {split: here.write(f"{split}.labeled", as_labeled(data[split])) for split in data}
    nnexp.train("model=naive_bayes", "data.unknown_label=other", **files)
    export = nnexp.export("latest", "out", all_data=True)
    assert "It learnt from 68 of the 107 labelled examples" in repr(export)
    assert caplog.text.count("The refit leaves out") == 1
    assert "leaves out 39 examples" in caplog.text
