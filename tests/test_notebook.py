import ast
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ROOT, wait_for

pytestmark = pytest.mark.full

NOTEBOOK = ROOT / "docs" / "spam_filter.ipynb"


def executed(notebook, folder):
    from nbclient import NotebookClient

    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def test_the_notebook_goes_from_a_frame_to_a_served_model(project):
    import nbformat

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    _, sweep, _, _, export, served = executed(notebook, project.folder)
    nbformat.write(notebook, project.folder / "executed.ipynb")

    table = sweep[-1].data["text/html"]
    assert all(text in table for text in (">mine</td>", ">ensemble</td>", "†", ", use "))
    assert any("already done" in output.get("text", "") for output in sweep)
    assert "precision of spam" in export[-1].data["text/plain"]
    record = json.loads((project.folder / "spam-filter" / "export.json").read_text())
    assert record["scores"]["precision:spam"]["ci_high"] > 0.9
    spam, ham = ast.literal_eval(served[-1].data["text/plain"])["predictions"]
    assert (spam["label"], ham["label"]) == ("spam", "ham")
    assert spam["scores"]["spam"] > record["thresholds"][0]["probability"] > ham["scores"]["spam"]


def test_progress_shows_and_an_interrupt_stops_only_nnexps_workers(moody):
    from jupyter_client.manager import run_kernel

    def run(code):
        shown = []
        reply = kernel.execute_interactive(code, output_hook=shown.append, timeout=300)
        return reply["content"], str([message["content"] for message in shown])

    with run_kernel(cwd=moody.folder) as kernel:
        run(
            "import nnexp, os, psutil, signal\n"
            "from joblib.externals.loky import get_reusable_executor\n"
            "deaf = dict(initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))\n"
            "mine = get_reusable_executor(1, timeout=None, **deaf)\n"
            "worker = mine.submit(os.getpid).result()\n"
            "before = psutil.Process().children()"
        )
        sweep = "nnexp.sweep('moods', 'model.mood=waits', jobs=1)"
        with ThreadPoolExecutor() as threads:
            running = threads.submit(run, sweep)
            wait_for(lambda: moody.runs("RUNNING"), 180)
            kernel.parent.interrupt_kernel()
            reply, shown = running.result()
        assert reply["ename"] == "KeyboardInterrupt"
        assert "░ 0/1" in shown
        assert [run.status for run in moody.runs()] == ["KILLED"]
        reply, _ = run(
            "assert mine.submit(os.getpid).result() == worker\n"
            "left = set(psutil.Process().children()) ^ set(before)\n"
            "assert not left, [(child, child.cmdline()) for child in left]"
        )
        assert reply["status"] == "ok", reply["evalue"]
        moody.write("gate", "")
        assert run(sweep)[0]["status"] == "ok"


def test_an_editor_sees_the_types(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import nnexp\n"
        "study = nnexp.sweep('strong', text='tweet')\n"
        "for model in study.best, nnexp.load(), nnexp.train().model:\n"
        "    model.predict_proba(['a']).shape\n"
        "study.export('out', precision={'spam': 0.9}).folder.name\n"
        "nnexp.sweep('strong', jobs='two')\n"
        "nnexp.swep\n"
    )
    mypy = [sys.executable, "-m", "mypy", script]
    said = subprocess.run(mypy, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"script\.py:(\d+): error", said) == ["6", "7"]
