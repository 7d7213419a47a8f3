import numpy as np

from nnexp.report.residuals import Residuals
from nnexp.tasks.regression import NumberPredictions


def errors_of(gold, predicted):
    ids = [f"id{i}" for i in range(len(gold))]
    return Residuals("ridge", NumberPredictions(ids, gold, predicted, metadata={"id": ids}))


def test_the_largest_errors_come_first_whatever_their_sign():
    largest = errors_of([1.0, 2.5, 3.0], [1.1, 0.5, 4.0]).largest()
    assert [(error.id, error.true, error.predicted) for error in largest] == [
        ("id1", "2.5", "0.50"),
        ("id2", "3", "4.00"),
        ("id0", "1", "1.10"),
    ]


def test_errors_have_the_digits_that_their_size_needs():
    gold, predicted = np.array([1.0, 2.0, 3.0]), np.array([1.25, 2.5, 2.25])
    tiny, huge = (errors_of([*gold * size], [*predicted * size]) for size in (1e-4, 1e6))
    assert (tiny.within(0.5), tiny.largest()[0].predicted) == ("0.0000500", "0.000225")
    assert (huge.within(0.5), huge.largest()[0].predicted) == ("500000", "2250000")


def test_a_label_is_a_likely_error_only_if_every_model_is_far_from_it():
    texts, gold, ids = ["a", "b", "c"], [0.0, 0.0, 0.0], {"id": ["1", "2", "3"]}
    first = NumberPredictions(texts, gold, [9.0, 5.0, 1.0], metadata=ids)
    second = NumberPredictions(texts, gold, [0.0, 4.0, 2.0], metadata=ids)
    errors = Residuals("ridge", first, [second]).label_errors()
    assert [error.id for error in errors] == ["2", "3", "1"]
