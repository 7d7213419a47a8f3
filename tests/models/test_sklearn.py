import json
import subprocess
import sys
import textwrap

import cloudpickle
import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import nnexp
from nnexp.errors import NnexpError
from nnexp.features.sources import BY_CONTENT
from nnexp.models.code import trusting
from nnexp.models.folder import load_model, save_model
from nnexp.models.model import NotStorable
from nnexp.models.sklearn.model import Sklearn, estimator_config
from nnexp.models.spec import ModelSpec
from nnexp.models.toy_data import skewed, topics
from tests.support import accuracy, configured

TRAIN, DEV = topics(90, 3), topics(30, 3, seed=1)


def spec_of(estimator, **settings):
    return ModelSpec.parse(estimator_config("mine", estimator) | settings)


def over_counts(classifier, **options):
    return make_pipeline(CountVectorizer(token_pattern=r"\S+", **options), classifier)


def test_a_pipeline_keeps_the_contract():
    nnexp.check_model(spec_of(over_counts(LinearSVC())).build(0))


@pytest.mark.parametrize("classifier", [GaussianNB(), MultinomialNB()])
def test_a_bare_classifier_goes_over_features_dense_if_it_must(classifier):
    model = spec_of(classifier).build(0).fit(TRAIN)
    assert isinstance(model, Sklearn)
    assert accuracy(model, DEV) > 0.8


def test_every_random_state_gets_the_seed_unless_it_is_a_param():
    nested = over_counts(CalibratedClassifierCV(SGDClassifier(random_state=3), cv=2))
    assert spec_of(nested).build(7).fit(TRAIN).estimator[-1].estimator.random_state == 7
    assert Sklearn(7, params={"random_state": 3}).fit(TRAIN).estimator.random_state == 3


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (over_counts(LogisticRegression()), {"class_weight": "balanced"}),
        (GridSearchCV(over_counts(LogisticRegression()), {}, cv=2), {"class_weight": "balanced"}),
        (over_counts(LogisticRegression(class_weight={"rare": 9})), {}),
    ],
)
def test_class_weights_reach_the_classifier(estimator, settings):
    model = spec_of(estimator, **settings).build(0).fit(skewed(180, 20))
    assert accuracy(model, skewed(0, 100, seed=1)) > 0.6


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.estimator=LinearSVC"], r"Did you mean sklearn\.svm\.LinearSVC\?"),
        (["model.estimator=sklearn.svm.LinearSCV"], r"Did you mean .*sklearn\.svm\.LinearSVC\?"),
        (
            ["model.estimator=sklearn.linear_model.Ridge"],
            "is a regressor, but data=sample is for a c",
        ),
        (["model.estimator=sklearn.multiclass.OneVsRestClassifier"], "needs no arguments"),
        (["model.params.max_itr=5"], r"Did you mean model\.params\.max_iter\?"),
        (
            [
                "model.estimator=sklearn.neighbors.KNeighborsClassifier",
                "model.class_weight=balanced",
            ],
            "takes no sample weights",
        ),
    ],
)
def test_a_wrong_config_is_refused_before_training(overrides, message):
    with pytest.raises(NnexpError, match=message):
        configured("model=sklearn", *overrides)


@pytest.mark.parametrize("wrong", [TfidfVectorizer(), LinearSVC, "svm"])
def test_an_object_that_is_no_classifier_is_refused(wrong):
    with pytest.raises(NnexpError, match=r"not a scikit-learn classifier|not its class"):
        spec_of(wrong)


def test_a_wrong_value_is_named():
    with pytest.raises(NnexpError, match="cannot be trained: The 'C' parameter"):
        Sklearn(params={"C": -1}).fit(TRAIN)


def test_a_pipeline_loads_from_its_description_but_cannot_train_from_it(tmp_path):
    model = spec_of(over_counts(LinearSVC(C=0.5), max_features=30)).build(0).fit(TRAIN, DEV)
    save_model(model, tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())["model"]["estimator"]
    assert "('linearsvc', LinearSVC(C=0.5))" in stored["description"]
    loaded = load_model(tmp_path)
    assert np.array_equal(loaded.predict_proba(DEV.texts), model.predict_proba(DEV.texts))
    assert loaded.estimator[0].vocabulary_ == model.estimator[0].vocabulary_
    assert loaded.requirements() == {"scikit-learn", "skops"}
    with pytest.raises(NnexpError, match="given as an object"):
        loaded.fit(TRAIN)


def test_types_that_skops_does_not_trust_load_only_on_trust(tmp_path):
    save_model(spec_of(RandomForestClassifier(5)).build(0).fit(TRAIN), tmp_path)
    with pytest.raises(NnexpError, match=r"Tree.*--trust-code"):
        load_model(tmp_path)
    assert accuracy(load_model(tmp_path, trust_code=True), TRAIN) > 0.9


@pytest.mark.parametrize("path", ["never_imported.Classifier", "sklearn.show_versions"])
def test_a_stored_config_runs_nothing_but_scikit_learns_estimators_without_trust(path, capsys):
    with trusting(False), pytest.raises(NnexpError, match="--trust-code"):
        Sklearn(estimator=path)
    assert not capsys.readouterr().out


def test_one_that_cannot_be_stored_still_answers():
    model = spec_of(over_counts(LinearSVC(), preprocessor=lambda text: text)).build(0).fit(TRAIN)
    with pytest.raises(NotStorable, match="lambda"):
        model.weights()
    assert (model.facts(), accuracy(model, DEV)) == ({}, 1)


def test_any_parameter_changes_the_identity_and_a_worker_keeps_it():
    specs = [
        spec_of(over_counts(LinearSVC(C=C), preprocessor=clean))
        for C in (1, 2)
        for clean in (lambda text: text.lower(), lambda text: text.upper())
    ]
    assert len({json.dumps(spec.dump(BY_CONTENT)) for spec in specs}) == 4
    carried = ModelSpec.parse(cloudpickle.loads(cloudpickle.dumps(specs[0].dump(mode="python"))))
    assert carried.dump() == specs[0].dump()
    assert accuracy(carried.build(0).fit(TRAIN), DEV) == 1


@pytest.mark.full
def test_a_sweep_has_its_params_as_axes_and_puts_it_in_the_ensemble(command, here):
    here.write(
        "sweeps/own.yaml",
        """
        grids:
          - {model: sklearn, model.estimator: sklearn.naive_bayes.ComplementNB,
             model.params.alpha: [0.1, 1]}
          - {model: [svm, ensemble]}
        """,
    )
    command("sweep", "own", "--jobs", "1")
    runs = here.runs("FINISHED")
    assert {run.params.get("model.params.alpha") for run in runs} == {"0.1", "1", None}
    ensemble = nnexp.load(next(run.id for run in runs if run.model == "ensemble"))
    assert {type(member).__name__ for member in ensemble.members} == {"Sklearn", "Svm"}


SCRIPT = """
    import sys
    from pathlib import Path
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC
    from nnexp.models.folder import load_model, save_model
    from nnexp.models.sklearn.model import estimator_config
    from nnexp.models.spec import ModelSpec
    from nnexp.models.toy_data import topics

    def clean(text):
        return text.lower()

    words = TfidfVectorizer(preprocessor=clean, vocabulary={"c0x0", "c1x0", "c0x1", "c1x1"})
    spec = ModelSpec.parse(estimator_config("mine", make_pipeline(words, LinearSVC())))
    print(spec.dump())
    save_model(spec.build(0).fit(topics(20)), Path("model"))
    print(load_model(Path("model"), trust_code=True).predict(["C1X0"]), "torch" in sys.modules)

    def clean(text):
        return text

    load_model(Path("model"), trust_code=True)
"""


@pytest.mark.full
def test_a_scripts_function_has_one_identity_and_loads_only_as_it_was(tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(textwrap.dedent(SCRIPT))
    outputs = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        done = subprocess.run(
            [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
        )
        outputs.add(done.stdout)
        assert done.stdout.endswith("['c1'] False\n")
        assert "will load only in a notebook or script that defines 'clean'" in done.stderr
        assert "another definition of '__main__.clean'" in done.stderr
    assert len(outputs) == 1
    with pytest.raises(NnexpError, match="code that this process lacks"):
        load_model(tmp_path / "model", trust_code=True)
