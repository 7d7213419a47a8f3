"""A store that the first release made gives the same tables and predictions today.

It holds a sweep with an ensemble, folds, a search and a language model, all on the bundled sample.
"""

import json
import tarfile

import numpy as np
import pytest

import nnexp
from nnexp.errors import NnexpError
from tests.support import ROOT

STORED = ROOT / "tests" / "stored" / "runs-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture(autouse=True)
def old_store(here):
    with tarfile.open(STORED / "store.tar.xz") as archive:
        archive.extractall(here.folder, filter="data")


@pytest.mark.parametrize("experiment", EXPECTED["tables"])
def test_its_tables_have_the_same_cells(command, experiment):
    cells = json.loads(command("table", experiment, "--format", "json"))
    for now, then in zip(cells, EXPECTED["tables"][experiment], strict=True):
        del then["command"]
        for key, value in then.items():
            assert now[key] == (pytest.approx(value) if isinstance(value, float) else value), key


def test_its_models_give_the_same_scores():
    texts = tuple(EXPECTED["texts"])
    for run, expected in EXPECTED["models"].items():
        model = nnexp.load(run)
        if isinstance(model, nnexp.Classifier):
            assert model.scores(texts) == pytest.approx(np.array(expected), abs=1e-6)
        else:
            assert model.grade(nnexp.Examples(texts)).log_probability == pytest.approx(expected)


@pytest.mark.full
def test_it_makes_a_report_and_reproduces_a_run(command, here):
    command("report", "mixed", "-o", "page.html")
    assert "The most confident mistakes" in (here.folder / "page.html").read_text("utf-8")
    [bayes] = [cell for cell in EXPECTED["tables"]["mixed"] if cell["model"] == "naive_bayes"]
    assert command("reproduce", bayes["run_ids"][0]).startswith("Reproduced")


def test_it_gives_any_metric_of_labels_and_says_which_others_it_cannot(command):
    assert all(
        cell["ci_low"] for cell in nnexp.table("mixed", metric="weighted_f1").to_dict("records")
    )
    with pytest.raises(NnexpError, match="kept no class scores, which roc_auc needs"):
        command("table", "mixed", "--metric", "roc_auc")
