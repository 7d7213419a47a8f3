"""The report as Chromium lays it out, from a wide screen down to a phone."""

import csv
import shutil

import pytest

from tests.support import topics

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH"),
]

SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("body :not(style)")]
    .filter(e => [...e.childNodes].some(n => n.nodeType == Node.TEXT_NODE && n.data.trim()))
    .map(e => parseFloat(getComputedStyle(e).fontSize)
        * (e.ownerSVGElement?.getScreenCTM().a ?? 1)))"""
TOO_WIDE = """[...document.querySelectorAll("html, .card, .panel, .examples")]
    .filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent.slice(0, 80))"""
CUT_OFF_IN_PLOTS = """[...document.querySelectorAll("svg text")].filter(e => {
    const [text, plot] = [e, e.ownerSVGElement].map(part => part.getBoundingClientRect());
    return Math.max(plot.left - text.left, text.right - plot.right,
        plot.top - text.top, text.bottom - plot.bottom) > 2;
}).map(e => e.textContent)"""
OVERLAPPING_TICKS = """[...document.querySelectorAll("[id^=xtick] + [id^=xtick]")].filter(e => {
    const [one, other] = [e.previousElementSibling, e].map(
        tick => tick.querySelector("text").getBoundingClientRect());
    return one.right > other.left && other.right > one.left;
}).map(e => e.textContent)"""


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


def assert_legible(page):
    for width in 1280, 640, 390:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(TOO_WIDE) == []
        assert page.evaluate(CUT_OFF_IN_PLOTS) == []
        assert 10 <= page.evaluate(SMALLEST_TEXT) < 14


def test_a_sweep_is_legible_and_neither_fetches_nor_runs_anything(page, report, tmp_path):
    report.write(path := tmp_path / "report.html")
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri())
    assert page.locator("svg").count() == sum(len(p.panels) for p in report.plots.values())
    assert page.locator("svg text", has_text="हिन्दी").first.is_visible()
    assert_legible(page)
    assert events == [path.as_uri()]

    with page.expect_download() as download:
        page.get_by_text("Download every mistake").click()
    assert download.value.suggested_filename == "toy-test-mistakes.csv"
    assert len(download.value.path().read_text("utf-8").splitlines()) == 1 + 20


def test_sizes_slices_and_probabilities_are_legible_with_long_names(page, command, here):
    examples, long = topics(200), "balance_not_updated_after_a_cheque_or_cash_deposit_"
    with (here.folder / "long.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "text", "label", "source"])
        for i, (text, label) in enumerate(zip(examples.texts, examples.labels, strict=True)):
            noisy = label if i % 5 else "c0"
            table.writerow([f"{long}{i}", f"{text} {'o' * i}", long + noisy, f"{long}{i % 3}"])
    data = "train=long.csv", "id_column=id", "slice_column=source", "train_size=20,null"
    command("train", "-m", "model=naive_bayes,svm", "data=files", *(f"data.{key}" for key in data))
    command("report", "--metric", f"f1:{long}c1", "--plots", "plots", "--plot-format", "svg")

    saved = {path.stem.removeprefix("long-") for path in (here.folder / "plots").glob("*.svg")}
    assert saved == {
        *("train-size", "intervals", "time", "slices"),
        *("confusion", "reliability", "precision-recall", "share-answered"),
    }
    page.goto((here.folder / "report.html").as_uri())
    assert_legible(page)


@pytest.mark.parametrize("size", [250_000, 0.0004])
def test_long_numbers_are_legible(page, sweep_numbers, size, tmp_path):
    sweep_numbers(size).write(path := tmp_path / "report.html")
    page.goto(path.as_uri())
    assert_legible(page)
    assert page.evaluate(OVERLAPPING_TICKS) == []
