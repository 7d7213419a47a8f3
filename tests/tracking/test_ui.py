"""MLflow's UI in a real browser. Screenshots are left in the test's temporary folder.

The tests share one store, one server and one browser, and each has its own browser storage.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

import mlflow.server
import psutil
import pytest

from nnexp.cli.main import run_command
from nnexp.tracking.pages import colour
from nnexp.tracking.run import Tag
from tests.support import ROOT, Project, as_labeled, free_port, topics

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH"),
]

IMAGE = "![](x)"
DATA = f"数据 {IMAGE} </script>"
MISTAKE = "c1x0 c1x1 c1x2 " * 12 + "and so it ends"
IS_WHOLE = """link => link.scrollWidth <= link.clientWidth &&
    link.getBoundingClientRect().right <= link.closest('.ag-cell').getBoundingClientRect().right"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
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


def run_in(project, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        patch.setattr(sys, "argv", sys.argv.copy())
        patch.setattr(sys, "path", sys.path.copy())
        assert not run_command(list(arguments))


def sweep(project, *overrides):
    data = ["data=files", "data.train=all.labeled", "data.test=all.labeled", f'data.name="{DATA}"']
    models = ["model=majority,svm", "model.C=0.1,1", "seed=0"]
    run_in(project, "sweep", "baselines", *models, *data, "hydra/launcher=basic", *overrides)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A store of the first release, and then a sweep on 14 classes after a run on other data."""
    project = Project(tmp_path_factory.mktemp("study"))
    with tarfile.open(ROOT / "tests" / "stored" / "runs-1" / "store.tar.xz") as archive:
        archive.extractall(project.folder, filter="data")
    # Markdown or HTML would act on two of the labels.
    text = as_labeled(topics(90)).replace("c0\t", f"{IMAGE}\t").replace("c1\t", "<b>|*x*\t")
    text += "".join(f"a long label {i}\tonly{i}\n" for i in range(11)) * 5
    project.write("all.labeled", f"{text}c2\t{MISTAKE}\na long label 0\t{MISTAKE}\n")
    run_in(project, "train", "model=naive_bayes", "experiment=study")
    sweep(project, "experiment=study")
    return project


@contextmanager
def ui_of(project, says, wrapper=()):
    """Yields the address that `nnexp ui` prints. Its terminal must show `says` and nothing else."""
    port = free_port()
    command = [sys.executable, "-P", "-m", "nnexp", "ui", "study", f"--port={port}", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    ui = subprocess.Popen([*wrapper, *command], cwd=project.folder, **pipes)
    try:
        address = ui.stdout.readline().strip()
        servers = psutil.Process(ui.pid).children(recursive=True)
        listening = {c.laddr for s in servers for c in s.net_connections() if c.status == "LISTEN"}
        assert listening == {("127.0.0.1", port)}
        yield address
    finally:
        ui.terminate()
        said = ui.communicate(timeout=60)[1]
    filtered = f"The list shows the runs on {DATA}. Choose other data under Datasets."
    assert said.splitlines() == [*says, filtered]
    assert not psutil.wait_procs(servers, timeout=10)[1]


@pytest.fixture(scope="module")
def address(study):
    with ui_of(study, says=[]) as address:
        yield address


def page_of(address, study, experiment):
    return f"{address.partition('#')[0]}#/experiments/{study.store.experiments()[experiment]}"


def recommended(study, experiment):
    [run] = [run for run in study.store.runs([experiment]) if Tag.RECOMMENDED in run.tags]
    return run


def follow(page, link):
    """A link in a description opens a new tab."""
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=link).first.click()
    return opened.value


def see_the_sweeps_list(page, see, best):
    see("4 matching runs", "dev/accuracy", "test/accuracy", "model.C", screenshot="runs")
    names = page.locator(".ag-row").get_by_role("link").all_inner_texts()
    assert [name.split()[0] for name in names] == ["svm", "svm", "majority", "sweep"]
    row = page.locator(".ag-row", has_text="★").get_attribute("row-index")
    assert names[int(row)] == best.name


def test_the_list_keeps_its_scores_and_its_data_set(study, address, page, see):
    best = recommended(study, "study")
    page.goto(address)
    see_the_sweeps_list(page, see, best)
    page.locator(".ag-row").get_by_role("link", name=best.name).click()
    see(best.id, screenshot="run")
    page.go_back()
    see_the_sweeps_list(page, see, best)

    run_in(study, "train", "model=majority", "experiment=single")
    page.reload()
    see_the_sweeps_list(page, see, best)
    page.goto(page_of(address, study, "single"))
    see("1 matching run", "dev/accuracy", screenshot="single")
    page.goto(page_of(address, study, "mixed"))
    see("ensemble", "dev/accuracy", screenshot="first-release")

    page.goto(page_of(address, study, "study"))
    see_the_sweeps_list(page, see, best)
    page.get_by_role("button", name="Clear selection").click()
    see("5 matching runs", "naive_bayes", screenshot="all-data")
    page.reload()
    see("5 matching runs", "dev/accuracy", screenshot="own-choice")


def test_a_sweep_leads_to_its_table_and_its_best_runs_mistakes(study, address, page, see):
    best = recommended(study, "study")
    page.goto(address)
    page = follow(page, "The last sweep")
    see(DATA, "Show more", screenshot="sweep")
    assert "majority" in page.locator("pre").first.inner_text()
    assert not page.locator("img[src=x]").count()
    table = follow(page, "The table")
    see("majority", screenshot="table")
    assert table.get_by_role("cell", name="majority", exact=True).count() == 1

    page = follow(page, f"★ {DATA}: {best.name}")
    see(best.id, "Accuracy: dev", "pyfunc", screenshot="run")
    mistakes = follow(page, "Test mistakes")
    see(MISTAKE, screenshot="mistakes")
    assert mistakes.get_by_text(MISTAKE).evaluate("text => text.scrollWidth <= text.clientWidth")
    matrix = follow(page, "Confusion matrix")
    see("By class", IMAGE, "<b>|*x*", screenshot="confusion")
    assert not matrix.locator("img[src=x]").count()
    lines = [line.bounding_box() for line in matrix.locator("code").all()]
    assert len(lines) == 15
    assert len({round(line["x"] + line["width"]) for line in lines}) == 1
    assert lines[-1]["x"] + lines[-1]["width"] < 1440
    assert lines[-1]["y"] + lines[-1]["height"] < 900
    page.bring_to_front()
    page.get_by_text(f"({best.fingerprint})").click()
    page.get_by_text(re.compile("median.words", re.I)).wait_for()


def test_a_tracking_server_opens_on_the_saved_view(study, address, page, see, monkeypatch, capsys):
    server = address.partition("#")[0]
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", server)
        sweep(study, "experiment=remote")
        capsys.readouterr()
        run_in(study, "ui", "remote", "--no-browser")
    # Such a server sends MLflow's page as it is, with none of nnexp's defaults.
    plain_page = Path(mlflow.server.app.static_folder, "index.html")
    page.context.route(server, lambda route: route.fulfill(path=plain_page))
    page.goto(capsys.readouterr().out.strip())
    see_the_sweeps_list(page, see, recommended(study, "remote"))
    assert page.evaluate("Object.keys(localStorage).every(key => !key.startsWith('nnexp'))")
    page.get_by_role("button", name="Override saved view").click()
    page.reload()
    see_the_sweeps_list(page, see, recommended(study, "remote"))


def test_a_read_only_store_refuses_changes_in_words(study, page, see, tmp_path):
    # Root may write to anything, unless it gives that power up.
    humbled = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if humbled and not shutil.which("setpriv"):
        pytest.skip("setpriv is not installed.")
    Path(shutil.copy(study.folder / "mlflow.db", tmp_path)).chmod(0o444)
    says = ["warning: The store is read-only, so the UI will refuse changes."]
    with ui_of(Project(tmp_path), says, humbled) as address:
        page.goto(address)
        page.locator(".ag-row input[type=checkbox]").first.click()
        page.get_by_role("button", name="Delete").click()
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        see("The store is read-only", "4 matching runs", screenshot="refused")


def test_a_grid_shows_whole_names_and_curves_of_distinct_colours(study, address, page, see):
    grid = ["model.hidden_size=16,64", "model.layers=1,2", "model.init_range=0.1,0.5"]
    run_in(study, "train", "-m", "model=mlp", *grid, "experiment=grid")
    runs, ids = study.store.runs(["grid"]), study.store.experiments()
    address = f"{page_of(address, study, 'grid')}/runs"
    page.goto(address)
    see("8 matching runs", "model.hidden_size", *(run.name for run in runs), screenshot="grid")
    name = page.locator(".ag-row").get_by_role("link", name=runs[0].name)
    assert name.evaluate(IS_WHOLE)

    home = address.partition("#")[0] + "#"
    chosen = {"runs": [run.id for run in runs], "experiments": [ids["grid"]]}
    query = urlencode({key: json.dumps(ids) for key, ids in chosen.items()}, quote_via=quote)
    page.goto(f"{home}/compare-runs?{query}")
    see("Comparing 8 Runs", "model.hidden_size", "epoch/dev_score", screenshot="compare")

    page.goto(f"{address}?compareRunsMode=CHART")
    lines = page.locator(".js-line")
    lines.nth(15).wait_for(state="attached")
    see("dev_score", screenshot="curves")
    colours = lines.evaluate_all("lines => lines.map(line => line.style.stroke)")
    assert set(colours) >= {f"rgb{tuple(bytes.fromhex(colour(n)[1:]))}" for n in range(8)}

    page.goto(f"{home}/experiments/{ids['Default']}")
    page.wait_for_url("**/runs?*")
