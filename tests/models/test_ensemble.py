import numpy as np
import pytest

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.ensemble import Ensemble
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


def test_a_dev_examples_own_label_has_no_say_in_its_dev_prediction():
    dev = topics(40, seed=1)
    flipped = Examples(dev.texts, ("c1", *dev.labels[1:]))
    confidences, mixes = [], []
    model = Ensemble(members=[SVM, MLP]).fit(topics(100), dev)
    opinions = [member.grade_dev(dev) for member in model.members]
    for labelled in dev, flipped:
        model.weigh(labelled, opinions, "accuracy")
        confidences.append(model.grade_dev(labelled).confidence)
        mixes.append(model.mix)
    assert not np.allclose(*mixes)
    assert confidences[0][0] == confidences[1][0]
    assert confidences[0] != confidences[1]


def test_it_needs_a_dev_split():
    with pytest.raises(NnexpError, match="dev_fraction"):
        Ensemble(members=[SVM]).fit(topics(10))
