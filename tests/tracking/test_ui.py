"""MLflow's UI in a real browser. Screenshots are left in the test's temporary folder."""

import json
import re
import shutil
from contextlib import contextmanager
from urllib.parse import quote, urlencode

import psutil
import pytest

from nnexp.lookup import find_run
from nnexp.tracking.pages import COLOURS
from nnexp.tracking.store import Store
from tests.support import as_labeled, free_port, topics

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH"),
]

IMAGE = "![](x)"
IS_WHOLE = """link => link.scrollWidth <= link.clientWidth &&
    link.getBoundingClientRect().right <= link.closest('.ag-cell').getBoundingClientRect().right"""


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )
        context = browser.new_context(viewport={"width": 1440, "height": 900})
        context.set_default_timeout(45_000)
        yield context.new_page()


@pytest.fixture
def see(page, tmp_path):
    def wait_and_shoot(*texts, screenshot):
        page = browsing.pages[-1]
        for text in texts:
            page.get_by_text(text).locator("visible=true").first.wait_for()
        page.screenshot(path=tmp_path / f"{screenshot}.png")

    browsing = page.context
    return wait_and_shoot


@contextmanager
def ui_of(project, *arguments):
    """Yields the address that `nnexp ui` prints."""
    port = free_port()
    ui = project.start("ui", *arguments, "--port", port, "--no-browser")
    try:
        address = ui.stdout.readline().strip()
        servers = psutil.Process(ui.pid).children(recursive=True)
        listening = {c.laddr for s in servers for c in s.net_connections() if c.status == "LISTEN"}
        assert listening == {("127.0.0.1", port)}
        yield address
    finally:
        ui.terminate()
        complaints = ui.communicate(timeout=60)[1]
    assert not complaints
    assert not psutil.wait_procs(servers, timeout=10)[1]


def follow(page, link):
    """A link in a description opens a new tab."""
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=link).first.click()
    return opened.value


def sweep(command, project):
    """Labels and a name that Markdown or HTML would act on."""
    text = as_labeled(topics(90)).replace("c0\t", f"{IMAGE}\t").replace("c1\t", "<b>|*x*\t")
    project.write("all.labeled", text + "c2\tc1x0 c1x1 c1x2\n")
    data = ["data=files", "data.train=all.labeled", "data.test=all.labeled", f"data.name='{IMAGE}'"]
    models = ["model=majority,svm", "model.C=0.1,1", "seed=0"]
    command("sweep", "baselines", *models, *data, "hydra/launcher=basic")


def walk_through_a_sweep(page, see, store):
    best = find_run(store, "best")
    see("4 matching runs", "dev/accuracy", "test/accuracy", "model.C", screenshot="runs")
    names = page.locator(".ag-row").get_by_role("link").all_inner_texts()
    assert [name.split()[0] for name in names] == ["svm", "svm", "majority", "sweep"]

    page = follow(page, "The last sweep")
    page.get_by_text("Show more").click()
    see(f"For {IMAGE}, use svm", "95% CI", screenshot="sweep")
    assert "majority" in page.locator("pre").first.inner_text()
    assert not page.locator("img[src=x]").count()
    table = follow(page, "The table")
    see("95% CI", screenshot="table")
    assert table.get_by_role("cell", name="majority", exact=True).count() == 1

    page = follow(page, best.name)
    see(best.id, "Accuracy: dev", "pyfunc", screenshot="run")
    follow(page, "Test mistakes")
    see("c1x0 c1x1 c1x2", screenshot="mistakes")
    matrix = follow(page, "Confusion matrix")
    see("By class", IMAGE, "<b>|*x*", screenshot="confusion")
    assert not matrix.locator("img[src=x]").count()
    page.bring_to_front()
    page.get_by_text(f"({best.fingerprint})").click()
    page.get_by_text(re.compile("median.words", re.I)).wait_for()
    page.screenshot(path="profile.png")


def test_a_sweep_opens_sorted_and_leads_to_its_table_and_best_run(here, command, page, see):
    sweep(command, here)
    with ui_of(here) as address:
        page.goto(address)
        walk_through_a_sweep(page, see, here.store)


def test_so_it_does_on_a_tracking_server(here, command, page, see, serving, monkeypatch):
    stores = ["--backend-store-uri", here.store.uri, "--artifacts-destination", "artifacts"]
    with serving("server", *stores, port=free_port(), cwd=here.folder) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
        sweep(command, here)
        page.goto(command("ui", "--no-browser").strip())
        walk_through_a_sweep(page, see, Store.open())


def test_a_grid_shows_whole_names_and_curves_of_distinct_colours(here, command, page, see):
    grid = ["model.hidden_size=16,64", "model.layers=1,2", "model.init_range=0.1,0.5"]
    command("train", "-m", "model=mlp", *grid)
    runs, ids = here.store.runs(["nnexp"]), here.store.experiments()
    with ui_of(here) as address:
        page.goto(address)
        see("8 matching runs", "model.hidden_size", *(run.name for run in runs), screenshot="grid")
        name = page.get_by_role("link", name=runs[0].name)
        assert name.evaluate(IS_WHOLE)

        home = address.partition("#")[0] + "#"
        chosen = {"runs": [run.id for run in runs], "experiments": [ids["nnexp"]]}
        query = urlencode({key: json.dumps(ids) for key, ids in chosen.items()}, quote_via=quote)
        page.goto(f"{home}/compare-runs?{query}")
        see("Comparing 8 Runs", "model.hidden_size", "epoch/dev_score", screenshot="compare")

        page.goto(f"{address}&compareRunsMode=CHART")
        lines = page.locator(".js-line")
        lines.nth(15).wait_for(state="attached")
        see("dev_score", screenshot="curves")
        colours = lines.evaluate_all("lines => lines.map(line => line.style.stroke)")
        assert set(colours) >= {f"rgb{tuple(bytes.fromhex(c[1:]))}" for c in COLOURS[:8]}

        page.goto(f"{home}/experiments/{ids['Default']}")
        page.wait_for_url("**/runs?*")
