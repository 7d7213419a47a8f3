"""A run trains the code that was hashed, and its model runs the code that was logged."""

import importlib
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import cloudpickle
import pytest

import nnexp
from nnexp.config.request import Request
from nnexp.errors import NnexpError
from nnexp.models.code import digest_of
from nnexp.models.scikit import Svm
from nnexp.runs.spec import Code
from nnexp.sweeping.execution import attempt, open_destination
from tests.support import as_labeled, topics

MODEL = """
import numpy as np

import nnexp


class Fixed(nnexp.Classifier):
    schema = nnexp.ClassifierSettings

    def learn(self, train, supervision):
        pass

    def scores(self, texts):
        return np.tile([share(), 1 - share()], (len(texts), 1))

    def weights(self):
        return {}
"""
FROM_HELPER = "def share():\n    import fixed_helper\n\n    return fixed_helper.SHARE\n"
FROM_FILE = """
Fixed.files = ["share.txt"]


def share():
    from pathlib import Path

    return float(Path(__file__).with_name("share.txt").read_text())
"""


@pytest.fixture
def own(here):
    here.write("fixed_model.py", MODEL + FROM_HELPER)
    here.write("fixed_helper.py", "SHARE = 0.25")
    here.write("conf/model/fixed.yaml", "name: fixed\n_target_: fixed_model.Fixed")
    here.write("sweeps/own.yaml", "every: {model: fixed}")
    importlib.invalidate_caches()
    return here


def planned(*overrides):
    [spec] = Request.of_sweep("own", overrides, None).specs()
    return spec


def share_of(run):
    return nnexp.load(run, trust_code=True).scores(["any"])[0, 0]


def define(monkeypatch, share):
    """As a notebook's cell would."""
    scope = {"__name__": "__main__"}
    exec(f"{MODEL}\ndef share():\n    return {share}", scope)
    monkeypatch.setattr(sys.modules["__main__"], "Fixed", scope["Fixed"], raising=False)
    return scope["Fixed"]


def test_it_covers_the_metrics_and_the_refit_but_no_reader_and_no_other_model():
    files = {name.removeprefix("nnexp/") for name in Code.of(Svm).checksums}
    assert files >= {"models/scikit.py", "evaluation/label_metrics.py", "runs/fitting.py"}
    assert not {name for name in files if name.startswith(("data/", "tables/", "tracking/"))}
    assert not files & {"models/mlp.py", "evaluation/uncertainty.py"}


def test_a_job_planned_before_an_edit_trains_the_code_that_was_hashed(own):
    spec = planned()
    own.write("fixed_helper.py", "SHARE = 0.75")
    assert planned().setting != spec.setting
    assert attempt((spec,), open_destination("own", {}, force=False)) is None
    [run] = own.runs("FINISHED")
    assert (run.code, set(own.store.predictions(run, "test").predicted)) == (spec.code.hash, {"1"})


def test_it_ignores_comments_and_docstrings_but_not_code(own):
    before = planned().setting
    own.write("fixed_helper.py", '"""A docstring."""\n\nSHARE = (0.25)  # a comment\n')
    own.write("fixed_model.py", MODEL.replace("pass", '"""Learn nothing."""; pass') + FROM_HELPER)
    assert planned().setting == before
    own.write("fixed_helper.py", "SHARE = 0.26")
    assert planned().setting != before


def test_a_worker_with_another_nnexp_fails(own):
    spec = planned()
    other = replace(spec.code, checksums={**spec.code.checksums, "nnexp/runs/fitting.py": "other"})
    reason = attempt((replace(spec, code=other),), open_destination("own", {}, force=False))
    assert "is not the code that this run was planned with" in reason
    assert not own.runs()


def test_each_model_runs_its_logged_code_whatever_is_imported(own):
    first = nnexp.train("model=fixed").run_id
    own.write("fixed_helper.py", "SHARE = 0.625")
    second = nnexp.train("model=fixed").run_id
    importlib.import_module("fixed_helper").SHARE = 0.5
    assert [share_of(run) for run in (first, second, first)] == [0.25, 0.625, 0.25]


def test_a_file_that_a_model_names_is_part_of_it(own):
    own.write("fixed_model.py", MODEL + FROM_FILE)
    own.write("share.txt", "0.25")
    before, run = planned().setting, nnexp.train("model=fixed").run_id
    own.write("share.txt", "0.75")
    assert planned().setting != before
    (own.folder / "share.txt").unlink()
    assert share_of(run) == 0.25
    with pytest.raises(NnexpError, match=r"Fixed\.files names share\.txt"):
        planned()


def test_classes_in_a_notebook_go_by_their_definition(own, monkeypatch):
    own.write("conf/model/fixed.yaml", "name: fixed\n_target_: __main__.Fixed")
    settings = []
    for share in 0.75, 0.25, 0.25:
        define(monkeypatch, share)
        settings.append(planned().setting)
    assert settings[0] != settings[1] == settings[2]

    run = nnexp.train("model=fixed").run_id
    assert share_of(run) == 0.25
    define(monkeypatch, 0.75)
    with pytest.raises(NnexpError, match=r"another definition of __main__\.Fixed"):
        share_of(run)
    monkeypatch.delattr(sys.modules["__main__"], "Fixed")
    with pytest.raises(NnexpError, match="defined in a notebook"):
        share_of(run)


def test_a_definition_keeps_its_digest_on_the_way_to_a_worker(monkeypatch):
    family = define(monkeypatch, 0.25)
    script = (
        "import pickle, sys; from nnexp.models.code import digest_of;"
        "print(digest_of(pickle.load(sys.stdin.buffer)))"
    )
    there = subprocess.run(
        [sys.executable, "-c", script], input=cloudpickle.dumps(family), stdout=subprocess.PIPE
    )
    assert there.stdout.decode().strip() == digest_of(family)


@pytest.mark.full
def test_a_worker_needs_nothing_from_the_launchers_folder(own, tmp_path_factory):
    own.write("mine/all.labeled", as_labeled(topics(60)))
    spec = planned("data=files", "data.train=mine/all.labeled")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "job").write_bytes(
        pickle.dumps([(spec,), open_destination("own", {}, force=False)])
    )
    shutil.rmtree(own.folder / "mine")
    for module in own.folder.glob("*.py"):
        module.unlink()
    work = (
        "import pickle; from nnexp.runs.runner import run_job;"
        "run_job(*pickle.load(open('job', 'rb')))"
    )
    subprocess.run([sys.executable, "-c", work], cwd=elsewhere, check=True)
    assert [run.model for run in own.runs("FINISHED")] == ["fixed"]
