import pytest

import nnexp
from nnexp.config.overrides import parse_axes
from nnexp.config.request import Request
from nnexp.errors import NnexpError
from nnexp.utils import bundled
from tests.support import as_labeled, topics

STUDY = """
    every: {seed: [0, 1]}
    grids:
      - {model: svm, model.C: [1e-1, 1]}
      - {model: mlp, model.hidden_size: [16, [8, 4]], model.lr: 0.1}
"""


@pytest.fixture
def jobs(here):
    def plan(*overrides, study=STUDY):
        here.write("sweeps/study.yaml", study)
        return Request.of_sweep("study", overrides, None).specs()

    return plan


def names(jobs):
    return [job.name for job in jobs]


def test_each_model_has_its_own_axes_and_names_say_what_varies(jobs):
    planned = jobs("seed=0")
    assert names(planned) == [
        "svm C=0.1 seed=0",
        "svm C=1 seed=0",
        "mlp hidden_size=16 seed=0",
        "mlp hidden_size=[8, 4] seed=0",
    ]
    assert {job.experiment for job in planned} == {"study"}


def test_a_name_gives_the_layers_that_a_list_of_widths_sets(jobs):
    planned = jobs("seed=0", "model=mlp", "model.layers=1,3")
    assert names(planned)[-1] == "mlp hidden_size=[8, 4] layers=2 seed=0"


def test_naming_models_keeps_their_grids_and_adds_others_at_their_defaults(jobs):
    expected = ["svm C=0.1 seed=5", "svm C=1 seed=5", "logreg seed=5"]
    assert names(jobs("model=svm,logreg", "seed=range(5,6)")) == expected


def test_an_override_replaces_an_axis_wherever_its_key_exists(jobs):
    models = [job.values["model"] for job in jobs("seed=0", "model.C=5", "model/schedule=step")]
    assert [model.get("C") for model in models] == [5, None, None]
    assert [model.get("schedule", {}).get("name") for model in models] == [None, "step", "step"]


def test_swapping_a_group_drops_the_files_keys_that_belonged_to_the_old_one(jobs):
    study = "grids: [{model: mlp, model/schedule: step, model.schedule.every: [1, 2]}]"
    assert len(jobs(study=study)) == 2
    assert len(jobs("model/schedule=cosine", study=study)) == 1


def test_a_group_may_be_written_as_mlflow_shows_it(jobs):
    for planned in (
        jobs("model=logreg", "seed=0", "model.features.name=counts,tfidf"),
        jobs(study="every: {model.features: [counts, tfidf]}"),
    ):
        assert [job.values["model"]["features"]["weighting"] for job in planned] == [
            "count",
            "tfidf",
        ]


def test_other_data_leaves_the_files_paths_behind(jobs):
    [job] = jobs(
        "data=sample", study="every: {data: files, data.train: mine.csv, data.split_seed: 3}"
    )
    assert (job.values["data"]["train"], job.values["data"]["split_seed"]) == (
        "bundled:sample/train.labeled",
        3,
    )


def test_a_rows_name_selects_its_grid(jobs):
    study = "every: {model: svm}\ngrids: [{model.C: 1}, {model.C: 2, model.name: firm}]"
    assert names(jobs("model=firm", study=study)) == ["firm seed=0"]


def test_naming_a_model_excuses_the_other_models_keys_but_no_mistake(jobs):
    assert jobs("model=svm", study="every: {model: [svm, mlp], model.lr: 1}")
    with pytest.raises(NnexpError, match=r"Did you mean data\.test"):
        jobs("model=svm", study="every: {data.tets: test.csv}")


def test_equal_jobs_collapse(jobs):
    assert len(jobs("model=mlp", "model.hidden_size=[4,4]", "model.layers=1,2,3")) == 2


def test_folds_are_an_axis(jobs, here):
    here.write("all.labeled", as_labeled(topics(60)))
    data = ["model=logreg", "seed=0", "data=files", "data.train=all.labeled", "data.folds=3"]
    planned = jobs(*data)
    assert names(planned) == [f"logreg fold={fold} seed=0" for fold in range(3)]
    assert len({job.setting for job in planned}) == 1
    assert [job.key for job in jobs(*data, "data.fold=1")] == [planned[1].key]


def test_an_interpolation_follows_the_swept_value(jobs):
    study = "grids: [{model: mlp, model.lr: [0.2, 0.3], model.init_range: '${model.lr}'}]"
    assert [job.values["model"]["init_range"] for job in jobs(study=study)] == [0.2, 0.3]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.hiden_size=3", r"no key model\.hiden_size\. Did you mean model\.hidden_size"),
        ("+model.hiden_size=3", r"no key model\.hiden_size"),
        ("sead=3", "Did you mean seed"),
        ("++sead=3", "Did you mean seed"),
        ("data.dev_fractoin=0", r"Did you mean data\.dev_fraction"),
        ("model=svn", "Did you mean svm"),
        ("model/feature=tfidf", "Did you mean model/features"),
        ("model/features=tfifd", "Did you mean tfidf"),
        ("model/optimizer=adam", "no key model/optimizer"),
        ("model.C=1,-1", r"model\.C cannot be -1: it should be greater than 0"),
        ("model.lr=nan", r"model\.lr cannot be nan"),
        ("model.epochs=true", "not a switch"),
        ("model.epochs=0", "1 or more"),
        ("model.hidden_size=[4,0]", r"model\.hidden_size"),
        ("model.activation=tahn", "Did you mean tanh"),
        ("model.features.ngrams=0", r"model\.features\.ngrams cannot be 0"),
        ("data=ptb", "is for a language model"),
        ("seed=range(1000000000000)", "more than 100,000 jobs"),
        ("seed=range(0)", "gives no value"),
        ("seed=range(0,5,0)", "Cannot read the override"),
        ("model=glob(*)", "Cannot read the override"),
        ("seed=[", "Cannot read the override"),
    ],
)
def test_a_mistake_in_any_job_stops_the_sweep(jobs, override, message):
    with pytest.raises(NnexpError, match=message):
        jobs(override)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("grid: []", "Did you mean grids"),
        ("grids: [{model: svm, model.lr: 1}]", r"no key model\.lr"),
        ("every: {model.CC: 1}", r"no key model\.CC"),
        ("every: {seed: []}", r"every\.seed"),
        ("every: {seed: 1, seed: 2}", "duplicate key"),
        ("every: {seed: [1}", r"study\.yaml"),
        ("every: {hydra/launcher: submitit_slurm}", "on the command line"),
        ("every: {model: 'svm,mlp'}", "several as a list"),
        ("every: {data: {train: a.csv}}", "keys with dots"),
        ("every: {model: ensemble, data.dev_fraction: 0}", "needs a dev split"),
        ("every: {data: titles_en, data.train: mine.csv}", "data=files"),
        ("search: {space: {seed: [1, 2]}}", "only a model's settings"),
        ("", "must be a mapping"),
        ("table: {rows: [model, model.CC]}", r"model\.CC"),
    ],
)
def test_a_mistake_in_the_file_stops_the_sweep(jobs, study, message):
    with pytest.raises(NnexpError, match=message):
        jobs(study=study)


@pytest.mark.parametrize("file", sorted(bundled.SWEEPS.glob("*.yaml")), ids=lambda file: file.stem)
@pytest.mark.full
def test_every_bundled_sweep_plans(here, file):
    points = Request.of_sweep(file.stem, [], None).points()
    assert {point.config.experiment for point in points} == {file.stem}


@pytest.mark.parametrize("name", ["sweeps/baselines.yaml", "conf/model/svm.yaml"])
def test_a_file_that_a_bundled_one_would_shadow_is_reported(here, command, caplog, name):
    here.write(name, "C: 3")
    with pytest.raises(NnexpError, match=f"{name} has the name of a bundled file"):
        command("sweep", "baselines", "--dry-run")
    command("list")
    assert name in caplog.text


def test_a_sweep_can_include_another_and_have_grids_for_one_kind_of_data(jobs, here):
    here.write("sweeps/base.yaml", "every: {seed: 4}\ngrids: [{model: svm}]")
    here.write("pairs.csv", "text,b,label\n" + "".join(f"x{i},y,{i % 2}\n" for i in range(40)))
    study = "include: base\ngrids: [{model: logreg, only_if: data.pair_column}]"
    assert names(jobs(study=study)) == ["svm seed=4"]
    pairs = ["data=files", "data.train=pairs.csv", "data.pair_column=b"]
    assert names(jobs(*pairs, study=study)) == ["svm seed=4", "logreg seed=4"]


def ratings(here):
    rows = "".join(f"w{i % 5} x{i},b{i},{i % 5 + i % 3 / 10}\n" for i in range(60))
    here.write("ratings.csv", f"text,body,label\n{rows}")
    return ["data=files", "data.train=ratings.csv", "data.task=regression"]


def test_a_grid_can_be_for_one_value_of_a_key(jobs, here):
    study = "grids: [{model: svm}, {model: ridge, only_if: data.task=regression}]"
    assert names(jobs(study=study)) == ["svm seed=0"]
    assert names(jobs(*ratings(here), study=study)) == ["svm seed=0", "ridge seed=0"]
    with pytest.raises(NnexpError, match=r"only_if: .*data\.task"):
        jobs(study="grids: [{model: svm, only_if: data.tsak=regression}]")


def test_a_sweep_leaves_out_the_models_that_cannot_do_the_task_and_says_so(command, here):
    sweep = ["sweep", "baselines", *ratings(here), "model=logreg,ridge,nbsvm", "seed=0"]
    note = "Left out, since this data needs a regressor: logreg, nbsvm."
    assert note in command(*sweep, "--dry-run")
    assert note in command(*sweep, "hydra/launcher=basic")
    assert note in command("table")
    assert [run.model for run in here.runs()] == ["ridge"]


@pytest.mark.parametrize("sweep", ["strong", "baselines", "learning_curve"])
def test_the_general_sweeps_have_ridge_for_numbers_alone(here, sweep):
    for_numbers = Request.of_sweep(sweep, ratings(here), None)
    assert "ridge" in {point.config.model.name for point in for_numbers.points()}
    assert Request.of_sweep(sweep, [], None).notes() == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("data.text_column=title,[title, full text]", ["title", ["title", "full text"]]),
        ("data.feature_columns=null,[age],[age,plan]", [None, ["age"], ["age", "plan"]]),
        ("data.text_column=size, in [cm]", ["size, in [cm]"]),
        ("data.text_column=last,first", ["last,first"]),
    ],
)
def test_lists_of_columns_can_be_swept(typed, meant):
    assert list(parse_axes([typed]).values()) == [meant]


def test_a_model_that_cannot_learn_several_labels_is_refused(jobs):
    with pytest.raises(NnexpError, match=r"torch_mlp is a classifier, but .* several labels"):
        jobs("model=torch_mlp", "data.multi_label=true")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("{négatif:neg,01:1.0}", {"négatif": "neg", "01": "1.0"}),
        (
            "{'a, b': \"x: y\", 数据 1: null, yes: 'null'}",
            {"a, b": "x: y", "数据 1": None, "yes": "null"},
        ),
    ],
)
@pytest.mark.parametrize(
    "start", [["train"], ["train", "-m"], ["sweep", "baselines", "hydra/launcher=basic"]]
)
@pytest.mark.full
def test_labels_are_literal_wherever_they_are_typed(command, here, start, typed, meant):
    rows = as_labeled(topics(60, 3)).replace("c0\t", "très bon\t")
    here.write("all.labeled", rows)
    data = ["data=files", "data.train=all.labeled", f"data.relabel={typed}"]
    command(*start, "model=majority", "seed=0", *data, "select_by=f1:très bon")
    config = here.store.read_json(here.runs()[0], "config.json")
    assert (config["data"]["relabel"], config["select_by"]) == (meant, "f1:très bon")


@pytest.mark.full
def test_a_config_means_the_same_in_every_entry_point(command, here, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    here.write("all.labeled", as_labeled(topics(60)))
    here.write("conf/data/own.yaml", "name: own\ntrain: ${hydra:runtime.cwd}/all.labeled")
    overrides = ["model=majority", "data=own"]
    command("train", *overrides)
    command("train", "-m", *overrides)
    nnexp.train(*overrides)
    command("sweep", "baselines", *overrides, "seed=0", "--force", "hydra/launcher=basic")
    assert [(run.experiment, run.key) for run in here.runs()] == [("team", here.runs()[0].key)] * 4
    assert nnexp.train(*overrides, "experiment=mine") and here.runs()[0].experiment == "mine"
