"""The manual's `console` and `python` blocks, run as a reader would run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

DOCS = ROOT / "docs"
ROWS = {"perceptron", "svm", "logreg", "nbsvm", "nbsvm_chars", "mlp", "dan", "ensemble"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)


def steps(page):
    """Each command, and the output that the page shows for it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path, "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def wording(output):
    """Return every word but the figures, which can differ a little on another processor.

    So can what follows from them: the marks, the lines' breaks, and which of two close rows leads.
    """
    rows = re.findall(r"^(\w+)  +\d", output, re.M)
    words = re.findall(r"\w+", re.sub(r"\b[0-9a-f]{8,32}\b|<?[\d.,]*\d", "0", output))
    return rows, ["ROW" if word in ROWS else word for word in words]


def test_outputs_may_differ_only_in_their_figures():
    shown = "svm  80.8*†\nmlp  79.5\n\nUse svm (run a174f62b), since it leads."
    assert wording("svm  9.1\nmlp  10.0†\n\nUse mlp (run 00c1e2aa),\nsince it leads.") == wording(
        shown
    )
    assert wording(shown.replace("leads", "trails")) != wording(shown)
    assert wording(shown.replace("mlp", "dan")) != wording(shown)


@pytest.mark.full
@pytest.mark.parametrize("page", ["guide.md", "own-data.md", "shipping.md", "trust.md"])
def test_a_guides_commands_print_what_it_shows(page, project):
    assert len(steps(page)) > 3
    for command, shown in steps(page):
        printed = shell(command, project.folder)
        assert not shown or wording(printed) == wording(shown), f"{command}\n{printed}"
    if code := blocks(page, "python"):
        shell(f"python {project.write('page.py', ''.join(code))}", project.folder)


@pytest.mark.full
def test_the_python_guide_runs(project):
    project.write("page.py", "".join(blocks("python.md", "python")))
    assert "ensemble" in shell("nnexp splits -o people && python page.py", project.folder)
    assert (project.folder / "shipped" / "README.md").exists()


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = [
        f"{page.name}: {path}#{anchor}"
        for page in [ROOT / "README.md", *DOCS.glob("*.md")]
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8"))
        if not (target := page.parent / (path or page.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert not broken
