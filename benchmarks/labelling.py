"""How many labels `nnexp predict --least-sure` saves, against labelling texts at random.

A corpus's training texts are the unlabelled pile, and its labels stand in for the person. Both ways
start from the same random texts. Each round trains an SVM, grades it on test, and labels more.
"""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from nnexp.config.composer import single_config
from nnexp.data.examples import Examples
from nnexp.data.loading import Dataset, load_dataset
from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.models.least_sure import least_sure
from nnexp.models.predictor import Predictor
from nnexp.models.scikit import Svm
from nnexp.utils.arrays import Array

LABELS_A_ROUND = {"banking77": 200, "trec": 100}
ROUNDS = 10
SEEDS = range(5)

Choose = Callable[[Predictor[Any], Examples, list[int], int], list[int]]


def at_random(model: Predictor[Any], pile: Examples, done: list[int], count: int) -> list[int]:
    return [i for i in range(len(pile)) if i not in done][:count]  # The pile is shuffled.


def by_margin(model: Predictor[Any], pile: Examples, done: list[int], count: int) -> list[int]:
    return [one.position for one in least_sure(model, pile, count, pile.take(done).texts)]


def accuracies(dataset: Dataset, choose: Choose, count: int, seed: int) -> list[float]:
    size = len(dataset.train)
    pile = dataset.train.take(random.Random(seed).sample(range(size), size))
    done, curve = list(range(count)), []
    for _ in range(ROUNDS):
        features = {"ngrams": 2, "weighting": "tfidf"}
        model = Svm(tokenizer="words", lowercase=True, features=features).fit(pile.take(done))
        curve.append(ACCURACY.value(model.grade(dataset.test)))
        done += choose(model, pile, done, count)
    return curve


def labels_to_reach(goal: float, curve: Array, labels: Array) -> float:
    """Return where the curve first reaches the goal, on a straight line between two rounds."""
    if curve.max() < goal:
        return np.inf
    return float(np.interp(goal, np.maximum.accumulate(curve), labels))


def main() -> None:
    for name, count in LABELS_A_ROUND.items():
        config = single_config([f"data={name}", "model=svm"])
        dataset = load_dataset(config.data, config.task)
        labels = count * np.arange(1, ROUNDS + 1)
        chance = np.array([accuracies(dataset, at_random, count, seed) for seed in SEEDS])
        chosen = np.array([accuracies(dataset, by_margin, count, seed) for seed in SEEDS])
        print(f"{name}: labels, then mean accuracy at random and with --least-sure")
        for row in zip(labels, chance.mean(axis=0), chosen.mean(axis=0), strict=True):
            print("  {:5}  {:.1%}  {:.1%}".format(*row))
        goal = chance[:, -1].mean()
        needed = labels_to_reach(goal, chosen.mean(axis=0), labels)
        by_seed = ", ".join(f"{labels_to_reach(goal, curve, labels):,.0f}" for curve in chosen)
        print(
            f"  {labels[-1]:,} random labels give {goal:.1%}. --least-sure needs {needed:,.0f} "
            f"(by seed: {by_seed}), and saves {1 - needed / labels[-1]:.0%}."
        )


if __name__ == "__main__":
    main()
