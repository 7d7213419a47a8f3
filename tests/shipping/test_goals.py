import json
import random
from copy import copy

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import nnexp
from nnexp.errors import NnexpError
from nnexp.evaluation.promises import RISK
from nnexp.models.naive_bayes import NaiveBayes
from nnexp.models.sklearn.model import SklearnPipeline
from nnexp.models.toy_data import skewed, tagged
from nnexp.shipping.thresholds import Goals, checked_goals, scores_with_thresholds, set_thresholds
from nnexp.tasks import ONE_LABEL, TASKS
from nnexp.tracking.serving import ServedModel
from tests.support import as_labeled


def noisy(count, seed=0, names=("a", "b", "c")):
    """Each class favours its own ten words, so that some texts are clear and others are not."""
    rng, words = random.Random(seed), [f"w{i}" for i in range(10 * len(names))]
    weights = {
        name: [1 + 3 * (i // 10 == k) for i in range(len(words))] for k, name in enumerate(names)
    }
    labels = rng.choices(names, k=count)
    return nnexp.Examples([" ".join(rng.choices(words, weights[y], k=5)) for y in labels], labels)


def shipped(goals, names=("a", "b", "c"), **attributes):
    dev = noisy(1000, 1, names)
    model = NaiveBayes().fit(noisy(600, 0, names), dev)
    vars(model).update(attributes)
    return model, set_thresholds(model, model.grade_dev(dev), goals)


def test_a_model_declines_in_the_command_in_python_and_when_served(here, command, caplog):
    here.write("all.labeled", as_labeled(noisy(2000)))
    command(
        "train",
        "model=naive_bayes",
        "data=files",
        "data.train=all.labeled",
        "data.dev_fraction=0.4",
    )
    said = command("export", "latest", "-o", "out", "--accuracy", "0.9")
    card = (here.folder / "out" / "README.md").read_text("utf-8")
    for text in said, card:
        assert "The chance that the promise fails is at most 5%" in text
    test, model = here.store.predictions(here.runs()[0], "test"), nnexp.load("out")
    printed = command("predict", "out", here.write("new", "\n".join(test.text)))
    answers = printed.split()
    assert answers == model.predict(test.text) == ServedModel(model).predict(list(test.text))
    is_right = [a == b for a, b in zip(answers, test.gold, strict=True) if a != "unsure"]
    assert 0.3 < len(is_right) / len(test) < 0.9

    scores = json.loads((here.folder / "out" / "export.json").read_text())["scores"]
    caplog.clear()
    gold = here.write("gold", "\n".join(test.gold))
    graded = json.loads(command("grade", gold, here.write("answers", printed), "--format", "json"))
    assert not caplog.text
    for name, value in (
        ("answered", len(is_right) / len(test)),
        ("answered_accuracy", np.mean(is_right)),
    ):
        assert scores[name]["ci_low"] < scores[name]["value"] == pytest.approx(value)
        assert graded[name] == pytest.approx(value)
    assert graded["macro_f1"] == pytest.approx(scores["macro_f1"]["value"])


def test_of_three_classes_a_text_below_its_threshold_is_declined_and_no_other_changes():
    model, thresholds = shipped(Goals({"a": 0.9, "b": 0.9}))
    assert [threshold.risk for threshold in thresholds.values()] == [RISK / 2] * 2
    assert "below that it says 'unsure'" in str(thresholds["a"])
    labels, scores = model.answer(noisy(300, 2).texts)
    top = [model.classes[i] for i in scores.argmax(axis=1)]
    changes = {(was, now) for was, now in zip(top, labels, strict=True) if was != now}
    assert changes == {("a", "unsure"), ("b", "unsure")}


def test_of_two_classes_it_gets_the_other_unless_that_has_a_goal_too():
    texts = noisy(300, 2, "ab").texts
    model, thresholds = shipped(Goals({"a": 0.95}), "ab")
    assert set(model.predict(texts)) == {"a", "b"}
    assert "below that a text gets 'b'" in str(thresholds["a"])
    model, _ = shipped(Goals({"a": 0.95, "b": 0.95}), "ab")
    assert set(model.predict(texts)) == {"a", "b", "unsure"}


def test_declining_is_never_mistaken_for_a_class():
    names = "a", "b", "unsure"
    model, _ = shipped(Goals(accuracy=0.9), names)
    assert set(model.predict(noisy(300, 2).texts)) == {*names, "_unsure"}
    model, thresholds = shipped(Goals(accuracy=0.9), unknown_label="c")
    answers = model.predict(noisy(1000, 1).texts)
    assert set(answers) == {"a", "b", "c"}
    assert thresholds[None].chosen == 1000 - answers.count("c")


def test_several_labels_are_right_only_as_a_whole_set():
    dev = tagged(300, 3, seed=1)
    dev = dev + nnexp.Examples(["w1 c0x1"] * 60, [("c0",), ()] * 30, task="multi_label")
    model = NaiveBayes().fit(tagged(300, 3), dev)
    goals = Goals(accuracy=0.97)
    plain = model.grade(dev)
    set_thresholds(model, plain, goals)
    assert model.predict(["w1 c0x1", "c0x1 c0x2 c1x1 c1x2"]) == [("unsure",), ("c0", "c1")]
    _, scores = scores_with_thresholds(plain, model, goals)
    values = {metric.name: value for metric, (value, _, _) in scores.items()}
    assert values["answered_accuracy"] >= 0.97 > plain.is_right.mean()


def test_an_estimators_own_answers_are_kept_or_declined():
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9, pos_label="b")
    dev = noisy(600, 1, "ab")
    model = SklearnPipeline(estimator=make_pipeline(CountVectorizer(), strict))
    before = model.fit(noisy(300, 0, "ab"), dev).predict(dev.texts)
    threshold = set_thresholds(model, model.grade_dev(dev), Goals(accuracy=0.9))[None]
    after = model.predict(dev.texts)
    assert all(now in (was, "unsure") for was, now in zip(before, after, strict=True))
    assert after.count("unsure") == len(dev) - threshold.chosen > 0


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        (Goals({"spma": 0.9}), "Did you mean spam"),
        (Goals({"spam": 95}), "such as 0.95"),
        (Goals({1: float("nan")}), "such as 0.95"),
        *((Goals(accuracy=goal), "such as 0.98") for goal in (0, 1, 98, "0.9", float("nan"))),
    ],
)
def test_goals_that_make_no_sense(goals, message):
    with pytest.raises(NnexpError, match=message):
        checked_goals(goals, ONE_LABEL, ["1", "spam"])


def test_numbers_take_no_accuracy():
    with pytest.raises(NnexpError, match="Leave out --accuracy"):
        checked_goals(Goals(accuracy=0.9), TASKS["regression"], [])


@pytest.mark.full
def test_the_card_says_what_dev_cannot_promise_and_what_test_misses(here):
    clean, hard = noisy(1000), noisy(300, 2)
    hard = hard.with_labels(["a"] * 100 + list(hard.labels[100:]))
    nnexp.train("model=naive_bayes", train=clean, dev=noisy(1000, 1), test=hard)
    [warning] = [w for w in nnexp.export("latest", "out", accuracy=0.9).warnings if "Test m" in w]
    assert "more than chance explains" in warning
    done = nnexp.export("latest", "out", accuracy=0.999)
    assert "That promises nothing" in repr(done)
    assert done.warnings[-1].endswith("Dev did not promise it.")
    assert "more labelled texts in dev" in (done.folder / "README.md").read_text("utf-8")
    nnexp.train("model=majority", train=skewed(200, 100))
    with pytest.raises(NnexpError, match="No threshold gives an accuracy of 90%"):
        nnexp.export("latest", "out", accuracy=0.9)


@pytest.mark.full
@pytest.mark.parametrize(("size", "trials"), [(200, 60), (1000, 40), (5000, 20)])
def test_promises_are_kept_after_a_real_refit(size, trials):
    """Naive Bayes is the hard case, since data makes it surer faster than it makes it right."""
    rng, pool, world = np.random.default_rng(0), noisy(60_000), noisy(8000, 1)
    all_goals = Goals(accuracy=0.85), Goals({"a": 0.85})
    promises, misses = np.zeros((2, 2))
    for _ in range(trials):
        drawn = rng.choice(len(pool), 3 * size, replace=False).reshape(3, size).tolist()
        train, dev, test = map(pool.take, drawn)
        model = NaiveBayes().fit(train, dev)
        on_dev = model.grade_dev(dev)
        model.refit(train + dev)
        on_test, in_use = model.grade(test), model.grade(world)
        for i, goals in enumerate(all_goals):
            exported = copy(model)
            [threshold] = set_thresholds(exported, on_dev, goals, (on_dev, on_test)).values()
            _, scores = scores_with_thresholds(in_use, exported, goals)
            [value] = [
                v for metric, (v, _, _) in scores.items() if metric.name == threshold.metric_name
            ]
            promises[i] += not threshold.warning
            misses[i] += not threshold.warning and value < threshold.goal
    assert promises.min() >= (trials if size > 200 else 1) * 0.9
    assert misses.max() <= RISK * trials
