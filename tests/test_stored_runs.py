"""A store that an earlier release made gives the same tables and predictions today.

Format 1's holds a sweep with an ensemble, folds, a search and a language model, all on the bundled
sample. `tests/stored/make.py` says what format 2's holds.
"""

import json
import subprocess
import sys
import tarfile

import numpy as np
import pytest

import nnexp
from nnexp.config.composer import single_config
from nnexp.errors import NnexpError
from nnexp.runs.spec import SpecMaker
from tests.support import ROOT

STORED = ROOT / "tests" / "stored"
FORMAT_1 = json.loads((STORED / "runs-1" / "expected.json").read_text())
FORMAT_2 = json.loads((STORED / "runs-2" / "expected.json").read_text())
FINGERPRINTS = json.loads((STORED / "corpus-fingerprints.json").read_text())


def unpack(name, folder):
    with tarfile.open(STORED / name / "store.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def assert_same_cells(printed, expected):
    for now, then in zip(json.loads(printed), expected, strict=True):
        for key in then.keys() - {"command"}:
            is_number = isinstance(then[key], float)
            assert now[key] == (pytest.approx(then[key]) if is_number else then[key]), key


def served_by_mlflow(folder, requests):
    """A model's own copy of its loader imports today's nnexp, in a process of its own."""
    program = (
        "import io, json, pandas, mlflow.pyfunc\n"
        "from mlflow.pyfunc import scoring_server\n"
        f"model = mlflow.pyfunc.load_model({str(folder)!r})\n"
        f"print(json.dumps([model.predict(request) for request in [{requests}]]))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-P", "-c", program]))


class TestFormat1:
    @pytest.fixture(autouse=True)
    def old_store(self, here):
        unpack("runs-1", here.folder)

    @pytest.mark.parametrize("experiment", FORMAT_1["tables"])
    def test_its_tables_have_the_same_cells(self, command, experiment):
        printed = command("table", experiment, "--format", "json")
        assert_same_cells(printed, FORMAT_1["tables"][experiment])

    def test_its_models_give_the_same_scores(self):
        texts = tuple(FORMAT_1["texts"])
        for run, expected in FORMAT_1["models"].items():
            model = nnexp.load(run)
            if isinstance(model, nnexp.Classifier):
                assert model.scores(texts) == pytest.approx(np.array(expected), abs=1e-6)
            else:
                assert model.grade(nnexp.Examples(texts)).log_probability == pytest.approx(expected)

    @pytest.mark.full
    def test_it_makes_a_report_and_reproduces_and_serves_a_run(self, command, here):
        command("report", "mixed", "-o", "page.html")
        assert "The most confident mistakes" in (here.folder / "page.html").read_text("utf-8")
        [bayes] = [cell for cell in FORMAT_1["tables"]["mixed"] if cell["model"] == "naive_bayes"]
        run, texts = bayes["run_ids"][0], FORMAT_1["texts"]
        assert command("reproduce", run).startswith("Reproduced")
        [folder] = here.folder.glob(f"mlruns/*/{run}/artifacts/model")
        served = served_by_mlflow(folder, f"pandas.DataFrame({{'text': {texts!r}}})")
        assert served == [nnexp.load(run).predict(texts)]

    def test_it_gives_any_metric_of_labels_and_says_which_others_it_cannot(self, command):
        assert nnexp.table("mixed", metric="weighted_f1")["ci_low"].all()
        with pytest.raises(NnexpError, match="kept no class scores, which roc_auc needs"):
            command("table", "mixed", "--metric", "roc_auc")


class TestFormat2:
    @pytest.fixture(autouse=True)
    def old_store(self, here, monkeypatch):
        unpack("runs-2", here.folder)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "maker")

    def test_its_tables_have_the_same_cells(self, command):
        for experiment, expected in FORMAT_2["tables"].items():
            assert_same_cells(command("table", experiment, "--format", "json"), expected)
        printed = command("table", "one", "--slices", "--format", "json")
        assert_same_cells(printed, FORMAT_2["slices"])

    def test_its_models_and_its_export_give_the_same_answers(self, command):
        assert "shipped" in FORMAT_2["models"]
        for model, expected in FORMAT_2["models"].items():
            lines = command("predict", model, expected["file"], "--scores", "jsonl", "--trust-code")
            for line, then in zip(lines.splitlines(), expected["answers"], strict=True):
                assert json.loads(line) == then | {
                    "scores": pytest.approx(then["scores"], abs=1e-5)
                }

    def test_the_same_data_and_keys_keep_their_cuts_and_fingerprints(self):
        for expected in FORMAT_2["cuts"]:
            model = "ngram_lm" if "data.task=language_model" in expected["keys"] else "majority"
            config = single_config([f"model={model}", *expected["keys"]])
            dataset = SpecMaker().sample(config.data, config.seed)
            assert dataset.fingerprint == expected["fingerprint"], expected["keys"]
            assert " ".join(dataset.dev.ids) == expected["dev"]
            assert " ".join(dataset.test.ids) == expected["test"]

    def test_a_pruned_model_is_restored(self, command):
        run = FORMAT_2["pruned"][0]
        with pytest.raises(NnexpError, match="Pruned to free the disk"):
            nnexp.load(run)
        command("runs", "restore", run, "data.train=rows.csv")
        assert nnexp.load(run).predict(["redx0 redx1 redx2"]) == ["red"]

    @pytest.mark.full
    @pytest.mark.parametrize("experiment", ["one", "several", "pairs"])
    def test_it_makes_a_report_and_reproduces_and_exports_a_run(self, command, here, experiment):
        command("report", experiment, "-o", "page.html")
        assert "The most confident mistakes" in (here.folder / "page.html").read_text("utf-8")
        [svm] = [cell for cell in FORMAT_2["tables"][experiment] if cell["model"] == "svm"]
        run = svm["run_ids"][0]
        assert command("reproduce", run, "data.train=rows.csv").startswith("Reproduced")
        assert "95% interval" in command("export", run, "-o", "again")

    @pytest.mark.full
    def test_its_export_is_served_by_its_own_loader(self, here):
        texts = ["w1 w2 redx0 redx1", "w3 bluex2"]
        csv = "\n".join(["text", *texts])
        requests = f"{texts!r}, scoring_server.parse_csv_input(io.StringIO({csv!r}))"
        labels = [answer["label"] for answer in FORMAT_2["models"]["shipped"]["answers"][:2]]
        assert served_by_mlflow(here.folder / "shipped", requests) == [labels, labels]


@pytest.mark.full
@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_corpus_keeps_its_fingerprint(corpus, name):
    fold = {"fold": 0} if name == "mr" else {}
    assert corpus(name, **fold).fingerprint == FINGERPRINTS[name]
