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
