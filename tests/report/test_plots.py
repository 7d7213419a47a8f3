import tarfile
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest

from nnexp.report.chapter import chapters_of
from nnexp.report.classes import Reliability, class_rows, plot_confusion_matrices
from nnexp.report.drawing import tick_names
from nnexp.report.score_plots import plot_learning_curve, plot_training_time
from nnexp.report.sweep_plots import expected_best
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tasks.several_labels import LabelSetPredictions
from tests.support import ROOT, as_labeled, topics


def test_the_heat_map_holds_dev_scores(report):
    heat_map = report.plots["toy-settings-mlp"].figure().axes[-1]
    assert [text.get_text() for text in heat_map.texts] == ["69.0", "78.0", "77.0", "86.0"]


def test_the_expected_best_is_the_mean_over_every_draw():
    scores = [1, 2, 2, 5, 9]
    by_hand = [fmean(map(max, combinations(scores, k))) for k in range(1, 6)]
    assert expected_best(scores) == pytest.approx(by_hand)


def test_a_model_keeps_its_colour_across_data_sets(lab):
    for data, models in {"one": ["logreg", "svm"], "two": ["mlp", "svm"]}.items():
        for model in models:
            lab.add(model, 0.9, data=data, size=10)
    one, two = (c.legend(c.plotted) for c in chapters_of(lab.store, lab.table()))
    assert one["svm"] == two["svm"]
    assert len({one["logreg"], one["svm"], two["mlp"]}) == 3


def test_of_200_classes_the_most_confused_are_drawn(lab):
    lab.add("svm", 0.99, labels=[f"class {i}" for i in range(200)], size=400)
    (chapter,) = chapters_of(lab.store, lab.table())
    (plot,) = plot_confusion_matrices(chapter)
    drawn = [tick.get_text().split(" · ")[0] for tick in plot.figure().axes[0].get_yticklabels()]
    assert len(drawn) == 10
    assert {"class 196", "class 199"} <= set(drawn)
    assert len(class_rows(chapter)) == 200


@pytest.mark.parametrize(
    "names",
    [
        [f"{'support/' * 9}{end}" for end in ("refund", "return")],
        [f"{'x' * 70}{middle}{'y' * 70}" for middle in "ab"],
        [f"{'x' * 70}{one}{'y' * 70}{other}" for one in "ab" for other in "ab"],
        [f"{'数据' * 30}{end}" for end in "一二"],
    ],
)
def test_long_names_are_cut_and_still_differ(names):
    short = tick_names(names, 16)
    assert len(set(short)) == len(names)
    assert all(len(name) < 60 and max(map(len, name.splitlines())) <= 16 for name in short)


def test_what_all_names_start_with_is_dropped():
    names = [f"Support / Cards and payments / {end}" for end in ("lost", "late")]
    assert tick_names(names, 16) == ["…lost", "…late"]


def test_a_name_breaks_between_its_words():
    assert tick_names(["declined_cash_withdrawal"], 16) == ["declined_cash_\nwithdrawal"]


def test_the_expected_calibration_error_weighs_each_bin_by_its_answers():
    chances = np.array([0.95, 0.95, 0.95, 0.35])
    predictions = LabelPredictions(["t"] * 4, [*"aabb"], [*"aaab"], classes="ab")
    predictions = replace(predictions, probabilities=np.column_stack([chances, 1 - chances]))
    by_hand = (3 * (0.95 - 2 / 3) + 1 * (1 - 0.65)) / 4
    assert Reliability.of(predictions).expected_error == pytest.approx(by_hand)


def test_with_several_labels_each_predicted_one_is_an_answer():
    scores = {"classes": "ab", "probabilities": np.array([[0.85, 0.65], [0.1, 0.2]])}
    predictions = LabelSetPredictions(["t"] * 2, [("a",), ("b",)], [("a", "b"), ()], **scores)
    assert Reliability.of(predictions).expected_error == pytest.approx((0.15 + 0.65) / 2)


def test_a_learning_curve_is_one_chapter_with_a_point_for_each_size(command, here):
    here.write("train.labeled", as_labeled(topics(200, classes=8)))
    here.write("test.labeled", as_labeled(topics(160, classes=8, seed=1)))
    data = "train=train.labeled", "test=test.labeled", "train_size=8,0.05,null"
    command("train", "-m", "model=naive_bayes", "experiment=sizes", *(f"data.{k}" for k in data))
    table = read_table(here.store, ["sizes"], TableShape())
    (chapter,) = chapters_of(here.store, table)
    (plot,) = plot_learning_curve(chapter)
    (line,) = plot.figure().axes[0].lines
    whole = chapter.diagnostics["splits"]["train"]["examples"]
    assert line.axes.get_xlabel() == "training examples (log scale)"
    assert list(line.get_xdata()) == [8, round(0.05 * whole), whole]
    assert sorted(line.get_ydata()) == sorted(100 * cell.mean for cell in table.cells)


def test_an_old_ensemble_is_not_drawn_as_the_fastest_model(here):
    with tarfile.open(ROOT / "tests" / "stored" / "runs-1" / "store.tar.xz") as archive:
        archive.extractall(here.folder, filter="data")
    (chapter,) = chapters_of(here.store, read_table(here.store, ["mixed"], TableShape()))
    (plot,) = plot_training_time(chapter)
    assert chapter.leader.name == "ensemble"
    assert set(plot.legend) == {"naive_bayes", "svm", "mlp"}
