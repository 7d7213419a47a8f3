"""Metrics and training sizes, from a command to its table."""

import json

import numpy as np
import pytest

from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.score_metrics import LOG_LOSS
from nnexp.tasks import ONE_LABEL
from tests.evaluation.test_every_metric import equal_models
from tests.support import as_labeled, topics

pytestmark = pytest.mark.full

HERE = "hydra/launcher=basic"
OWN = """
    import numpy as np

    def cost(gold, predicted):
        return 5 * sum(a != b for a, b in zip(gold, predicted)) / len(gold)

    cost.higher_is_better = False

    def loss(gold, predicted, scores):
        return -np.mean([np.log(scores[label][i]) for i, label in enumerate(gold)])

    def broken(gold, predicted):
        return "high"
"""


def table(command, *arguments):
    return json.loads(command("table", *arguments, "--format", "json"))


def test_every_metric_fills_a_table_from_a_stored_run(command, here):
    command("train", "model=naive_bayes", "select_by=roc_auc")
    said = here.store.predictions(here.runs()[0], "test", with_scores=True)
    assert table(command)[0]["metric"] == "roc_auc"
    for metric in [*ONE_LABEL.metrics, metric_named(f"f1:{said.gold[0]}")]:
        [row] = table(command, "--metric", metric.name)
        assert row["ci_low"] < row["mean"] == metric.value(said) <= row["ci_high"]
    with pytest.raises(NnexpError, match="names a class that the data lacks"):
        table(command, "--metric", "recall:nobody")


def test_an_own_metric_chooses_and_outlives_its_file(command, here):
    file = here.write("metrics.py", OWN)
    sweep = "sweep", "baselines", "model=majority,naive_bayes", "seed=0", "select_by=metrics.cost"
    command(*sweep, HERE)
    majority, bayes = rows = table(command, "--extras", "accuracy")
    assert [row["mean"] for row in rows] == pytest.approx([5 - 5 * r["accuracy"] for r in rows])
    assert bayes["recommended"]
    assert (bayes["bold"], majority["bold"]) == (True, False)

    file.write_text(file.read_text().replace("5 *", "10 *"))
    assert table(command)[1]["mean"] == pytest.approx(2 * bayes["mean"])
    assert " 0 done" in command(*sweep, "--dry-run")

    file.unlink()
    unaided = table(command)[1]
    assert (unaided["mean"], unaided["recommended"], unaided["ci_low"]) == (
        bayes["mean"],
        True,
        None,
    )
    assert "needs a file metrics.py" in " ".join(command("table").split())


def test_an_own_metric_travels_to_workers_from_a_config_folder(project):
    project.write("mine/metrics.py", OWN)
    sweep = "sweep", "baselines", "model=perceptron", "seed=0", "data.metric=metrics.cost"
    assert "Test cost on sample" in project.run(*sweep, "--config-dir", "mine", "-j1").stdout


def test_an_own_metric_varies_as_the_same_bundled_one_does(here):
    here.write("metrics.py", OWN)
    said = next(equal_models("four classes", np.random.default_rng(0), 600))
    errors = metric_named("metrics.cost").influence(said)
    assert errors == pytest.approx(-5 * metric_named("accuracy").influence(said))
    grouped, exact = metric_named("metrics.loss").influence(said), LOG_LOSS.influence(said)
    assert grouped.std() == pytest.approx(exact.std() * LOG_LOSS.value(said), rel=0.15)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("metrics.costs", "Did you mean cost"),
        ("metrics.broken", "must return a number"),
        ("metrics.loss", "needs each class's score"),
        ("roc_auc", "needs each class's score"),
        ("f1:c", "class that the data lacks"),
        ("perplexity", "cannot grade a classifier"),
        ("os.system", "There is no metric"),
    ],
)
def test_grade_explains_a_metric_that_it_cannot_give(command, here, metric, message):
    here.write("metrics.py", OWN)
    with pytest.raises(NnexpError, match=message):
        command("grade", *[here.write("labels", "a\nb\n")] * 2, "--metric", metric)


def test_a_learning_curve_has_a_column_for_each_size_that_suits(command, here):
    here.write("all.labeled", as_labeled(topics(60)))
    data = "data=files", "data.train=all.labeled", "model=naive_bayes", "seed=0", HERE
    text = command("sweep", "learning_curve", *data)
    assert text.splitlines()[2].split() == ["model", "10", "20", "all", "n"]
    assert "From 20 to all training examples" in " ".join(text.split())
    assert len({here.store.predictions(run, "test").text for run in here.runs()}) == 1

    text = command("sweep", "learning_curve", *data, "data.train_size=20,0.35,10,5000")
    assert text.splitlines()[2].split() == ["model", "10", "35%", "20", "all", "n"]
    with pytest.raises(NnexpError, match="several sizes"):
        command("train", "data.train_size=auto")


def test_the_table_says_when_thresholds_were_tuned_for_another_metric(command, here):
    labels = {"a": "a", "b": "b", "a b": "a,b"}
    rows = [f'{text} n{i},"{label}"\n' for i in range(20) for text, label in labels.items()]
    here.write("sets.csv", "text,label\n" + "".join(rows))
    data = "model=svm", "data=files", "data.train=sets.csv", "data.multi_label=true"
    command("train", *data, "select_by=micro_f1")
    assert "tuned for" not in command("table")
    command("train", *data, "select_by=roc_auc", "experiment=ranked")
    assert "do not affect ROC AUC were tuned for macro-F1" in command("table")
