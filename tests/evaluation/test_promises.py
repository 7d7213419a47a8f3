import numpy as np
import pytest
from scipy.stats import binom

from nnexp.evaluation.predictions import NEVER
from nnexp.evaluation.promises import RISK, after_refit, find_cut

GRID = np.linspace(0, 1, 10_001)
# Each world gives the chance that an answer is right, by its confidence, which is even from 0 to 1.
WORLDS = {
    "calibrated": lambda sure: sure,
    "just short everywhere": lambda sure: np.full_like(sure, 0.899),
    "with wrong labels": lambda sure: 0.97 * (1 - (1 - sure) ** 3),
    "wrong where surest": lambda sure: np.where(sure > 0.95, 0.7, 1 - (1 - sure) ** 3),
}


def simulate(world, size, trials, group_size=1):
    """Return the true accuracy and the share answered of each promise of 90% that was made."""
    rng, chance, promises = np.random.default_rng(size), WORLDS[world], []
    groups = np.arange(size) // group_size
    for _ in range(trials):
        # A group's examples are copies of each other.
        confidence, luck = rng.random((2, size))[:, groups]
        cut = find_cut(
            confidence, luck < chance(confidence), groups if group_size > 1 else None, 0.9
        )
        if cut and cut.labels_needed == 0:
            promises.append((chance(GRID[cut.threshold <= GRID]).mean(), 1 - cut.threshold))
    return np.reshape(promises, (-1, 2)).T


def assert_rarely_missed(accuracies, trials):
    assert (accuracies < 0.9).sum() <= binom.ppf(0.99, trials, RISK)


@pytest.mark.parametrize("world", WORLDS)
def test_a_promise_is_kept(world):
    for size in 200, 1000:
        assert_rarely_missed(simulate(world, size, 60)[0], 60)


@pytest.mark.full
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("size", [200, 1000, 5000])
def test_a_promise_fails_no_more_often_than_its_risk(world, size):
    trials = 400 if size < 5000 else 160
    assert (simulate(world, size, trials)[0] < 0.9).sum() <= RISK * trials


def test_a_promise_gives_up_few_answers_and_outlives_early_mistakes():
    for world, best_share in ("with wrong labels", 0.66), ("wrong where surest", 0.66):
        _, shares = simulate(world, 5000, 10)
        assert len(shares) == 10
        assert shares.mean() > best_share - 0.07


def test_a_group_of_copies_counts_once():
    assert_rarely_missed(simulate("just short everywhere", 1000, 100, group_size=10)[0], 100)
    right = np.ones(100, bool)
    assert find_cut(right * 0.9, right, None, 0.9).labels_needed == 0
    assert find_cut(right * 0.9, right, np.arange(100) // 10, 0.9).labels_needed > 100


def test_the_labels_that_are_asked_for_would_do():
    def cut_for(size):
        confidence = np.linspace(0.6, 1, size)
        return find_cut(confidence, confidence > 0.7, None, 0.98)

    needed = cut_for(100).labels_needed
    assert cut_for(100 + needed + 5).labels_needed == 0
    assert cut_for(100 + needed // 2).labels_needed > 0


def test_equal_confidences_are_never_parted_and_mistakes_alone_are_never_added():
    confidence, is_right = np.array([0.9, 0.9, 0.9, 0.1, NEVER]), np.array([1, 1, 0, 0, 1], bool)
    assert find_cut(confidence, is_right, None, 0.6).chosen == 3
    assert find_cut(confidence, is_right, None, 0.7) is None
    confidence = np.linspace(1, 0, 1000)
    assert find_cut(confidence, confidence > 0.5, None, 0.8).threshold == pytest.approx(0.5)


def test_a_threshold_follows_a_model_that_grew_surer_but_never_falls():
    before = np.linspace(0.5, 1, 101)
    raised = after_refit(0.8, before, before**0.5)
    assert (before**0.5 >= raised).sum() == (before >= 0.8).sum()
    assert after_refit(0.8, before, before**2) == 0.8
