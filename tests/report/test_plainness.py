"""The report draws its conclusions, hides nothing without saying so, and names what it shows."""

import base64
import csv
import io
import re
from itertools import combinations

import numpy as np
import pytest

from nnexp.report.chapter import chapters_of
from nnexp.report.classes import Reliability
from nnexp.report.drawing import Panel, Plot, log_scale_if_skewed
from nnexp.report.mistakes import Mistakes
from nnexp.report.page import _chance, build_report
from nnexp.report.residuals import Residuals
from nnexp.report.score_plots import plot_training_time
from nnexp.report.sweep_plots import plot_settings
from nnexp.report.words import _marked
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tasks.regression import NumberPredictions
from tests.report.test_page import words, write_csv


def rows_of(csv_file):
    return list(csv.DictReader(io.StringIO(csv_file.removeprefix("\ufeff"), newline="")))


@pytest.fixture
def pairs_report(command, here):
    """The slice `a` is all right, `b_b` all wrong, and `c`, which has long texts, half right."""
    header = "question", "reply", "label", "source"
    train = [(f"about {a} {i}", f"so {a}{a}", a, "a") for i in range(20) for a in "xy"]
    test = [(f"about x t{i}", "so xx", "x", "a") for i in range(5)]
    test += [("about x", "so " + "xx " * 200 + "<the end>", label, "c") for label in "xy"]
    test += [(f"about x u{i}", "so xx", "y", "b_b") for i in range(30)]
    write_csv(here.folder / "train.csv", header, train)
    write_csv(here.folder / "test.csv", header, test)
    data = "train=train.csv", "test=test.csv", "text_column=question", "pair_column=reply"
    data += ("slice_column=source",)
    command("train", "experiment=pairs", "model=naive_bayes", *(f"data.{key}" for key in data))
    return build_report(here.store, read_table(here.store, ["pairs"], TableShape()))


def test_a_page_of_pairs_names_its_texts_and_says_what_it_leaves_out(pairs_report):
    page, text = pairs_report.html, words(pairs_report.html)
    assert "question : about x u0 reply : so xx" in text
    assert re.search(r"xx … Read on (xx )+<the end>", text)
    assert "Show 8 more (the first 10 of 31)" in text
    assert "Show 20 more (the first 25 of 31)" in text
    assert re.search(r"b_ b 30 0\.0 \S+ c 2 50\.0 \S+ a 5 100\.0", text)
    assert "The probabilities of naive_bayes are too high" in text
    assert "folds" not in text

    content = base64.b64decode(re.search(r'href="data:text/csv[^,]*,(.*?)"', page)[1])
    first, *_ = rows_of(content.decode())
    assert list(first) == ["id", "text", "pair", "gold", "predicted", "confidence", "slice"]


@pytest.mark.parametrize(
    ("answers", "accuracies", "conclusion"),
    [
        (20, [0.5, 0.75], "off by 7.5 percentage points on average, which could be chance"),
        (2000, [0.5, 0.75], "are too high:"),
        (2000, [0.7, 0.9], "are too low:"),
        (2000, [0.7, 0.7], "too high for some answers and too low for others"),
        (20_000, [0.58, 0.78], "are close to the truth"),
    ],
)
def test_the_calibration_error_comes_with_a_conclusion(answers, accuracies, conclusion):
    bins = Reliability(np.array([answers] * 2), np.array([0.6, 0.8]), np.array(accuracies))
    assert conclusion in bins.finding("svm")


def test_no_answer_is_rounded_to_a_certainty(report):
    printed = list(map(_chance, [1, 0.996, 0.99, 0.5, 0.004]))
    assert printed == ["over 99%", "over 99%", "99%", "50%", "under 1%"]
    assert "over 99% sure" in report.html
    assert "100% sure" not in report.html


@pytest.mark.parametrize("text", ["short", "seven c" * 100, "x" * 1000, "seven c" * 8000], ids=len)
def test_a_long_text_unfolds_and_what_is_cut_is_counted(text):
    marked = _marked(text, [])
    start, rest = ("".join(piece.text for piece in part) for part in marked[:2])
    assert len(start) <= 400
    assert start + rest == text[:50_000]
    assert len(start + rest) + marked.characters_cut == len(text)


def test_words_are_marked_past_the_fold():
    marked = _marked("filler " * 100 + "refund now", [("refund", 2.0)])
    assert marked.rest[1:] == [("refund", 1), (" now", 0)]


def test_both_csv_files_keep_line_breaks_and_fit_a_spreadsheets_cells():
    texts = ["one\r\ntwo\n\tthree", "x" * 32_767, "=" * 32_767, "😀" * 20_000, "\x1b" * 10_000]
    ids = {"id": list("abcde")}
    labels = LabelPredictions(texts, ["a"] * 5, ["b"] * 5, metadata=ids)
    numbers = NumberPredictions(texts, [0.0] * 5, [1.0] * 5, metadata=ids)
    for file in Mistakes({"svm": labels}).csv(), Residuals("ridge", numbers).csv():
        lines, whole, *cut = (row["text"] for row in rows_of(file))
        assert (lines, whole) == ("one\ntwo\n\tthree", texts[1])
        for cell in cut:
            assert 32_700 < len(cell.encode("utf-16-le")) / 2 <= 32_767
            assert cell.endswith("[cut to fit a spreadsheet]")


@pytest.mark.full
def test_the_confusions_and_the_models_that_are_left_out_are_counted(lab):
    for model in "svm", "mlp":
        lab.add(model, 0.5, labels=[f"c{i}" for i in range(12)], size=24)
    text = words(build_report(lab.store, lab.table()).html)
    assert "The commonest confusions: 10 of 12" in text
    assert re.findall("This shows [^.]*", text) == ["This shows 1 of the 2 models"]


def test_equal_scores_do_not_hide_each_other(lab):
    lab.add("mlp", 0.9, size=10)
    for c in "123":
        lab.add("svm", 0.9, size=10, params={"model.C": c, "model.ngrams": "1"})
    lab.add("svm", 0.9, size=10, params={"model.C": "1", "model.ngrams": "2"})
    (chapter,) = chapters_of(lab.store, lab.table())

    def dots_in(axes):
        return [line for line in axes.lines if line.get_marker() == "o"]

    under, over = dots_in(plot_training_time(chapter)[0].figure().axes[0])
    assert under.get_markersize() >= over.get_markersize() + 4
    axes = plot_settings(chapter)[0].figure().axes[1]
    xs = [x for dots in dots_in(axes) for x, _ in axes.transData.transform(dots.get_xydata())]
    assert len(xs) == 4
    assert min(abs(a - b) for a, b in combinations(xs, 2)) > 4.5 * axes.figure.dpi / 72


@pytest.mark.parametrize(
    ("values", "label"), [([1, 2, 900], "seconds (log scale)"), ([1, 2, 3], "seconds")]
)
def test_a_logarithmic_axis_says_so(values, label):
    def draw(axes):
        axes.set_xlabel("seconds")
        log_scale_if_skewed(axes, "x", values)

    assert Plot("", "", "", [Panel(draw)]).figure().axes[0].get_xlabel() == label
