"""What is asked of every launcher."""

import json
from pathlib import Path

import pytest

from tests.support import as_labeled, topics

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
EAGER_MODEL = """
from own_models import Moody

class Eager(Moody):
    @classmethod
    def uses_gpu(cls, settings):
        return True
"""


def needs_postgres():
    if not POSTGRES:
        pytest.skip("Debian's postgresql package is not installed.")


def check_sweep(project, server, *launcher):
    """A user's own model and data file, a job that raises, one that dies, and a resumption."""
    project.write("all.labeled", as_labeled(topics(60)))
    project.write(
        "sweeps/mixed.yaml",
        "grids: [{model: svm}, {model: moody, model.mood: [good, raises, dies]}]",
    )
    sweep = ["sweep", "mixed", "data=files", "data.train=all.labeled"]
    assert "2 jobs failed" in project.run(*sweep, *launcher, status=1).stderr
    runs = server.runs(["mixed"])
    last = {run.params.get("model.mood", "svm"): run.status for run in reversed(runs)}
    assert last == {"svm": "FINISHED", "good": "FINISHED", "raises": "FAILED", "dies": "FAILED"}
    assert all(run.status != "RUNNING" for run in runs)
    assert all(run.artifact_uri.startswith("mlflow-artifacts:") for run in runs)
    assert "4 jobs: 2 done" in project.run(*sweep, "--dry-run").stdout
    assert project.run("reproduce", "best").stdout.startswith("Reproduced")
    assert project.run("predict", "best", stdin="c1x0 c1x1").stdout == "c1\n"
    assert len(json.loads(project.run("table", "--format", "json").stdout)) == 2


def check_sweep_without_gpus(project, *launcher):
    """A job that would gain from a GPU is neither refused nor left waiting."""
    project.write("eager.py", EAGER_MODEL)
    sweep = project.run("sweep", "moods", "model._target_=eager.Eager", *launcher)
    assert "The cluster offers no GPU" in sweep.stderr
    assert [run.status for run in project.runs()] == ["FINISHED"]
