import json
import subprocess
import sys

import numpy as np
import pandas
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import nnexp
from nnexp.config.in_memory import PythonCall
from nnexp.models.naive_bayes import Nbsvm
from nnexp.models.toy_data import paired, skewed, topics

SMALL = """
    every: {model.lowercase: true}
    grids: [{model: naive_bayes}, {model: ensemble}]
"""


def frame_of(examples):
    return pandas.DataFrame({"tweet": examples.texts, "class": examples.labels})


def test_a_run_from_overrides(here):
    result = nnexp.train("model=svm", "model.C=0.3")
    assert nnexp.load(result.run_id).predict(["a poet"]) == result.model.predict(["a poet"])
    frame = nnexp.table(rows=["model", "model.C"])
    assert frame[["model", "n", "mean"]].values.tolist() == [
        ["svm", 1, result.scores["test/accuracy"]]
    ]
    assert all(getattr(nnexp, name).__name__ == name for name in nnexp.__all__)


def test_a_table_in_memory_is_the_same_data_as_its_file(here):
    data = paired(100)
    firsts, seconds = ([getattr(t, side) for t in data.texts] for side in ("first", "second"))
    frame = pandas.DataFrame({"k": range(100), "b": seconds, "a 1": firsts, "y": data.labels})
    frame.to_csv("all.csv", index=False)
    for train in frame, here.folder / "all.csv":
        nnexp.train("model=naive_bayes", train=train, text="a 1", pair="b", label="y", id="k")
    from_file, from_frame = here.runs()
    assert from_file.key == from_frame.key
    assert (from_file.data, from_frame.data) == ("all", "dataframe")
    assert "train=..., text='a 1'" in from_frame.tags["nnexp.command"]


def test_a_sweep_returns_a_study_of_its_runs(here):
    study = nnexp.sweep("baselines", "model=majority,naive_bayes", "seed=0", jobs=1)
    assert isinstance(study, nnexp.Study)
    assert list(study.table["model"]) == ["majority", "naive_bayes"]
    assert study.best.predict(["She was a poet ."]) == ["1"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ([frame_of(topics(9))], {}, "train=TABLE"),
        ([], {"train": frame_of(topics(9)), "text": "twit"}, "no text column 'twit'"),
        ([], {"train": ["a", "b"]}, "DataFrame"),
        ([], {"models": [LinearSVC()]}, "a name"),
        ([], {"models": {"svm": LinearSVC()}}, "another name"),
        ([], {"models": {"mine": TfidfVectorizer()}}, "not a scikit-learn classifier"),
        ([], {"jobs": 0}, "above 0"),
    ],
)
def test_mistakes_are_refused_before_anything_trains(here, arguments, keywords, message):
    with pytest.raises(nnexp.NnexpError, match=message):
        nnexp.sweep("baselines", *arguments, **keywords)
    assert not here.runs()


@pytest.mark.full
def test_a_study_with_the_users_own_models(here, command, caplog):
    class Broken(Nbsvm):
        def learn(self, train, supervision):
            raise nnexp.NnexpError("no luck")

    class Local(Nbsvm):
        pass

    here.write("sweeps/small.yaml", SMALL)
    frame, pipeline = (
        frame_of(skewed(300, 200)),
        make_pipeline(TfidfVectorizer(token_pattern=r"\w"), LinearSVC()),
    )
    models = {"<my> pipeline": pipeline, "local": Local(C=0.3, lowercase=False), "broken": Broken}
    arguments = {"train": frame, "text": "tweet", "label": "class", "models": models, "jobs": 1}
    study = nnexp.sweep("small", "model=naive_bayes,ensemble", "refit=auto", **arguments)

    assert list(study.failures.values()) == ["no luck"]
    assert "no luck" in caplog.text
    assert study.table.equals(nnexp.table())
    assert {*study.table["model"]} == {"<my> pipeline", "local", "naive_bayes", "ensemble"}
    runs = {run.model: run for run in here.runs("FINISHED")}
    assert [runs[m].params["model.lowercase"] for m in ("local", "naive_bayes")] == [
        "false",
        "true",
    ]
    assert "&lt;my&gt; pipeline" in study._repr_html_()
    assert "<my> pipeline" in repr(study)
    assert "pipeline" in study.report("out/report.html").read_text("utf-8")

    nnexp.train("model=majority")
    assert len(study.best.members) == 3
    test = here.store.predictions(runs["ensemble"], "test", with_scores=True)
    assert study.best.predict_proba(test.text) == pytest.approx(test.probabilities, abs=1e-5)

    frame["class"] = "changed since"
    done = study.export("model", all_data=True, precision={"rare": 0.6})
    assert "all 500" in done.data
    assert "Local" in done.warnings[-1]
    assert not study.best.calibration.thresholds


@pytest.mark.full
def test_a_script_with_no_main_guard_resumes_and_its_ensemble_is_reproduced(here, command):
    here.write("sweeps/small.yaml", SMALL.replace("naive_bayes", "[naive_bayes, nbsvm]"))
    script = here.write(
        "script.py",
        """
        import nnexp
        print("begun")
        for _ in range(2):
            study = nnexp.sweep("small", "refit=true", jobs=2)
        print(len(study.table))
        """,
    )
    said = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert said.stdout.split() == ["begun", "3"], said.stderr
    assert "0 to train, 2 already done" in said.stderr
    assert len(here.runs()) == 3
    ensemble = here.runs()[0]
    assert command("reproduce", ensemble.id).startswith("Reproduced")
    nnexp.export(ensemble.id, "all", all_data=True)
    assert np.array_equal(nnexp.load("all").mix, nnexp.load(ensemble.id).mix)
    assert json.loads(command("table", "--format", "json"))[0]["command"].startswith("nnexp sweep")


def test_a_recorded_call_keeps_its_words_as_they_were_given():
    splits = {"train": object(), "dev": None, "test": "Ellipsis.csv"}
    call = PythonCall(["seed=0"], splits, {"text": "Ellipsis", "id": None}, models={"mine": 1})
    assert call.command("sweep", "strong") == (
        "nnexp.sweep('strong', 'seed=0', train=..., test='Ellipsis.csv', text='Ellipsis', "
        "models={'mine': ...})"
    )
