"""The recommended row loses less on new data than dev's leader, in worlds whose truth is known.

`pytest -s` prints the points lost.
"""

import numpy as np
import pytest
from scipy.special import log_expit, ndtri

from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.runs.scores import mean_of
from nnexp.runs.selection import recommend
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking.run import Run, Tag

TRIALS, SEEDS, EPOCHS = 150, 3, 10


class World:
    """Four linear models and two nets near 80%. An example is right where its margin is above 0.

    A net keeps its best epoch on dev. The world also stands in for the store.
    """

    def __init__(self, random, examples, ensemble_gain):
        self.random, self.ease, self.right = random, random.normal(size=examples), {}
        self.truth = {f"model{i}": random.normal(0.8, 0.012) for i in range(6)}
        if ensemble_gain is not None:
            self.truth["ensemble"] = max(self.truth.values()) + random.normal(ensemble_gain, 0.005)
        self.rows = [self.row(name, is_net=name in ("model0", "model1")) for name in self.truth]

    def row(self, name, is_net):
        size, skill = len(self.ease), ndtri(self.truth[name])
        luck = 0.9 * self.ease + np.sqrt(0.15) * self.random.normal(size=size)
        shape = (SEEDS, EPOCHS, size) if is_net else (1, 1, size)
        runs = []
        for seed, epochs in enumerate(skill + luck + 0.2 * self.random.normal(size=shape)):
            margins = max(epochs, key=lambda margins: (margins > 0).mean())
            metrics = {
                "dev/accuracy": (margins > 0).mean(),
                "dev/log_loss": -log_expit(2 * skill * margins).mean(),
            }
            params = {"model.name": name, "seed": str(seed)}
            params |= {"model.members": "all"} if name == "ensemble" else {}
            tags = {Tag.SETTING: name}
            runs.append(
                Run(f"{name}{seed}", "", "", "FINISHED", False, 0, params, metrics, tags, "")
            )
            self.right[runs[-1].id] = margins > 0
        return runs

    def predictions(self, run, split, with_scores):
        gold = ["a"] * len(self.ease)
        return LabelPredictions(gold, gold, np.where(self.right[run.id], "a", "b").tolist())

    def points_lost(self, row):
        return 100 * (max(self.truth.values()) - self.truth[row[0].model])


def losses(request, examples, ensemble_gain):
    random, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        world = World(random, examples, ensemble_gain)
        leader = max(world.rows, key=lambda row: mean_of(row, "dev/accuracy"))
        chosen = recommend(world, world.rows, [], ACCURACY)
        found.append([world.points_lost(chosen), world.points_lost(leader)])
    ours, leaders = np.mean(found, axis=0)
    print(f"\n{request.node.name}: recommended {ours:.2f}, dev's leader {leaders:.2f}")
    return ours, leaders


@pytest.mark.parametrize("examples", [100, 1000])
@pytest.mark.parametrize("ensemble_gain", [0.005, None])
def test_it_loses_less_than_devs_leader(request, examples, ensemble_gain):
    ours, leaders = losses(request, examples, ensemble_gain)
    assert ours < leaders


def test_an_ensemble_that_is_four_points_behind_is_passed_over(request):
    assert losses(request, 1000, -0.04)[0] < 1
