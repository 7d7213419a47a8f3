import numpy as np
import pytest

from nnexp.errors import NnexpError
from nnexp.training.layers import NetworkSettings
from nnexp.training.loop import DevGrade, EpochSettings, Supervision, snapshot_of, train_epochs


def run(losses, dev=None, **settings):
    """A learner whose one weight counts its epochs. Returns that weight and every epoch's rate."""
    weight, seen = np.zeros(1, int), []

    def run_epoch(lr):
        weight[0] += 1
        return losses[weight[0] - 1]

    supervision = Supervision(dev and (lambda: dev[weight[0] - 1]), seen.append)
    settings = EpochSettings(epochs=len(losses), lr=1, **settings)
    kept = train_epochs(settings, supervision, run_epoch, lambda: snapshot_of(weight))
    assert len(kept) == weight[0]
    return weight[0], [epoch.lr for epoch in seen]


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ({"name": "constant"}, [1, 1, 1, 1]),
        ({"name": "step", "every": 2, "factor": 0.1}, [1, 1, 0.1, 0.1]),
        ({"name": "linear"}, [1, 0.75, 0.5, 0.25]),
        ({"name": "cosine"}, [1, 0.853553, 0.5, 0.146447]),
        ({"name": "decay_on_increase", "factor": 0.9}, [1, 1, 0.9, 0.9]),
        ({"name": "decay_on_increase", "watch": "dev_loss"}, [1, 1, 1, 0.5]),
    ],
)
def test_schedules(schedule, rates):
    dev = [DevGrade(0.5, loss) for loss in (3, 2, 4, 1)]
    assert run([2, 3, 1, 1], dev, schedule=schedule)[1] == pytest.approx(rates, abs=1e-6)


def test_the_best_dev_epoch_is_kept_and_a_tie_goes_to_the_lower_loss():
    dev = [DevGrade(0.5, 1), DevGrade(0.8, 2), DevGrade(0.8, 1), DevGrade(0.7, 0)]
    assert run([1] * 4, dev)[0] == 3


def test_the_lowest_perplexity_is_the_best():
    assert run([1] * 3, [DevGrade(score, 0, higher_is_better=False) for score in (9, 5, 7)])[0] == 2


def test_without_dev_the_last_epoch_is_kept():
    assert run([1, 2, 3])[0] == 3


def test_patience_stops_early():
    kept, rates = run([1] * 6, [DevGrade(s, 0) for s in (0.5, 0.8, 0.7, 0.6, 0.9, 0.9)], patience=2)
    assert (kept, len(rates)) == (2, 4)


def test_an_infinite_loss_names_its_epoch():
    with pytest.raises(NnexpError, match="epoch 2"):
        run([1, float("inf")])


@pytest.mark.parametrize(("init", "limit"), [("uniform", 0.3), ("glorot", 0.1), ("zeros", 0)])
def test_first_weights_fill_their_range(init, limit):
    settings = NetworkSettings(init=init, init_range=0.3)
    [(W, _)] = settings.initial_layers([400, 200], np.random.default_rng(0))
    assert (W.min(), W.max()) == pytest.approx((-limit, limit), abs=1e-3)
