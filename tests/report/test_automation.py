import numpy as np
import pytest

import nnexp
from nnexp.report.automation import _at_goal, automation_of, plot_accuracy_by_share
from nnexp.report.chapter import chapters_of
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from tests.shipping.test_goals import noisy


@pytest.mark.full
def test_the_report_says_what_an_export_would_answer(here):
    splits = {"train": noisy(600), "dev": noisy(1000, 1), "test": noisy(1000, 2)}
    trained = nnexp.train("model=naive_bayes", "refit=true", **splits)
    table = read_table(here.store, [here.runs()[0].experiment], TableShape())
    [chapter] = chapters_of(here.store, table)
    sentences = automation_of(chapter).sentences
    scores = nnexp.export("latest", "out", accuracy=0.9).scores
    for name in "answered", "answered_accuracy":
        assert f"{scores[name].value:.1%}" in sentences["90%"]
    assert "It answers" not in sentences["99%"]

    [plot] = plot_accuracy_by_share(chapter)
    shares, accuracies = plot.figure().axes[0].lines[0].get_data()
    assert (shares[-1], accuracies[-1]) == pytest.approx(
        (100, 100 * trained.scores["test/accuracy"])
    )
    assert accuracies[0] > accuracies[-1] + 10


def test_a_few_lucky_answers_are_no_reason_to_label_more(here):
    nnexp.train("model=naive_bayes")
    [chapter] = chapters_of(
        here.store, read_table(here.store, [here.runs()[0].experiment], TableShape())
    )
    test = here.store.predictions(here.runs()[0], "test", with_scores=True)
    surest_first = np.argsort(-test.probabilities.max(axis=1))
    right, wrong = ([i for i in surest_first if test.is_right[i] == value] for value in (1, 0))
    lucky = test.take([right[0], *(wrong[-1:] * 99)])
    assert "not clearly that reliable" in _at_goal(chapter, lucky, test, 0.9)
    assert "more labelled ones" in _at_goal(chapter, test.take(right[:20]), test, 0.9)
