"""The report plots the score by period where the cuts follow time."""

import random
from datetime import date, timedelta

import pytest

from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.evaluation.number_metrics import RMSE
from nnexp.lookup import find_run
from nnexp.report.page import build_report
from nnexp.report.periods import Score, _finding
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table


@pytest.fixture
def report_on_drift(command, here):
    """Train on 20 days, on the last of which the words swap their meanings."""

    def train(*keys):
        lines = []
        for i in range(400):
            day = date(2015, 2, 19) + timedelta(i // 20)
            label = (i + (i >= 380)) % 2
            lines.append(f"w{i % 2} n{i},c{label},{day:%d/%m/%Y},<p{i % 3}>")
        random.Random(0).shuffle(lines)
        here.write("a.csv", "\n".join(["text,label,day,plan", *lines]))
        data = "train=a.csv", "time_column=day", "feature_columns=[plan]", *keys
        settings = "experiment=drift", "model=svm", "data=files"
        command("train", "-m", *settings, *(f"data.{key}" for key in data))
        return build_report(here.store, read_table(here.store, ["drift"], TableShape()))

    return train


def dates_along(plot):
    return [tick.get_text() for tick in plot.figure().axes[0].get_xticklabels()]


def test_a_test_split_is_cut_into_periods_even_if_its_own_dates_are_in_doubt(report_on_drift):
    report = report_on_drift()
    plot = report.plots["a-periods"]
    assert dates_along(plot) == ["2015-03-07", "2015-03-08", "2015-03-09", "2015-03-10"]
    assert "worse by more than chance: svm has 0.0, against 100.0 before" in report.html
    label_errors = report.html.partition("<h2>Likely label errors</h2>")[2].partition("<h2>")[0]
    assert "<bdi>plan</bdi>: <bdi>&lt;p0&gt;</bdi>" in label_errors
    assert "nnexp check FILE --suspects" in label_errors
    assert '<a href="#likely-label-errors">' in report.html


def test_a_backtest_has_a_period_for_each_fold_and_the_last_is_best(report_on_drift, here):
    report = report_on_drift("folds=3")
    plot = report.plots["a-periods"]
    assert dates_along(plot) == ["2015-02-24", "2015-03-01", "2015-03-06"]
    assert "80.0, against 100.0" in plot.finding
    assert find_run(here.store, "best").fold == 2
    assert f"nnexp export {find_run(here.store, 'best').id[:8]} " in report.html
    assert "with the folds pooled" in report.html
    assert "interval is for the mean of its periods" in report.html


def test_a_random_cut_has_no_periods(report):
    assert 'id="periods"' not in report.html
    assert "interval is for the mean of its periods" not in report.html


def test_a_change_is_told_from_chance_and_in_the_metrics_own_direction():
    first, near, far = Score(0.8, 0.77, 0.83), Score(0.76, 0.73, 0.79), Score(0.75, 0.72, 0.78)
    assert "could be chance" in _finding("svm", ACCURACY, first, near)
    assert "worse" in _finding("svm", ACCURACY, first, far)
    assert "better" in _finding("svm", RMSE, first, far)
