import argparse
import html
import re
import shutil
from contextlib import suppress
from itertools import combinations
from statistics import fmean

import pytest

from nnexp.cli import report as command
from nnexp.errors import NnexpError
from nnexp.report.mistakes import listings
from nnexp.report.page import build_report
from nnexp.report.study import studies_of
from nnexp.report.sweep_plots import expected_best

LABELS = ("<script>alert(1)</script>", r"$\x$", "数据", "عربي", "हिन्दी")
TEXT = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def swept(new_lab):
    lab = new_lab()
    wording = {"labels": LABELS, "text": TEXT}
    lab.add("majority", 0.2, dev=0.2, **wording)
    lab.add("_svm<b>", 0.95, dev=0.7, **wording)
    for size, lr, seed in (8, 0.1, 0), (8, 1, 0), (16, 0.1, 0), (16, 1, 0), (16, 1, 1):
        params = {"model.hidden_size": str(size), "model.lr": str(lr)}
        dev, curve = 0.6 + size / 100 + lr / 10, [0.5, 0.6, 0.7][: 3 - seed]
        lab.add("mlp", 0.9, dev, seed=seed, params=params, curve=curve, **wording)
    with suppress(ValueError):
        lab.add("dan", 0.9, error=ValueError("<i>diverged</i>"))
    return lab


@pytest.fixture(scope="module")
def report(swept):
    return build_report(swept.store, swept.table())


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def run_command(lab, monkeypatch, *arguments):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", lab.store.uri)
    parser = argparse.ArgumentParser()
    command.configure(parser)
    command.run(parser.parse_args([lab.name, *map(str, arguments)]))


def test_a_sweep_fills_the_page(report):
    assert sections(report.html) == [
        *("results", "training", "settings", "classes", "mistakes", "provenance")
    ]
    plots = "intervals", "time", "curves", "settings-mlp", "budget", "confusion"
    assert list(report.plots) == [f"toy-{name}" for name in plots]
    assert "nnexp train model=mlp" in report.html


def test_users_text_stays_text(report):
    assert not re.search("<script|<img|<i>|svm<b>", report.html)
    for text in *LABELS, TEXT, "<i>diverged</i>":
        assert text in html.unescape(report.html)


def test_the_heat_map_holds_dev_scores(report):
    heat_map = report.plots["toy-settings-mlp"].figure.axes[-1]
    assert [text.get_text() for text in heat_map.texts] == ["69.0", "78.0", "77.0", "86.0"]


def test_mistakes_are_those_of_the_best_on_dev(swept):
    (study,) = studies_of(swept.store, swept.table())
    confident, disputed, missed = listings(study)
    assert list(confident.models) == ["mlp"]
    assert confident.examples == list(range(199, 179, -1))
    assert disputed.examples == list(range(189, 179, -1))
    assert missed.examples == list(range(199, 189, -1))


def test_the_expected_best_is_the_mean_over_every_draw():
    scores = [1, 2, 2, 5, 9]
    by_hand = [fmean(map(max, combinations(scores, k))) for k in range(1, 6)]
    assert expected_best(scores) == pytest.approx(by_hand)


def test_one_language_model_run_makes_a_short_page_with_its_plot(lab, monkeypatch, tmp_path):
    lab.add("ngram_lm", -5, -5, data="../wiki")
    run_command(lab, monkeypatch, "-o", tmp_path / "new" / "page.html", "--plots", tmp_path)
    assert sections((tmp_path / "new" / "page.html").read_text("utf-8")) == [
        "results",
        "provenance",
    ]
    assert (tmp_path / "wiki-intervals.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(NnexpError, match="Cannot write"):
        run_command(lab, monkeypatch, "-o", tmp_path)


def test_the_sweeps_shape_is_the_default(lab, monkeypatch, tmp_path):
    lab.add("ngram_lm", -5, -5, params={"model.order": "3"})
    lab.add_sweep({"rows": ["model", "model.order", "model.layers"], "extras": ["dev"]})
    run_command(lab, monkeypatch, "-o", tmp_path / "page.html", "--extras", "seconds")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert f"nnexp table {lab.name} --rows model,model.order --extras seconds" in page


def test_of_200_classes_the_most_confused_are_drawn(lab):
    lab.add("svm", 0.99, labels=[f"class {i}" for i in range(200)], size=400)
    report = build_report(lab.store, lab.table())
    drawn = [
        tick.get_text() for tick in report.plots["toy-confusion"].figure.axes[0].get_yticklabels()
    ]
    assert len(drawn) == 20
    assert {"class 196", "class 199"} <= set(drawn)
    assert "class 100" in report.html


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_it_without_fetching_or_running_anything(report, tmp_path):
    from playwright.sync_api import sync_playwright

    report.write(path := tmp_path / "report.html")
    events = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        assert page.locator("svg").count() == len(report.plots)
        assert page.locator("svg text", has_text="हिन्दी").first.is_visible()
        for width in 1280, 400:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert events == [path.as_uri()]
