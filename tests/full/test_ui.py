"""MLflow's UI in a real browser. Screenshots are left in the test's temporary folder."""

import json
import shutil
from urllib.parse import quote, urlencode

import psutil
import pytest

from tests.support import free_port

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH"),
]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(45_000)
        yield page


def test_the_ui_lists_compares_and_groups_runs(project, page):
    project.run("sweep", "baselines", "model=majority,svm")
    grid = ["model.hidden_size=16,64", "model.layers=1,2", "model.init_range=0.1,0.5"]
    project.run("train", "-m", "model=mlp", *grid)
    store, port = project.store, free_port()
    runs, ids = store.runs(["nnexp"]), store.experiments()

    def see(*texts, screenshot):
        for text in texts:
            page.get_by_text(text).locator("visible=true").first.wait_for()
        page.screenshot(path=project.folder / f"{screenshot}.png")

    ui = project.start("ui", "--port", port, "--no-browser")
    try:
        page.goto(ui.stdout.readline().strip())
        servers = psutil.Process(ui.pid).children(recursive=True)
        listening = {c.laddr for s in servers for c in s.net_connections() if c.status == "LISTEN"}
        assert listening == {("127.0.0.1", port)}
        names = [run.name for run in runs]
        see("8 matching runs", *names, f"sample ({runs[0].fingerprint})", screenshot="runs")

        home, view = f"http://127.0.0.1:{port}/#", "workflowType=machine_learning"
        chosen = urlencode(
            {
                "runs": json.dumps([run.id for run in runs]),
                "experiments": json.dumps([ids["nnexp"]]),
            },
            quote_via=quote,
        )
        page.goto(f"{home}/compare-runs?{chosen}&{view}")
        see("Comparing 8 Runs", "model.hidden_size", "epoch/dev_score", screenshot="compare")
        page.get_by_role("link", name="epoch/dev_score").click()
        page.locator(".js-line").nth(7).wait_for(state="attached")
        see("epoch/dev_score", screenshot="curves")

        page.goto(f"{home}/experiments/{ids['baselines']}/runs?{view}")
        see("sweep baselines model=majority,svm", screenshot="grouped")
        assert not page.get_by_text("svm seed=0").count()
        [group] = store.groups(["baselines"])
        page.goto(
            f"{home}/experiments/{ids['baselines']}/runs/{group.id}/artifacts/table.md?{view}"
        )
        see("Test accuracy", screenshot="table")
    finally:
        ui.terminate()
        ui.communicate(timeout=60)
    assert not psutil.wait_procs(servers, timeout=10)[1]
