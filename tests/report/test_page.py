import base64
import csv
import html
import io
import re

import pytest

from nnexp.errors import NnexpError
from nnexp.tables.verdict import verdicts
from nnexp.utils.wording import printable
from tests.support import topics

pytestmark = pytest.mark.full


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def words(page):
    """What a reader sees, less the plots."""
    body = re.sub(r"<svg.*?</svg>", "", page[page.index("<main>") :], flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def mistakes_in(page):
    content = base64.b64decode(re.search(r'href="data:text/csv[^,]*,(.*?)"', page)[1])
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def write_csv(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture
def page_of(command, here):
    def run(*arguments):
        command("report", *arguments)
        return (here.folder / "report.html").read_text("utf-8")

    return run


def test_a_sweep_fills_the_page(report):
    assert sections(report.html) == [
        *("results", "mistakes", "classes", "training", "settings", "provenance")
    ]
    plots = "intervals", "time", "confusion", "curves", "settings-mlp", "budget"
    assert list(report.plots) == [f"toy-{name}" for name in plots]
    assert "Reproduce nnexp train model=" in words(report.html)


def test_it_opens_with_the_answer_and_shows_that_rows_mistakes(swept, report):
    (verdict,) = verdicts(swept.table())
    assert verdict.cell.name == "mlp"  # though the SVM is better on test
    assert words(report.html).startswith(printable(verdict.text))
    assert "mlp gets 20 of 200 test examples wrong" in words(report.html)


def test_users_text_stays_text(report, wording):
    assert not re.search("<script|<img|<i>div|svm<b>|[\x07\x1b\u202e]", report.html)
    for text in *wording["labels"][:4], r"\x1b[31mred\u202e", wording["text"], "<i>diverged</i>":
        assert text in words(report.html)


def test_one_language_model_run_makes_a_short_page_with_its_plot(lab, command, here, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", lab.store.uri)
    lab.add("ngram_lm", -5, -5, data="../wiki")
    command("report", lab.name, "-o", "new/page.html", "--plots", "plots")
    page = (here.folder / "new" / "page.html").read_text("utf-8")
    assert sections(page) == ["results", "provenance"]
    assert (here.folder / "plots" / "wiki-intervals.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(NnexpError, match="Cannot write"):
        command("report", lab.name, "-o", "plots")


def test_the_sweeps_shape_is_the_default(lab, page_of, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", lab.store.uri)
    lab.add("ngram_lm", -5, -5, params={"model.order": "3"})
    lab.add_sweep({"rows": ["model", "model.order", "model.layers"], "extras": ["dev"]})
    page = page_of(lab.name, "--extras", "seconds")
    assert f"nnexp table {lab.name} --rows model,model.order --extras seconds" in page


def test_a_users_file_with_slices_a_guessed_column_and_overlap(command, here, page_of):
    examples = topics(60)
    rows = [
        (f"row{i}", text, label, "no", "web" if i % 3 else "app")
        for i, (text, label) in enumerate(zip(examples.texts, examples.labels, strict=True))
    ]
    header = "id", "text", "sentiment", "sarcasm", "source"
    write_csv(here.folder / "train.csv", header, rows)
    write_csv(here.folder / "test.csv", header, [*rows[:29], ("odd", "=1+1 c0x0", "c1", "", "app")])
    data = "train=train.csv", "test=test.csv", "id_column=id", "slice_column=source"
    command("train", "model=naive_bayes", *(f"data.{key}" for key in data))

    page = page_of("--metric", "log_loss")
    text = words(page)
    assert text.index("so test scores may be too high") < text.index("Test log")
    assert "label from sentiment (guessed)" in text
    assert re.search(r"app 11 \d\.\d{3} \d\.\d{3}–\d+\.\d{3} web 19 0\.\d{3}", text)
    assert re.search(r"naive_bayes: ECE 0\.\d{3} .* naive_bayes: AP [01]\.\d{3}", text)
    assert "c1 taken for c0 1 time odd =1+1 c0x0" in text
    (mistake,) = mistakes_in(page)
    assert (mistake["id"], mistake["text"], mistake["slice"]) == ("odd", "'=1+1 c0x0", "app")


def test_an_added_rows_unknown_answers_stay_in_its_confusion_matrix(command, here, page_of):
    write_csv(here.folder / "train.csv", ("text", "label"), [(f"t{i}", i % 2) for i in range(20)])
    write_csv(here.folder / "test.csv", ("text", "label"), zip("abcd", "0011", strict=True))
    here.write("answers.txt", "0\nmaybe\nmaybe\nmaybe\n")
    data = "data=files", "data.train=train.csv", "data.test=test.csv"
    command("add", "ours", "answers.txt", *data, "--unknown-as-wrong")

    page = page_of()
    assert sections(page) == ["results", "mistakes", "classes", "data", "provenance"]
    assert "1 missed, with nothing in its place 2 times" in words(page)
    matrix = re.search(r'<section id="classes">.*?</svg>', page, flags=re.DOTALL)[0]
    drawn = " ".join(re.findall(r">([^<]*)</text>", matrix))
    assert drawn == "0 1 – predicted 0 1 1 1 2 ours"


def test_pairs_with_several_labels(command, here, page_of):
    rows = [
        (f"about {a} {i}", f"and {b}", f"{a},{b}") for i in range(9) for a in "pq" for b in "xy"
    ]
    write_csv(here.folder / "train.csv", ("text", "reply", "label"), rows)
    write_csv(here.folder / "test.csv", ("text", "reply", "label"), [("about p", "and x", "q,x")])
    data = "train=train.csv", "test=test.csv", "pair_column=reply", "multi_label=true"
    command("train", "model=svm", *(f"data.{key}" for key in data))

    page = page_of()
    assert "test-1 text : about p reply : and x gold q x svm missed q extra p" in words(page)
    assert "F1 by class" in page
    assert "Confusion matri" not in page
    (mistake,) = mistakes_in(page)
    assert [mistake[key] for key in ("text", "pair", "missed", "extra")] == [
        "about p",
        "and x",
        "q",
        "p",
    ]


@pytest.mark.parametrize(("size", "number"), [(250_000, r"\d{6}"), (0.0004, r"0\.000\d{3}")])
def test_numbers_are_shown_in_their_own_unit(sweep_numbers, size, number):
    report = sweep_numbers(size)
    text = words(report.html)
    assert sections(report.html) == [
        "results",
        "slices",
        "errors",
        "settings",
        "data",
        "provenance",
    ]
    assert re.search(rf" 1 30 {number} {number}–{number} ", text)
    assert " lone 1 " in text
    assert re.search(rf"Half the answers of ridge are within {number} of", text)

    plots = {name.partition("-")[2]: plot for name, plot in report.plots.items()}
    heat_map = plots["settings-ridge"].figure().axes[-1]
    assert [bool(re.fullmatch(number, cell.get_text())) for cell in heat_map.texts] == [True] * 4
    assert plots["slices"].figure().axes[0].get_xlim()[1] < 10 * size

    rows = mistakes_in(report.html)
    errors = [abs(float(row["predicted"]) - float(row["true"])) for row in rows]
    assert len(rows) == 60
    assert errors == sorted(errors, reverse=True)
    assert {row["slice"] for row in rows} == {"0", "1", "lone"}
    assert f"The largest errors {rows[0]['id']} {rows[0]['text']} plan : " in text
    dots = plots["predicted-true"].figure().axes[0].lines[0].get_xydata().tolist()
    assert sorted(dots) == sorted([float(row["true"]), float(row["predicted"])] for row in rows)
