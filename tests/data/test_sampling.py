from collections import Counter

import pytest

from nnexp.data.loading import sampled
from nnexp.errors import NnexpError
from tests.support import classes_in


@pytest.fixture
def dataset(load):
    return load([(label, f"text {i}") for i, label in enumerate("a" * 300 + "b" * 100 + "c" * 4)])


def test_samples_are_nested_and_stratified(dataset):
    tiny, small, large = (sampled(dataset, size, seed=0) for size in (3, 41, 0.5))
    assert set(tiny.train.ids) < set(small.train.ids) < set(large.train.ids)
    assert sorted(tiny.train.labels) == ["a", "b", "c"]
    assert Counter(small.train.labels) == {"a": 30, "b": 10, "c": 1}
    assert len(large.train) == len(dataset.train) // 2
    assert (small.dev, small.test) == (dataset.dev, dataset.test)


def test_the_seed_varies_the_sample_and_the_size_its_fingerprint(dataset):
    one, other = sampled(dataset, 20, seed=0), sampled(dataset, 20, seed=1)
    assert one.train != other.train
    assert one.fingerprint == other.fingerprint != sampled(dataset, 21, seed=0).fingerprint
    assert all(sampled(dataset, size, seed=0) is dataset for size in (None, 1.0, 10_000))


def test_a_small_sample_has_every_one_of_several_labels(load):
    labels = ["a"] * 100 + ["a,b"] * 30 + [""] * 50 + ["b,c", "d"] * 4
    dataset = load([(label, f"text {i}") for i, label in enumerate(labels)], multi_label=True)
    assert classes_in(sampled(dataset, 3, seed=0).train.labels) == {*"abcd"}


def test_one_example_is_too_few(dataset):
    with pytest.raises(NnexpError, match="train_size=1 "):
        sampled(dataset, 1, seed=0)
