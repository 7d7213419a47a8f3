"""Cuts and warnings where the labels are numbers."""

import random
from statistics import fmean

import pytest

from nnexp.data.diagnostics import diagnose
from nnexp.data.loading import sampled
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.support import load_dataset


@pytest.fixture
def rated(save):
    def load(labels, task="regression", **values):
        rows = "".join(f"a {i},b {i},{label},u{i // 2}\n" for i, label in enumerate(labels))
        path = save("a.csv", f"text,second,label,author\n{rows}")
        return load_dataset(DataSettings(train=str(path), task=task, **values))

    return load


def tenths(examples):
    return sorted(int(label) // 20 for label in examples.labels)


def test_cuts_and_samples_have_their_share_of_each_quantile(rated):
    dataset = rated(random.Random(0).sample(range(200), 200), pair_column="second")
    assert dataset.test.inputs.are_pairs
    assert tenths(dataset.test) == sorted([*range(10)] * 4)
    assert tenths(dataset.dev) == sorted([*range(10)] * 2)
    small, large = (sampled(dataset, size, seed=0).train for size in (14, 70))
    assert set(small.ids) < set(large.ids)
    assert fmean(small.labels) == pytest.approx(100, abs=10)


def test_folds_test_each_example_once_and_keep_groups_whole(rated):
    folds = [rated(range(200), folds=2, fold=fold, group_column="author") for fold in range(2)]
    assert sorted(folds[0].test.labels + folds[1].test.labels) == [*range(200)]
    for fold in folds:
        assert tenths(fold.test) == sorted([*range(10)] * 10)
        assert not set(fold.test.groups) & set(fold.train.groups + fold.dev.groups)


def test_too_little_data_is_refused_without_a_word_of_classes(rated):
    with pytest.raises(NnexpError, match=r"too few examples to cut a dev split\. It has 4"):
        rated([1, 2, 3, 4], group_column="author")
    with pytest.raises(NnexpError, match="leaves examples of just one label"):
        sampled(rated([5] * 97 + [1] * 3), 2, seed=0)


def test_measurements_are_warned_of_but_stars_and_numbered_classes_are_not(rated):
    def warnings(labels, task="classification"):
        report = diagnose(rated(labels, task))
        return " ".join(report["warnings"][: len(report["warnings"]) - len(report["findings"])])

    ratings = [1 + i % 40 / 10 for i in range(400)]
    assert "data.task=regression" in warnings(ratings)
    assert warnings(ratings, "regression") == ""
    assert warnings([1, 2, 3, 4, 5] * 20) == warnings([*range(40)] * 10) == ""
    assert "the label 9999 lies far" in warnings([9999] * 5 + ratings, "regression")
    with pytest.raises(NnexpError, match=r"\. The 30 labels, .* data\.task=regression"):
        rated([i / 7 for i in range(30)], "classification")
