"""Cross-validated dev, shots and descriptions, with models that need no encoder."""

import json
from collections import Counter

import numpy as np
import pytest

import nnexp
from nnexp.config import request
from nnexp.config.composer import single_config
from nnexp.config.request import Request
from nnexp.data.descriptions import class_text, read_descriptions
from nnexp.data.diagnostics import for_run
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.majority import Majority
from nnexp.models.out_of_fold import out_of_fold_scores
from nnexp.models.toy_data import rated, tagged
from nnexp.runs.fitting import fit_and_grade
from nnexp.runs.spec import SpecMaker
from nnexp.sweeping.advice import few_label_notes
from nnexp.tasks import ONE_LABEL
from tests.support import as_labeled, topics

TRAIN, TEST = topics(60, 3, 0), topics(30, 3, 1)


def planned(*overrides, **tables):
    config = single_config(["data=files", *overrides])
    return SpecMaker({"train": TRAIN, "test": TEST} | tables).make(config, "run")


def trained(*overrides, **tables):
    spec = planned(*overrides, **tables)
    return fit_and_grade(spec.config(), spec.dataset)


def test_no_model_scores_a_text_or_a_group_that_it_learnt_from():
    held_out = []

    class Witness(Majority):
        def fit(self, train):
            self.seen = set(train.texts)
            self.groups = {group_of[text] for text in train.texts}
            return super().fit(train)

        def scores(self, texts):
            assert not self.seen & set(texts)
            assert not self.groups & {group_of[text] for text in texts}
            held_out.extend(texts)
            return super().scores(texts)

    texts = [f"text {i}" for i in [*range(24), 0, 5]]
    group_of = {text: f"g{int(text[5:]) // 2}" for text in texts}
    labels = ["abc"[int(text[5:]) % 3] for text in texts]
    examples = Examples(texts, labels, groups=[group_of[text] for text in texts])
    out_of_fold_scores(Witness, examples, ONE_LABEL, 5, 0)
    assert sorted(held_out) == sorted(texts)


def test_dev_is_train_and_its_score_shows_no_memorizing():
    noise = TRAIN.with_labels(np.random.default_rng(0).permutation(TRAIN.labels).tolist())
    spec = planned("model=svm", "model.C=100", "data.dev_folds=5", train=noise)
    fitted = fit_and_grade(spec.config(), spec.dataset)
    assert tuple(fitted.predictions["dev"].text) == noise.texts == spec.dataset.train.texts
    assert fitted.predictions["dev"].scores()["accuracy"] < 0.55
    assert fitted.model.grade(noise).scores()["accuracy"] > 0.9
    assert fitted.model.calibration.sharpness < 0.2
    assert not [warning for warning in spec.diagnostics["warnings"] if "dev" in warning]


def test_test_changes_nothing_that_is_learnt():
    first, second = (trained("data.dev_folds=3", test=topics(30, 3, seed)) for seed in (1, 2))
    assert first.predictions["dev"] == second.predictions["dev"]
    assert first.model.state() == second.model.state()


@pytest.mark.parametrize(
    ("make", "task"), [(tagged, "data.multi_label=true"), (rated, "data.task=regression")]
)
def test_an_ensemble_of_any_task_is_cross_validated(make, task):
    members = "model.members=[{name:svm,_target_:nnexp.models.scikit.Svm}]"
    tables = {"train": make(60, 3, 0), "test": make(30, 3, 1)}
    fitted = trained("model=ensemble", members, task, "data.dev_folds=3", **tables)
    floor = trained("model=majority", task, "data.dev_folds=3", **tables)
    metric = fitted.model.task.metric(None)
    ours, floors = (metric.signed(metric.value(f.predictions["dev"])) for f in (fitted, floor))
    assert ours > floors


def test_a_lone_example_is_learnt_from_and_calibrates_nothing():
    fitted = trained("data.dev_folds=5", "data.shots=1")
    assert fitted.model.classes == sorted(set(TRAIN.labels))
    assert np.allclose(fitted.predictions["dev"].probabilities, 1 / 3)
    assert fitted.model.calibration.sharpness == pytest.approx(1)


def test_a_dev_split_that_the_user_gives_is_used():
    spec = planned("data.dev_folds=5", dev=topics(12, 3, 2))
    assert len(spec.dataset.dev) == 12
    assert spec.config().data.dev_folds is None


def test_all_folds_of_the_data_are_one_setting_and_cross_validation_is_another():
    def setting(*overrides):
        return planned("data.folds=3", *overrides, test=None).setting

    cross_validated = setting("data.fold=0", "data.dev_folds=2")
    assert cross_validated == setting("data.fold=1", "data.dev_folds=2")
    assert cross_validated != setting("data.fold=0", "data.dev_fraction=0")


def test_each_seed_draws_its_own_shots_and_more_shots_extend_them():
    def drawn(shots, seed):
        return planned(f"data.shots={shots}", f"seed={seed}").dataset.train

    assert set(Counter(drawn(4, 0).labels).values()) == {4}
    assert set(drawn(2, 0).ids) < set(drawn(4, 0).ids)
    assert drawn(4, 0).ids != drawn(4, 1).ids


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.shots=2", "data.train_size=9"], "Leave one out"),
        (["data.shots=2", "data.task=regression", "model=ridge"], "Leave out data.shots"),
        (["data.dev_folds=2", "data=wiki_en", "model=ngram_lm"], "needs labels"),
    ],
)
def test_keys_that_do_not_fit_are_refused(overrides, message):
    with pytest.raises(NnexpError, match=message):
        single_config(overrides)


@pytest.mark.parametrize(
    ("name", "description", "text"),
    [
        ("card_not_working", "", "card not working"),
        ("PlayMusic", "a song", "play music: a song"),
        ("w2", "", "w2"),
        ("好", "", "好"),
        ("LABEL_3", "a song", "a song"),
        *((name, "", "") for name in ("0", "-1", "B", "class 2", "+")),
    ],
)
def test_a_name_counts_only_if_it_says_something(name, description, text):
    assert class_text(name, description) == text


@pytest.mark.parametrize(
    "text",
    [
        "a b\tone, two\nc",
        '"a b"\t"one, two"\t\n"c"\t""\t\n',
        "name\tDescription\r\na b\tone, two\r\n\r\nc\r\n",
        "Our classes\n\nid;Description;Label\n1;one, two;a b\n2;;c\n",
        '{"a b": "one, two", "c": ""}',
    ],
)
def test_descriptions_are_lines_a_table_or_json(text, tmp_path):
    (tmp_path / "labels").write_text(text)
    assert read_descriptions(str(tmp_path / "labels"), "utf-8") == {"a b": "one, two", "c": ""}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs from 1"),
        ("a\tone\na\ttwo", "twice"),
        ('{"a": "one", "a": "two"}', "twice"),
        ("a,one\nb,two", "other than tabs"),
        ("1\ta\tone\n2\tb\ttwo", "line 1 has a third column"),
        ('a\t"one\nb\ttwo', "line 1 has a third column or an open quote"),
        ("it is late\ta\nit is lost\tb\nit is broken\tc", "descriptions come before"),
        ("```tsv\na\tone\n```", "is no label"),
        ('{"a": 1}', "each label a text"),
        ('{"a"', "not valid JSON"),
        ("x\tone\ny\ttwo", "but the classes are"),
    ],
)
def test_bad_descriptions_are_refused(text, message, tmp_path):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(NnexpError, match=message):
        planned(f"data.label_descriptions={tmp_path / 'labels'}")


def test_a_described_class_with_no_example_is_learnt_from_its_description(tmp_path, caplog):
    (tmp_path / "labels").write_text(f"{TRAIN.labels[0]}\tsomething\nrefund\tmoney back")
    model = trained(f"data.label_descriptions={tmp_path / 'labels'}", "data.dev_folds=2").model
    assert model.predict(["money back"]) == ["refund"]
    assert "Check the spelling of 'refund'" in caplog.text


def test_descriptions_alone_give_a_model_to_export_and_no_score(command, here):
    here.write("labels.tsv", "refund\tmoney back\nlost\tcard gone")
    here.write("new.txt", "money back please")
    keys = "data=files", "data.label_descriptions=labels.tsv"
    assert "no score" in command("train", *keys)
    command("export", "latest", "-o", "shipped")
    assert json.loads((here.folder / "shipped" / "export.json").read_text())["scores"] == {}
    assert command("predict", "shipped", "new.txt").split() == ["refund"]
    with pytest.raises(NnexpError, match="needs labelled examples"):
        command("train", "-m", *keys, "model=svm,logreg")


def test_descriptions_alone_are_graded_on_a_test_file(here):
    here.write("labels.tsv", "refund\tmoney back\nlost\tcard gone")
    here.write("test.csv", "text,kind\nmy money,refund\nmy card,lost\nmy card,refund")
    keys = "data.label_descriptions=labels.tsv", "data.test=test.csv", "data.label_column=kind"
    fitted = trained(*keys, train=None, test=None)
    assert list(fitted.predictions) == ["test"]
    assert fitted.predictions["test"].scores()["accuracy"] == pytest.approx(2 / 3)


def test_without_the_extra_the_sweep_keeps_its_other_rows(monkeypatch):
    monkeypatch.setattr(request, "find_spec", lambda module: None)
    sweep = Request.of_sweep("few_shot", ["seed=0"], None)
    assert {point.config.model.name for point in sweep.points()} == {"svm", "ensemble"}
    [note] = sweep.notes()
    assert "frozen_t5, frozen_mpnet, zero_shot, few_shot" in note
    assert "pip install '.[pretrained]'" in note


@pytest.mark.parametrize(("size", "points_to_it"), [(30, True), (300, False)])
def test_strong_points_to_few_shot_where_classes_are_small(size, points_to_it, here):
    here.write("a.labeled", as_labeled(topics(size, 3, 0)))
    overrides = ["data=files", "data.train=a.labeled", "model=svm,ensemble", "seed=0"]
    notes = few_label_notes(Request.of_sweep("strong", overrides, None).specs())
    assert any("sweep few_shot" in note for note in notes) == points_to_it


@pytest.mark.full
def test_shots_give_a_column_each_and_a_model_to_export(command, here):
    here.write("a.labeled", as_labeled(TRAIN))
    data = "data=files", "data.train=a.labeled", "data.shots=1,5"
    table = command("sweep", "few_shot", *data, "model=svm,ensemble", "seed=0,1", "-j", "1")
    assert all(f"shots={shots}" in table for shots in (1, 5))
    assert table.count("†") == 3  # one in each column, and its note
    assert "Dev is the training examples" in table
    assert "a sample (data.shots=5) of the 48 training" in command(
        "export", "best", "-o", "shipped"
    )
    assert "all 60 labelled" in command("export", "best", "-o", "shipped", "--all-data")


def test_an_added_row_is_compared_on_cross_validated_dev(command, here):
    here.write("a.labeled", as_labeled(TRAIN))
    here.write("b.labeled", as_labeled(TEST))
    here.write("dev.txt", "\n".join(TRAIN.labels))
    here.write("test.txt", "\n".join(TEST.labels))
    data = "data=files", "data.train=a.labeled", "data.test=b.labeled", "data.dev_folds=2"
    command("train", "model=majority", *data)
    command("add", "oracle", "test.txt", *data, "--dev", "dev.txt")
    assert "use oracle" in command("table")


def test_a_cross_validated_text_is_no_copy_of_itself():
    train = Examples(["red", "green", "blue", "red", "pink"], ["a", "b", "b", "a", "a"])
    spec = planned("data.dev_folds=2", train=train)
    assert for_run(spec.diagnostics, spec.dataset)["copied"]["dev"]["train"] == [0, 3]


def test_an_unknown_label_takes_its_threshold_from_cross_validation():
    keys = "data.unknown_label=other", "data.dev_folds=2", "data.dev_fraction=0"
    assert 0 < trained("model=naive_bayes", *keys).model.calibration.thresholds["other"] < 1


def test_least_sure_repeats_no_warning_about_the_training_data(command, here, caplog):
    here.write("a.labeled", as_labeled(TRAIN + TRAIN))
    command("train", "model=naive_bayes", "data=files", "data.train=a.labeled")
    assert "duplicates" in caplog.text
    caplog.clear()
    pile = here.write("pile.txt", "\n".join(TEST.texts))
    assert len(command("predict", "latest", pile, "--least-sure", 2).splitlines()) == 3
    assert not caplog.text


def described_alone(here, *overrides):
    here.write("labels.tsv", "refund\tmoney back\nlost\tcard gone\nlate\nbroken")
    return planned("data.label_descriptions=labels.tsv", *overrides, train=None, test=None)


def test_descriptions_alone_are_not_taken_for_swapped_columns(here):
    assert described_alone(here).diagnostics["warnings"] == []


@pytest.mark.parametrize("folds", ["null", 5])
def test_descriptions_alone_can_set_no_threshold_for_an_unknown_label(folds, here):
    with pytest.raises(NnexpError, match="needs labelled examples to set its threshold"):
        described_alone(here, "data.unknown_label=other", f"data.dev_folds={folds}")


def test_descriptions_never_stand_in_for_a_table_that_was_in_memory(here):
    here.write("labels.tsv", "\n".join(sorted(set(TRAIN.labels))))
    nnexp.train("model=majority", "data.label_descriptions=labels.tsv", train=TRAIN)
    with pytest.raises(NnexpError, match="learnt from a table in memory"):
        nnexp.export("latest", "out", all_data=True)
