import json
import os
import random
import signal
import sqlite3
import time
from contextlib import closing, suppress

import psutil
import pytest

from tests.support import wait_for

pytestmark = pytest.mark.full

KILLS = 20
SWEEP = """
    every: {seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], refit: auto}
    grids:
      - {model: svm, model.C: [0.01, 0.03, 0.1, 0.3, 1]}
      - {model: [naive_bayes, majority]}
      - {model: perceptron, model.epochs: [1, 2, 3, 4, 5]}
      - {model: ensemble}
"""
COUNT_RUNS = """
    SELECT count(*) FROM runs JOIN experiments USING (experiment_id)
    WHERE experiments.name = 'killed' AND runs.name NOT LIKE 'sweep %'
"""
SAME = ["model", "n", "mean", "std", "ci_low", "p_value", "dev", "setting", "bold", "recommended"]


def table(project):
    cells = json.loads(project.run("table", "--format", "json").stdout)
    return [{key: cell[key] for key in SAME} for cell in cells]


def test_a_sweep_killed_at_random_moments_ends_with_the_same_table(project):
    project.write("sweeps/killed.yaml", SWEEP)
    project.run("sweep", "killed", "experiment=whole")
    whole, chance = table(project), random.Random(0)

    def stored():
        # One short query: MLflow's many could wait on the writers until the sweep was over.
        with closing(sqlite3.connect(project.folder / "mlflow.db", timeout=60)) as database:
            return database.execute(COUNT_RUNS).fetchone()[0]

    for _ in range(KILLS):
        goal = stored() + chance.choice([0, 1, 1, 2, 3])
        sweep = project.start("sweep", "killed", "--jobs", 2, start_new_session=True)
        wait_for(lambda: stored() >= goal, seconds=300)  # noqa: B023
        time.sleep(chance.uniform(0, 0.1))
        assert sweep.poll() is None
        everyone = psutil.Process(sweep.pid).children(recursive=True)
        send, number = chance.choice(
            [(os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL), (os.kill, signal.SIGTERM)]
        )
        with suppress(ProcessLookupError):
            send(sweep.pid, number)
        sweep.communicate(timeout=120)
        psutil.wait_procs(everyone, timeout=1)

    assert ": 0 to train" not in project.run("sweep", "killed").stderr
    assert table(project) == whole
    assert not project.runs("RUNNING")
