import numpy as np
import pytest

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models import ensemble
from nnexp.models.ensemble import Ensemble
from nnexp.models.scikit import Svm
from nnexp.tasks import ONE_LABEL
from tests.support import accuracy, topics

SVM = {"name": "svm", "_target_": "nnexp.models.scikit.Svm"}
MLP = {"name": "mlp", "_target_": "nnexp.models.mlp.Mlp"}
UNTRAINED = MLP | {"lr": 1e-9, "init_range": 1.0, "epochs": 1}


def test_a_useless_member_gets_little_say():
    model = Ensemble(members=[SVM, UNTRAINED])
    model.fit(topics(100), topics(300, seed=1))
    test = topics(200, seed=2)
    assert accuracy(model.members[1], test) < 0.8
    assert accuracy(model, test) > 0.98


def test_a_dev_examples_own_label_has_no_say_in_the_weights_that_grade_it(monkeypatch):
    monkeypatch.setattr(ensemble, "_CLEAR_LEAD", np.inf)
    dev = topics(40, seed=1)
    flipped = Examples(dev.texts, ("c1", *dev.labels[1:]))
    confidences, mixes = [], []
    model = Ensemble(members=[SVM, UNTRAINED]).fit(topics(100), dev)
    member_predictions = [member.grade_dev(dev) for member in model.members]
    for labelled in dev, flipped:
        model.weigh(labelled, member_predictions, "accuracy")
        confidences.append(model.grade_dev(labelled).confidence)
        mixes.append(model.mix)
    assert not np.allclose(*mixes)
    assert confidences[0][0] == confidences[1][0]
    assert confidences[0] != confidences[1]


def test_it_needs_a_dev_split():
    with pytest.raises(NnexpError, match="dev_fraction"):
        Ensemble(members=[SVM]).fit(topics(10))


def weighed(size, signals, seed, classes=23):
    """The accuracies, on dev and on new examples, of members and last of their ensemble.

    The members after the first share their mistakes, and are far too sure of themselves.
    """
    rng, task = np.random.default_rng(seed), ONE_LABEL
    names = [f"c{i:02}" for i in range(classes)]
    splits = []
    for count in size, 3000:
        gold = rng.integers(classes, size=count)
        examples = Examples(("",) * count, tuple(names[i] for i in gold))
        own, shared = rng.normal(size=(2, count, classes))
        noises = [own, *[shared] * (len(signals) - 1)]
        logits = [s * (s * np.eye(classes)[gold] + n) for s, n in zip(signals, noises, strict=True)]
        scores = map(task.to_scores, [logits[0], *(3 * rest for rest in logits[1:])])
        said = [task.graded(examples, names, s, task.choose(s, names, {})) for s in scores]
        splits.append((examples, said))
    (dev, on_dev), (test, on_test) = splits
    model = Ensemble(members=[SVM] * len(signals))
    model.members[0].classes = names
    model.weigh(dev, on_dev, "accuracy")
    on_dev.append(model.grade_dev(dev))
    on_test.append(model.grade_from_members(test, on_test))
    return [[said.scores()["accuracy"] for said in split] for split in (on_dev, on_test)]


@pytest.mark.parametrize("size", [100, 600])
def test_four_weak_members_that_agree_do_not_drag_it_below_a_strong_one(size):
    for seed in range(3):
        on_dev, on_test = weighed(size, [3, 1, 1, 1, 1], seed)
        assert on_test[1] < on_test[0] - 0.3
        assert on_test[-1] > on_test[0] - 0.01
        assert on_dev[-1] > on_dev[0] - 0.035


def test_members_that_err_differently_add_up():
    _, (first, second, both) = weighed(100, [2, 2], seed=0)
    assert both > max(first, second) + 0.1


def mix_of(*chances_of_gold):
    """The weights for members that give these probabilities to each dev example's class."""
    task, names = ONE_LABEL, ["a", "b"]
    size = len(chances_of_gold[0])
    dev = Examples(("",) * size, tuple(names[i % 2] for i in range(size)))
    is_gold = task.gold_scores(dev.labels, names)
    scores = [np.where(is_gold, *np.array([p, 1 - p])[..., None]) for p in chances_of_gold]
    model = Ensemble(members=[SVM] * len(scores))
    model.members[0].classes = names
    model.weigh(dev, [task.graded(dev, names, s, task.choose(s, names, {})) for s in scores], None)
    return model.mix / model.mix.sum(), model.grade_dev(dev).scores()["accuracy"]


def timid_and_sure(size, slips):
    """One member that is always barely right, and one that is sure but slips."""
    return np.full(size, 0.51), np.where(np.arange(size) < slips, 0.3, 0.95)


def test_a_member_that_leads_by_two_dev_examples_does_not_take_over():
    mix, on_dev = mix_of(*timid_and_sure(40, slips=2))
    assert on_dev == 0.95
    assert mix[1] > 0.4


def test_a_member_that_clearly_leads_takes_over_until_dev_is_best():
    mix, on_dev = mix_of(*timid_and_sure(100, slips=10))
    assert on_dev == 1
    assert mix[0] > 0.9


def test_its_class_weight_reaches_the_members_that_take_one():
    majority = {"name": "majority", "_target_": "nnexp.models.majority.Majority"}
    svm, _ = Ensemble(members=[SVM, majority], class_weight="balanced").members
    assert svm.settings == Svm(class_weight="balanced").settings
