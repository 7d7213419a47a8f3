"""The intervals and tests keep their promises in worlds whose truth is known.

`pytest -s` prints the rates.
"""

import math
from itertools import combinations

import numpy as np
import pytest

from nnexp.evaluation.catalogue import METRICS
from nnexp.evaluation.uncertainty import ALPHA, Fold, holm, interval, paired_p_value
from nnexp.tasks.language_model import SentencePredictions
from nnexp.tasks.one_label import LabelPredictions

pytestmark = pytest.mark.full

TRIALS = 1000
# Three standard errors of a 5% rate over that many trials.
SLACK = 3 * math.sqrt(ALPHA * (1 - ALPHA) / TRIALS)


def rate(trial, request):
    random = np.random.default_rng(0)
    found = float(np.mean([trial(random) for _ in range(TRIALS)]))
    print(f"\n{request.node.name}: {found:.1%}")
    return found


def graded(right_by_seed):
    """A fold from a seeds × examples matrix of right answers."""
    mean = right_by_seed.mean(0)
    return Fold(dict(enumerate(right_by_seed.mean(1))), mean - mean.mean())


def model(random, ease, accuracy, seeds, deviation):
    """Each seed is right wherever an example's ease is within that seed's own accuracy."""
    return ease < random.normal(accuracy, deviation, (seeds, 1))


def two_models(random, gap, examples=3000, seeds=5, deviation=0.003):
    """Models near 90% that disagree on 8% of the examples."""
    ease = random.random(examples)
    other_ease = (ease + 0.04 - gap / 2) % 1
    first = model(random, ease, 0.9, seeds, deviation)
    return graded(first), graded(model(random, other_ease, 0.9 - gap, seeds, deviation))


def classifier(random, gold, accuracy, classes):
    wrong = (gold + random.integers(1, classes, len(gold))) % classes
    predicted = np.where(random.random(len(gold)) < accuracy, gold, wrong)
    return LabelPredictions(gold, gold.tolist(), predicted.tolist())


def language_model(random, tokens, difficulty, luck=0.0):
    loss = tokens * (difficulty + luck) + np.sqrt(tokens) * random.normal(0, 1, len(tokens))
    return SentencePredictions(tokens, -loss, tokens)


def fold_of(metric, runs):
    return Fold.of(METRICS[metric], dict(enumerate(run.scores()[metric] for run in runs)), runs)


@pytest.mark.parametrize(
    ("examples", "seeds", "deviation"),
    [(3000, 5, 0.003), (3000, 1, 0), (3000, 3, 0), (3000, 3, 0.02), (100, 3, 0.003)],
)
def test_equal_models_are_seldom_called_different(request, examples, seeds, deviation):
    def called_different(random):
        first, second = two_models(random, 0, examples, seeds, deviation)
        return paired_p_value([first], [second]) < ALPHA

    assert rate(called_different, request) <= ALPHA + SLACK


@pytest.mark.parametrize("seeds", [5, 3])
def test_a_gap_of_two_points_is_found(request, seeds):
    def found(random):
        first, second = two_models(random, 0.02, seeds=seeds)
        return paired_p_value([first], [second]) < ALPHA and first.score > second.score

    assert rate(found, request) >= 0.8


def test_among_six_equal_models_seldom_does_any_beat_another(request):
    def beats_any(random):
        ease = random.random(1000)
        eases = [np.where(random.random(1000) < 0.3, random.random(1000), ease) for _ in range(6)]
        models = [graded(model(random, own, 0.9, 3, 0.003)) for own in eases]
        p_values = [paired_p_value([a], [b]) for a, b in combinations(models, 2)]
        return min(holm(p_values, family=15)) < ALPHA

    assert rate(beats_any, request) <= ALPHA + SLACK


@pytest.mark.parametrize(
    ("accuracy", "examples", "seeds", "deviation", "folds"),
    [
        (0.9, 3000, 5, 0.003, 1),
        (0.9, 3000, 1, 0, 1),
        (0.9, 3000, 3, 0.02, 1),
        (0.98, 100, 3, 0, 1),
        (0.78, 300, 3, 0.005, 10),
    ],
)
def test_accuracy_intervals_cover(request, accuracy, examples, seeds, deviation, folds):
    def covers(random):
        seed_accuracies = random.normal(accuracy, deviation, (seeds, 1))
        results = [graded(random.random(examples) < seed_accuracies) for _ in range(folds)]
        low, high = interval(results, METRICS["accuracy"])
        return low <= accuracy <= high

    assert 1 - ALPHA - SLACK <= rate(covers, request) <= 0.99


def test_macro_f1_intervals_cover(request):
    shares, accuracy = np.array([0.6, 0.25, 0.1, 0.05]), 0.8
    predicted_shares = shares * accuracy + (1 - shares) * (1 - accuracy) / 3
    truth = np.mean(2 * shares * accuracy / (shares + predicted_shares))

    def covers(random):
        run = classifier(random, random.choice(4, 400, p=shares), accuracy, 4)
        low, high = interval([fold_of("macro_f1", [run])], METRICS["macro_f1"])
        return low <= truth <= high

    assert 1 - ALPHA - SLACK <= rate(covers, request) <= 0.99


def test_equal_macro_f1_is_seldom_called_different(request):
    def called_different(random):
        gold = random.choice(4, 400, p=[0.6, 0.25, 0.1, 0.05])
        first, second = ([fold_of("macro_f1", [classifier(random, gold, 0.8, 4)])] for _ in "ab")
        return paired_p_value(first, second) < ALPHA

    assert rate(called_different, request) <= ALPHA + SLACK


def test_perplexity_intervals_cover(request):
    def covers(random):
        tokens, difficulty = random.integers(2, 40, 200), random.normal(5, 0.7, 200)
        runs = [language_model(random, tokens, difficulty, random.normal(0, 0.02)) for _ in "abc"]
        low, high = interval([fold_of("perplexity", runs)], METRICS["perplexity"])
        return low <= math.exp(5) <= high

    assert 1 - ALPHA - SLACK <= rate(covers, request) <= 0.99


def test_equal_perplexity_is_seldom_called_different(request):
    def called_different(random):
        tokens, difficulty = random.integers(2, 40, 200), random.normal(5, 0.7, 200)
        runs = [language_model(random, tokens, difficulty) for _ in "ab"]
        return paired_p_value(*([fold_of("perplexity", [run])] for run in runs)) < ALPHA

    assert rate(called_different, request) <= ALPHA + SLACK


@pytest.mark.parametrize("seeds", [2, 3])
def test_a_few_wild_seeds_are_seldom_called_different_from_a_steady_equal(request, seeds):
    def called_different(random):
        ease = random.random(3000)
        wild, steady = model(random, ease, 0.8, seeds, 0.02), (ease + 0.04) % 1 < 0.8
        return paired_p_value([graded(wild)], [graded(steady[None])]) < ALPHA

    assert rate(called_different, request) <= ALPHA + SLACK
